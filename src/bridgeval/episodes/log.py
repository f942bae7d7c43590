"""What the estimator needs of a log, wherever its episodes are held."""

from typing import Protocol, runtime_checkable

from ..core.shards import Shards
from ..schema.schema import Schema
from .episodes import Episodes


@runtime_checkable
class Log(Protocol):
    @property
    def parts(self) -> Shards[Episodes]:
        """Whole episodes, with each cluster in one part. No part is empty, and all have the log's schema.

        A part may have fewer steps than the log, and then its last step can hold censored rows.
        """

    @property
    def schema(self) -> Schema: ...

    @property
    def notes(self) -> tuple[str, ...]: ...

    @property
    def horizon(self) -> int: ...

    def __len__(self) -> int: ...

    def first_steps(self, horizon: int) -> "Log": ...
