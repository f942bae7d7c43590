"""The least-squares fit of several responses on some regions, and the changes that improve it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...core.arrays import Floats, Ints
from ...core.linalg import Span, by_unit, invert, squares
from ...episodes.sampling import evenly_spaced
from .boundaries import BoundaryFit
from .model import Boundary, Regions, Sides, region_values


@dataclass(frozen=True)
class Problem:
    variables: Floats
    known: Span
    responses: Floats
    """Orthogonal to `known`."""
    units: Ints | None

    def thinned(self, count: int) -> "Problem":
        """Rows evenly spaced in their distance from the centre, which no order of rows or columns changes."""
        radius = squares(self.variables.T) + 1e-3 * squares(self.responses.T)
        rows = evenly_spaced(radius, count, 0)
        known = Span(np.empty((0, count))).including(self.known.basis[:, rows] * np.sqrt(len(radius)))
        units = None if self.units is None else self.units[rows]
        return Problem(self.variables[:, rows], known, known.residual(self.responses[:, rows]), units)


@dataclass(frozen=True)
class RegionFit:
    problem: Problem
    regions: Regions
    above: tuple[Floats, ...]
    """How far each row is above each boundary."""
    beyond: tuple[Floats, ...]
    """Each region's values, less their fit on what is known."""

    @classmethod
    def of(cls, problem: Problem, regions: Regions) -> "RegionFit":
        above = tuple(boundary.above(problem.variables) for boundary in regions.boundaries)
        return cls(problem, Regions(regions.boundaries), above, ()).adding(*regions.sides)

    @property
    def rows(self) -> int:
        return len(self.problem.variables.T)

    def values(self, sides: Sides) -> Floats:
        return region_values(sides, self.above, self.rows)

    @cached_property
    def span(self) -> Span:
        return self.problem.known.joined(self._columns)

    @cached_property
    def noise(self) -> Floats:
        """Each response's residual deviation. The floor ends the search in one that has no noise."""
        variation = np.maximum(squares(self._unscaled), 1e-4 * squares(self.problem.responses))
        result: Floats = np.sqrt(variation / max(self.rows - len(self.span.basis), 1)) + 1e-100
        return result

    @cached_property
    def residuals(self) -> Floats:
        """In units of their noise."""
        return self._unscaled / self.noise[:, None]

    @cached_property
    def statistics(self) -> Floats:
        """Each region's t statistic for each response."""
        heights, inverse = self._solution
        result: Floats = heights / np.sqrt(inverse.diagonal())[:, None]
        return result

    def trial_statistics(self, candidates: Floats) -> Floats:
        """The same for each of some further columns, were it alone added."""
        whole = squares(candidates)
        size = whole - squares(candidates @ self.span.basis.T)
        size = np.where(size > 1e-3 * whole + 1e-6, size + 0.5, np.inf)
        result: Floats = candidates @ self.residuals.T / np.sqrt(size)[:, None]
        return result

    def design_effect(self, candidate: Floats) -> float:
        """How much a column's best t^2 overstates, by taking rows to be independent and equally noisy."""
        column = self.span.residual(candidate[None])
        terms = column * self.residuals[np.abs(self.residuals @ column[0]).argmax()]
        return max(float(squares(by_unit(terms, self.problem.units))[0] / (squares(column)[0] + 1e-9)), 1)

    def with_boundary(self, boundary: Boundary) -> "RegionFit":
        regions = replace(self.regions, boundaries=(*self.regions.boundaries, boundary))
        return replace(self, regions=regions, above=(*self.above, boundary.above(self.problem.variables)))

    def adding(self, *sides: Sides) -> "RegionFit":
        values = np.array([self.values(own) for own in sides]).reshape(len(sides), self.rows)
        regions = replace(self.regions, sides=(*self.regions.sides, *sides))
        return replace(self, regions=regions, beyond=(*self.beyond, *self.problem.known.residual(values)))

    def pruned(self, least: float) -> "RegionFit":
        """Without the regions whose t^2 has fallen below this for every response, the weakest first."""
        fit = self
        while len(fit.regions) and (strongest := (fit.statistics**2).max(1)).min() < least:
            # Regions that make each other redundant tie, and then the later one goes.
            at = int((strongest - 1e-4 * np.arange(len(strongest))).argmin())
            regions = replace(fit.regions, sides=fit.regions.sides[:at] + fit.regions.sides[at + 1 :])
            fit = replace(fit, regions=regions, beyond=fit.beyond[:at] + fit.beyond[at + 1 :])
        return fit

    def refine_new(
        self, parent: Sides, start: Boundary, statistics: Floats, *, bend: bool
    ) -> tuple[Boundary, float]:
        """A further boundary within a parent region, fitted to the responses as they showed at its start."""
        within = self.values(parent)
        span = self.span.including(within[None]) if parent else self.span
        response = span.residual(blend(statistics)[None] @ self.residuals)[0]
        response /= np.sqrt(max(response @ response, 1e-9) / max(self.rows - len(span.basis), 1))
        return BoundaryFit(self.problem.variables, span, response, within).refine(start, bend=bend)

    def polished(self, at: int, *, bend: bool = True) -> "RegionFit":
        """With one boundary fitted again, in all the regions that share it."""
        sides = np.array([dict(own).get(at, 0) for own in self.regions.sides])
        if not len(sharing := sides.nonzero()[0]):
            return self
        mix = blend(self.statistics[sharing[squares(self.statistics[sharing]).argmax()]])
        heights, span = self._solution[0][sharing] @ mix, self.problem.known.joined(self._columns[sides == 0])
        others = [tuple(side for side in self.regions.sides[place] if side[0] != at) for place in sharing]
        parents = np.array([self.values(own) for own in others])
        # A region below the boundary is its parent less the region above.
        response = mix / self.noise @ self.problem.responses - heights * (sides[sharing] < 0) @ parents
        response = span.residual(response[None])[0] / np.sqrt(
            squares(mix @ self.residuals) / self.rows + 1e-9
        )
        within = heights * sides[sharing] @ parents
        fit = BoundaryFit(self.problem.variables, span, response, within / (np.abs(within).max() + 1e-100))
        boundaries, above, beyond = list(self.regions.boundaries), list(self.above), list(self.beyond)
        boundaries[at] = fit.refine(boundaries[at], bend=bend)[0]
        above[at] = boundaries[at].above(self.problem.variables)
        for place in sharing:
            values = region_values(self.regions.sides[place], above, self.rows)
            beyond[place] = self.problem.known.residual(values[None])[0]
        regions = replace(self.regions, boundaries=tuple(boundaries))
        return RegionFit(self.problem, regions, tuple(above), tuple(beyond))

    @cached_property
    def _columns(self) -> Floats:
        return np.array(self.beyond).reshape(len(self.beyond), self.rows)

    @cached_property
    def _unscaled(self) -> Floats:
        return Span(self.span.basis[len(self.problem.known.basis) :]).residual(self.problem.responses)

    @cached_property
    def _solution(self) -> tuple[Floats, Floats]:
        """The regions' heights in units of each response's noise, and their inverse Gram matrix."""
        inverse = invert(self._columns @ self._columns.T + 1e-3 * np.eye(len(self.beyond)))
        return inverse @ (self._columns @ self.problem.responses.T) / self.noise, inverse


def blend(statistics: Floats) -> Floats:
    """The mix of responses in which a region shows best. Those within two standard errors have no part."""
    squared = statistics**2
    if squared.max() < 0.01:  # a region that is already known, such as a yes-or-no column, shows in none
        return np.asarray(np.arange(len(statistics)) == 0, np.float64)
    mix = statistics * np.maximum(1 - min(4, squared.max() / 2) / (squared + 1e-300), 0)
    result: Floats = mix / (np.sqrt(mix @ mix) + 1e-300)
    return result
