"""Measuring a step's columns, and drawing a sample of its rows, however they are split into parts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.linalg import squares
from ..core.parallel import each, row_blocks
from ..core.shards import Shards, apply, gather, total
from ..episodes.sampling import evenly_spaced
from ..schema.step import Step
from .kernels import offset
from .sample import Sample
from .scaling import Scaling

# Beyond this many rows, the sample is drawn from a random share of them.
_MOST_CANDIDATES = 200_000


@dataclass(frozen=True)
class Spread:
    """The centre and scale of every column, over all rows."""

    counts: Ints
    """Rows for each action."""
    scalings: tuple[Scaling, ...]
    """For the state, the reward proxy and the action proxy."""
    reward_scaling: Scaling
    response_means: Floats
    response_scale: float
    """Infinite if the responses never vary, so that they standardise to 0."""

    @classmethod
    def of(cls, sample: Shards[Sample], responses: Shards[Floats], actions: int) -> "Spread":
        counts, *sums = total(_sums, sample, responses, actions)
        means = [part / counts.sum() for part in sums]
        *products, variation = (part / counts.sum() for part in total(_products, sample, responses, means))
        scale = float(np.sqrt(variation.diagonal().mean()))
        scale = scale if scale > 1e-9 * np.abs(means[-1]).max() else np.inf
        *scalings, reward_scaling = map(Scaling.of, means, products)
        return cls(counts, tuple(scalings), reward_scaling, means[-1][:, None], scale)

    def standardise(self, responses: Floats) -> Floats:
        return (responses - self.response_means) / self.response_scale


def roles(rows: Step) -> tuple[Floats, Floats, Floats]:
    return rows.state, rows.reward_proxy, rows.action_proxy


def _logged(rows: Step) -> tuple[Floats, ...]:
    return *roles(rows), rows.reward[:, None]


def _sums(sample: Sample, responses: Floats, actions: int) -> tuple[Any, ...]:
    rows = sample.rows.take(slice(sample.known))
    counts = np.bincount(rows.action, minlength=actions)
    return counts, *(role.sum(0) for role in _logged(rows)), responses.sum(1)


def _products(sample: Sample, responses: Floats, means: list[Floats]) -> tuple[Floats, ...]:
    def products(rows: Step, block: slice) -> tuple[Floats, ...]:
        parts = zip((*_logged(rows), responses[:, block].T), means, strict=True)
        return tuple(x.T @ x for x in (part - mean for part, mean in parts))

    return sample.sum(products)


def _candidates(sample: Sample, responses: Floats, spread: Spread, share: float) -> tuple[Ints, Floats]:
    """A share of the rows, each with its distance from the centre and its key.

    Fitted responses count only enough to break ties: their rounding errors would reorder a large log.
    """
    chosen = np.flatnonzero(sample.keys[: sample.known] < share)

    def radius(block: slice) -> Floats:
        rows = sample.rows.take(chosen[block])
        scalings = *spread.scalings, spread.reward_scaling
        parts = [scale(role) for scale, role in zip(scalings, _logged(rows), strict=True)]
        parts.append(1e-3 * spread.standardise(responses[:, chosen[block]]))
        result: Floats = squares(np.concatenate(parts).T) + spread.counts[rows.action] / spread.counts.sum()
        return result

    return chosen, np.array(
        [np.concatenate(list(each(radius, row_blocks(len(chosen))))), sample.keys[chosen]]
    )


def _drawn(
    sample: Sample, responses: Floats, candidates: tuple[Ints, Floats] | None, keys: Floats | None
) -> tuple[Step, Ints | None, Floats]:
    chosen: Ints | slice = slice(sample.known)
    if candidates is not None and keys is not None:
        chosen = candidates[0][np.isin(candidates[1][1], keys)]
    return (
        sample.rows.take(chosen),
        None if sample.units is None else sample.units[chosen],
        responses[:, chosen],
    )


def draw_rows(
    sample: Shards[Sample], responses: Shards[Floats], spread: Spread, size: int, seed: int
) -> tuple[Step, Ints | None, Floats]:
    """Rows evenly spaced in their distance from the centre, which no order or scale changes.

    With them come their independent units and their responses.
    """
    rows, candidates, keys = spread.counts.sum(), None, None
    if rows > size:
        candidates = apply(_candidates, sample, responses, spread, max(_MOST_CANDIDATES, 2 * size) / rows)
        radius, keys = np.concatenate(gather(lambda found: found[1], candidates), 1)
        keys = keys[evenly_spaced(radius + 1e-10 * keys, size, offset(seed))]
    steps, units, parts = zip(*gather(_drawn, sample, responses, candidates, keys), strict=True)
    if len(steps) == 1:
        return steps[0], units[0], parts[0]
    joined = None
    if units[0] is not None:  # each part numbers its units from 0
        labels = np.concatenate([own * len(units) + index for index, own in enumerate(units)])
        joined = np.unique(labels, return_inverse=True)[1]
    return Step.joined(steps), joined, np.concatenate(parts, 1)
