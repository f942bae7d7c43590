"""What the estimator needs of a log, wherever its episodes are held."""

from typing import Protocol, runtime_checkable

from ..core.shards import Shards
from .episodes import Episodes
from .outline import LogOutline


@runtime_checkable
class Log(LogOutline, Protocol):
    @property
    def parts(self) -> Shards[Episodes]:
        """Whole episodes, with each cluster in one part. No part is empty, and all have the log's schema.

        A part may have fewer steps than the log, and then its last step can hold censored rows.
        """
