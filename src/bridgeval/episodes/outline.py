"""What a log and each of its parts have in common.

It lets `PartitionedEpisodes` hold `Episodes` without importing them, as their constructors return it.
"""

from typing import Protocol, Self

from ..schema.schema import Schema


class LogOutline(Protocol):
    @property
    def schema(self) -> Schema: ...

    @property
    def notes(self) -> tuple[str, ...]: ...

    @property
    def horizon(self) -> int: ...

    def __len__(self) -> int: ...

    def first_steps(self, horizon: int) -> Self: ...
