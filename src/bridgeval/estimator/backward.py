"""The backward recursion, from the last step to the first."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count
from math import inf
from typing import NamedTuple

import numpy as np

from ..core.arrays import Floats
from ..core.errors import SettingsError
from ..core.linalg import squares
from ..core.shards import Shards, apply, gather, split, total
from ..features.sample import Sample
from ..schema.step import Step
from .blocks import Blocks
from .methods import FQE
from .regression import Regression, regress
from .settings import Settings
from .stability import damped
from .timeline import RiskSet, Timeline, Transitions

REFERENCES = 2
"""Tuning looks at the best and the worst action at every step, never at the policies under evaluation.

So all policies share features and factorisations, and none's value depends on its company.
"""

TOLERANCE = 1e-5
"""An infinite horizon is followed until what remains is this small a share of one step's noise."""

# In a stationary process, features are chosen anew with this many steps to go, as the values take shape.
_RETUNED = (0, 1, 4, 16, 64)
_MOST_ITERATIONS = 2**15
# q may exceed the range that it has at the logged actions by this share of it.
_MARGIN = 0.1


@dataclass(frozen=True)
class Batch:
    """Policies that are fitted together."""

    size: int
    probabilities: Callable[[int], Shards[Floats]]
    """At the step that has this many after it, shaped (actions, policies, rows)."""
    reads_reward_proxy: bool


class Fit(NamedTuple):
    regression: Regression
    coefficients: Floats
    """Shaped (actions, features, policies)."""
    residuals: Shards[Floats]
    """Shaped (policies, fitted rows)."""


@dataclass(frozen=True)
class FittedStep:
    risk_set: RiskSet
    probabilities: Shards[Floats]
    bridge: Fit
    correction: Fit | None
    """For a policy that reads W: b - pi q, where b solves the second bridge equation."""
    imputation: Fit | None
    """The next step's value for episodes that were cut off, regressed on everything this step recorded."""
    v: Shards[Floats]
    limits: Floats
    """The least and the most that q may be, shaped (2, policies)."""
    followed: Shards[Floats]
    """The probabilities, but 0 where q is held at a limit, since no weights bear on it there."""

    @property
    def fits(self) -> list[Fit]:
        return [fit for fit in (self.bridge, self.correction, self.imputation) if fit is not None]


def fit_backward(
    timeline: Timeline, batch: Batch, settings: Settings, advance: Callable[[], None], shrinkage: float = 1.0
) -> list[FittedStep]:
    """Solve E[q_t - R_t - discount v_(t+1) | Z, S, A] = 0 for t = T, ..., 1, for all policies at once.

    An infinite horizon gives one step: the fixed point.
    """
    fitted: list[FittedStep] = []
    following = apply(
        lambda _, k: np.zeros((k, 0)), timeline.risk_set(0).transitions, batch.size + REFERENCES
    )
    limit = _Convergence(settings.discount) if timeline.horizon == inf else None
    for later in count() if limit else range(int(timeline.horizon)):
        earlier = fitted[-1] if timeline.stationary and later not in _RETUNED else None
        for fit in fitted[-1].fits if fitted and not earlier else ():
            fit.regression.rows.release(len(_RETUNED) if timeline.stationary else timeline.horizon)
        step, following = _fit_step(
            timeline.risk_set(later),
            batch,
            batch.probabilities(later),
            following,
            settings,
            earlier,
            shrinkage,
            timeline.horizon if timeline.stationary and (later or limit) else 0,
        )
        advance()
        if limit and fitted and limit.is_reached(later, step, fitted.pop()):
            return [step]
        fitted.append(step)
    return fitted[::-1]


