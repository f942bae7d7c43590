"""What a model, or any estimator inside it, learnt about categories.

LightGBM and XGBoost split on a category's code. Given its label instead, they answer wrongly and say nothing.
"""

from collections.abc import Sequence
from math import nan
from typing import Any, TypeAlias

import numpy as np

from ...core.errors import PolicyError
from ...schema.schema import Column
from ...tables.labels import Label, as_label, listing
from .predictor import is_from

Lists: TypeAlias = dict[int, Sequence[Any]]
"""The categories of some of a model's inputs, by their places."""
Spellings: TypeAlias = dict[Label | None, Any]


def estimators_in(model: Any) -> list[Any]:
    """The model, and all that pipelines, searches, ensembles and calibrators hold."""
    found: dict[int, Any] = {}

    def visit(value: Any) -> None:
        if isinstance(value, list | tuple):
            for item in value:
                visit(item)
        elif id(value) not in found and (value is model or _is_estimator(value)):
            found[id(value)] = value
            visit(list(getattr(value, "__dict__", {}).values()))

    visit(model)
    return list(found.values())


def _is_estimator(value: Any) -> bool:
    return any(hasattr(type(value), method) for method in ("predict", "predict_proba", "transform"))


def learnt_spellings(estimators: Sequence[Any]) -> Spellings:
    """The labels that encoders learnt in another form than the log now holds them in.

    A missing one is NaN, as in pandas, unless None was learnt. Objects, such as `cut`'s intervals, are text.
    """
    learnt = []
    for fitted in (vars(own) for own in estimators if is_from("sklearn", own)):
        learnt += [label for labels in fitted.get("categories_", ()) for label in labels]
        learnt.append(fitted.get("missing_values", nan))
    objects = (label for label in learnt if not isinstance(label, str | int | float | np.generic | None))
    spellings: Spellings = {as_label(label): label for label in objects}
    return spellings if any(label is None for label in learnt) else spellings | {None: nan}


def booster_categories(estimators: Sequence[Any], columns: Sequence[Column]) -> Lists | None:
    """The inputs that must have a category type. None if no booster was fitted on one."""
    booster = next(filter(_splits_on_codes, estimators), None)
    if booster is None:
        return None
    if any(len(getattr(own, "steps", ())) > 1 for own in estimators if is_from("sklearn", own)):
        return own_categories(columns)  # what the booster saw says nothing of what went into the pipeline
    return (_lightgbm_categories if is_from("lightgbm", booster) else _xgboost_categories)(booster, columns)


def own_categories(columns: Sequence[Column]) -> Lists:
    return {at: column.categories for at, column in enumerate(columns) if column.categories is not None}


def _splits_on_codes(estimator: Any) -> bool:
    if is_from("lightgbm", estimator):
        return bool(getattr(estimator, "pandas_categorical", None))
    is_booster = is_from("xgboost", estimator) and hasattr(estimator, "inplace_predict")
    return is_booster and "c" in (estimator.feature_types or ())


def _lightgbm_categories(booster: Any, columns: Sequence[Column]) -> Lists:
    """It keeps the lists of categories but not whose they are, and treats ordered ones as numbers."""
    learnt, typed = booster.pandas_categorical, own_categories(columns)
    if list(map(list, typed.values())) == learnt:
        return typed
    features = booster.dump_model(num_iteration=1)["feature_infos"]
    unordered = {at for at, name in enumerate(booster.feature_name()) if features.get(name, {}).get("values")}
    text = {at for at, own in enumerate(columns) if any(isinstance(level, str) for level in own.levels or ())}
    known = unordered | text
    ordered = {at for at, column in enumerate(columns) if column.ordered}
    labelled = {at for at, column in enumerate(columns) if column.levels is not None}
    for places in (text, known | ordered, known, text | ordered, known | labelled):
        if len(places) == len(learnt):
            return dict(zip(sorted(places), learnt, strict=True))
    raise PolicyError(
        f"The model was fitted on columns with the categories {listing(learnt, 3)}, and does not say which. "
        "Name those columns, and no other inputs, as categorical when reading the log."
    )


def _xgboost_categories(booster: Any, columns: Sequence[Column]) -> Lists:
    """Since version 3.1 it keeps them. Before, it takes the codes of whatever it is given."""
    stored = {}
    if hasattr(booster, "get_categories") and not booster.get_categories().empty():
        stored = dict(booster.get_categories(export_to_arrow=True).to_arrow())
    found: Lists = {}
    for at, (name, kind) in enumerate(zip(booster.feature_names, booster.feature_types, strict=True)):
        if kind != "c":
            continue
        labels = columns[at].categories if stored.get(name) is None else stored[name].to_pylist()
        if labels is None:
            raise PolicyError(
                f"The model was fitted on the codes of {name!r}, and does not say what they stood for. "
                "Give the log's column the category type that it had in training."
            )
        found[at] = labels
    return found
