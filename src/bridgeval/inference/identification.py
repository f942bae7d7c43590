"""Deciding, step by step, whether the log can answer, and widening the interval as that gets doubtful."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.linalg import by_unit, squares
from ..core.shards import Shards, add, apply, total
from ..estimator.backward import Fit, FittedStep
from ..estimator.settings import Settings
from ..estimator.timeline import Course
from ..estimator.weights import Aim, Weighted, Weights
from ..features.sample import Sample
from ..schema.schema import ROLES
from .overlap import FEWEST_ROWS, Coverage
from .rarity import event_sizes, unseen_events, unseen_size
from .spare_proxies import Leftovers, leftover_sums

WEAKEST_PROXIES = 5.0
"""A step's variance is inflated by F / (F - this), which like Fieller's interval runs to infinity."""

# A doubt about fewer episodes than this many times the root of their number is small beside the noise.
_MATERIAL = 0.25
# Z counts as weaker within an action when it varies less than this share of its usual amount there, unless a
# policy takes that action this seldom.
_UNEVEN, _SELDOM = 0.4, 0.01
_STEP_CORRELATION = 0.3
# Proxies that share all but this much of their variance are one measurement, give or take rounding.
_LEAST_NOISE = 1e-4

_MORE_OVERLAP = (
    "Log episodes in which it is taken there, or evaluate a policy that keeps to what the log tried."
)


@dataclass(frozen=True)
class Obstacle:
    """Why a log cannot pin a value down, and what data would."""

    kind: Literal[
        "weak proxies", "copied proxies", "one-sided proxies", "overlap", "censoring", "overflow", "method"
    ]
    cause: str
    remedy: str


_ONE_SIDED = Obstacle(
    "one-sided proxies",
    "One kind of proxy shows confounding that the other cannot account for. There is more hidden "
    "state than both measure, or a proxy breaks its assumptions.",
    "Add proxies of that hidden state on the weaker side, and check that no reward proxy drives the "
    "action and no action proxy affects what follows.",
)

_COPIED = Obstacle(
    "copied proxies",
    "An action proxy repeats a reward proxy{}, so the two share their noise as well as the hidden state.",
    "Use two separate measurements. A column that records the hidden state exactly belongs in the state.",
)

Doubt: TypeAlias = tuple[Floats, Obstacle | None]
"""Each policy's mass on rows whose value is in doubt, and the obstacle if that mass is material."""


class Flow(NamedTuple):
    """What the forward pass carried through one part's rows."""

    masses: Floats
    """The policies' own rows and actions, shaped (actions, policies, rows)."""
    weights: Floats
    """0 on the rows that were not fitted."""
    imbalance: Floats
    """What the weights stand in for, less the weights."""
    terms: Floats
    """Each row's part of the scores."""

    @classmethod
    def of(cls, chances: Floats, arriving: Floats, aim: Aim, found: Weighted, terms: Floats) -> "Flow":
        weights = np.zeros_like(terms)
        weights[:, : found.weights.shape[1]] = found.weights
        return cls(chances * arriving, weights, aim.masses.sum(0) - weights, terms)


