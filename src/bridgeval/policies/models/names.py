"""Which of the log's columns each of a model's inputs is."""

import re
from collections.abc import Mapping, Sequence

from ...core.errors import PolicyError
from ...tables.labels import fold, listing
from ..rows import Rows
from .predictor import Predictor


def match_inputs(predictor: Predictor, given: Sequence[str] | Mapping[str, str], rows: Rows) -> list[str]:
    """The log's names, in the model's order."""
    named = () if _are_placeholders(predictor.inputs, rows) else predictor.inputs
    if isinstance(given, Mapping):
        if unknown := [name for name in given if name not in predictor.inputs]:
            raise PolicyError(
                f"columns renames {listing(unknown)}, but the model's named inputs are "
                f"{listing(predictor.inputs) or 'none'}. Use those, or list the columns in the model's order."
            )
        return [given.get(name) or _in_log(name, rows) for name in predictor.inputs]
    names = rows.expand(given or [_in_log(name, rows) for name in named] or rows.columns)
    if not names:
        raise PolicyError("The state is empty, so the model has no inputs. Set columns to those it reads.")
    expected = len(predictor.inputs) or predictor.width or len(names)
    if expected != len(names):
        raise PolicyError(
            f"The model was fitted on {expected} columns, but would be given {len(names)}: {listing(names)}. "
            "Set columns to those that it was fitted on, in order."
        )
    return _in_order(names, named) if given and named else names


def _are_placeholders(inputs: Sequence[str], rows: Rows) -> bool:
    """LightGBM and CatBoost make up names for the columns of a matrix."""
    is_numbered = all(re.fullmatch(f"(Column_)?{place}", name) for place, name in enumerate(inputs))
    return is_numbered and not all(name in rows for name in inputs)


def _key(name: str) -> str:
    return fold(name.replace("_", " "))  # LightGBM writes spaces as underscores


def _in_log(name: str, rows: Rows) -> str:
    alike = [column.name for column in rows.schema.columns if _key(column.name) == _key(name)]
    return alike[0] if len(alike) == 1 else name


def _in_order(names: list[str], inputs: Sequence[str]) -> list[str]:
    """Columns that have the inputs' own names go by name. Others rename the inputs in their places."""
    if sorted(names) == sorted(inputs):
        return list(inputs)
    keys, wanted = [_key(name) for name in names], [_key(name) for name in inputs]
    if sorted(keys) == sorted(set(wanted)):
        return [names[keys.index(key)] for key in wanted]
    for name, key, own in zip(names, keys, inputs, strict=True):
        if key in wanted and key != _key(own):
            raise PolicyError(
                f"columns would pass {name!r} as the model's input {own!r}, though it has an input of that "
                f"name: {listing(inputs)}. List them in that order or, if it is meant, give columns as a "
                f"dict from input to column, like { ({own: name})!r}."
            )
    return names
