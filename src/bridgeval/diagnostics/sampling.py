"""Bounded samples of a log, brought into memory from wherever its parts are."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ..core.arrays import Bools, Floats, Ints
from ..core.shards import Shards, gather
from ..episodes.sampling import Keys
from ..estimator.backward import FittedStep
from ..estimator.timeline import Transitions
from ..features.sample import Sample
from ..schema.step import Step

MOST_ROWS = 20_000
"""The rows of a step that its figures and tests are computed from."""


@dataclass(frozen=True)
class Drawn:
    """Some rows of a step, with what the fit made of them."""

    rows: Step
    visible: Step
    """The same rows as the method saw them."""
    keys: Floats
    """The same number for all rows of an independent unit, in no meaningful order."""
    chances: Floats
    """The policy's probabilities, shaped (rows, actions)."""
    residuals: Floats
    went_on: Bools
    following: Step
    """The next rows of the episodes that went on."""


def draw_step(step: FittedStep, place: int, following: Shards[Sample], keys: Shards[Keys]) -> Drawn:
    share, fit = MOST_ROWS / step.risk_set.counts.sum(), step.bridge
    shards = (
        step.risk_set.transitions,
        fit.regression.rows.sample,
        following,
        step.probabilities,
        fit.residuals,
    )
    parts = gather(_draw, *shards, keys, place, share)
    return Drawn(*(_joined([getattr(part, item.name) for part in parts]) for item in fields(Drawn)))


def _draw(
    part: Transitions,
    visible: Sample,
    following: Sample,
    chances: Floats,
    residuals: Floats,
    keys: Keys,
    place: int,
    share: float,
) -> Drawn:
    chosen = np.flatnonzero(part.keys[: part.known] < share)
    after = successors(part)[chosen]
    return Drawn(
        part.rows.take(chosen),
        visible.rows.take(chosen),
        keys.unit[part.episodes][chosen],
        chances[:, place, chosen].T,
        residuals[place, chosen],
        after >= 0,
        following.rows.take(after[after >= 0]),
    )


def successors(part: Transitions) -> Ints:
    """Each row's next row, or -1."""
    places = np.full(len(part.rows), -1)
    places[part.going_on] = np.arange(part.next_rows)[part.successors]
    return places


def _joined(parts: Sequence[Any]) -> Any:
    if isinstance(parts[0], Step):
        return Step.joined(parts)
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
