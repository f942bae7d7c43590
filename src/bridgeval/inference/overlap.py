"""Finding states in which a policy does what the log never did."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.linalg import pseudo_inverse, squares
from ..core.parallel import each, row_blocks, summed
from ..core.shards import Shards, gather, total
from ..features.basis import StateBasis
from ..features.sample import Sample

# Scores are counted in this many bins, 32 to a standard deviation.
_BINS, _PER_DEVIATION = 257, 32
# A stretch of rows without an action is a gap when the action's overall rate would have put this many there.
_SURPRISING = 10
# A gap is a wall, not the thin end of a slope, if the rate just beside it would have put this many there,
# and it is so long that its own rate is surely under 3%.
_ABRUPT, _LONG = 20, 100
# A policy's mean state is out of reach when surely this many deviations out, with so few rows beyond it.
_FAR, _SURELY, _FEW_BEYOND = 2.0, 2.0, 15

Labels = Callable[[Sample], Ints]
"""What each row did: its action, or whether it was cut off."""


class Gap(NamedTuple):
    """A stretch of bins along one score in which a label never occurs."""

    label: int
    score: int
    start: int
    stop: int
    is_wall: bool


class Region(NamedTuple):
    gap: Gap
    rows: int
    mass: Floats
    """How much of each policy falls there."""
    where: str


@dataclass(frozen=True)
class StateScores:
    """One-number summaries of the state: each column, then each label's fitted propensity."""

    basis: StateBasis
    slopes: Floats
    offsets: Floats

    def __call__(self, state: Floats) -> tuple[Floats, Ints]:
        """The scaled columns, and every score's bin."""
        columns = self.basis(state)
        scaled, propensities = columns.scaled, self.slopes @ columns.unpenalised - self.offsets
        scores = np.concatenate([scaled, propensities]) * _PER_DEVIATION
        scores += _BINS / 2
        return scaled, scores.clip(0, _BINS - 1, out=scores).astype(np.intp)


@dataclass(frozen=True)
class Thinning:
    """Per label, cells with 0, 4, 8, 16, ... of its rows, from the end of a score where it is rarest."""

    scores: StateScores
    chosen: Ints
    cells: Ints
    """Shaped (labels, bins)."""

    def __call__(self, state: Floats) -> Ints:
        return np.take_along_axis(self.cells, self.scores(state)[1][self.chosen], 1)


