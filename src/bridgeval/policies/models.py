"""A fitted model as a policy: scikit-learn classifiers and pipelines, d3rlpy algorithms, and their like."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from ..core.arrays import Floats
from ..core.errors import PolicyError
from ..tables.labels import find_label, listing
from .choices import from_answer, from_labels
from .rows import Rows

_BATCH = 65_536  # bounds the memory of a network's hidden layers


def apply_model(
    model: Any, method: str, columns: Sequence[str] | None, actions: Sequence[object] | None, rows: Rows
) -> Floats:
    batches = (np.arange(start, min(start + _BATCH, len(rows))) for start in range(0, len(rows), _BATCH))
    matrices = [_apply(model, method, columns, actions, rows.take(batch)) for batch in batches]
    return np.vstack([np.empty((0, len(rows.schema.actions))), *matrices])


def _apply(
    model: Any, method: str, columns: Sequence[str] | None, actions: Sequence[object] | None, rows: Rows
) -> Floats:
    fitted_names = [str(name) for name in getattr(model, "feature_names_in_", ())]
    names = rows.expand(columns or fitted_names or rows.columns)
    expected = getattr(model, "n_features_in_", len(names))
    if not names:
        raise PolicyError("The state is empty, so the model has no inputs. Set columns to those it reads.")
    if expected != len(names):
        raise PolicyError(
            f"The model was fitted on {expected} columns, but would be given {len(names)}: {listing(names)}. "
            "Set columns to those that it was fitted on, in order."
        )
    frame = rows.to_polars(names)
    if fitted_names:
        frame.columns = fitted_names
    try:
        answer = np.asarray(getattr(model, method)(frame if fitted_names else _as_matrix(frame)))
    except Exception as error:
        early = [name for name in names if np.any(rows.before_start(name))]
        remedy = (
            f"There is no {early[0]!r} yet at the first step: set lead_in or baseline so that there is."
            if early
            else "Check that it is fitted, and set columns to those that it was fitted on, in order."
        )
        raise PolicyError(
            f"The model's {method} failed on the columns {listing(names)} ({type(error).__name__}: {error}). "
            + remedy
        ) from error
    classes = getattr(model, "classes_", None)
    if method == "predict_proba":
        return from_answer(
            answer, rows, list(classes) if actions is None and classes is not None else actions
        )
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
    return from_labels(_rename(answer, outputs, actions), rows)


def _as_matrix(frame: pl.DataFrame) -> Any:
    if pl.String in frame.dtypes:  # a pipeline may encode text itself; each column keeps its own type
        return np.column_stack([column.to_numpy().astype(object) for column in frame.get_columns()])
    return frame.cast(pl.Float64).to_numpy(order="c", writable=True)


def _rename(answer: Any, outputs: Sequence[Any], actions: Sequence[object]) -> list[object]:
    distinct, codes = np.unique(answer, return_inverse=True)
    found = [i for output in distinct if (i := find_label(output, outputs)) is not None]
    if len(outputs) != len(actions) or len(found) < len(distinct):
        raise PolicyError(
            f"The model predicts {listing(distinct.tolist())}, but actions is {listing(actions)}. Give one "
            "action for each of its classes, in order."
        )
    return [actions[i] for i in np.array(found)[codes]]
