"""The published min-max estimator, with the tuning of its authors' experiment."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import pdist

from ..core.arrays import Floats
from ..core.devices import CPU, Array, Device
from ..core.errors import SettingsError
from ..core.linalg import invert, squares
from ..core.parallel import each, row_blocks, summed
from ..core.shards import Shards
from ..features.basis import Smooth, smooth_columns
from ..features.custom import CustomFeatures
from ..features.drawing import Spread, draw_rows
from ..features.kernels import Gaussian, Kernel, Linear, Nystrom, Polynomial
from ..features.remainder import NO_REMAINDER, Remainder
from ..features.sample import Sample
from ..schema.step import Step
from .design import FeatureMatrices, Moments
from .equations import FORBIDDEN, Equations, Solver
from .settings import Settings, Space

MOST_EXACT_ROWS = 2000
_PENALTIES = np.geomspace(0.001, 0.05, 30)
_QUANTILES = np.linspace(0.1, 0.9, 20)
_FOLDS = 5
_MOST_TUNING_ROWS = 50_000
_MOST_DISTANCE_ROWS = 2000


@dataclass(frozen=True)
class RobustFeatures:
    """A space on (proxy, state), with columns scaled by their median and interquartile range."""

    median: Floats
    spread: Floats
    smooth: Smooth
    normaliser: Floats

    def __call__(self, proxy: Floats, state: Floats) -> Floats:
        inputs = ((np.hstack([proxy, state]) - self.median) / self.spread).T
        columns = smooth_columns(self.smooth, inputs, proxy, state)
        if isinstance(self.smooth, CustomFeatures):  # scaling took its constant out
            return np.concatenate([np.ones((1, len(state))), self.normaliser @ columns])
        result: Floats = self.normaliser @ columns
        return result


@dataclass(frozen=True)
class PaperBasis:
    """Each action has features of its own, and an action absent from the step has none."""

    by_action: tuple[RobustFeatures | None, ...]

    def __call__(self, state: Floats, reward_proxy: Floats, device: Device = CPU) -> Array:
        parts = [None if features is None else features(reward_proxy, state) for features in self.by_action]
        result = np.zeros((len(parts), max(len(part) for part in parts if part is not None), len(state)))
        for action, part in enumerate(parts):
            if part is not None:
                result[action, : len(part)] = part
        return device.put(result)


@dataclass(frozen=True)
class PaperDesign:
    bridge: PaperBasis
    instruments: PaperBasis
    penalties: Floats
    """alpha for each action."""
    settings: Settings
    state: None = None
    proxies: None = None
    remainder: Remainder = NO_REMAINDER

    @classmethod
    def choose(
        cls, sample: Shards[Sample], responses: Shards[Floats], spread: Spread, settings: Settings
    ) -> "PaperDesign":
        rows, _, (response,) = draw_rows(sample, responses, spread, _MOST_TUNING_ROWS, settings.seed)

        def fit(action: int) -> tuple[RobustFeatures | None, RobustFeatures | None, float]:
            own = np.flatnonzero(rows.action == action)
            if not len(own):
                return None, None, 1.0
            # Folds and landmarks follow a shuffle of the rows sorted by content, whatever order they came in.
            content = np.column_stack([response, rows.reward_proxy, rows.action_proxy, rows.state])[own]
            own = own[np.lexsort(content.T)][np.random.default_rng(settings.seed).permutation(len(own))]
            bridge, instruments, scale = _cross_validate(rows.take(own), response[own], settings)
            return bridge, instruments, scale * float(_critical_radius(spread.counts[action], settings)) ** 4

        bridges, instruments, penalties = zip(*each(fit, range(len(spread.counts))), strict=True)
        return cls(PaperBasis(bridges), PaperBasis(instruments), np.array(penalties), settings)

    def columns(self, rows: Step, device: Device, *, with_regressors: bool) -> FeatureMatrices:
        instruments = self.instruments(rows.state, rows.action_proxy)[rows.action, :, np.arange(len(rows))].T
        regressors = self.bridge(rows.state, rows.reward_proxy, device) if with_regressors else None
        return FeatureMatrices(regressors, device.put(instruments), instruments[:0])

    def evenness(self, moments: Moments) -> Floats:
        return np.ones(len(moments.rows))

    def equations(self, moments: Moments, tuning: slice) -> Equations:
        """theta = (B Q B' + alpha I)^-1 B Q Psi'y, divided through by each action's alpha."""
        weighting = _weighting(moments.psi_psi, np.maximum(moments.rows, 1), self.settings)
        first_stage = moments.psi_phi.mT @ weighting / self.penalties[:, None, None]
        size = first_stage.shape[1]
        solver = Solver(first_stage @ moments.psi_phi, np.ones(size), np.full(size, FORBIDDEN))
        return Equations(np.eye(size), first_stage, solver, float(moments.rows.sum()))


def _critical_radius(rows: Floats, settings: Settings) -> Floats:
    """delta = 5 n^-0.4. The instrument penalty stands in for the 5."""
    result: Floats = (settings.instrument_penalty or 5.0) * rows**-0.4
    return result


def _weighting(psi_psi: Floats, rows: Floats, settings: Settings) -> Floats:
    """Q = (Psi'Psi / (2 n delta^2) + I / 2)^-1, for a stack of samples."""
    scale = 2 * rows * _critical_radius(rows, settings) ** 2
    return invert(psi_psi / scale[:, None, None] + np.eye(psi_psi.shape[1]) / 2)


def _cross_validate(
    rows: Step, y: Floats, settings: Settings
) -> tuple[RobustFeatures, RobustFeatures, float]:
    """Choose the bridge's bandwidth and penalty by the held-out r' Psi Q Psi' r / n^2."""
    n = len(rows)
    if settings.landmarks == "all" and n > MOST_EXACT_ROWS:
        raise SettingsError(
            f'landmarks="all" takes at most {MOST_EXACT_ROWS:,} rows for each step and action, not {n:,}. '
            "Give a number of landmarks, or leave it out."
        )
    count = n if settings.landmarks == "all" else settings.landmarks or max(25, int(np.sqrt(n)))
    bridge_space = settings.bridge_space or Gaussian()
    instrument_space = settings.instrument_space or Gaussian()
    (psi,) = _candidates(instrument_space, rows.action_proxy, rows.state, count, None)
    bridges = _candidates(bridge_space, rows.reward_proxy, rows.state, count, _QUANTILES)
    scales = _PENALTIES if settings.penalty is None else np.array([settings.penalty])
    if n < 2 * _FOLDS:
        return bridges[len(bridges) // 2], psi, scales[-1]

    folds = [rows.take(np.arange(fold, n, _FOLDS)) for fold in range(_FOLDS)]
    instruments = [psi(fold.action_proxy, fold.state) for fold in folds]
    held_out = np.array([len(fold) for fold in folds], np.float64)
    psi_psi = np.array([part @ part.T for part in instruments])
    psi_y = np.array([part @ y[fold::_FOLDS, None] for fold, part in enumerate(instruments)])
    train_weighting = _weighting(psi_psi.sum(0) - psi_psi, n - held_out, settings)
    test_root = np.linalg.cholesky(_weighting(psi_psi, held_out, settings)).mT
    alphas = scales * _critical_radius(n - held_out, settings)[:, None, None] ** 4

    def loss(phi: RobustFeatures) -> Floats:
        def cross(fold: Step, part: Floats) -> Floats:
            blocks = row_blocks(len(fold))
            return summed(part[:, b] @ phi(fold.reward_proxy[b], fold.state[b]).T for b in blocks)

        psi_phi = np.array(list(map(cross, folds, instruments)))
        train = psi_phi.sum(0) - psi_phi
        sizes, axes = np.linalg.eigh(train.mT @ train_weighting @ train)
        projected = axes.mT @ (train.mT @ (train_weighting @ (psi_y.sum(0) - psi_y)))
        coefficients = axes @ (projected / (np.maximum(sizes, 0)[:, :, None] + alphas))
        misfit = squares((test_root @ (psi_y - psi_phi @ coefficients)).mT)
        result: Floats = (misfit / held_out[:, None] ** 2).mean(0)
        return result

    best, scale = divmod(int(np.argmin([loss(phi) for phi in bridges])), len(scales))
    return bridges[best], psi, scales[scale]


def _candidates(
    space: Space, proxy: Floats, state: Floats, landmarks: int, quantiles: Floats | None
) -> list[RobustFeatures]:
    """The space at each bandwidth worth trying: exp(-g d^2) with 1 / g at quantiles of d^2.

    Without quantiles, the instruments' one bandwidth: 1 / g = columns times the median d^2.
    """
    raw = np.hstack([proxy, state])
    low, median, high = np.quantile(raw, [0.25, 0.5, 0.75], axis=0)
    spread = np.where(high > low, high - low, 1.0)
    kernel = Polynomial(degree=1) if isinstance(space, Linear) else space
    if not isinstance(kernel, Kernel):
        custom = CustomFeatures.fit(space, proxy, state)
        return [RobustFeatures(median, spread, custom, custom.normaliser())]

    points, columns = (raw - median) / spread, raw.shape[1]
    if kernel.bandwidth is not None or isinstance(kernel, Polynomial):
        bandwidths = np.array([kernel.bandwidth or np.sqrt(columns)])
    else:
        distances = pdist(points[:_MOST_DISTANCE_ROWS], "sqeuclidean")
        distances = distances[distances > 0] if distances.any() else np.ones(1)  # discrete rows coincide
        squared = (
            np.quantile(distances, [0.5]) * columns
            if quantiles is None
            else np.quantile(distances, quantiles)
        )
        bandwidths = np.sqrt(np.unique(squared) / 2)
    spaces = [Nystrom(kernel, np.eye(columns) / width, points[:landmarks].T / width) for width in bandwidths]
    return [RobustFeatures(median, spread, space, space.normaliser(1e-10)) for space in spaces]
