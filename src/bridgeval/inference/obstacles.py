"""The reasons that a log cannot pin a value down, as pure functions of what was measured."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ..core.arrays import Bools, Floats, Ints
from .overlap import Region
from .variance import WEAKEST_PROXIES

FEWEST_ROWS = 5
"""An action with fewer rows at a step says nothing about the noise around its value."""

LARGE = 0.125
"""A gap that holds this share is too much to bridge, however gradually it sets in."""

_MATERIAL = 0.25
# Proxies that share all but this much of their variance are one measurement, give or take rounding.
_LEAST_NOISE = 1e-4
_MORE_OVERLAP = (
    "Log episodes in which it is taken there, or evaluate a policy that keeps to what the log tried."
)


@dataclass(frozen=True)
class Obstacle:
    """Why a log cannot pin a value down, and what data would."""

    kind: Literal[
        "weak proxies", "copied proxies", "one-sided proxies", "overlap", "censoring", "overflow", "method"
    ]
    cause: str
    remedy: str


class Doubt(NamedTuple):
    mass: Floats
    """Each policy's mass on rows whose value is in doubt."""
    obstacle: Obstacle
    """What stands in the way if that mass is material."""
    is_binding: Bools | bool = True
    """For each policy. If not, the mass only widens the interval."""


ONE_SIDED = Obstacle(
    "one-sided proxies",
    "One kind of proxy shows confounding that the other cannot account for. There is more hidden "
    "state than both measure, or a proxy breaks its assumptions.",
    "Add proxies of that hidden state on the weaker side, and check that no reward proxy drives the "
    "action and no action proxy affects what follows.",
)
OVERFLOW = Obstacle(
    "overflow",
    "The weights grow without bound over the steps.",
    "Use stronger proxies, more episodes or a shorter horizon.",
)
NO_INTERVAL = Obstacle(
    "method",
    "The published estimator comes without an interval, and its shrinkage can put it far from the truth.",
    "Use the default method for an answer to act on.",
)


def is_material(mass: Floats, rows: float) -> Bools:
    """mass > sqrt(rows) / 4: a doubt about fewer rows is small beside the noise of a sum over all."""
    result: Bools = ~(mass <= _MATERIAL * np.sqrt(rows))
    return result


def rare_actions(counts: Ints, masses: Floats, labels: Sequence[object], when: str) -> Iterator[Doubt]:
    """rows < 5, for an action. `masses` are shaped (actions, policies)."""
    for code in np.flatnonzero(counts < FEWEST_ROWS).tolist():
        cause = f"The policy takes {labels[code]!r}{when}, logged only {counts[code]} times."
        yield Doubt(masses[code], Obstacle("overlap", cause, _MORE_OVERLAP))


def untried_region(region: Region, whole: Floats, labels: Sequence[object], when: str) -> Doubt:
    """No rows of an action in a stretch of states: behind a wall, or holding much of a policy's mass.

    Anything less may be chance, which a smaller log could not tell from no gap. It widens the interval.
    """
    taken = f"The policy takes {labels[region.gap.label]!r}{when} {region.where} ({region.rows:,} rows)"
    obstacle = Obstacle("overlap", f"{taken}, and the log never does.", _MORE_OVERLAP)
    return Doubt(region.mass, obstacle, region.gap.is_wall | (region.mass > LARGE * whole))


def unvisited_states(mass: Floats, column: str, when: str) -> Doubt:
    """A policy's mean state lies beyond nearly all logged rows, so the weights only extrapolate."""
    cause = f"The policy has driven {column!r}{when} to where the log hardly goes."
    remedy = "Log episodes that follow the policy for longer, or set a shorter horizon."
    return Doubt(mass, Obstacle("overlap", cause, remedy))


def all_cut_off(mass: Floats, where: str, number: int | None) -> Doubt:
    """Episodes that were cut off need others like them that were not."""
    when, shorter = (f" at step {number}", f", or set the horizon to {number}") if number else ("", "")
    cause = f"Nearly every episode is cut off {where}{when}, so what follows is unknown."
    return Doubt(mass, Obstacle("censoring", cause, f"Follow some of those episodes further{shorter}."))


def beyond_returns(value: float, stderr: float, low: float, high: float) -> Iterator[Obstacle]:
    """The value lies over a quarter of the range outside the possible returns, or stderr > half their range.

    With overlap, a policy earns only rewards like those logged. Such a fit has magnified its own noise, and
    its interval says less than the range does.
    """
    if (span := high - low) > 0 and (abs(value - (low + high) / 2) > 0.75 * span or stderr > span / 2):
        cause = (
            f"The fit runs far outside the returns that the logged rewards allow, {low:.4g} to {high:.4g}."
        )
        yield Obstacle("overflow", cause, OVERFLOW.remedy)


def copied_proxies(correlation: float, mass: Floats, when: str) -> Iterator[Doubt]:
    """1 - correlation^2 = 0: an instrument that shares W's noise gives the confounded regression."""
    if 1 - correlation**2 < _LEAST_NOISE:
        cause = (
            f"An action proxy repeats a reward proxy{when}, so the two share their noise as well as the "
            "hidden state."
        )
        remedy = (
            "Use two separate measurements. A column that records the hidden state exactly belongs in "
            "the state."
        )
        yield Doubt(mass, Obstacle("copied proxies", cause, remedy))


def weak_proxies(strength: Floats, mass: Floats, why: str, when: str) -> Iterator[Doubt]:
    """F <= 5: no interval that holds at every strength is bounded there (Dufour, Econometrica 1997)."""
    if (weak := ~(strength > WEAKEST_PROXIES)).any():
        remedy = "Use proxies that measure the hidden state more closely, or log many more episodes."
        yield Doubt(weak * mass, Obstacle("weak proxies", f"The proxies are too weak{when}: {why}.", remedy))
