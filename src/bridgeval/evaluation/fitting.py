"""Running the two passes for some policies on a log."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import count
from math import ceil, inf, log
from numbers import Integral
from typing import TypeAlias

import numpy as np

from ..core.arrays import Floats
from ..core.devices import Device
from ..core.errors import SettingsError
from ..core.parallel import on_all_cores
from ..core.scalars import plain
from ..core.shards import Shards, apply, split
from ..episodes.episodes import Episodes
from ..episodes.log import Log
from ..estimator.backward import TOLERANCE, Batch, FittedStep, fit_backward
from ..estimator.forward import WeightedStep, run_forward
from ..estimator.settings import Settings
from ..estimator.timeline import Timeline
from ..inference.assessment import Assessment, Valuation
from ..policies.applied import Applied, apply_policies, within_horizon
from ..policies.policy import Policy
from ..schema.limits import MAX_STEPS
from .requirements import check_horizon, check_log, check_policies, check_reward_copies

Progress: TypeAlias = Callable[[int, int], object]


@dataclass(frozen=True)
class FittedPolicy:
    applied: Applied
    steps: list[FittedStep]
    place: int
    """The policy's position in the arrays of `steps`, which it may share with others."""
    valuation: Valuation
    """For this policy alone."""


@dataclass(frozen=True)
class Fitted:
    timeline: Timeline
    policies: list[FittedPolicy]
    valuations: list[Valuation]
    """One for each batch of policies that were fitted together."""
    order: list[int]
    """Where each policy comes in the valuations, laid end to end."""
    notes: tuple[str, ...]


def fit(
    episodes: Log,
    policies: Sequence[Policy],
    settings: Settings,
    *,
    horizon: float | None = None,
    progress: Progress | None = None,
    observer: Callable[[WeightedStep], object] | None = None,
    shrinkage: float = 1.0,
) -> Fitted:
    """`shrinkage` is a factor on every tuned penalty."""
    Device(settings.device).put(np.empty(0))  # an absent device is refused before any work
    if progress is not None and not callable(progress):
        raise SettingsError(f"progress must be a function of (done, total), not {progress!r}.")
    asked = horizon is not None
    episodes, horizon = _settle_horizon(episodes, plain(horizon), settings)
    policies = [within_horizon(policy, horizon, asked) for policy in policies]
    episodes, applied = apply_policies(episodes, policies, stationary=settings.stationary, horizon=horizon)
    timeline = Timeline.of(episodes, horizon, settings.stationary)
    check_log(timeline, settings)
    notes = (*episodes.notes, *check_reward_copies(episodes))

    # Tuning looks at a policy's own responses in the published method and in the second bridge equation.
    alone = [
        i for i, own in enumerate(applied) if own.reads_reward_proxy or settings.estimator.tunes_on_policy
    ]
    shared = [i for i in range(len(applied)) if i not in alone]
    groups = [shared] * bool(shared) + [[i] for i in alone]
    batches = [_batch(timeline, [applied[i] for i in group]) for group in groups]
    for group, batch in zip(groups, batches, strict=True):
        check_policies(timeline, [applied[i] for i in group], batch, settings)

    steps = horizon if horizon < inf else log(TOLERANCE) / log(max(settings.discount, TOLERANCE))
    done, work = count(1), 2 * ceil(steps) * len(batches)

    def advance() -> None:
        if progress is not None:
            progress(min(next(done), work), work)

    def value(fitted: list[FittedStep]) -> Valuation:
        assessment = Assessment(timeline, settings, fitted[0].bridge.coefficients.shape[2])

        def observe(step: WeightedStep) -> None:
            assessment.add(step)
            if observer is not None:
                observer(step)
            advance()

        return assessment.finish(*run_forward(timeline, fitted, settings, observe))

    valuations, found = [], {}
    with on_all_cores():
        for group, batch in zip(groups, batches, strict=True):
            fitted = fit_backward(timeline, batch, settings, advance, shrinkage)
            valuations.append(valuation := value(fitted))
            for place, i in enumerate(group):
                found[i] = FittedPolicy(applied[i], fitted, place, valuation.only(place))
    order = np.argsort(np.concatenate(groups)).tolist()
    return Fitted(timeline, [found[i] for i in range(len(applied))], valuations, order, notes)


def _settle_horizon(episodes: Log, horizon: float | None, settings: Settings) -> tuple[Log, float]:
    if horizon is None:
        return episodes, episodes.horizon
    if not (
        horizon == inf
        if isinstance(horizon, float)
        else isinstance(horizon, Integral) and 1 <= horizon <= MAX_STEPS
    ):
        raise SettingsError(
            f"horizon must be a whole number from 1 to {MAX_STEPS:,}, or math.inf, not {horizon!r}."
        )
    if horizon > episodes.horizon:
        check_horizon(episodes, horizon, settings)
    # The later steps of a stationary process are evidence about its first ones too.
    return (episodes if settings.stationary else episodes.first_steps(int(horizon))), horizon


def _batch(timeline: Timeline, applied: Sequence[Applied]) -> Batch:
    reads_proxy, actions = applied[0].reads_reward_proxy, len(timeline.log.schema.actions)
    if not timeline.stationary:
        steps = split(
            _by_step,
            timeline.log.horizon,
            timeline.log.horizon,
            actions,
            *(own.probabilities for own in applied),
        )
        return Batch(len(applied), lambda later: steps[-1 - later], reads_proxy)

    @cache
    def pooled(number: int | None) -> Shards[Floats]:
        chances = (
            apply(_as_step, timeline.log.parts, own.policy, number) if own.reads_step else own.probabilities
            for own in applied
        )
        return apply(lambda *parts: np.stack([np.concatenate(part).T for part in parts], 1), *chances)

    varies = any(own.reads_step for own in applied)
    return Batch(
        len(applied), lambda later: pooled(int(timeline.horizon) - later if varies else None), reads_proxy
    )


def _by_step(horizon: int, actions: int, *policies: list[Floats]) -> list[Floats]:
    steps = [np.stack([own.T for own in step], 1) for step in zip(*policies, strict=True)]
    return steps + [np.empty((actions, len(policies), 0))] * (horizon - len(steps))


def _as_step(part: Episodes, policy: Policy, number: int) -> list[Floats]:
    return policy.probabilities(part, as_step=number)
