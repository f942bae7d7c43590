"""What a saved result holds. The names in quotes are the format: a rename in the code must leave them be."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from ..estimator.paper import PaperBasis, RobustFeatures
from ..estimator.settings import Settings
from ..features.basis import BridgeBasis, StateBasis
from ..features.kernels import Gaussian, Linear, Matern, Nystrom, Polynomial
from ..features.regions.model import Boundary, Regions
from ..features.scaling import Scaling
from ..features.terms import Terms
from ..inference.obstacles import Obstacle
from .bridges import Bridge, Expression

FORMAT_VERSION = 2

Fields: TypeAlias = Mapping[str, str]
"""From a stored name to the attribute that holds it."""


def _fields(stored: str, **attributes: str) -> Fields:
    """An attribute is given where it differs from its stored name."""
    return {name: attributes.get(name, name) for name in stored.split()}


RESULT_FIELDS = _fields(
    "value stderr degrees_of_freedom obstacles limits variance_parts policy settings episodes horizon "
    "contributions bridges scores logged_value notes"
)

# Loading builds these classes and no others.
PARTS: dict[str, tuple[Any, Fields]] = {
    "Obstacle": (Obstacle, _fields("kind cause remedy")),
    "Settings": (
        Settings,
        _fields(
            "method discount stationary seed device reward_range bridge_space instrument_space landmarks "
            "penalty instrument_penalty weight_penalty screening"
        ),
    ),
    "Bridge": (Bridge, _fields("step expression limits correction reading", reading="proxy_use")),
    "Expression": (Expression, _fields("basis coefficients")),
    "BridgeBasis": (BridgeBasis, _fields("state proxy_scaling to_variates proxy_terms smooth")),
    "StateBasis": (StateBasis, _fields("scaling terms regions indices")),
    "Regions": (Regions, _fields("boundaries sides")),
    "Boundary": (Boundary, _fields("products coefficients")),
    "Scaling": (Scaling, _fields("kept mean deviation tamed")),
    "Terms": (Terms, _fields("directions curve_count chosen_curves left right singles")),
    "Nystrom": (Nystrom, _fields("kernel metric landmarks")),
    "PaperBasis": (PaperBasis, _fields("by_action")),
    "RobustFeatures": (RobustFeatures, _fields("median spread smooth normaliser")),
    "Gaussian": (Gaussian, _fields("bandwidth")),
    "Matern": (Matern, _fields("bandwidth smoothness")),
    "Polynomial": (Polynomial, _fields("bandwidth degree")),
    "Linear": (Linear, _fields("")),
}

# For each format, the fields that it added, with what stands for them in an older file.
_ADDED: dict[int, dict[str, dict[str, Any]]] = {
    2: {
        "Result": {"variance_parts": {"numbers": {}}},
        "StateBasis": {
            "indices": None,
            "regions": {"part": "Regions", "fields": {"boundaries": [], "sides": []}},
        },
    }
}


def upgraded(part: str, stored: Mapping[str, Any], version: int) -> dict[str, Any]:
    """A part's stored fields, as the current format would have them."""
    fields = dict(stored)
    for later in range(version + 1, FORMAT_VERSION + 1):
        fields |= _ADDED[later].get(part, {})
    return fields
