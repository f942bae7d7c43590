"""Finding states in which a policy does what the log never did."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..features.basis import StateBasis
from ..linalg import centred, pseudo_inverse, second_moments

FEWEST_ROWS = 5
"""An action with fewer rows at a step says nothing about the noise around its value."""

# A stretch of rows without an action is a gap when the action's overall rate would have put this many there.
_SURPRISING = 10
# A gap is a wall, not the thin end of a slope, if the rate just beside it would have put this many there;
# or if it holds this share of the rows.
_ABRUPT, _LARGE = 20, 0.12
# A policy's mean state is out of reach this many deviations from the log's, with so few rows beyond it.
_FAR, _FEW_BEYOND = 2.0, 15


@dataclass(frozen=True)
class Gap:
    action: int
    rows: Bools
    where: str
    is_wall: bool


@dataclass(frozen=True)
class StateScores:
    """One-number summaries of the state: each column, then each action's fitted propensity."""

    scores: Floats
    raw: Floats
    columns: Ints
    names: Sequence[str]

    @classmethod
    def of(cls, basis: StateBasis, state: Floats, action: Ints, names: Sequence[str]) -> "StateScores":
        scaled, terms, _ = basis(state)
        terms, flags = centred(terms), np.arange(max(action.max(), 1) + 1)[:, None] == action
        slopes = flags[: 1 if len(flags) == 2 else None] @ terms.T @ pseudo_inverse(second_moments(terms))
        return cls(np.concatenate([scaled, slopes @ terms / len(action)]), state, basis.scaling.kept, names)

    def gaps(self, action: Ints, actions: int) -> Iterator[Gap]:
        """For each action, the longest stretch along any score in which it never occurs."""
        count, rows = self.scores.shape
        order = np.argsort(self.scores, axis=1)
        along = np.arange(count)[:, None]
        ranked, taken = self.scores[along, order], action[order]
        # Rows that tie belong together: `first` and `last` bound each row's tie.
        new, places = ranked[:, 1:] - ranked[:, :-1] > 1e-9, np.arange(1, rows)
        first, last = np.zeros((count, rows), np.intp), np.full((count, rows), rows)
        np.maximum.accumulate(np.where(new, places, 0), 1, out=first[:, 1:])
        np.minimum.accumulate(np.where(new, places, rows)[:, ::-1], 1, out=last[:, -2::-1])

        for code in range(actions):
            hits = taken == code
            share = np.count_nonzero(hits[0]) / rows
            starts = np.concatenate([np.zeros((count, 1), np.intp), last[hits].reshape(count, -1)], 1)
            stops = np.concatenate([first[hits].reshape(count, -1), np.full((count, 1), rows)], 1)
            found = []
            for score, place in zip(*np.nonzero((stops - starts) * share >= _SURPRISING), strict=True):
                start, stop = starts[score, place], stops[score, place]
                size = stop - start
                below = hits[score, first[score, max(start - size, 0)] : start]
                above = hits[score, stop : last[score, min(stop + size, rows) - 1]]
                beside = max(side.mean() for side in (below, above) if len(side))
                found.append((beside * size >= _ABRUPT or size >= _LARGE * rows, size, -score, start))
            walls = [gap for gap in found if gap[0]]
            for is_wall, size, score, start in sorted(walls, reverse=True) or sorted(found)[-1:]:
                inside = np.zeros(rows, bool)
                inside[order[-score, start : start + size]] = True
                yield Gap(code, inside, self._describe(-score, inside), bool(is_wall))

    def out_of_reach(self, arriving: Floats) -> Iterator[tuple[int, str]]:
        """The policies whose mean state lies where the log hardly goes, each with the column."""
        columns = self.scores[: len(self.columns)]
        means = arriving @ columns.T / arriving.sum(1, keepdims=True)
        for policy, column in zip(*np.nonzero(np.abs(means) > _FAR), strict=True):
            if np.count_nonzero(columns[column] / means[policy, column] >= 1) < _FEW_BEYOND:
                yield int(policy), self.names[self.columns[column]]

    def _describe(self, score: int, inside: Bools) -> str:
        if score >= len(self.columns):
            pull = np.abs(self.scores[: len(self.columns), inside].mean(1))
            leading = [self.names[self.columns[column]] for column in np.argsort(-pull)[:2]]
            return f"in a region marked out mainly by {' and '.join(map(repr, leading))}"
        name, values = self.names[self.columns[score]], self.raw[inside, self.columns[score]]
        low, high = values.min(), values.max()
        return f"where {name!r} is {low:.4g}" + ("" if low == high else f" to {high:.4g}")
