"""An estimate as a phrase."""

from math import isfinite

from .estimate import Estimate
from .summary import decimals


def describe(estimate: Estimate, level: float) -> str:
    """Such as "1.52 (1.31 to 1.73)". An estimate that the log cannot back is never quoted."""
    low, high = estimate.interval(level)
    if not estimate.identified:
        allowed = f" (the reward range allows {low:,g} to {high:,g})" if isfinite(high - low) else ""
        return f"this log cannot tell{allowed}"
    places = decimals(estimate.stderr)
    return f"{estimate.value:,.{places}f} ({low:,.{places}f} to {high:,.{places}f})"
