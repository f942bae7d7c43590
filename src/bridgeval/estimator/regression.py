"""One instrumental-variable regression: features chosen, penalties tuned, and solved for any responses."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.devices import Device
from ..core.shards import IN_MEMORY, Shards, apply, split, total
from ..features.drawing import Spread
from ..features.sample import Sample
from .blocks import Blocks
from .design import Design, Moments
from .equations import Equations
from .paper import PaperDesign
from .proximal import ProximalDesign
from .settings import Settings

_Value = TypeVar("_Value")

# Features are kept between passes while they take about this many numbers, and otherwise computed again.
_MOST_KEPT = 50_000_000
_DESIGNS: dict[str, Callable[..., Design]] = {
    "screened": ProximalDesign.choose,
    "minimax": PaperDesign.choose,
}


@dataclass
class Expansion:
    """Rows under a design's features. Its methods call `function(blocks, *arguments)` for each part."""

    sample: Shards[Sample]
    design: Design
    counts: Ints
    """The fitted rows for each action."""
    device: Device
    size: int
    """Roughly how many numbers the features of all rows take."""
    _kept: Shards[Blocks] | None = field(default=None, init=False)

    def total(self, function: Callable[..., _Value], *arguments: Any) -> _Value:
        return total(*self._call(function), *arguments)

    def split(self, function: Callable[..., Any], count: int, *arguments: Any) -> list[Shards[Any]]:
        bound, rows = self._call(function)
        return split(bound, count, rows, *arguments)

    def release(self, fits: float) -> None:
        """Free the features, unless there is room for those of this many fits."""
        if self.size * fits > _MOST_KEPT:
            self._kept = None

    def _call(self, function: Callable[..., _Value]) -> tuple[Callable[..., _Value], Shards[Any]]:
        features = self.design, len(self.counts), self.device
        if self._kept is None and self.size <= _MOST_KEPT and self.sample.engine is IN_MEMORY:
            self._kept = apply(Blocks, self.sample, *features, True)
        if self._kept is None:
            return partial(_expanded, function, features), self.sample
        return function, self._kept


def _expanded(
    function: Callable[..., _Value], features: tuple[Design, int, Device], sample: Sample, *arguments: Any
) -> _Value:
    return function(Blocks(sample, *features), *arguments)


@dataclass(frozen=True)
class Regression:
    rows: Expansion
    equations: Equations
    is_constant: bool
    """Whether the response never varied, which leaves nothing to identify."""
    evenness: Floats
    """See `Design.evenness`."""

    @property
    def design(self) -> Design:
        return self.rows.design


def regress(
    sample: Shards[Sample],
    responses: Shards[Floats],
    tuning: slice,
    actions: int,
    settings: Settings,
    earlier: Regression | None = None,
    shrinkage: float = 1.0,
) -> tuple[Regression, Floats]:
    """The regression, and its coefficients shaped (actions, features, responses).

    Args:
        responses: Shaped (responses, fitted rows).
        tuning: The responses that choose the features and penalties.
        earlier: A regression on the same rows, whose features and penalties serve again.
        shrinkage: A factor on every tuned penalty.
    """
    if earlier is not None:
        return earlier, earlier.equations.coefficients(earlier.rows.total(Blocks.project, responses))
    references = apply(lambda part: part[tuning], responses)
    spread = Spread.of(sample, references, actions)
    design = _DESIGNS[settings.estimator.design](sample, references, spread, settings)
    size = int(spread.counts.sum()) * 2 * (len(spread.scalings[0]) + 200)
    rows = Expansion(sample, design, spread.counts, Device(settings.device), size)
    moments = rows.total(_moments, responses, references, spread)
    count = moments.y_y.shape[1] - len(spread.response_means)
    equations = design.equations(moments, slice(count, None))
    equations = replace(equations, solver=equations.solver.scaled(shrinkage))
    regression = Regression(rows, equations, spread.response_scale == np.inf, design.evenness(moments))
    return regression, equations.coefficients(moments.psi_y[:, :, :count])


def _moments(blocks: Blocks, responses: Floats, references: Floats, spread: Spread) -> Moments:
    return blocks.moments(np.concatenate([responses, spread.standardise(references)]))
