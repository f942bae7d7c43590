"""A regression that statsmodels fitted, as a predictor."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.errors import PolicyError
from .predictor import Predictor


def from_statsmodels(results: Any) -> Predictor:
    if not hasattr(results, "params"):
        raise PolicyError(f"{type(results).__name__} is not fitted. Pass what its fit() returns.")
    model, classes = results.model, _classes(results.model)
    if formula := getattr(model, "formula", None):
        read = _names_in(str(formula).partition("~")[2])
        inputs = [name for name in model.data.frame.columns if name in read]
        return Predictor(results.predict, classes is not None, classes, inputs, needs_pandas=True)

    constant, names = model.data.const_idx, list(model.exog_names[: model.exog.shape[1]])
    if constant is not None:
        del names[constant]

    def predict(inputs: Any) -> Any:
        matrix = np.asarray(inputs, dtype=np.float64)
        if constant is not None:
            matrix = np.insert(matrix, constant, model.exog[0, constant], axis=1)
        return results.predict(matrix)

    is_named = hasattr(model.data.orig_exog, "iloc")
    return Predictor(predict, classes is not None, classes, names if is_named else (), len(names))


def _names_in(terms: str) -> set[str]:
    """The variables in a formula's terms: bare names, `Q("heart rate")` and names in backticks."""
    quoted = r"""Q\(\s*["'](.*?)["']\s*\)|`(.*?)`"""
    other_text = r"""'.*?'|".*?\""""
    bare = r"(?<![\w.])(\w+)\b(?!\s*(?:\(|=[^=]))"  # no attribute, function or keyword
    return {"".join(groups) for groups in re.findall(f"{quoted}|{other_text}|{bare}", terms)}


def _classes(model: Any) -> Sequence[Any] | None:
    """None if what it predicts is no probability."""
    kinds = {kind.__name__ for own in (model, getattr(model, "family", None)) for kind in type(own).__mro__}
    if "OrderedModel" in kinds:
        return list(model.labels)
    if "MultinomialModel" in kinds:
        return [_level(name) for name in model._ynames_map.values()]
    if not kinds & {"BinaryModel", "Binomial"}:
        return None
    # Of a response that a formula made into two columns, the first is the success.
    names = model.endog_names
    is_split = not isinstance(names, str) and names[0].endswith("]")
    return [_level(names[1]), _level(names[0])] if is_split else [0, 1]


def _level(name: str) -> str:
    """`high`, from a formula's `dose[high]`."""
    found = re.fullmatch(r"[^\[]+\[(.*)\]", str(name))
    return found[1] if found else name
