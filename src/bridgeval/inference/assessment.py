"""Following a forward pass, and collecting each step's parts of the variance and its obstacles."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.linalg import squares
from ..core.shards import Shards, add, apply, total
from ..estimator.forward import Censoring, WeightedStep
from ..estimator.settings import Settings
from ..estimator.timeline import Timeline
from ..features.sample import Sample
from ..schema.schema import ROLES
from . import obstacles, variance
from .cells import Balance
from .obstacles import Doubt, Obstacle
from .overlap import Coverage
from .spare_proxies import Test, refuted
from .strength import Strength


@dataclass(frozen=True)
class Valuation:
    """The values of some policies, with all that their error is made of."""

    contributions: Floats
    """Each step's part of the reported value, shaped (policies, steps)."""
    scores: Shards[Floats]
    """Shaped (policies, episodes). Their mean is the fully debiased estimate."""
    allowances: dict[str, Floats]
    """The covariance of each part of the error other than sampling, by name."""
    obstacles: tuple[tuple[Obstacle, ...], ...]

    def only(self, policy: int) -> "Valuation":
        own = slice(policy, policy + 1)
        allowances = {name: part[own, own] for name, part in self.allowances.items()}
        scores = apply(lambda part: part[own], self.scores)
        return Valuation(self.contributions[own], scores, allowances, self.obstacles[own])