@dataclass(frozen=True)
class Coverage:
    """Where in the state space each label occurs, and where the policies' weights lie."""

    sample: Shards[Sample]
    scores: StateScores
    counts: Floats
    """Rows, shaped (scores, labels, bins)."""
    means: Floats
    """Each policy's mean of each state column, moved toward the log's by what could be noise."""

    @classmethod
    def of(
        cls, sample: Shards[Sample], basis: StateBasis, labels: Labels, count: int, masses: Shards[Floats]
    ) -> "Coverage":
        """`masses` are shaped (labels, policies, rows)."""
        gram, cross = total(_moments, sample, basis, labels, count)
        rows, mean = cross[:, 0].sum(), gram[0, 1:, None] / gram[0, 0]
        covariance = gram[1:, 1:] / rows - mean * mean.T
        cross = (cross[:, 1:] - cross[:, :1] * mean.T)[: 1 if count == 2 else None] / rows
        slopes = cross @ pseudo_inverse(covariance)
        slopes /= np.sqrt(np.vecdot(slopes, cross) + 1e-12)[:, None]
        scores = StateScores(basis, slopes, slopes @ mean)

        counts, mass, weighted, mass2, weighted2, squared = total(
            _survey, sample, scores, labels, count, masses
        )
        means = weighted / mass
        noise = np.sqrt(np.maximum(squared - 2 * means * weighted2 + means**2 * mass2, 0)) / np.abs(mass)
        return cls(sample, scores, counts, np.sign(means) * np.maximum(np.abs(means) - _SURELY * noise, 0))

    def out_of_reach(self) -> list[tuple[int, int]]:
        """The policies whose mean state lies where the log hardly goes, each with the state's column."""
        found = []
        for policy, column in zip(*np.nonzero(np.abs(self.means) > _FAR), strict=True):
            mean, rows = self.means[policy, column], self.counts[column].sum(0)
            place = min(int(abs(mean) * _PER_DEVIATION + _BINS / 2), _BINS - 1)
            if rows[:: int(np.sign(mean))][place:].sum() < _FEW_BEYOND:
                found.append((int(policy), int(self.scores.basis.scaling.kept[column])))
        return found

    def thinning(self) -> "Thinning":
        """For each label, the score and direction along which it is the longest in reaching a few rows."""
        both_ways = np.stack([self.counts, self.counts[:, :, ::-1]])
        reached = both_ways.cumsum(3)
        before = (both_ways.sum(2, keepdims=True) * np.exp(-reached / _FEW_BEYOND)).sum(3)
        ways, scores = np.divmod(before.reshape(-1, before.shape[2]).argmax(0), len(self.counts))
        cells = np.ceil(np.log2(reached[ways, scores, np.arange(len(ways))] / 4 + 1)).astype(np.intp)
        return Thinning(self.scores, scores, np.where(ways[:, None], cells[:, ::-1], cells))

    def gaps(self) -> list[Gap]:
        """For each label, every wall, or else the longest stretch of any score in which it never occurs."""
        gaps = self._gaps(self.counts)
        # Rows that come in runs leave stretches empty by chance. Measuring that is rarely needed.
        return self._gaps(self.counts / self._design_effect()) if any(gap.is_wall for gap in gaps) else gaps

    def _gaps(self, counts: Floats) -> list[Gap]:
        below = np.zeros((*counts.shape[:2], _BINS + 1))
        counts.cumsum(2, out=below[:, :, 1:])
        rows_below, hits = below.sum(1), below[0, :, -1]
        rows = hits.sum()
        edges = np.ones((*counts.shape[:2], _BINS + 2), bool)
        edges[:, :, 1:-1] = counts > 0
        scores, labels, places = (
            part.reshape(-1, 2) for part in np.nonzero(edges[:, :, 1:] != edges[:, :, :-1])
        )
        sizes = np.diff(rows_below[scores, places])[:, 0]

        found: dict[int, list[tuple[float, Gap]]] = {}
        for i in np.flatnonzero(sizes * hits[labels[:, 0]] >= _SURPRISING * rows):
            score, label, (start, stop), size = scores[i, 0], labels[i, 0], places[i], sizes[i]
            along, own = rows_below[score], below[score, label]
            # As many rows again on either side, in whole bins.
            first = max(along.searchsorted(along[start] - size * 0.999999, "right") - 1, 0)
            last = min(along.searchsorted(along[stop] + size * 0.999999), _BINS)
            sides = ((first, start), (stop, last))
            beside = max((own[b] - own[a]) / max(along[b] - along[a], 1e-9) for a, b in sides)
            is_wall = bool(beside * size >= _ABRUPT and size >= _LONG)
            found.setdefault(label, []).append((size, Gap(int(label), int(score), start, stop, is_wall)))
        ranked = [[gap for _, gap in sorted(own, key=lambda item: -item[0])] for own in found.values()]
        return [gap for own in ranked for gap in [wall for wall in own if wall.is_wall] or own[:1]]

    def regions(self, gaps: Sequence[Gap], masses: Shards[Floats], names: Sequence[str]) -> list[Region]:
        """Each gap in the user's terms, with each policy's mass in it."""
        if not gaps:
            return []
        parts = [block for part in gather(_inside, self.sample, self.scores, gaps, masses) for block in part]
        rows, mass, pull, low, high = (np.array(item) for item in zip(*parts, strict=True))
        kept, found = self.scores.basis.scaling.kept, []
        for i, gap in enumerate(gaps):
            if gap.score < len(kept):
                ends = dict.fromkeys(f"{end:.4g}" for end in (low[:, i].min(), high[:, i].max()))
                where = f"where {names[kept[gap.score]]!r} is {' to '.join(ends)}"
            else:
                leading = (repr(names[kept[j]]) for j in np.argsort(-np.abs(pull[:, i].sum(0)))[:2])
                where = f"in a region marked out mainly by {' and '.join(leading)}"
            found.append(Region(gap, int(rows[:, i].sum()), mass[:, i].sum(0), where))
        return found

    def _design_effect(self) -> float:
        """How much more the labels' rates jump between neighbouring bins than independent rows' would."""
        rows = self.counts.sum(1)
        both = (rows[:, 1:] > 0) & (rows[:, :-1] > 0)
        if not both.any():
            return 1.0
        one, other = (self.counts[:, :, side].swapaxes(1, 2)[both] for side in (slice(1, None), slice(-1)))
        n, m = one.sum(1, keepdims=True), other.sum(1, keepdims=True)
        rate = (one + other) / (n + m)
        jumps = squares(one / n - other / m) @ (n * m / (n + m))[:, 0]
        return max(float(jumps / ((rate * (1 - rate)).sum() + 1e-9)), 1.0)


def _over_blocks(sample: Sample, function: Callable[[slice], tuple[Floats, ...]]) -> tuple[Floats, ...]:
    return summed(each(function, row_blocks(len(sample.rows), 8192)))


def _moments(sample: Sample, basis: StateBasis, labels: Labels, count: int) -> tuple[Floats, ...]:
    done = labels(sample)

    def sums(block: slice) -> tuple[Floats, ...]:
        terms = basis(sample.rows.state[block]).unpenalised
        x = np.concatenate([np.ones((1, terms.shape[1])), terms])
        return x @ x.T, (np.arange(count)[:, None] == done[block]).astype(np.float64) @ x.T

    return _over_blocks(sample, sums)


def _survey(
    sample: Sample, scores: StateScores, labels: Labels, count: int, masses: Floats
) -> tuple[Floats, ...]:
    done = labels(sample)

    def sums(block: slice) -> tuple[Floats, ...]:
        x, bins = scores(sample.rows.state[block])
        bins += _BINS * done[block]
        counts = np.array([np.bincount(row, minlength=count * _BINS) for row in bins], np.float64)
        w = masses[:, :, block].sum(0)
        w2 = w * w
        weighted = w.sum(1)[:, None], w @ x.T, w2.sum(1)[:, None], w2 @ x.T, w2 @ (x * x).T
        return counts.reshape(len(bins), count, _BINS), *weighted

    return _over_blocks(sample, sums)


def _inside(
    sample: Sample, scores: StateScores, gaps: Sequence[Gap], masses: Floats
) -> list[tuple[Floats, ...]]:
    label, score, start, stop, _ = np.array(gaps).T
    kept = scores.basis.scaling.kept

    def sums(block: slice) -> tuple[Floats, ...]:
        x, bins = scores(sample.rows.state[block])
        inside = (start[:, None] <= bins[score]) & (bins[score] < stop[:, None])
        raw = sample.rows.state[block, kept[np.minimum(score, len(kept) - 1)]].T
        ends = raw.min(1, initial=np.inf, where=inside), raw.max(1, initial=-np.inf, where=inside)
        return inside.sum(1), np.vecdot(masses[label, :, block], inside[:, None]), inside @ x.T, *ends

    return list(each(sums, row_blocks(len(sample.rows), 8192)))
