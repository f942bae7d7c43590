"""A result in plain sentences."""

from math import floor, isfinite, log10
from typing import NamedTuple

from ..estimator.settings import Settings
from .estimate import Estimate

_MOST_OBSTACLES = 3


class Study(NamedTuple):
    """What was evaluated, as in `Result`."""

    policy: str
    settings: Settings
    episodes: int
    horizon: float
    logged_value: float | None
    notes: tuple[str, ...]


def decimals(uncertainty: float) -> int:
    """Enough decimals to show two significant digits of an uncertainty."""
    return min(max(1 - floor(log10(uncertainty)), 0), 12) if uncertainty > 0 and isfinite(uncertainty) else 4


def summarise(result: Estimate, study: Study, level: float) -> str:
    low, high = result.interval(level)
    places = decimals(result.stderr if result.identified else abs(study.logged_value or result.value) / 100)
    value = f"Estimated value of the policy ({study.policy}): {result.value:,.{places}f}"
    if result.identified:
        lines = [
            value,
            f"{100 * level:g}% interval: {low:,.{places}f} to {high:,.{places}f} "
            f"(standard error {result.stderr:,.{places}f})",
        ]
    else:
        # The published method never has an interval, and its estimate is what was asked for.
        opening = f"This log cannot tell the value of the policy ({study.policy})."
        lines = [opening if study.settings.estimator.has_interval else value]
        remedies = list(dict.fromkeys(obstacle.remedy for obstacle in result.obstacles[:_MOST_OBSTACLES]))
        lines += [f"Why: {obstacle.cause}" for obstacle in result.obstacles[:_MOST_OBSTACLES]]
        if (more := len(result.obstacles) - _MOST_OBSTACLES) > 0:
            lines[-1] += f" ({more} more such findings are in the result's obstacles.)"
        lines += [f"What would help: {remedy}" for remedy in remedies]
        if isfinite(low) or isfinite(high):
            lines.append(f"The declared reward range alone puts the value between {low:,g} and {high:,g}.")
    if study.logged_value is not None:
        lines.append(f"The logged episodes themselves earned {study.logged_value:,.{places}f} on average.")
    steps, discount = study.horizon, study.settings.discount
    span = f" of up to {steps} step{'s' * (steps > 1)}"
    if study.settings.stationary:
        length = f"{steps} steps" if isfinite(steps) else "an infinite horizon"
        span = f", over {length} of an unchanging process"
    lines.append(
        f"Method {study.settings.method}, on {study.episodes:,} episodes{span}"
        + ("." if discount == 1 else f", with discount {discount:g}.")
    )
    if result.identified:
        lines.append(study.settings.estimator.assumption)
    return "\n".join([*lines, *study.notes])
