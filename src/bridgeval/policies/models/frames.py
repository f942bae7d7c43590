"""A model's inputs in the forms that it may have been fitted on. Models do not record which it was."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl

from ...core.arrays import Ints
from ...schema.schema import Column
from ...tables.labels import find_label
from ...tables.values import factorize
from .categories import Lists, Spellings, booster_categories, estimators_in, learnt_spellings, own_categories
from .predictor import Predictor

Form = Callable[[pl.DataFrame], Any]


def choose_forms(model: Any, predictor: Predictor, columns: Sequence[Column]) -> list[Form]:
    """In the order to try them. A form is left out if the model could accept it and answer wrongly."""
    estimators = estimators_in(model)
    spellings = learnt_spellings(estimators)
    if not predictor.inputs:
        return [partial(_as_matrix, spellings=spellings)]
    pandas = partial(_as_pandas, columns=columns, spellings=spellings)
    if predictor.needs_pandas:
        return [partial(pandas, categories={})]
    if (required := booster_categories(estimators, columns)) is not None:
        return [partial(pandas, categories=required)]
    if find_spec("pandas") is None:
        return [_as_polars]
    in_pandas = [partial(pandas, categories={}), partial(pandas, categories=own_categories(columns))]
    # To an encoder, a label in another form would be a new category, which it may silently ignore.
    if any(level in spellings for column in columns for level in column.levels or ()):
        return [*in_pandas, _as_polars]
    return [_as_polars, *in_pandas]


def _as_polars(frame: pl.DataFrame) -> pl.DataFrame:
    return frame


def _as_matrix(frame: pl.DataFrame, spellings: Spellings) -> Any:
    if pl.String in frame.dtypes:  # a pipeline may encode text itself; each column keeps its own type
        return np.column_stack([_values(column, spellings).astype(object) for column in frame.get_columns()])
    dtype = pl.Float32 if set(frame.dtypes) == {pl.Float32} else pl.Float64
    return frame.cast(dtype).to_numpy(order="c", writable=True)


def _as_pandas(
    frame: pl.DataFrame, columns: Sequence[Column], categories: Lists, spellings: Spellings
) -> Any:
    import pandas as pd  # type: ignore[import-untyped]

    converted = {}
    for at, series in enumerate(frame.get_columns()):
        if at in categories:
            codes, labels = _coded(series, categories[at])
            labels = [spellings.get(label, label) for label in labels]
            converted[series.name] = pd.Categorical.from_codes(codes, labels, columns[at].ordered)
        else:
            values = _values(series, spellings)
            converted[series.name] = pd.Series(values, dtype=values.dtype)
    return pd.DataFrame(converted)


def _values(column: pl.Series, spellings: Spellings) -> Any:
    values = column.to_numpy(writable=True)
    if values.dtype != object:
        return values
    return np.fromiter((spellings.get(label, label) for label in values), object, len(values))


def _coded(column: pl.Series, known: Sequence[Any]) -> tuple[Ints, list[Any]]:
    """Each value's place, or -1 if it is missing. New labels come last, for the model to judge."""
    distinct, codes = factorize(column)
    labels = [*known, *(value for value in distinct.drop_nulls() if find_label(value, known) is None)]
    places = [-1 if value is None else find_label(value, labels) for value in distinct]
    return np.array(places, dtype=np.intp)[codes], labels
