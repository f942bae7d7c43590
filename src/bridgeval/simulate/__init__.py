"""Confounded decision processes whose policy values are known."""

from .observed import Fever, Machine, Observed
from .world import Observation, Outcome, TrueValue, World, binary, choose, flip
from .worlds import WORLDS, Curved, Drifting, Linear, Paper, Tabular, Ward

__all__ = [
    "WORLDS",
    "Curved",
    "Drifting",
    "Fever",
    "Linear",
    "Machine",
    "Observation",
    "Observed",
    "Outcome",
    "Paper",
    "Tabular",
    "TrueValue",
    "Ward",
    "World",
    "binary",
    "choose",
    "flip",
]
