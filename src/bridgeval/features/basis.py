"""The frozen maps from rows to the columns of a bridge and of its instruments."""

from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from ..core.arrays import Floats
from ..core.devices import CPU, Array, Device, beside, namespace
from ..schema.step import Step
from .custom import CustomFeatures
from .kernels import Nystrom
from .proxies import Canonical
from .regions.model import Regions
from .scaling import Scaling
from .terms import Terms

Smooth: TypeAlias = Nystrom | CustomFeatures | None


def action_flags(rows: Step, actions: int) -> Floats:
    return np.asarray(np.arange(actions)[:, None] == rows.action, np.float64)


def smooth_columns(
    smooth: Smooth, inputs: Floats, proxy: Floats, state: Floats, device: Device = CPU
) -> Array:
    """A kernel reads the scaled `inputs`, and the user's own map reads the rows as they are."""
    if smooth is None:
        return device.put(inputs[:0])
    return smooth(device.put(inputs)) if isinstance(smooth, Nystrom) else device.put(smooth(proxy, state))


class StateColumns(NamedTuple):
    scaled: Floats
    unpenalised: Floats
    """The scaled columns, then the smooth terms and the regions."""
    curves: Floats
    indices: Floats

    @property
    def learnt(self) -> Floats:
        return self.unpenalised[len(self.scaled) :]

    @property
    def modifiers(self) -> Floats:
        """What a proxy's slope may vary with."""
        return np.concatenate([self.unpenalised, self.indices])


@dataclass(frozen=True)
class StateBasis:
    scaling: Scaling
    terms: Terms
    regions: Regions = field(default_factory=Regions)
    indices: Floats | None = None
    """Fitted scores, as an intercept and then a slope for each unpenalised column."""

    def __call__(self, state: Floats) -> StateColumns:
        variables = self.scaling(state)
        scaled, (terms, curves) = variables[: len(self.scaling)], self.terms(variables)
        unpenalised = np.concatenate([scaled, terms, self.regions(variables)])
        indices = (
            scaled[:0] if self.indices is None else self.indices[:, :1] + self.indices[:, 1:] @ unpenalised
        )
        return StateColumns(scaled, unpenalised, curves, indices)


@dataclass(frozen=True)
class ActionProxyBasis:
    """The candidates for instruments: Z itself, and what else in (Z, S, A) predicts W."""

    scaling: Scaling
    terms: Terms
    action_shares: Floats
    smooth: Smooth = None
    """The instrument space, if the user chose one."""

    def variables(self, rows: Step, state: StateColumns, flags: Floats) -> tuple[Floats, Floats]:
        """Z, S, S's other modifiers, the action and the lone terms; and the chosen space's columns."""
        proxy, count = self.scaling(rows.action_proxy), len(self.scaling)
        inputs = np.concatenate([proxy[:count], state.scaled])
        smooth = smooth_columns(self.smooth, inputs, rows.action_proxy, rows.state)
        return np.concatenate(
            [inputs, state.learnt, state.indices, flags - self.action_shares[:, None], proxy[count:], smooth]
        ), smooth

    def __call__(self, rows: Step, state: StateColumns, flags: Floats) -> tuple[Floats, Floats]:
        variables, smooth = self.variables(rows, state, flags)
        return np.concatenate([variables[: len(self.scaling)], self.terms(variables)[0]]), smooth


@dataclass(frozen=True)
class BridgeBasis:
    """The columns of q(W, S): 1, the state and its terms, W's variates, curves of each, the smooth part."""

    state: StateBasis
    proxy_scaling: Scaling
    to_variates: Floats
    """From (state, W) to the variates of W that Z predicts."""
    proxy_terms: Terms
    """In those variates and then the state's modifiers."""
    smooth: Smooth = None

    def __call__(self, state: Floats, reward_proxy: Floats, device: Device = CPU) -> Array:
        columns = self.state(state)
        variates = self.to_variates @ self.with_proxy(columns, reward_proxy)
        return self.stack(columns, variates, self.smooth_at(columns, variates, reward_proxy, state, device))[
            None
        ]

    def with_proxy(self, state: StateColumns, reward_proxy: Floats) -> Floats:
        return np.concatenate(
            [state.unpenalised, self.proxy_scaling(reward_proxy)[: len(self.proxy_scaling)]]
        )

    def smooth_at(
        self, columns: StateColumns, variates: Floats, proxy: Floats, state: Floats, device: Device
    ) -> Array:
        return smooth_columns(self.smooth, np.concatenate([columns.scaled, variates]), proxy, state, device)

    def nonlinear(self, state: StateColumns, variates: Floats) -> Floats:
        """The chosen products, and every curve of a variate that has a chosen one."""
        if not len(self.proxy_terms):
            return variates[:0]
        terms, family = self.proxy_terms(np.concatenate([variates, state.modifiers]))
        return np.concatenate([terms[len(self.proxy_terms.chosen_curves) :], family])

    def stack(self, state: StateColumns, variates: Floats, smooth: Array) -> Array:
        nonlinear = self.nonlinear(state, variates)
        plain = np.ones((1, smooth.shape[1])), state.unpenalised, variates, state.curves, nonlinear
        return namespace(smooth).concat([*(beside(smooth, part) for part in plain), smooth])


class Variates(NamedTuple):
    """Every canonical variate of some rows, the predicted ones first."""

    reward_proxy: Floats
    action_proxy: Floats
    predicted: Floats
    """E[variate of W | Z, S, A]."""
    instrument_space: Floats


@dataclass(frozen=True)
class FirstStage:
    """Predicts W's variates from (Z, S, A)."""

    action_proxy: ActionProxyBasis
    canonical: Canonical
    rank: int

    def __call__(self, bridge: BridgeBasis, rows: Step, state: StateColumns) -> Variates:
        canonical, rank = self.canonical, self.rank
        flags = action_flags(rows, len(self.action_proxy.action_shares))
        candidates, chosen_space = self.action_proxy(rows, state, flags)
        z = canonical.action_side @ np.concatenate([flags, state.unpenalised, candidates])
        w = canonical.reward_side @ bridge.with_proxy(state, rows.reward_proxy)
        predicted = canonical.action_means[:rank] @ flags + canonical.correlations[:rank, None] * z[:rank]
        return Variates(w, z, predicted, chosen_space)