def _fit_step(
    risk_set: RiskSet,
    batch: Batch,
    chances: Shards[Floats],
    following: Shards[Floats],
    settings: Settings,
    earlier: FittedStep | None,
    shrinkage: float,
    repeats: float,
) -> tuple[FittedStep, Shards[Floats]]:
    """One step, and its values under the policies and then the references.

    `repeats` is how often a stationary process may apply this step's transition, and otherwise 0.
    """
    rows, actions = risk_set.transitions, len(risk_set.counts)
    tuning = slice(1) if settings.estimator.tunes_on_policy else slice(-REFERENCES, None)

    def reused(name: str) -> Regression | None:
        fit: Fit | None = getattr(earlier, name, None)
        return fit and fit.regression

    imputation = imputed = None
    if risk_set.censored:
        record, responses = split(_record, 2, rows, following)
        ordinary = Settings(FQE.name, seed=settings.seed, device=settings.device)
        regression, theta = regress(
            record, responses, slice(-REFERENCES, None), actions, ordinary, reused("imputation")
        )
        residuals, imputed = regression.rows.split(_impute, 2, theta, responses)
        imputation = Fit(regression, theta[:, :, :-REFERENCES], residuals)

    responses = apply(_responses, rows, following, imputed, settings.discount)
    uses_proxies = settings.estimator.uses_proxies
    visible = rows if uses_proxies else apply(_ignoring_confounding, rows, batch.reads_reward_proxy)
    regression, theta = regress(visible, responses, tuning, actions, settings, reused("bridge"), shrinkage)
    if earlier is None and repeats and settings.estimator.is_self_tuned:
        tuned, regression = regression, damped(regression, rows, repeats, settings.discount)
        if regression.equations.solver is not tuned.equations.solver:
            regression, theta = regress(visible, responses, tuning, actions, settings, regression)
    residuals, values, limits, followed = _evaluate(regression, theta, responses, chances, settings)
    bridge, correction = Fit(regression, theta[:, :, :-REFERENCES], residuals), None

    if batch.reads_reward_proxy and uses_proxies:
        # Fitting only what q leaves over keeps the noise of pi(A | S, W) times a large value out of b.
        responses = apply(_times_policy, rows, chances, residuals)
        regression, theta = regress(
            rows, responses, slice(1), actions, settings, reused("correction"), shrinkage
        )
        theta = theta * (total(lambda part: part.sum(2), chances) > 0)[:, None]
        residuals, values = regression.rows.split(_correct, 2, theta, responses, values)
        correction = Fit(regression, theta, residuals)
    v = apply(lambda part: part[:-REFERENCES].copy(), values)
    return FittedStep(
        risk_set, chances, bridge, correction, imputation, v, limits[:, :-REFERENCES], followed
    ), values


def at_logged_action(values: Floats, sample: Sample, rows: slice | None = None) -> Floats:
    """From (actions, k, rows) to (k, fitted rows), or to the given rows."""
    positions = np.arange(len(sample.rows))[rows or slice(sample.known)]
    return values[sample.rows.action[positions], :, positions].T


def _responses(part: Transitions, following: Floats, imputed: Floats | None, discount: float) -> Floats:
    future = np.zeros((len(following), len(part.rows)))  # an episode that has ended earns nothing more
    if following.shape[1]:
        future[:, part.going_on] = following[:, part.successors]
    if imputed is not None:
        future[:, part.rows.censored] = imputed
    return (part.rows.reward + discount * future)[:, : part.known]


def _evaluate(
    regression: Regression,
    theta: Floats,
    responses: Shards[Floats],
    chances: Shards[Floats],
    settings: Settings,
) -> tuple[Shards[Floats], Shards[Floats], Floats, Shards[Floats]]:
    """The residuals, the values, the limits that q is held to, and the probabilities where it is not held.

    Far from an action's own rows a bridge can take any value, which the next regression would magnify.
    """
    limits = np.array([[-inf], [inf]]).repeat(theta.shape[2], 1)
    residuals, values, _, ranges = regression.rows.split(_follow, 4, theta, responses, chances, None)
    if not settings.estimator.is_self_tuned:
        return residuals, values, limits, chances
    (fitted_low, low), (fitted_high, high) = np.max(gather(lambda part: part, ranges), 0) * [[[-1]], [[1]]]
    margin = np.maximum(_MARGIN * (fitted_high - fitted_low), 1e-8 * np.abs([low, high]).max(0))
    limits = np.array([fitted_low - margin, fitted_high + margin])
    if (limits[0] <= low).all() and (high <= limits[1]).all():
        return residuals, values, limits, chances
    _, values, followed, _ = regression.rows.split(_follow, 4, theta, responses, chances, limits[:, :, None])
    return residuals, values, limits, followed


