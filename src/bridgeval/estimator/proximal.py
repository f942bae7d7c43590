"""The design of the default method, and of `fqe` and `2sls`, which are special cases of it."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.devices import Device
from ..core.linalg import centred, inverse_root, second_moments, whitening
from ..core.shards import Shards, total
from ..features.basis import (
    ActionProxyBasis,
    BridgeBasis,
    FirstStage,
    Smooth,
    StateBasis,
    StateColumns,
    action_flags,
)
from ..features.custom import CustomFeatures
from ..features.drawing import Spread
from ..features.kernels import Gaussian, Kernel, Linear, Matern, Nystrom, pick_landmarks
from ..features.metric import learn_metric
from ..features.pilot import Pilot
from ..features.proxies import Canonical
from ..features.proxy_selection import instrument_terms, select_proxy_terms
from ..features.remainder import Remainder
from ..features.sample import Sample
from ..features.selection import StateSelection, select_state
from ..features.terms import NO_TERMS
from ..schema.step import Step
from .design import FeatureMatrices, Moments
from .equations import FORBIDDEN, UNPENALISED, Equations, Solver
from .instruments import first_stage_ridge, project
from .penalties import Group, Tuning, tune
from .settings import Settings, Space

# Faint proxies say little about W's curves, so tuning shrinks them although screening saw them. The interval
# allows for a prior variance that grows to this many times the tuned one as they explain this share.
_MOST_INFLATION, _LARGE_SHARE = 1000.0, 0.06
_ENOUGH_ROWS = 30
_LANDMARKS_PER_ROOT_ROW, _MOST_LANDMARKS = 1.1, 160


@dataclass(frozen=True)
class ProximalDesign:
    """Every linear regressor has one instrument of its own; the smooth ones are regressed on instruments."""

    bridge: BridgeBasis
    first_stage: FirstStage
    groups: Ints
    rows: int
    settings: Settings
    curved_share: float
    """How much of the response the curves of W explained when they were screened."""
    remainder: Remainder

    @classmethod
    def choose(
        cls, sample: Shards[Sample], responses: Shards[Floats], spread: Spread, settings: Settings
    ) -> "ProximalDesign":
        rows = int(spread.counts.sum())
        space = settings.bridge_space or (Linear() if settings.estimator.is_linear else Gaussian())
        screening = isinstance(space, Gaussian | Matern) if settings.screening is None else settings.screening
        pilot = Pilot.draw(sample, responses, spread, tame=screening, seed=settings.seed)
        state_scaling, w_scaling, _ = pilot.scalings

        chosen = (
            select_state(pilot, rows) if screening and len(state_scaling) else StateSelection.linear(pilot)
        )
        bridge = BridgeBasis(chosen.basis, w_scaling, np.empty((0, 0)), NO_TERMS)
        state = bridge.state(pilot.rows.state)
        action_proxy = _action_proxy_basis(pilot, state, space, screening, rows, settings)
        moments = total(_proxy_moments, sample, bridge, action_proxy) / rows
        canonical = Canonical.fit(moments, rows, len(spread.counts), len(state.unpenalised), len(w_scaling))
        rank = len(canonical.correlations) if settings.estimator.is_linear else canonical.rank()
        first_stage = FirstStage(action_proxy, canonical, rank)

        smooth: Smooth = None
        curved_share = 0.0
        if isinstance(space, Kernel):
            variates = first_stage(bridge, pilot.rows, state)
            inputs = np.concatenate([state.scaled, variates.reward_proxy[:rank]])
            unit = variates.action_proxy[:rank] / np.maximum(canonical.correlations[:rank, None], 1e-3)
            bends = np.zeros((len(inputs),) * 2)
            if screening and rank:
                in_use = variates.reward_proxy[:rank], variates.action_proxy[:rank]
                found, bends, curved_share = select_proxy_terms(pilot, state, *in_use, action_proxy)
                bridge = replace(bridge, proxy_terms=found)
            bends[: len(chosen.bends), : len(chosen.bends)] += chosen.bends
            if len(inputs):
                smooth = _nystrom(space, learn_metric(pilot, inputs, unit, bends), inputs, rows, settings)
        elif not isinstance(space, Linear):
            smooth = CustomFeatures.fit(space, pilot.rows.reward_proxy, pilot.rows.state)
        bridge = replace(bridge, to_variates=canonical.reward_side[:rank], smooth=smooth)
        nonlinear = bridge.nonlinear(state, np.zeros((rank, len(pilot))))
        sizes = [1, len(state.scaled), len(state.learnt), rank, len(state.curves), len(nonlinear)]
        groups = np.repeat(np.arange(len(sizes)), sizes)
        scale = spread.response_scale if spread.response_scale < np.inf else 0.0
        remainder = chosen.remainder._replace(confounding=chosen.remainder.confounding * scale)
        return cls(bridge, first_stage, groups, rows, settings, curved_share, remainder)

    @property
    def state(self) -> StateBasis | None:
        return None if self.settings.estimator.is_linear else self.bridge.state

    @property
    def proxies(self) -> tuple[Canonical, int]:
        return self.first_stage.canonical, self.first_stage.rank

    def columns(self, rows: Step, device: Device, *, with_regressors: bool) -> FeatureMatrices:
        bridge, (canonical, rank) = self.bridge, self.proxies
        state = bridge.state(rows.state)
        w, z, predicted, chosen_space = self.first_stage(bridge, rows, state)
        noise = w[:rank] - predicted
        probes = np.concatenate([w[rank:], self._spare @ z, z[rank - 1 : rank] * noise[rank - 1 :]])
        regressors = None
        if with_regressors or self._is_own_instrument:
            smooth = bridge.smooth_at(state, w[:rank], rows.reward_proxy, rows.state, device)
            regressors = bridge.stack(state, w[:rank], smooth)[None]
            if self._is_own_instrument:
                return FeatureMatrices(regressors, regressors[0], probes)
        if self._has_chosen_instruments:
            instrument_space = device.put(chosen_space)
        else:  # the kernel at W's prediction is close to the best instrument for the kernel at W
            instrument_space = bridge.smooth_at(state, predicted, rows.reward_proxy, rows.state, device)
        if not self.settings.estimator.is_linear:
            # Each surplus instrument fits a little of W's noise, which this takes back out (Nagar).
            surplus = np.minimum(len(z) - rank, canonical.concentrations[:rank, None] / 2)
            predicted = predicted - surplus / canonical.free_rows * noise
        return FeatureMatrices(regressors, bridge.stack(state, predicted, instrument_space), probes)

    @cached_property
    def _spare(self) -> Floats:
        """From Z's variates to the combinations of Z's own columns that are unrelated to those in use.

        Z's curves and products are not spare: they are the instruments of W's, however few the hidden states.
        """
        canonical, rank = self.proxies
        in_variates = np.linalg.pinv(canonical.action_side[:, len(canonical.given) :])
        own = in_variates[: len(self.first_stage.action_proxy.scaling)]
        own = whitening(own @ own.T) @ own
        result: Floats = np.linalg.svd(own[:, :rank])[0].T[rank:] @ own
        return result

    def evenness(self, moments: Moments) -> Floats:
        given, rank = int(np.count_nonzero(self.groups < Group.PROXY)), self.first_stage.rank
        free_rows = moments.rows - given
        if not rank or free_rows.max() < _ENOUGH_ROWS:
            return np.ones(len(free_rows))
        gram, z = moments.psi_psi, slice(given, given + rank)
        slopes = np.linalg.solve(gram[:, :given, :given] + 1e-6 * np.eye(given), gram[:, :given, z])
        within = gram[:, z, z] - gram[:, z, :given] @ slopes
        scale = np.maximum(self.proxies[0].correlations[:rank], 1e-6)
        least = np.linalg.eigvalsh(within / np.outer(scale, scale))[:, 0]
        return np.where(free_rows < _ENOUGH_ROWS, 1, least / np.maximum(free_rows, 1))

    def equations(self, moments: Moments, tuning: slice) -> Equations:
        actions, own, (canonical, rank) = len(moments.rows), len(self.groups), self.proxies
        normaliser = _normaliser(self.bridge.smooth)
        basis, groups = self._basis(moments.phi_phi.sum(0) / self.rows, normaliser)
        if self._has_chosen_instruments:
            normaliser = _normaliser(self.first_stage.action_proxy.smooth)
        exact = np.count_nonzero(groups < Group.PROXY_TERMS)

        instruments = _block_diagonal(basis[groups < Group.SMOOTH, :own], normaliser)
        first_stage = np.zeros((actions, len(basis), instruments.shape[1]))
        first_stage[:, :exact] = instruments[:exact]
        if self._is_own_instrument:
            first_stage = np.repeat(basis[None], actions, 0)
        elif exact < len(basis):
            weakest = canonical.correlations[:rank].min(initial=1)
            ridge = first_stage_ridge(groups, len(instruments), weakest, self.settings.instrument_penalty)
            gram = instruments @ moments.psi_psi @ instruments.T + np.diag(ridge)
            first_stage[:, exact:] = (
                project(gram, instruments @ moments.psi_phi @ basis.T, groups) @ instruments
            )
        matrix = first_stage @ moments.psi_phi @ basis.T

        if self.settings.estimator.is_linear:
            flat = np.where(groups == Group.INTERCEPT, 0, UNPENALISED)
            additive = Solver(matrix, np.where(groups == Group.INTERCEPT, UNPENALISED, FORBIDDEN), flat)
            return Equations(basis, first_stage, additive, self.rows - len(basis) - actions + 1)
        sums = Tuning(
            matrix,
            first_stage @ moments.psi_psi @ first_stage.mT,
            first_stage @ moments.psi_y[:, :, tuning],
            basis @ moments.phi_phi @ basis.T,
            basis @ moments.phi_y[:, :, tuning],
            float(moments.y_y[:, tuning].sum()),
            self.rows,
            groups,
        )
        solver, spent = tune(sums, canonical.concentrations[:rank], self.settings.penalty)
        if self.settings.weight_penalty is not None:  # the user's factor is taken at its word
            solver = replace(solver, least_own_penalty=0.0)
        inflation, products = np.ones(len(groups)), len(self.bridge.proxy_terms.left)
        curves = np.flatnonzero(groups == Group.PROXY_TERMS)[products:]
        inflation[curves] = np.interp(self.curved_share**2, [0, _LARGE_SHARE**2], [1, _MOST_INFLATION])
        return Equations(basis, first_stage, solver, max(self.rows - spent, self.rows / 4), inflation)

    def _basis(self, moments: Floats, normaliser: Floats) -> tuple[Floats, Ints]:
        """Whiten the state and its terms, and take the linear part out of what is penalised."""
        ends = np.bincount(self.groups, minlength=Group.SMOOTH).cumsum().tolist()
        whole = _block_diagonal(np.eye(ends[-1]), normaliser)
        raw = [whole[start:stop] for start, stop in pairwise([0, *ends, len(whole)])]

        def beyond(rows: Floats, known: Floats) -> Floats:
            cross = moments @ known.T  # the known columns are white but for W, so a trace of ridge will do
            result: Floats = rows - rows @ cross @ np.linalg.solve(
                known @ cross + 1e-12 * np.eye(len(known)), known
            )
            return result

        state = raw[Group.STATE] - raw[Group.STATE] @ moments[:, :1] * raw[Group.INTERCEPT]
        parts = [raw[Group.INTERCEPT], inverse_root(state @ moments @ state.T) @ state]
        terms = raw[Group.TERMS]
        if len(terms):
            terms = beyond(terms, np.concatenate(parts))
            terms = whitening(terms @ moments @ terms.T) @ terms
        parts += [terms, raw[Group.PROXY]]
        penalised = beyond(np.concatenate(raw[Group.CURVES :]), np.concatenate(parts))
        sizes = [len(part) for part in (*parts, *raw[Group.CURVES :])]
        return np.concatenate([*parts, penalised]), np.repeat(np.arange(len(Group)), sizes)

    @property
    def _is_own_instrument(self) -> bool:
        """With no proxies, the regression is an ordinary one."""
        return not len(self.proxies[0].action_side)

    @property
    def _has_chosen_instruments(self) -> bool:
        return self.settings.instrument_space is not None or isinstance(self.bridge.smooth, CustomFeatures)


def _normaliser(smooth: Smooth) -> Floats:
    return np.empty((0, 0)) if smooth is None else smooth.normaliser()


def _block_diagonal(first: Floats, second: Floats) -> Floats:
    result = np.zeros((len(first) + len(second), first.shape[1] + second.shape[1]))
    result[: len(first), : first.shape[1]], result[len(first) :, first.shape[1] :] = first, second
    return result


def _action_proxy_basis(
    pilot: Pilot, state: StateColumns, bridge_space: Space, screening: bool, rows: int, settings: Settings
) -> ActionProxyBasis:
    basis = ActionProxyBasis(pilot.scalings[2], NO_TERMS, pilot.action_shares)
    if not len(basis.scaling):
        return basis
    space = settings.instrument_space or (None if isinstance(bridge_space, Kernel) else bridge_space)
    if isinstance(space, Kernel):
        inputs = np.concatenate([pilot.scaled[2], state.scaled])
        metric = whitening(second_moments(centred(inputs)))
        basis = replace(basis, smooth=_nystrom(space, metric / np.sqrt(len(metric)), inputs, rows, settings))
    elif space is not None and not isinstance(space, Linear):
        basis = replace(basis, smooth=CustomFeatures.fit(space, pilot.rows.action_proxy, pilot.rows.state))
    if basis.smooth is not None or (screening and space is None):
        basis = replace(basis, terms=instrument_terms(pilot, basis, state))
    return basis


def _proxy_moments(sample: Sample, bridge: BridgeBasis, action_proxy: ActionProxyBasis) -> Floats:
    def products(rows: Step, _: slice) -> Floats:
        state, flags = bridge.state(rows.state), action_flags(rows, len(action_proxy.action_shares))
        candidates = action_proxy(rows, state, flags)[0]
        x = np.concatenate([flags, bridge.with_proxy(state, rows.reward_proxy), candidates])
        return x @ x.T

    return sample.sum(products)


def _nystrom(kernel: Kernel, metric: Floats, inputs: Floats, rows: int, settings: Settings) -> Nystrom:
    """`metric` gives the inputs a total variance of 1. More rows bring more landmarks and finer detail."""
    metric = metric / (kernel.bandwidth or 1.4 * (rows / 1000) ** -0.1)
    count = settings.landmarks or min(int(_LANDMARKS_PER_ROOT_ROW * np.sqrt(rows)), _MOST_LANDMARKS)
    points = metric @ inputs
    return Nystrom(kernel, metric, pick_landmarks(points, rows if count == "all" else count, settings.seed))
