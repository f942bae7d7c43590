"""What distinguishes one method from another: features, instruments and tuning."""

from collections.abc import Callable
from typing import Protocol, TypeAlias

from ..arrays import Floats
from ..data.step import Step
from ..features.basis import StateBasis
from ..features.proxies import Canonical
from .blocks import Columns, Moments
from .equations import Equations

Basis: TypeAlias = Callable[[Floats, Floats], Floats]
"""From the state and the reward proxy to regressors, shaped as in `Columns`."""


class Design(Protocol):
    """The features of one step, chosen from its rows."""

    @property
    def bridge(self) -> Basis: ...

    @property
    def state(self) -> StateBasis | None:
        """The columns in which to look for missing overlap, if the method does."""

    @property
    def proxies(self) -> tuple[Canonical, int] | None:
        """The proxies' canonical analysis and how many of its directions are used, if the method has one."""

    def columns(self, rows: Step) -> Columns: ...

    def equations(self, moments: Moments, tuning: slice) -> Equations:
        """`tuning` picks the standardised reference responses among those in `moments`."""
