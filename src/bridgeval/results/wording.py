"""An estimate as a phrase."""

from math import isfinite

from .estimate import Estimate
from .result import Result
from .summary import decimals


def is_quoted(estimate: Estimate) -> bool:
    """Whether the value may be shown. The published method has a value but never an interval."""
    return estimate.identified or (
        isinstance(estimate, Result) and not estimate.settings.estimator.has_interval
    )


def describe(estimate: Estimate, level: float) -> str:
    """Such as "1.52 (1.31 to 1.73)"."""
    low, high = estimate.interval(level)
    if estimate.identified:
        places = decimals(estimate.stderr)
        return f"{estimate.value:,.{places}f} ({low:,.{places}f} to {high:,.{places}f})"
    if is_quoted(estimate):
        return f"{estimate.value:.4g} (no interval)"
    allowed = f" (the reward range allows {low:,g} to {high:,g})" if isfinite(high - low) else ""
    return f"this log cannot tell{allowed}"


def estimate_cells(estimate: Estimate, level: float) -> tuple[float | bool | None, ...]:
    """The cells of `ESTIMATE_COLUMNS`."""
    return estimate.value if is_quoted(estimate) else None, *estimate.to_row(level)[1:]
