"""The function spaces that a user can choose for bridges and instruments."""

from dataclasses import dataclass
from numbers import Real
from typing import TypeAlias

import numpy as np

from ..core.arrays import Floats
from ..core.devices import Array, beside, namespace
from ..core.errors import SettingsError
from ..core.linalg import invert, squares
from ..core.scalars import make_fields_plain


def squared_distances(landmarks: Floats, points: Array, factor: float = 1.0) -> Array:
    """factor |l - x|^2, shaped (landmarks, points), in one matrix product."""
    xp = namespace(points)
    left = np.concatenate([-2 * landmarks, squares(landmarks.T)[None], np.ones((1, landmarks.shape[1]))])
    lengths = (points * points).sum(0)[None]
    return beside(points, factor * left.T) @ xp.concat([points, xp.ones_like(lengths), lengths])


def _check_bandwidth(bandwidth: float | None) -> None:
    if bandwidth is not None and not (isinstance(bandwidth, Real) and 0 < float(bandwidth) < np.inf):
        raise SettingsError(f"bandwidth must be a positive number, or None to tune it, not {bandwidth!r}.")


@dataclass(frozen=True)
class Gaussian:
    """k(x, y) = exp(-|x - y|^2 / (2 bandwidth^2))."""

    bandwidth: float | None = None

    def __post_init__(self) -> None:
        make_fields_plain(self)
        _check_bandwidth(self.bandwidth)

    def __call__(self, landmarks: Floats, points: Array) -> Array:
        exponent = squared_distances(landmarks, points, -0.5)
        return namespace(points).exp(exponent, out=exponent)


@dataclass(frozen=True)
class Matern:
    """The Matern kernel, whose functions are rougher than the Gaussian's."""

    bandwidth: float | None = None
    smoothness: float = 2.5

    def __post_init__(self) -> None:
        make_fields_plain(self)
        _check_bandwidth(self.bandwidth)
        if self.smoothness not in (0.5, 1.5, 2.5):
            raise SettingsError(f"smoothness must be 0.5, 1.5 or 2.5, not {self.smoothness!r}.")

    def __call__(self, landmarks: Floats, points: Array) -> Array:
        xp = namespace(points)
        r = xp.sqrt(xp.abs(squared_distances(landmarks, points, 2 * self.smoothness)))
        return (1 + r * ((self.smoothness > 1) + (self.smoothness > 2) * r / 3)) * xp.exp(-r)


@dataclass(frozen=True)
class Polynomial:
    """k(x, y) = (1 + x'y / bandwidth^2)^degree."""

    bandwidth: float | None = None
    degree: int = 3

    def __post_init__(self) -> None:
        make_fields_plain(self)
        _check_bandwidth(self.bandwidth)
        if self.degree not in range(1, 9):
            raise SettingsError(f"degree must be a whole number from 1 to 8, not {self.degree!r}.")

    def __call__(self, landmarks: Floats, points: Array) -> Array:
        return (1 + beside(points, landmarks.T) @ points) ** self.degree


@dataclass(frozen=True)
class Linear:
    """Affine functions only."""


Kernel: TypeAlias = Gaussian | Matern | Polynomial


@dataclass(frozen=True)
class Nystrom:
    """A kernel's values at a few landmarks, which stand in for its whole space."""

    kernel: Kernel
    metric: Floats
    """Takes the inputs to where the kernel has bandwidth 1."""
    landmarks: Floats

    def __call__(self, inputs: Array) -> Array:
        return self.kernel(self.landmarks, beside(inputs, self.metric) @ inputs)

    def normaliser(self, jitter: float = 1e-6) -> Floats:
        """K^(-1/2), after which the kernel's norm is the plain norm of the coefficients.

        The jitter keeps K invertible when landmarks nearly coincide.
        """
        gram = self.kernel(self.landmarks, self.landmarks)
        gram.flat[:: len(gram) + 1] *= 1 + jitter
        return invert(np.linalg.cholesky(gram))


def pick_landmarks(points: Floats, count: int, seed: int) -> Floats:
    """Distinct points spread over their distance from the centre, which no reordering of rows changes."""
    radius = squares(points.T)
    order = radius.argsort()
    ranked = radius[order]
    farther = np.concatenate([[True], ranked[1:] - ranked[:-1] > 1e-9 * ranked[1:]])
    if not farther.all():  # copies, or mirror images, which a slanted line tells apart
        along = (np.sqrt(np.arange(len(points)) + np.pi) @ points)[order]
        within = np.lexsort([along, farther.cumsum()])
        order = order[within][farther | (np.abs(np.diff(along[within], prepend=0)) > 1e-6)]
    if len(order) > count:
        # The power favours the outskirts, where one landmark reaches fewer rows.
        spread = ((np.arange(count) + offset(seed)) / count) ** 0.7
        order = order[np.unique((spread * len(order)).astype(np.intp))]
    return points[:, order]


def offset(seed: int) -> float:
    """Where in [0, 1) an evenly spaced sample starts. Golden-ratio steps keep seeds far apart."""
    return (0.5 + seed * 0.6180339887498949) % 1