class Assessment:
    """Measures each step as it passes, and hands the figures to `variance` and `obstacles`."""

    def __init__(self, timeline: Timeline, settings: Settings, policies: int) -> None:
        self._timeline, self._settings, self._schema = timeline, settings, timeline.log.schema
        self._method = settings.estimator
        self._parts: dict[str, Floats] = defaultdict(lambda: np.zeros((policies, policies)))
        self._obstacles: list[list[Obstacle]] = [[] for _ in range(policies)]
        self._spare_tests: list[Test] = []
        self._action_tests: list[Test] = []
        self._imbalances: list[Floats] = []
        self._thin: list[tuple[Floats, Floats]] = []
        self._missed: list[tuple[Floats, Floats]] = []
        self._unresolved = np.zeros(policies)
        self._pooled: WeightedStep | None = None
        self._varied = False
        self._unseen = np.zeros((policies, policies))
        """What stands in for the noise if no step's response ever varies."""

    def add(self, step: WeightedStep) -> None:
        self._imbalances.append(step.weights.unbalanced)
        if step.censoring:
            self._imbalances.append(step.censoring.weights.unbalanced)
        if self._timeline.stationary:  # every step has the same rows, which are checked once
            self._pooled = step if self._pooled is None else _pool(self._pooled, step)
        else:
            self._check(step, step.number)

    def finish(self, contributions: Floats, scores: Shards[Floats]) -> Valuation:
        if not self._method.has_interval:
            return Valuation(contributions, scores, {}, ((obstacles.NO_INTERVAL,),) * len(contributions))
        if self._pooled is not None:
            self._check(self._pooled, None)
        for policy in refuted(self._spare_tests, self._action_tests):
            self._obstacles[policy].append(obstacles.ONE_SIDED)
        if self._method.is_self_tuned:
            self._parts["imbalance"] += variance.imbalance(
                self._imbalances, stationary=self._timeline.stationary
            )
            self._parts["thin overlap"] += variance.thin_overlap(self._thin) if self._thin else 0
            self._parts["missed shapes"] += variance.missed_shapes(self._missed) if self._missed else 0
            self._parts["unresolved detail"] += variance.squared_bias(self._unresolved)
            self._parts["rare events"] += 0 if self._varied else self._unseen
        allowances = {name: part / len(self._timeline.log) ** 2 for name, part in self._parts.items()}
        return Valuation(contributions, scores, allowances, tuple(map(tuple, self._obstacles)))

    def _check(self, step: WeightedStep, number: int | None) -> None:
        if not self._method.has_interval:
            return
        fitted, when = step.fitted, f" at step {number}" if number else ""
        if self._method.is_self_tuned:
            self._allow_rare_events(step)
        if not fitted.bridge.regression.is_constant:
            masses = apply(lambda part: part.masses, step.rows)
            by_action = total(lambda part: part.sum(2), masses)
            confounding = fitted.bridge.regression.design.remainder.confounding
            self._unresolved += variance.unresolved_bias(confounding, by_action, fitted.risk_set.counts)
            noise = step.weights.noise
            if fitted.correction is not None:
                noise = total(squares, fitted.bridge.residuals) / fitted.risk_set.counts.sum()
            self._settle(self._overlap(step, masses, by_action, when), noise)
            if self._method.uses_proxies:
                self._settle(self._proxies(step, by_action, when), noise)
        if step.censoring:
            self._settle(self._censoring(step.censoring, number), step.censoring.weights.noise)

    def _allow_rare_events(self, step: WeightedStep) -> None:
        fit, noise = step.fitted.correction or step.fitted.bridge, step.weights.noise
        weights = total(lambda part: (part.weights @ part.weights.T, np.abs(part.weights).sum(1)), step.rows)
        if not step.fitted.bridge.regression.is_constant:
            second, fourth = total(_powers, fit.residuals, noise[:, None] + 1e-300)
            size = noise * variance.squared_event_size(second, fourth, step.fitted.risk_set.counts.sum())
            self._parts["rare events"] += variance.rare_events(*weights, size)
            self._varied = True
        elif not self._varied:
            span = _unseen_span(fit.regression.rows.sample, self._settings.reward_range)
            self._unseen = variance.rare_events(*weights, np.full(len(noise), span**2))

    def _settle(self, doubts: Iterable[Doubt], noise: Floats) -> None:
        rows = float(len(self._timeline.log))
        if self._timeline.stationary:  # masses are summed over the steps, and so is the noise
            rows *= np.sum(self._settings.discount ** np.arange(min(self._timeline.horizon, 10**4)))
        for mass, obstacle, is_binding in doubts:
            self._parts["thin overlap"] += variance.extrapolation(mass, noise)
            for policy in np.flatnonzero(obstacles.is_material(mass, rows) & is_binding):
                self._obstacles[policy].append(obstacle)

    def _post_stratify(self, balance: Balance, noise: Floats, coverage: Coverage | None) -> None:
        if (cells := balance.on_grid()) is not None:
            self._missed.append(variance.post_stratification(cells, noise, with_empty=False))
        if coverage is not None:
            thinning = coverage.thinning()
            cells = balance.within(thinning, thinning.cells.max() + 1)
            self._thin.append(variance.post_stratification(cells, noise, with_empty=True))

    def _overlap(
        self, step: WeightedStep, masses: Shards[Floats], by_action: Floats, when: str
    ) -> Iterator[Doubt]:
        rows, labels = step.fitted.bridge.regression.rows, self._schema.actions
        yield from obstacles.rare_actions(rows.counts, by_action, labels, when)
        basis = rows.design.state
        if basis is None or not len(basis.scaling):
            return
        names = self._schema.encoded_names("state") + self._schema.encoded_names("reward_proxy")
        coverage = Coverage.of(rows.sample, basis, _actions, len(labels), masses)
        weights = apply(lambda part: part.weights, step.rows)
        balance = Balance(step.fitted.correction or step.fitted.bridge, step.targets, weights)
        self._post_stratify(balance, step.weights.noise, coverage)
        for region in coverage.regions(coverage.gaps(), masses, names):
            yield obstacles.untried_region(region, np.abs(by_action).sum(0), labels, when)
        for policy, column in coverage.out_of_reach():
            own = np.arange(len(self._obstacles)) == policy
            yield obstacles.unvisited_states(by_action.sum(0) * own, names[column], when)

    def _censoring(self, censoring: Censoring, number: int | None) -> Iterator[Doubt]:
        rows, schema = censoring.imputation.regression.rows, self._schema
        if censoring.imputation.regression.is_constant or (basis := rows.design.state) is None:
            return
        by_action = total(lambda part: part.sum(2), censoring.masses)
        for code in np.flatnonzero(rows.counts < obstacles.FEWEST_ROWS):
            yield obstacles.all_cut_off(by_action[code], f"after {schema.actions[code]!r}", number)
        if len(basis.scaling):
            weights = apply(lambda part: part.weights, censoring.weights.rows)
            balance = Balance(censoring.imputation, censoring.masses, weights)
            self._post_stratify(balance, censoring.weights.noise, None)
            names = [*(name for role in ROLES for name in schema.encoded_names(role)), schema.reward]
            lost = apply(lambda part: part.sum(0)[None], censoring.masses)
            coverage = Coverage.of(rows.sample, basis, _is_cut_off, 2, lost)
            gaps = [gap for gap in coverage.gaps() if gap.label == 0]
            for region in coverage.regions(gaps, lost, names):
                if region.gap.is_wall or region.rows > obstacles.LARGE * coverage.counts[0].sum():
                    yield obstacles.all_cut_off(region.mass, region.where, number)

    def _proxies(self, step: WeightedStep, by_action: Floats, when: str) -> Iterator[Doubt]:
        regression = (step.fitted.correction or step.fitted.bridge).regression
        assert regression.design.proxies is not None
        canonical, rank = regression.design.proxies
        strength, mass = Strength.of(step, by_action), np.abs(by_action).sum(0)
        spare = len(canonical.reward_side) - rank
        self._spare_tests += strength.spare.tests(spare, with_action_side=not self._method.is_linear)
        if rank:
            yield from obstacles.copied_proxies(canonical.correlations[0], mass, when)
            if self._method.is_linear:
                return
            statistic, freedom = canonical.action_test(rank) if spare else (0, 0)
            if freedom:
                self._action_tests.append(Test(np.full(len(mass), statistic / strength.dependence), freedom))
        self._parts["weak proxies"] += variance.weak_proxies(strength.sampling, strength.by_policy)
        if strength.overall > variance.WEAKEST_PROXIES:
            action = self._schema.actions[strength.shares.min(1).argmin()]
            why = f"among rows with action {action!r}, the action proxy cannot tell the hidden states apart"
        else:
            correlation = canonical.correlations[rank - 1] if rank else 0.0
            why = (
                f"given state and action, their correlation of {correlation:.2f} in "
                f"{regression.rows.counts.sum():,} rows cannot be told from noise"
            )
        yield from obstacles.weak_proxies(strength.by_policy, mass, why, when)


