"""What distinguishes one method from another: features, instruments and tuning."""

from typing import NamedTuple, Protocol

from ..core.arrays import Floats
from ..core.devices import CPU, Array, Device
from ..features.basis import StateBasis
from ..features.proxies import Canonical
from ..features.remainder import Remainder
from ..schema.step import Step
from .equations import Equations


class FeatureMatrices(NamedTuple):
    regressors: Array
    """Shaped (1, features, rows), or (actions, features, rows) where each action has its own."""
    instruments: Array
    probes: Floats
    """FeatureMatrices outside the fit, which the checks of identification read."""


class Moments(NamedTuple):
    """Sums over rows of products of regressors Phi, instruments Psi and responses y, for each action."""

    psi_psi: Floats
    psi_phi: Floats
    phi_phi: Floats
    psi_y: Floats
    phi_y: Floats
    y_y: Floats
    rows: Floats


class Basis(Protocol):
    def __call__(self, state: Floats, reward_proxy: Floats, device: Device = CPU) -> Array:
        """The regressors, shaped as in `FeatureMatrices`."""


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

    @property
    def remainder(self) -> Remainder:
        """What the features of `state` may have missed, in the response's own units."""

    def columns(self, rows: Step, device: Device, *, with_regressors: bool) -> FeatureMatrices: ...

    def evenness(self, moments: Moments) -> Floats:
        """How much Z varies within each action, in its weakest direction and relative to all actions."""

    def equations(self, moments: Moments, tuning: slice) -> Equations:
        """`tuning` picks the standardised reference responses among those in `moments`."""
