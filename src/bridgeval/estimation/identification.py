"""Deciding, step by step, whether the log can answer, and widening the interval as that gets doubtful."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy.special import chdtrc

from ..arrays import Floats, Ints
from ..data.schema import Schema
from ..linalg import centred, squares
from ..settings import Method
from .backward import FittedStep, Imputation
from .overlap import FEWEST_ROWS, StateScores
from .weights import Weights

WEAKEST_PROXIES = 5.0
"""A step's variance is inflated by F / (F - this), which like Fieller's interval runs to infinity."""

_LEFTOVER_LEVEL = 0.01
# A doubt about fewer episodes than this many times the root of their number is small beside the noise.
_MATERIAL = 0.25

_MORE_OVERLAP = (
    "Log episodes in which it is taken there, or evaluate a policy that keeps to what the log tried."
)


@dataclass(frozen=True)
class Obstacle:
    """Why a log cannot pin a value down, and what data would."""

    cause: str
    remedy: str


def by_cluster(values: Floats, clusters: Ints | None) -> Floats:
    """Sum rows (k, episodes still running) within each cluster."""
    if clusters is None:
        return values
    return np.array([np.bincount(clusters[: values.shape[1]], row) for row in values])


@dataclass
class Audit:
    """Collects, over a forward pass, what the interval must carry besides the spread of the scores."""

    schema: Schema
    method: Method
    clusters: Ints | None
    episodes: int
    policies: int
    covariance: Floats = field(init=False)
    obstacles: list[list[Obstacle]] = field(init=False)
    _leftovers: list[tuple[Floats, int]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.covariance = np.zeros((self.policies, self.policies))
        self.obstacles = [[] for _ in range(self.policies)]

    def check(self, number: int, step: FittedStep, arriving: Floats, found: Weights, terms: Floats) -> None:
        """`arriving` weighs rows to the policy's own states; `terms` is this step's part of the scores."""
        if step.regression.is_constant or self.method == "paper":
            return
        spread = np.sqrt(squares(step.regression.residuals) / len(step.rows))
        doubts = [*self._overlap(number, step, arriving)]
        if self.method != "fqe":
            doubts += self._proxies(number, step, arriving, found, terms)
        self._settle(doubts, spread)

    def check_censoring(self, number: int, imputation: Imputation, arriving: Floats) -> None:
        """Episodes that were cut off need others like them that were not."""
        regression, cut_off = imputation.regression, imputation.censored.rows
        went_on, basis = regression.blocks.rows, regression.design.state
        if regression.is_constant or basis is None:
            return
        lost = (np.arange(len(went_on) + len(cut_off)) >= len(went_on)).astype(np.intp)
        roles = ("state", "reward_proxy", "action_proxy")
        names = [*(name for role in roles for name in self.schema.encoded_names(role)), self.schema.reward]  # type: ignore[arg-type]
        scores = StateScores.of(basis, np.concatenate([went_on.state, cut_off.state]), lost, names)
        regions = [(gap.rows[len(went_on) :], gap.where) for gap in scores.gaps(lost, 1) if gap.is_wall]
        rare = np.bincount(went_on.action, minlength=len(self.schema.actions)) < FEWEST_ROWS
        regions += [
            (cut_off.action == code, f"after {self.schema.actions[code]!r}") for code in np.flatnonzero(rare)
        ]
        doubts: list[tuple[Floats, Obstacle | None]] = [
            (
                arriving[:, rows].sum(1),
                Obstacle(
                    f"At step {number} nearly every episode is cut off {where}, so what follows is unknown.",
                    f"Follow some of those episodes further, or set the horizon to {number}.",
                ),
            )
            for rows, where in regions
        ]
        self._settle(doubts, np.sqrt(squares(regression.residuals) / len(went_on)))

    def finish(self) -> None:
        """Test over all steps together whether the proxies' unused directions are only noise."""
        if not self._leftovers:
            return
        statistics, freedoms = (np.array(part) for part in zip(*self._leftovers, strict=True))
        overall = chdtrc(freedoms.sum(), statistics.sum(0))
        at_one_step = chdtrc(freedoms[:, None], statistics).min(0) * len(freedoms)
        obstacle = Obstacle(
            "One kind of proxy shows confounding that the other cannot account for. There is more hidden "
            "state than both measure, or a proxy breaks its assumptions.",
            "Add proxies of that hidden state on the weaker side, and check that no reward proxy drives the "
            "action and no action proxy affects what follows.",
        )
        for policy in np.flatnonzero(
            (overall < 0.8 * _LEFTOVER_LEVEL) | (at_one_step < 0.2 * _LEFTOVER_LEVEL)
        ):
            self.obstacles[policy].append(obstacle)

    def _settle(self, doubts: list[tuple[Floats, Obstacle | None]], spread: Floats) -> None:
        for mass, obstacle in doubts:
            self.covariance += np.outer(mass * spread, mass * spread) / self.episodes**2
            if obstacle is not None:
                for policy in np.flatnonzero(~(mass <= _MATERIAL * np.sqrt(self.episodes))):
                    self.obstacles[policy].append(obstacle)

    def _overlap(
        self, number: int, step: FittedStep, arriving: Floats
    ) -> Iterator[tuple[Floats, Obstacle | None]]:
        basis, rows, labels = step.regression.design.state, step.rows, self.schema.actions
        if basis is None:
            return
        counts = np.bincount(rows.action, minlength=len(labels))
        for code in np.flatnonzero(counts < FEWEST_ROWS):
            cause = f"At step {number} the policy takes {labels[code]!r}, logged only {counts[code]} times."
            yield np.vecdot(arriving, step.probabilities[code]), Obstacle(cause, _MORE_OVERLAP)
        if not len(basis.scaling):
            return
        scores = StateScores.of(basis, rows.state, rows.action, self.schema.encoded_names("state"))
        for gap in scores.gaps(rows.action, len(labels)):
            cause = (
                f"At step {number} the policy takes {labels[gap.action]!r} {gap.where} ({gap.rows.sum():,} "
                f"rows), and the log never does."
            )
            mass = np.vecdot(arriving[:, gap.rows], step.probabilities[gap.action][:, gap.rows])
            yield mass, Obstacle(cause, _MORE_OVERLAP) if gap.is_wall else None
        for policy, name in scores.out_of_reach(arriving):
            yield (
                arriving.sum(1) * (np.arange(self.policies) == policy),
                Obstacle(
                    f"By step {number} the policy has driven {name!r} to where the log hardly goes.",
                    f"Log episodes that follow the policy for longer, or set the horizon below {number}.",
                ),
            )

    def _proxies(
        self, number: int, step: FittedStep, arriving: Floats, found: Weights, terms: Floats
    ) -> Iterator[tuple[Floats, Obstacle | None]]:
        assert step.regression.design.proxies is not None
        canonical, rank = step.regression.design.proxies
        unused_w, unused_z, products = np.split(
            found.probes,
            np.cumsum([len(canonical.reward_side), len(canonical.action_side)]) - [rank, 2 * rank],
        )
        # An unused direction of W should be balanced all the same, and one of Z unrelated to the residuals.
        self._test(unused_w, arriving - found.weights)
        strength = canonical.strength(rank)
        if self.method == "2sls" and rank:
            return
        self._test(unused_z, step.regression.residuals)
        if rank:
            # The F statistic took rows to be independent and equally noisy.
            plain = len(step.rows) * (1 - canonical.correlations[rank - 1] ** 2)
            strength /= max(squares(by_cluster(products, self.clusters))[0] / plain, 1)
        if strength > WEAKEST_PROXIES:
            sums = by_cluster(terms, self.clusters)
            self.covariance += (
                sums @ sums.T * WEAKEST_PROXIES / (strength - WEAKEST_PROXIES) / self.episodes**2
            )
            return
        correlation = canonical.correlations[rank - 1] if rank else 0.0
        yield (
            np.abs(arriving.sum(1)),
            Obstacle(
                f"The proxies are too weak at step {number}: given state and action, their correlation "
                f"of {correlation:.2f} in {len(step.rows):,} rows cannot be told from noise.",
                "Use proxies that measure the hidden state more closely, or log many more episodes.",
            ),
        )

    def _test(self, unused: Floats, factors: Floats) -> None:
        if len(unused):
            statistics = []
            for factor in factors:
                sums = by_cluster(centred(unused) * factor, self.clusters)
                total, covariance = sums.sum(1), sums @ sums.T
                statistics.append(total @ np.linalg.solve(covariance + 1e-300 * np.eye(len(sums)), total))
            self._leftovers.append((np.array(statistics), len(unused)))