def _pool(earlier: WeightedStep, step: WeightedStep) -> WeightedStep:
    """The first step of a stationary process, with the weights of all so far."""
    censoring = earlier.censoring or step.censoring
    if earlier.censoring and step.censoring:
        masses = apply(add, earlier.censoring.masses, step.censoring.masses)
        censoring = earlier.censoring._replace(masses=masses)
    return replace(
        earlier,
        targets=apply(add, earlier.targets, step.targets),
        rows=apply(add, earlier.rows, step.rows),
        censoring=censoring,
    )


def _powers(residuals: Floats, noise: Floats) -> tuple[Floats, Floats]:
    relative = residuals * residuals / noise
    return relative.sum(1), squares(relative)


def _unseen_span(sample: Shards[Sample], reward_range: tuple[float, float] | None) -> float:
    """An event's size in a log whose rewards never vary. A constant 0 or 1 counts as a yes-or-no outcome."""
    if reward_range is not None and np.isfinite(span := reward_range[1] - reward_range[0]):
        return span
    return float(not total(lambda part: np.count_nonzero(part.rows.reward * (1 - part.rows.reward)), sample))


def _actions(sample: Sample) -> Ints:
    return sample.rows.action


def _is_cut_off(sample: Sample) -> Ints:
    return (np.arange(len(sample.rows)) >= sample.known).astype(np.intp)
