"""Small pieces of linear algebra that tolerate constant and collinear columns."""

from dataclasses import dataclass

import numpy as np

from .arrays import Floats, Ints

NEGLIGIBLE_VARIANCE = 1e-9
"""Among columns of unit scale, a direction that varies less than this is rounding error."""


def principal_axes(covariance: Floats) -> tuple[Floats, Floats]:
    """The directions that vary, as rows, and their standard deviations as a column."""
    variances, axes = np.linalg.eigh(covariance) if len(covariance) != 1 else (covariance[0], np.ones((1, 1)))
    first = variances.searchsorted(NEGLIGIBLE_VARIANCE)
    return axes.T[first:], np.sqrt(variances[first:, None])


def whitening(covariance: Floats) -> Floats:
    """A matrix B, with a row for each direction that varies, such that B C B' = I."""
    axes, deviations = principal_axes(covariance)
    return axes / deviations


def inverse_root(covariance: Floats) -> Floats:
    """C^(-1/2): the whitening that stays closest to the original columns."""
    axes, deviations = principal_axes(covariance)
    return axes.T @ (axes / deviations)


def pseudo_inverse(covariance: Floats) -> Floats:
    root = whitening(covariance)
    return root.T @ root


def invert(matrices: Floats) -> Floats:
    return np.asarray(np.linalg.inv(matrices), np.float64)


def squares(columns: Floats) -> Floats:
    """Sums of squares along the last axis."""
    result: Floats = np.vecdot(columns, columns)
    return result


def centred(columns: Floats) -> Floats:
    result: Floats = columns - columns.sum(-1, keepdims=True) / columns.shape[-1]
    return result


def second_moments(columns: Floats) -> Floats:
    result: Floats = columns @ columns.T / columns.shape[1]
    return result


def instrumented_residuals(responses: Floats, regressors: Floats, instruments: Floats) -> Floats:
    """y - beta'x, where beta = (Z'X)^-1 Z'y, with as many instruments as regressors."""
    slopes = np.linalg.solve(
        instruments @ regressors.T + 1e-3 * np.eye(len(regressors)), instruments @ responses.T
    )
    result: Floats = responses - slopes.T @ regressors
    return result


def by_unit(values: Floats, units: Ints | None) -> Floats:
    """Sum (k, rows) within each independent unit."""
    if units is None:
        return values
    units = units[: values.shape[1]]
    size = units.max(initial=-1) + 1
    return np.array([np.bincount(units, row, size) for row in values], np.float64).reshape(len(values), size)


@dataclass(frozen=True)
class Span:
    """The linear span of some columns of data."""

    basis: Floats
    """Orthonormal, shaped (rank, rows)."""

    def residual(self, columns: Floats) -> Floats:
        fitted: Floats = (columns @ self.basis.T) @ self.basis
        return np.subtract(columns, fitted, out=fitted)

    def including(self, columns: Floats) -> "Span":
        return self.joined(self.residual(columns))

    def joined(self, new: Floats) -> "Span":
        """With columns that are already orthogonal to it."""
        if not len(new):
            return self
        new = whitening(second_moments(new)) @ new / np.sqrt(new.shape[1])
        return Span(np.concatenate([self.basis, new]))
