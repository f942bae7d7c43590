"""A log whose episodes are held in parts."""

from dataclasses import dataclass
from typing import Generic, Self, TypeVar

from ..core.shards import Shards, apply, gather
from ..ingest.endings import check_horizon, check_outcome_reached
from ..schema.schema import Schema
from ..tables.labels import listing
from .outline import LogOutline

_Part = TypeVar("_Part", bound=LogOutline)


@dataclass(frozen=True, eq=False, repr=False)
class PartitionedEpisodes(Generic[_Part]):
    """Takes the place of `Episodes` in `evaluate`, `compare` and `diagnose`. Its rows are on disk or workers.

    Temporary files, and the workers' copies, go when nothing refers to it any more.
    """

    parts: Shards[_Part]
    schema: Schema
    notes: tuple[str, ...]
    horizon: int
    _episodes: int

    @classmethod
    def of(cls, parts: Shards[_Part]) -> Self:
        schemas, notes, horizons, sizes = zip(*gather(_describe, parts), strict=True)
        return cls(parts, schemas[0], notes[0], max(horizons), sum(sizes))

    def __len__(self) -> int:
        return self._episodes

    def __repr__(self) -> str:
        return (
            f"<PartitionedEpisodes: {len(self):,} episodes in {len(self.parts.handles):,} parts, "
            f"horizon {self.horizon}, actions {listing(self.schema.actions, 5)}>"
        )

    def first_steps(self, horizon: int) -> Self:
        """The same episodes, up to step `horizon` only."""
        check_horizon(horizon, self.horizon)
        check_outcome_reached(self.schema, horizon, self.horizon)
        return self if horizon == self.horizon else self.of(apply(_first_steps, self.parts, horizon))


def _describe(part: LogOutline) -> tuple[Schema, tuple[str, ...], int, int]:
    return part.schema, part.notes, part.horizon, len(part)


def _first_steps(part: _Part, horizon: int) -> _Part:
    # A part that stops short of the horizon keeps the censored rows of its last step.
    return part if part.horizon < horizon else part.first_steps(horizon)
