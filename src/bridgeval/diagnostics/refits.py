"""Estimating again with other penalties, and without each proxy."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ..core.errors import BridgevalError
from ..core.parallel import on_all_cores
from ..episodes.episodes import Episodes
from ..estimator.settings import Settings
from ..evaluation.api import conclude
from ..evaluation.fitting import Fitted, FittedPolicy, fit
from ..policies.policy import Policy
from ..results.estimate import UNLIMITED, Estimate
from ..results.uncertainty import Uncertainty
from ..results.wording import is_quoted
from ..schema.schema import Role
from .finding import Refits

FACTORS = (1 / 16, 1 / 4, 1, 4, 16)


def paired_difference(fitted: Fitted, one: FittedPolicy, other: FittedPolicy) -> Estimate:
    """Between two fits of the same episodes."""
    with on_all_cores():
        return Uncertainty.of([one.valuation, other.valuation], fitted.timeline.clusters).estimate(
            0, UNLIMITED, 1
        )


def refit(
    sample: Episodes,
    policy: Policy,
    settings: Settings,
    horizon: float | None,
    baseline: Fitted | None,
    progress: Callable[[int, int], object],
) -> Refits:
    """`baseline` is the policy's fit on this sample, if there is one already."""

    def estimate(fitted: Fitted) -> Estimate:
        return conclude(fitted, ["policy"], settings)["policy"]

    baseline = baseline or fit(sample, [policy], settings, horizon=horizon)
    first, own = estimate(baseline), baseline.policies[0]
    factors = FACTORS if is_quoted(first) and not settings.estimator.is_linear else ()
    proxies = [] if not settings.estimator.uses_proxies else list(_dispensable(baseline, own))
    work, path, without, shifts = len(factors) + len(proxies), {}, {}, {}
    for done, factor in enumerate(factors, start=1):
        with suppress(BridgevalError):  # an infinite horizon may no longer converge
            fitted = (
                baseline
                if factor == 1
                else fit(sample, [policy], settings, horizon=horizon, shrinkage=factor)
            )
            path[factor] = estimate(fitted)
        progress(done, work)
    for done, (role, name) in enumerate(proxies, start=len(factors) + 1):
        with suppress(BridgevalError):  # as above, or the policy remembers this column
            fitted = fit(_without(sample, role, name), [policy], settings, horizon=horizon)
            without[name], shifts[name] = estimate(fitted), paired_difference(fitted, fitted.policies[0], own)
        progress(done, work)
    return Refits(len(sample), first, path, without, shifts)


def _dispensable(fitted: Fitted, own: FittedPolicy) -> Iterator[tuple[Role, str]]:
    """The proxies that are not the last of their kind, nor of a kind that the policy reads."""
    roles: list[Role] = (
        ["action_proxy"] if own.applied.reads_reward_proxy else ["reward_proxy", "action_proxy"]
    )
    for role in roles:
        if len(names := getattr(fitted.timeline.log.schema, role)) > 1:
            yield from ((role, name) for name in names)


def _without(episodes: Episodes, role: Role, name: str) -> Episodes:
    schema = episodes.schema
    place = schema.blocks[role][name][1]
    names: dict[str, Any] = {role: tuple(other for other in getattr(schema, role) if other != name)}
    steps = (replace(step, **{role: np.delete(getattr(step, role), place, 1)}) for step in episodes.steps)
    columns = tuple(column for column in schema.columns if column.name != name)
    return replace(episodes, steps=tuple(steps), schema=replace(schema, columns=columns, **names))