class Audit:
    """Collects, over a forward pass, what the interval must carry besides the spread of the scores."""

    def __init__(self, course: Course, settings: Settings, policies: int) -> None:
        self._course, self._settings, self._schema = course, settings, course.log.schema
        self._covariance = np.zeros((policies, policies))
        self._obstacles: list[list[Obstacle]] = [[] for _ in range(policies)]
        self._leftovers = Leftovers(policies)
        # A stationary process uses the same rows at every step, so they are checked once, with all the flow.
        self._pooled: tuple[FittedStep, Shards[Flow], Weights] | None = None
        self._pooled_censoring: tuple[Fit, Shards[Floats], Weights] | None = None
        self._varied = False
        self._unseen = np.zeros((policies, policies))
        """What stands in for the noise if no step's response ever varies."""
        self._unbalanced, self._deviations = np.zeros((policies, policies)), np.zeros(policies)

    def check(self, number: int, step: FittedStep, flow: Shards[Flow], found: Weights) -> None:
        self._allow(found)
        if not self._course.stationary:
            self._check(f" at step {number}", step, flow, found)
        elif self._pooled is None:
            self._pooled = step, flow, found
        else:
            self._pooled = self._pooled[0], apply(add, self._pooled[1], flow), self._pooled[2]

    def check_censoring(self, number: int, imputation: Fit, aim: Shards[Aim], found: Weights) -> None:
        self._allow(found)
        masses = apply(lambda part: part.masses, aim)
        if not self._course.stationary:
            self._check_censoring(number, imputation, masses, found)
        elif (pooled := self._pooled_censoring) is None:
            self._pooled_censoring = imputation, masses, found
        else:
            self._pooled_censoring = pooled[0], apply(add, pooled[1], masses), pooled[2]

    def finish(self) -> tuple[Floats, tuple[tuple[Obstacle, ...], ...]]:
        """The covariance to add to the policies' values, and each policy's obstacles."""
        if self._pooled is not None:
            self._check("", *self._pooled)
        if self._pooled_censoring is not None:
            self._check_censoring(None, *self._pooled_censoring)
        for policy in self._leftovers.refuted():
            self._obstacles[policy].append(_ONE_SIDED)
        if self._settings.method == "proximal":
            self._covariance += np.outer(bias := self._leftovers.bias(), bias)
        self._covariance += self._compounded() + (0 if self._varied else self._unseen)
        return self._covariance / len(self._course.log) ** 2, tuple(map(tuple, self._obstacles))

    def _allow(self, found: Weights) -> None:
        if self._settings.is_self_tuned:
            self._unbalanced += found.unbalanced
            self._deviations += np.sqrt(found.unbalanced.diagonal())

    def _compounded(self) -> Floats:
        """Steps that resemble each other are shrunk the same way, so their deviations partly add up."""
        correlation = 1.0 if self._course.stationary else _STEP_CORRELATION
        alike = self._deviations**2 / (self._unbalanced.diagonal() + 1e-300)
        factor = np.sqrt(1 - correlation + correlation * alike)
        result: Floats = self._unbalanced * np.outer(factor, factor)
        return result

    def _check(self, when: str, step: FittedStep, flow: Shards[Flow], found: Weights) -> None:
        if self._settings.is_self_tuned:
            self._allow_rare_events(step, apply(lambda part: part.weights, flow), found.noise)
        if step.bridge.regression.is_constant or self._settings.method == "paper":
            return
        masses = apply(lambda part: part.masses, flow)
        by_action = total(lambda part: part.sum(2), masses)
        doubts = [*self._overlap(when, step, masses, by_action)]
        if self._settings.method != "fqe":
            doubts += self._proxies(when, step, flow, found, by_action)
        noise = (
            found.noise
            if step.correction is None
            else total(squares, step.bridge.residuals) / step.layer.counts.sum()
        )
        self._settle(doubts, np.sqrt(noise))

    def _allow_rare_events(self, step: FittedStep, weights: Shards[Floats], noise: Floats) -> None:
        if not step.bridge.regression.is_constant:
            sizes = event_sizes((step.correction or step.bridge).residuals, noise, step.layer.counts.sum())
            self._covariance += unseen_events(weights, sizes)
            self._varied = True
        elif not self._varied:
            size = unseen_size(step.bridge.regression.rows.sample, self._settings.reward_range)
            self._unseen = unseen_events(weights, np.full(len(noise), size))

    def _settle(self, doubts: list[Doubt], spread: Floats) -> None:
        # Masses are summed over the steps of a stationary process, and so is its noise.
        episodes, discount = len(self._course.log), self._settings.discount
        steps = (
            np.sum(discount ** np.arange(min(self._course.horizon, 10**4))) if self._course.stationary else 1
        )
        for mass, obstacle in doubts:
            self._covariance += np.outer(mass * spread, mass * spread)
            if obstacle is not None:
                for policy in np.flatnonzero(~(mass <= _MATERIAL * np.sqrt(episodes * steps))):
                    self._obstacles[policy].append(obstacle)

    def _overlap(
        self, when: str, step: FittedStep, masses: Shards[Floats], by_action: Floats
    ) -> Iterator[Doubt]:
        rows, labels, counts = step.bridge.regression.rows, self._schema.actions, step.layer.counts
        for code in np.flatnonzero(counts < FEWEST_ROWS):
            cause = f"The policy takes {labels[code]!r}{when}, logged only {counts[code]} times."
            yield by_action[code], Obstacle("overlap", cause, _MORE_OVERLAP)
        basis = rows.design.state
        if basis is None or not len(basis.scaling):
            return
        names = self._schema.encoded_names("state") + self._schema.encoded_names("reward_proxy")
        coverage = Coverage.of(rows.sample, basis, _actions, len(labels), masses)
        for gap, size, mass, where in coverage.regions(coverage.gaps(), masses, names):
            taken = f"The policy takes {labels[gap.label]!r}{when} {where} ({size:,} rows)"
            cause = f"{taken}, and the log never does."
            yield mass, Obstacle("overlap", cause, _MORE_OVERLAP) if gap.is_wall else None
        for policy, column in coverage.out_of_reach():
            yield (
                by_action.sum(0) * (np.arange(len(self._obstacles)) == policy),
                Obstacle(
                    "overlap",
                    f"The policy has driven {names[column]!r}{when} to where the log hardly goes.",
                    "Log episodes that follow the policy for longer, or set a shorter horizon.",
                ),
            )

    def _check_censoring(
        self, number: int | None, imputation: Fit, masses: Shards[Floats], found: Weights
    ) -> None:
        """Episodes that were cut off need others like them that were not."""
        rows, schema = imputation.regression.rows, self._schema
        if imputation.regression.is_constant or (basis := rows.design.state) is None:
            return
        by_action = total(lambda part: part.sum(2), masses)
        regions = [
            (by_action[code], f"after {schema.actions[code]!r}")
            for code in np.flatnonzero(rows.counts < FEWEST_ROWS)
        ]
        if len(basis.scaling):
            names = [*(name for role in ROLES for name in schema.encoded_names(role)), schema.reward]
            lost = apply(lambda part: part.sum(0)[None], masses)
            coverage = Coverage.of(rows.sample, basis, _is_cut_off, 2, lost)
            walls = [gap for gap in coverage.gaps() if gap.is_wall and gap.label == 0]
            regions += [(region.mass, region.where) for region in coverage.regions(walls, lost, names)]
        when, shorter = (f" at step {number}", f", or set the horizon to {number}") if number else ("", "")
        remedy = f"Follow some of those episodes further{shorter}."
        cause = "Nearly every episode is cut off {}, so what follows is unknown."
        self._settle(
            [(mass, Obstacle("censoring", cause.format(where + when), remedy)) for mass, where in regions],
            np.sqrt(found.noise),
        )

    def _proxies(
        self, when: str, step: FittedStep, flow: Shards[Flow], found: Weights, by_action: Floats
    ) -> Iterator[Doubt]:
        fit = step.correction or step.bridge
        assert fit.regression.design.proxies is not None
        canonical, rank = fit.regression.design.proxies
        is_textbook = self._settings.method == "2sls"
        terms, products, *sums = total(
            _proxy_sums, fit.regression.rows.sample, flow, found.rows, fit.residuals, rank
        )
        unused, rows = len(canonical.reward_side) - rank, step.layer.counts.sum()
        if len(sums[0]) > 1:
            self._leftovers.add((sums[0], sums[1], sums[2]), unused, not is_textbook)
        if rank and 1 - canonical.correlations[0] ** 2 < _LEAST_NOISE:
            yield np.abs(by_action).sum(0), replace(_COPIED, cause=_COPIED.cause.format(when))
        if is_textbook and rank:
            return
        correlation = canonical.correlations[rank - 1] if rank else 0.0
        dependence = canonical.design_effect(rank, float(products), rows)
        if rank and unused:
            statistic, freedom = canonical.action_test(rank)
            self._leftovers.add_for_all(statistic / dependence, freedom)

        # Z must also vary within each action that a policy takes.
        share = np.minimum(fit.regression.evenness / _UNEVEN, 1)[:, None]
        share = np.where(np.abs(by_action) > _SELDOM * np.abs(by_action).sum(0), share, 1)
        overall = canonical.strength(rank) / dependence
        strength = overall * share.min(0)
        weak = ~(strength > WEAKEST_PROXIES)
        factor = np.sqrt(WEAKEST_PROXIES / np.where(weak, np.inf, strength - WEAKEST_PROXIES))
        self._covariance += terms * np.outer(factor, factor)
        if weak.any():
            why = (
                f"among rows with action {self._schema.actions[share[:, weak].min(1).argmin()]!r}, the "
                "action proxy cannot tell the hidden states apart"
                if overall > WEAKEST_PROXIES
                else f"given state and action, their correlation of {correlation:.2f} in {rows:,} rows "
                "cannot be told from noise"
            )
            remedy = "Use proxies that measure the hidden state more closely, or log many more episodes."
            obstacle = Obstacle("weak proxies", f"The proxies are too weak{when}: {why}.", remedy)
            yield weak * np.abs(by_action).sum(0), obstacle


def _actions(sample: Sample) -> Ints:
    return sample.rows.action


def _is_cut_off(sample: Sample) -> Ints:
    return (np.arange(len(sample.rows)) >= sample.known).astype(np.intp)


def _proxy_sums(
    sample: Sample, flow: Flow, found: Weighted, residuals: Floats, rank: int
) -> tuple[Floats, ...]:
    unused, products = found.probes[: -1 if rank else None], found.probes[-1:] if rank else found.probes[:0]
    terms = by_unit(flow.terms, sample.units)
    factors = np.concatenate([flow.imbalance[:, : sample.known], residuals]) if len(unused) else residuals[:1]
    return (
        terms @ terms.T,
        squares(by_unit(products, sample.units)).sum(),
        *leftover_sums(unused, factors, sample.units),
    )
