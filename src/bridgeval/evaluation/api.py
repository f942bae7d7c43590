"""The entry points: from episodes and policies to results."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..core.arrays import Floats
from ..core.errors import DataError, PolicyError
from ..core.shards import apply, total
from ..episodes.episodes import Episodes
from ..episodes.log import Log
from ..estimator.backward import Fit
from ..estimator.settings import Settings
from ..estimator.timeline import Timeline
from ..inference.assessment import Valuation
from ..policies.policy import Policy
from ..results.bridges import Bridge, Expression, ProxyUse
from ..results.comparison import Comparison
from ..results.estimate import UNLIMITED
from ..results.result import Result
from ..results.uncertainty import Uncertainty
from .fitting import Fitted, FittedPolicy, Progress, fit


def evaluate(
    episodes: Log,
    policy: Policy,
    *,
    horizon: float | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Result:
    """Estimate the mean discounted return that `policy` would earn.

    Args:
        horizon: The number of steps to evaluate. With `stationary` it may exceed the log's, or be `math.inf`.
        progress: Called with (done, total) as the work goes on.
        method: "proximal" (the default), "paper", "2sls" or "fqe".
        discount: The weight of each step's reward relative to the step before.
        stationary: The process does not change over time, so every step is fitted on the rows of all.
        device: "cuda" computes the features and their products on a GPU.
        seed: Moves the choice of landmarks and samples.
        reward_range: Bounds on one step's reward, which limit the interval.

    The other options override the tuning, and the API page of the docs describes them.
    """
    return compare(episodes, {"policy": policy}, horizon=horizon, progress=progress, **options)["policy"]


def compare(
    episodes: Log,
    policies: Mapping[str, Policy],
    *,
    horizon: float | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Comparison:
    """Evaluate named policies on one log, for paired differences. The options are those of `evaluate`."""
    check_arguments(episodes, policies)
    settings = Settings.of(options)
    fitted = fit(episodes, list(policies.values()), settings, horizon=horizon, progress=progress)
    return conclude(fitted, list(policies), settings)


def check_arguments(episodes: Log, policies: Mapping[str, Policy]) -> None:
    if not isinstance(episodes, Episodes | Log):
        raise DataError(f"Expected Episodes, not {type(episodes).__name__}. Use Episodes.from_frame first.")
    if not isinstance(policies, Mapping) or not policies:
        raise PolicyError("compare takes a dict of named policies, like {'new': policy, 'old': other}.")
    for policy in policies.values():
        if not isinstance(policy, Policy):
            raise PolicyError(
                f"Expected a Policy, not {type(policy).__name__}. Make one with Policy.always, ..."
            )


def conclude(fitted: Fitted, names: list[str], settings: Settings) -> Comparison:
    timeline, logged = fitted.timeline, _logged(fitted.timeline, settings.discount)
    with np.errstate(all="ignore"):  # weights can overflow on a hopeless log, which the result then says
        uncertainty = Uncertainty.of([*fitted.valuations, *filter(None, [logged])], timeline.clusters)
        if settings.estimator.is_self_tuned:
            possible = timeline.returns_within(timeline.logged_rewards(), settings.discount)
            uncertainty = uncertainty.checked_against(*possible)
    limits, results, places = _limits(timeline, settings), {}, dict(zip(names, fitted.order, strict=True))
    for name, own in zip(names, fitted.policies, strict=True):
        results[name] = Result(
            **vars(uncertainty.estimate(places[name], limits)),
            policy=own.applied.policy.description,
            settings=settings,
            episodes=len(timeline.log),
            horizon=timeline.horizon,
            contributions=own.valuation.contributions[0],
            bridges=_bridges(timeline, own, settings),
            scores=own.valuation.scores.handles[0][0] if isinstance(timeline.log, Episodes) else None,
            logged_value=None if logged is None else float(uncertainty.values[-1]),
            notes=fitted.notes,
        )
    return Comparison(results, uncertainty, places)


def _bridges(timeline: Timeline, own: FittedPolicy, settings: Settings) -> tuple[Bridge, ...]:
    def expression(fit: Fit, absent: float) -> Expression:
        coefficients = fit.coefficients[:, :, own.place].copy()
        coefficients[fit.regression.rows.counts == 0] = absent
        return Expression(fit.regression.design.bridge, coefficients)

    proxy_use: ProxyUse = (
        "proxy"
        if settings.estimator.uses_proxies
        else "both as state"
        if own.applied.reads_reward_proxy
        else "state"
    )
    return tuple(
        Bridge(
            index,
            expression(step.bridge, np.nan),
            tuple(step.limits[:, own.place].tolist()),
            step.correction and expression(step.correction, 0),
            proxy_use,
            timeline.log.schema,
            own.applied.policy,
        )
        for index, step in enumerate(own.steps)
    )


def _limits(timeline: Timeline, settings: Settings) -> tuple[float, float]:
    if settings.reward_range is None:
        return UNLIMITED
    return timeline.returns_within(settings.reward_range, settings.discount)


def _logged(timeline: Timeline, discount: float) -> Valuation | None:
    """The logging policy's value, which is the mean return. None if the log stops short of the horizon."""
    if timeline.horizon > timeline.log.horizon or any(risk_set.censored for risk_set in timeline.risk_sets):
        return None
    returns = apply(_returns, timeline.log.parts, discount, int(timeline.horizon))
    mean = total(lambda part: part.sum(1, keepdims=True), returns) / len(timeline.log)
    return Valuation(mean, returns, {}, ((),))


def _returns(part: Episodes, discount: float, horizon: int) -> Floats:
    returns = np.zeros((1, len(part)))
    for index, step in enumerate(part.steps[:horizon]):
        returns[0, : len(step)] += discount**index * step.reward
    return returns
