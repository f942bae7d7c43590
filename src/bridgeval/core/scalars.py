"""Options that arrive as NumPy's numbers, as from a grid or a frame."""

from typing import Any


def plain(value: Any) -> Any:
    """A NumPy scalar as Python's own, which JSON can hold and which cannot overflow. Others are unchanged."""
    if type(value).__module__ != "numpy" or getattr(value, "ndim", None) != 0:
        return value
    # By way of its digits, so that float32(0.9) is the 0.9 that was typed, and not 0.89999998.
    return float(str(value)) if value.dtype.kind == "f" else value.item()


def make_fields_plain(options: object) -> None:
    """For the `__post_init__` of a frozen dataclass."""
    for name, value in vars(options).items():
        object.__setattr__(options, name, plain(value))
