"""Confounded decision processes whose policy values are known."""

from .world import Observation, Outcome, TrueValue, World, binary, choose, flip
from .worlds import WORLDS, Curved, Linear, Paper, Tabular, Ward

__all__ = [
    "WORLDS",
    "Curved",
    "Linear",
    "Observation",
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
