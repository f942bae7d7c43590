"""The only place where rows meet their features: blocks of rows in, sums of small matrices out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Flag, auto
from itertools import pairwise
from typing import TypeVar

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.devices import Array, Device, namespace, to_numpy
from ..core.parallel import each, row_blocks, summed
from ..features.sample import Sample
from .design import Design, FeatureMatrices, Moments

_Value = TypeVar("_Value")


class Needs(Flag):
    REGRESSORS = auto()
    INSTRUMENTS = auto()
    BOTH = REGRESSORS | INSTRUMENTS


@dataclass(frozen=True)
class Block:
    """Some rows, sorted by action so that each action's share is a slice."""

    positions: Ints
    spans: list[slice]
    columns: FeatureMatrices
    is_fitted: bool

    def logged(self, action: int) -> Array:
        """The regressors of the rows that took this action."""
        regressors = self.columns.regressors
        return regressors[action % len(regressors), :, self.spans[action]]


class Blocks:
    """One part's rows under a design's features. Row-sized inputs and outputs are shaped (..., rows)."""

    def __init__(
        self, sample: Sample, design: Design, actions: int, device: Device, keep: bool = False
    ) -> None:
        self.sample, self._design, self._actions, self._device = sample, design, actions, device
        known, size = sample.known, device.block_rows
        self._fitted = self._all = row_blocks(known, size)
        if known < len(sample.rows):
            others = row_blocks(len(sample.rows) - known, size)
            self._all = self._fitted + [slice(known + part.start, known + part.stop) for part in others]
        self._kept = list(each(self._build, range(len(self._all)))) if keep else None

    def _build(self, index: int, needs: Needs = Needs.BOTH) -> Block:
        part, is_fitted = self._all[index], index < len(self._fitted)
        action = self.sample.rows.action[part]
        positions = part.start + action.astype(np.int16).argsort(kind="stable")
        ends = np.bincount(action, minlength=self._actions).cumsum().tolist()
        rows = self.sample.rows.take(positions)
        if is_fitted and Needs.INSTRUMENTS in needs:
            columns = self._design.columns(rows, self._device, with_regressors=Needs.REGRESSORS in needs)
        else:
            columns = FeatureMatrices(
                self._design.bridge(rows.state, rows.reward_proxy, self._device), None, np.empty(0)
            )
        return Block(positions, [slice(*pair) for pair in pairwise([0, *ends])], columns, is_fitted)

    def _map(self, function: Callable[[Block], _Value], needs: Needs) -> Iterator[_Value]:
        """Only fitted rows have instruments, so the others are visited only for regressors alone."""
        count = len(self._all if needs is Needs.REGRESSORS else self._fitted)
        if self._kept is not None:
            return each(function, self._kept[:count])
        return each(lambda index: function(self._build(index, needs)), range(count))

    def moments(self, responses: Floats) -> Moments:
        def sums(block: Block) -> Moments:
            parts, sorted_responses = [], self._device.put(responses[:, block.positions])
            for action, span in enumerate(block.spans):
                phi, psi, y = (
                    block.logged(action),
                    block.columns.instruments[:, span],
                    sorted_responses[:, span],
                )
                parts.append((psi @ psi.T, psi @ phi.T, phi @ phi.T, psi @ y.T, phi @ y.T, (y * y).sum(1)))
            counts = np.array([span.stop - span.start for span in block.spans], np.float64)
            return Moments._make([*map(_stacked, zip(*parts, strict=True)), counts])

        return summed(self._map(sums, Needs.BOTH))

    def project(self, responses: Floats) -> Floats:
        """Psi'y alone, for new responses to equations that are already tuned."""

        def sums(block: Block) -> Floats:
            y = self._device.put(responses[:, block.positions])
            return _stacked([block.columns.instruments[:, span] @ y[:, span].T for span in block.spans])

        return summed(self._map(sums, Needs.INSTRUMENTS))

    def predict(self, coefficients: Floats) -> Floats:
        """Every action's value at every row, shaped (actions, responses, rows)."""
        values = np.empty((self._actions, coefficients.shape[2], len(self.sample.rows)))
        transposed = self._device.put(coefficients.mT)

        def fill(block: Block) -> None:
            values[:, :, block.positions] = to_numpy(transposed @ block.columns.regressors)

        list(self._map(fill, Needs.REGRESSORS))
        return values

    def embed(self, masses: Floats, logged_masses: Floats) -> Floats:
        """Each action's features, summed with `masses` (actions, j, rows) and then with `logged_masses`.

        Those are shaped (k, fitted rows), and fall on the logged action. Gives (actions, features, j + k).
        """

        def sums(block: Block) -> Floats:
            spread = to_numpy(block.columns.regressors @ self._device.put(masses[:, :, block.positions].mT))
            logged = np.zeros((*spread.shape[:2], len(logged_masses)))
            if block.is_fitted and len(logged_masses):
                own = self._device.put(logged_masses[:, block.positions])
                logged = _stacked([block.logged(a) @ own[:, span].T for a, span in enumerate(block.spans)])
            return np.concatenate([spread, logged], 2)

        return summed(self._map(sums, Needs.REGRESSORS))

    def weigh(self, duals: Floats, hat: Floats | None) -> tuple[Floats, Floats, Floats]:
        """For each fitted row: its instruments times `duals`, its leverage phi' hat psi, and its probes."""
        weights, leverage = np.empty((duals.shape[2], self.sample.known)), np.zeros(self.sample.known)
        transposed, hats = self._device.put(duals.mT), None if hat is None else self._device.put(hat)

        def fill(block: Block) -> tuple[Ints, Floats]:
            for action, span in enumerate(block.spans):
                positions, psi = block.positions[span], block.columns.instruments[:, span]
                weights[:, positions] = to_numpy(transposed[action] @ psi)
                if hats is not None:
                    products = namespace(psi).einsum("ij,ij->j", hats[action] @ psi, block.logged(action))
                    leverage[positions] = to_numpy(products)
            return block.positions, block.columns.probes

        positions, parts = zip(
            *self._map(fill, Needs.INSTRUMENTS if hat is None else Needs.BOTH), strict=True
        )
        probes = np.empty((len(parts[0]), self.sample.known))
        probes[:, np.concatenate(positions)] = np.concatenate(parts, 1)
        return weights, leverage, probes


def _stacked(parts: "list[Array] | tuple[Array, ...]") -> Floats:
    return np.array([to_numpy(part) for part in parts])
