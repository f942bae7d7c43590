"""A result in plain sentences."""

from math import floor, isfinite, log10

from .result import Result

_ASSUMPTIONS = {
    "proximal": "This assumes valid proxies that see all hidden confounding, which data cannot confirm.",
    "2sls": "This assumes valid proxies, linear rewards, and one constant effect for each action.",
    "fqe": "This ignores confounding: it holds only if the state records everything that drove the actions.",
}
_MOST_OBSTACLES = 3


def decimals(uncertainty: float) -> int:
    """Enough decimals to show two significant digits of an uncertainty."""
    return min(max(1 - floor(log10(uncertainty)), 0), 12) if uncertainty > 0 and isfinite(uncertainty) else 4


def summarise(result: Result, level: float) -> str:
    low, high = result.interval(level)
    places = decimals(result.stderr if result.identified else abs(result.logged_value or result.value) / 100)
    value = f"Estimated value of the policy ({result.policy}): {result.value:,.{places}f}"
    if result.identified:
        lines = [
            value,
            f"{100 * level:g}% interval: {low:,.{places}f} to {high:,.{places}f} "
            f"(standard error {result.stderr:,.{places}f})",
        ]
    else:
        # The published method never has an interval, and its estimate is what was asked for.
        opening = f"This log cannot tell the value of the policy ({result.policy})."
        lines = [value if result.method == "paper" else opening]
        remedies = list(dict.fromkeys(obstacle.remedy for obstacle in result.obstacles[:_MOST_OBSTACLES]))
        lines += [f"Why: {obstacle.cause}" for obstacle in result.obstacles[:_MOST_OBSTACLES]]
        if (more := len(result.obstacles) - _MOST_OBSTACLES) > 0:
            lines[-1] += f" ({more} more such findings are in the result's obstacles.)"
        lines += [f"What would help: {remedy}" for remedy in remedies]
        if isfinite(low) or isfinite(high):
            lines.append(f"The declared reward range alone puts the value between {low:,g} and {high:,g}.")
    if result.logged_value is not None:
        lines.append(f"The logged episodes themselves earned {result.logged_value:,.{places}f} on average.")
    steps, discount = result.horizon, result.settings.discount
    span = f" of up to {steps} step{'s' * (steps > 1)}"
    if result.settings.stationary:
        length = f"{steps} steps" if isfinite(steps) else "an infinite horizon"
        span = f", over {length} of an unchanging process"
    lines.append(
        f"Method {result.method}, on {result.episodes:,} episodes{span}"
        + ("." if discount == 1 else f", with discount {discount:g}.")
    )
    if result.identified:
        lines.append(_ASSUMPTIONS[result.method])
    return "\n".join([*lines, *result.notes])