def _follow(
    blocks: Blocks, theta: Floats, responses: Floats, chances: Floats, limits: Floats | None
) -> tuple[Floats, Floats, Floats | None, Floats]:
    q, followed = blocks.predict(theta), None
    logged = at_logged_action(q, blocks.sample)
    seen = np.concatenate([logged, responses], 1)
    lows, highs = (
        [f(seen, 1, initial=end), f(q, (0, 2), initial=end)] for f, end in ((np.min, inf), (np.max, -inf))
    )
    if limits is not None:
        held = q.clip(*limits)
        q, followed = held, chances * (held == q)[:, :-REFERENCES]
    values = np.concatenate([(chances * q[:, :-REFERENCES]).sum(0), q[:, -2:-1].max(0), q[:, -1:].min(0)])
    return (responses - logged)[:-REFERENCES], values, followed, np.array([np.negative(lows), highs])


def _times_policy(part: Transitions, chances: Floats, residuals: Floats) -> Floats:
    return at_logged_action(chances, part) * residuals


def _correct(blocks: Blocks, theta: Floats, responses: Floats, values: Floats) -> tuple[Floats, Floats]:
    b = blocks.predict(theta)
    corrected = np.concatenate([values[:-REFERENCES] + b.sum(0), values[-REFERENCES:]])
    return responses - at_logged_action(b, blocks.sample), corrected


def _as_state(rows: Step, *columns: Floats) -> Step:
    state = columns[0] if len(columns) == 1 else np.column_stack(columns)
    return replace(rows, state=state, reward_proxy=state[:, :0], action_proxy=state[:, :0])


def _ignoring_confounding(part: Transitions, with_reward_proxy: bool) -> Transitions:
    rows = part.rows
    return replace(part, rows=_as_state(rows, *[rows.state, rows.reward_proxy][: 1 + with_reward_proxy]))


def _record(part: Transitions, following: Floats) -> tuple[Sample, Floats]:
    """The rows that went on and then those cut off, with all that the step recorded as their state."""
    went_on = np.arange(len(part.rows))[part.going_on]
    chosen = np.concatenate([went_on, np.flatnonzero(part.rows.censored)])
    rows = part.rows.take(chosen)
    rows = _as_state(rows, rows.state, rows.reward_proxy, rows.action_proxy, rows.reward)
    values = following[:, part.successors] if following.shape[1] else np.zeros((len(following), len(went_on)))
    units = None if part.units is None else part.units[chosen]
    return Sample(rows, len(went_on), units, part.keys[chosen]), values


def _impute(blocks: Blocks, theta: Floats, responses: Floats) -> tuple[Floats, Floats]:
    known = blocks.sample.known
    values = at_logged_action(blocks.predict(theta), blocks.sample, slice(None))
    return (responses - values[:, :known])[:-REFERENCES], values[:, known:]


@dataclass
class _Convergence:
    discount: float
    checked: float = inf
    """The change when the number of iterations last doubled."""

    def is_reached(self, later: int, step: FittedStep, before: FittedStep) -> bool:
        change, size, noise = total(
            lambda v, old, residuals: (squares(v - old), squares(v), squares(residuals)),
            step.v,
            before.v,
            step.bridge.residuals,
        )
        allowed = (TOLERANCE * max(1 - self.discount, 1e-3)) ** 2 * noise + 1e-24 * size
        if later not in _RETUNED and (change <= allowed).all():
            return True
        if later > _RETUNED[-1] and later.bit_count() == 1:
            if not change.max() < 0.99 * self.checked or later >= _MOST_ITERATIONS:
                raise diverged(self.discount)
            self.checked = change.max()
        return False


def diverged(discount: float) -> SettingsError:
    return SettingsError(
        f"With discount {discount:g}, the value over an infinite horizon does not converge on this log. "
        "Lower the discount, or give a finite horizon."
    )
