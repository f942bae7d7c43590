"""The only place where a step's rows meet its features: blocks of rows in, sums of small matrices out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from ..arrays import Floats, Ints
from ..data.step import Step
from ..linalg import squares
from ..parallel import each, row_blocks, total

_Value = TypeVar("_Value")


class Columns(NamedTuple):
    regressors: Floats
    """Shaped (1, features, rows), or (actions, features, rows) where each action has its own."""
    instruments: Floats
    probes: Floats
    """Columns outside the fit, which the checks of identification read."""


@dataclass(frozen=True)
class Block:
    """Some rows, sorted by action so that each action's share is a slice."""

    positions: Ints
    spans: list[slice]
    columns: Columns

    def by_action(self) -> Iterator[tuple[int, Ints, Floats, Floats]]:
        """Each action with its rows' positions, regressors and instruments."""
        regressors, instruments, _ = self.columns
        for action, span in enumerate(self.spans):
            yield (
                action,
                self.positions[span],
                regressors[action % len(regressors), :, span],
                instruments[:, span],
            )


@dataclass(frozen=True)
class Moments:
    """Sums over rows of products of regressors Phi, instruments Psi and responses y, for each action."""

    psi_psi: Floats
    psi_phi: Floats
    phi_phi: Floats
    psi_y: Floats
    phi_y: Floats
    y_y: Floats
    rows: Floats

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(*(getattr(self, item.name) + getattr(other, item.name) for item in fields(self)))


class Blocks:
    """A step's rows under its features. Row-sized inputs and outputs are shaped (..., rows)."""

    def __init__(self, rows: Step, actions: int, features: Callable[[Step], Columns], *, keep: bool) -> None:
        self.rows, self.actions, self._features = rows, actions, features
        self._slices = row_blocks(len(rows))
        self._kept = list(each(self._build, self._slices)) if keep else None

    def _build(self, part: slice) -> Block:
        action = self.rows.action[part]
        positions = part.start + np.argsort(action.astype(np.int16), kind="stable")
        ends = np.bincount(action, minlength=self.actions).cumsum().tolist()
        spans = [slice(*pair) for pair in pairwise([0, *ends])]
        return Block(positions, spans, self._features(self.rows.take(positions)))

    def map(self, function: Callable[[Block], _Value]) -> Iterator[_Value]:
        if self._kept is not None:
            return each(function, self._kept)
        return each(lambda part: function(self._build(part)), self._slices)

    def moments(self, responses: Floats) -> Moments:
        def sums(block: Block) -> Moments:
            parts = []
            for _, positions, phi, psi in block.by_action():
                y = responses[:, positions]
                parts.append(
                    (psi @ psi.T, psi @ phi.T, phi @ phi.T, psi @ y.T, phi @ y.T, squares(y), len(y.T))
                )
            return Moments(*(np.array(part, np.float64) for part in zip(*parts, strict=True)))

        return total(self.map(sums))

    def predict(self, coefficients: Floats) -> Floats:
        """Every action's value at every row, shaped (actions, responses, rows)."""
        values = np.empty((self.actions, coefficients.shape[2], len(self.rows)))
        for positions, part in self.map(lambda b: (b.positions, coefficients.mT @ b.columns.regressors)):
            values[:, :, positions] = part
        return values

    def embed(self, masses: Floats) -> Floats:
        """Each action's features summed with masses (actions, k, rows), shaped (actions, features, k)."""
        return total(self.map(lambda block: block.columns.regressors @ masses[:, :, block.positions].mT))

    def embed_logged(self, masses: Floats) -> Floats:
        """The same with masses (k, rows), each placed on its row's logged action."""

        def sums(block: Block) -> Floats:
            return np.array([phi @ masses[:, positions].T for _, positions, phi, _ in block.by_action()])

        return total(self.map(sums))

    def weigh(self, duals: Floats, hat: Floats | None) -> tuple[Floats, Floats, Floats]:
        """For each row: its instruments times `duals`, its leverage phi' hat psi, and its probes."""
        weights, leverage = np.empty((duals.shape[2], len(self.rows))), np.zeros(len(self.rows))

        def fill(block: Block) -> tuple[Ints, Floats]:
            for action, positions, phi, psi in block.by_action():
                weights[:, positions] = duals[action].T @ psi
                if hat is not None:
                    leverage[positions] = np.einsum("ij,ij->j", hat[action] @ psi, phi)
            return block.positions, block.columns.probes

        positions, parts = zip(*self.map(fill), strict=True)
        probes = np.empty((len(parts[0]), len(self.rows)))
        probes[:, np.concatenate(positions)] = np.concatenate(parts, 1)
        return weights, leverage, probes
