"""What a policy needs of a model, whichever library made it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Predictor:
    predict: Callable[[Any], Any]
    gives_probabilities: bool = False
    """A column for each class, or the second's alone. Otherwise one class for each row."""
    classes: Sequence[Any] | None = None
    inputs: Sequence[str] = ()
    """The names that it was fitted on. With none, it takes a matrix."""
    width: int | None = None
    needs_pandas: bool = False


def is_from(library: str, model: Any) -> bool:
    return any(kind.__module__.partition(".")[0] == library for kind in type(model).__mro__)
