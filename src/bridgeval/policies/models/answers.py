"""Asking a model about a step's rows, and turning its answer into probabilities of the log's actions."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from ...core.arrays import Floats
from ...core.errors import BridgevalError, PolicyError
from ...tables.labels import find_label, listing
from ..choices import from_answer, from_labels
from ..rows import Rows
from .frames import Form, choose_forms
from .libraries import as_predictor
from .names import match_inputs
from .predictor import Predictor

_BATCH = 65_536  # bounds the memory of a network's hidden layers


def apply_model(
    model: Any,
    columns: Sequence[str] | Mapping[str, str],
    actions: Sequence[object] | None,
    greedy: bool,
    rows: Rows,
) -> Floats:
    predictor = as_predictor(model, greedy)
    names = match_inputs(predictor, columns, rows)
    no_rows = rows.take(np.arange(0))
    forms = choose_forms(model, predictor, [no_rows.encoded(name)[0] for name in names])
    _check_actions(predictor.classes, actions)

    matrix = np.empty((len(rows), len(rows.schema.actions)))
    for start in range(0, len(rows), _BATCH):
        batch = rows.take(np.arange(start, min(start + _BATCH, len(rows))))
        answer = _ask(predictor, forms, names, batch)
        if predictor.gives_probabilities:
            chances = _from_probabilities(answer, predictor.classes, actions, greedy, batch)
        else:
            chances = _from_classes(answer, predictor.classes, actions, batch)
        matrix[start : start + _BATCH] = chances
    return matrix


def _check_actions(classes: Sequence[Any] | None, actions: Sequence[object] | None) -> None:
    if classes is None or actions is None:
        return
    if len(classes) != len(actions):
        raise PolicyError(
            f"The model has {len(classes)} classes, but actions is {listing(actions)}. Give one action for "
            "each of its classes, in order."
        )
    for label, action in zip(classes, actions, strict=True):
        if isinstance(label, str) and label != action and label in actions:
            raise PolicyError(
                f"actions would turn the model's class {str(label)!r} into {action!r}. Leave actions out, or "
                f"follow the order of its classes: {listing(map(str, classes))}."
            )


def _ask(predictor: Predictor, forms: Sequence[Form], names: Sequence[str], rows: Rows) -> Any:
    headers = predictor.inputs or map(str, range(len(names)))
    frame = pl.DataFrame(
        {header: _as_logged(name, rows) for header, name in zip(headers, names, strict=True)}
    )
    errors = []
    for form in forms:
        try:
            return np.asarray(predictor.predict(form(frame)))
        except BridgevalError:
            raise
        except Exception as error:
            errors.append(error)
    early = [name for name in names if np.any(rows.before_start(name))]
    remedy = (
        f"There is no {early[0]!r} yet at the first step: set lead_in or baseline so that there is."
        if early
        else "Check that it is fitted, and set columns to those that it was fitted on, in order. A column "
        "that it learnt as text or as a category must have that type in the log too, and be categorical."
    )
    causes = dict.fromkeys(f"{type(error).__name__}: {error}" for error in errors)
    raise PolicyError(
        f"The model failed on the columns {listing(names)} ({'; or '.join(causes)}). {remedy}"
    ) from errors[0]


def _as_logged(name: str, rows: Rows) -> pl.Series:
    """A threshold that was learnt on float32's 0.7 lies below the 0.7 that was typed."""
    column, block = rows.encoded(name)
    return column.decode(block).cast(pl.Float32) if column.single else column.decode(block)


def _from_probabilities(
    answer: Any, classes: Sequence[Any] | None, actions: Sequence[object] | None, greedy: bool, rows: Rows
) -> Floats:
    if answer.ndim == 1:
        answer = np.column_stack([1 - answer, answer])
    if greedy:
        answer = np.where(np.isnan(answer), np.nan, np.eye(answer.shape[1])[answer.argmax(axis=1)])
    return from_answer(answer, rows, actions or (None if classes is None else list(classes)))


def _from_classes(
    answer: Any, classes: Sequence[Any] | None, actions: Sequence[object] | None, rows: Rows
) -> Floats:
    if answer.shape[1:] == (1,):
        answer = answer[:, 0]
    if answer.ndim != 1:
        raise PolicyError(
            f"The model's predict returned shape {answer.shape}, not one action per row. Use from_callable "
            "to turn its output into actions or probabilities."
        )
    if actions is None:
        return from_labels(answer, rows)
    outputs = list(range(len(actions)) if classes is None else classes)
    distinct, codes = np.unique(answer, return_inverse=True)
    places = [place for output in distinct if (place := find_label(output, outputs)) is not None]
    if len(places) < len(distinct):
        raise PolicyError(
            f"The model predicts {listing(distinct.tolist())}, but actions is {listing(actions)}. Give one "
            "action for each of its classes, in order."
        )
    return from_labels([actions[place] for place in np.array(places)[codes]], rows)
