"""Post-stratification: what the weights leave unbalanced within cells of rows, and the residuals there."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.sparse import csc_array

from ..core.arrays import Floats, Ints
from ..core.parallel import each, row_blocks, summed
from ..core.shards import Shards, total
from ..estimator.backward import Fit
from ..features.grids import grid_bins, grid_cells
from ..features.sample import Sample

Partition: TypeAlias = Callable[[Floats], Ints]
"""From rows of the state to their cells, shaped (actions, rows), or (1, rows) if all actions share them."""


class CellSums(NamedTuple):
    """Over each action's rows in each cell. Shaped (actions, cells, policies), but for the counts."""

    rows: Floats
    imbalance: Floats
    """The policy's mass on that action in the cell, less the weights there."""
    residuals: Floats

    @classmethod
    def of(
        cls,
        sample: Sample,
        partition: Partition,
        count: int,
        masses: Floats,
        weights: Floats,
        residuals: Floats,
    ) -> "CellSums":
        """For one part. `masses` are shaped (actions, policies, rows), the others (policies, fitted rows)."""
        actions, policies = masses.shape[:2]

        def sums(block: slice) -> CellSums:
            cells = np.broadcast_to(partition(sample.rows.state[block]), (actions, block.stop - block.start))
            wanted = np.array(
                [_by_cell(own, count, mass[:, block]) for own, mass in zip(cells, masses, strict=True)]
            )
            fitted = slice(block.start, max(min(block.stop, sample.known), block.start))
            action = sample.rows.action[fitted]
            logged = action * count + cells[action, np.arange(len(action))]
            columns = np.concatenate([np.ones((1, len(action))), weights[:, fitted], residuals[:, fitted]])
            found = _by_cell(logged, actions * count, columns).reshape(actions, count, -1)
            return cls(found[:, :, :1], wanted - found[:, :, 1 : 1 + policies], found[:, :, 1 + policies :])

        return summed(each(sums, row_blocks(len(sample.rows), 16_384)))


@dataclass(frozen=True)
class Balance:
    """What some weights stand in for, and the fit whose residuals they weigh."""

    fit: Fit
    masses: Shards[Floats]
    weights: Shards[Floats]

    def within(self, partition: Partition, count: int) -> CellSums:
        sample = self.fit.regression.rows.sample
        return total(CellSums.of, sample, partition, count, self.masses, self.weights, self.fit.residuals)

    def on_grid(self) -> CellSums | None:
        """Along the variables in which the features left most unexplained, if they name any."""
        design, rows = self.fit.regression.design, self.fit.regression.rows.counts.sum()
        if design.state is None or not len(suspects := design.remainder.suspects):
            return None
        scaling, count = design.state.scaling, grid_bins(len(suspects), rows) ** len(suspects)
        return self.within(lambda state: grid_cells(scaling(state)[suspects], rows)[None], count)


def _by_cell(cells: Ints, count: int, columns: Floats) -> Floats:
    flags = csc_array((np.ones(len(cells)), cells, np.arange(len(cells) + 1)), shape=(count, len(cells)))
    return np.asarray(flags @ columns.T)
