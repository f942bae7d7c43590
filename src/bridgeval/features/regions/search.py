"""Growing regions one at a time, wherever some responses are not yet explained.

This is forward selection as in Friedman's MARS (1991): a new region is an earlier one times a further
boundary. Histograms propose each boundary, and it is then moved, steepened and bent to fit.
"""

from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ...core.arrays import Bools, Floats, Ints
from ...core.linalg import Span, squares
from ..sample import LEAST_PILOT
from ..testing import threshold
from .cuts import CUTS, Histograms, best_crossing, split_statistics
from .fit import Problem, RegionFit, blend
from .indices import Indices
from .model import Boundary, Monomial, Regions, Sides

# Fitting a boundary's place and steepness adds about this to its t^2 by chance. So a fitted boundary must
# beat the threshold by as much, and one that is only proposed, or already placed, may fall as far short.
_FITTING = 6.0
# Limits on the work.
_MOST_REGIONS, _MOST_DEPTH, _SHORTLIST = 40, 4, 10


class _Proposal(NamedTuple):
    parent: Sides
    boundary: Boundary
    statistics: Floats
    """Its t statistic for each response."""

    @property
    def gain(self) -> float:
        return float((self.statistics**2).max())

    @property
    def key(self) -> tuple[Sides, tuple[Monomial, ...]]:
        return self.parent, self.boundary.products


class _Attempt(NamedTuple):
    parent: Sides
    boundary: Boundary
    gain: float
    is_steep: bool


def find_regions(
    variables: Floats, columns: int, known: Span, responses: Floats, units: Ints | None
) -> Regions:
    """Regions that explain the `responses` beyond `known`. The first `columns` variables are scanned."""
    residuals = known.residual(responses)
    varies = squares(residuals) > 1e-9 * variables.shape[1]
    if not varies.any():
        return Regions()
    indices = Indices.fit(variables[:columns], responses[varies])
    problem, everywhere = Problem(variables, known, residuals[varies], units), list(range(columns))
    strict = threshold(columns * np.count_nonzero(varies) * CUTS // 2)
    regions = Regions()
    if len(variables.T) > 2 * LEAST_PILOT:  # few rows find the large regions, and all rows then place them
        rough = _Search(RegionFit.of(problem.thinned(LEAST_PILOT), regions), everywhere, indices, strict)
        rough.grow()
        regions = rough.fit.regions.trimmed()
    search = _Search(RegionFit.of(problem, regions), everywhere, indices, strict)
    search.polish()
    has_grown = search.grow()
    if any(_is_steep(search.fit.above[at]) for sides in search.fit.regions.sides for at, _ in sides):
        # A sharp shape is there, so its smaller pieces need less proof, along the few columns in question.
        found = (*search.fit.regions.trimmed().boundaries, *indices.linear)
        used = {at for boundary in found for at in boundary.variables if at < columns}
        search = _Search(search.fit, sorted(used) or everywhere, indices, _FITTING)
        has_grown |= search.grow()
    if has_grown:
        search.polish()
    return search.fit.regions.trimmed()


class _Search:
    def __init__(self, fit: RegionFit, scanned: list[int], indices: Indices, least: float) -> None:
        self.fit, self._indices, self._threshold = fit, indices, least
        self._lenient = max(least - _FITTING, _FITTING / 2)
        self._columns = fit.problem.variables[: indices.slopes.shape[1]]
        alone = [Boundary(((), (column,)), np.array([0.0, 1.0])) for column in scanned]
        self._histograms = Histograms(alone, fit.problem.variables)
        self._failed: dict[object, float] = {}
        """The gain that a proposal must show before it is tried again."""
        self._gentle: set[object] = set()
        self._crossed: set[tuple[int, ...]] = set()
        self._may_cross_early = True

    def grow(self) -> bool:
        """Whether anything was added. It stops when two rounds running, and then a crossing, find nothing."""
        start, misses = len(self.fit.regions), 0
        while len(self.fit.regions) < min(_MOST_REGIONS, self.fit.rows // 30):
            found = self._add_one()
            misses = 0 if found else misses + 1
            if (found is None or misses > 1) and not self._cross(steep_only=False):
                break
        has_grown = len(self.fit.regions) > start
        self.fit = self.fit.pruned(self._lenient)
        return has_grown

    def polish(self) -> None:
        for at in range(len(self.fit.above)):
            self.fit = self.fit.polished(at)
        self.fit = self.fit.pruned(self._lenient)

    def _add_one(self) -> bool | None:
        """Whether a region was added, or None if there was nothing to try. Simpler ones are tried first."""
        parents, inside, own = self._parents()
        cuts, level_sets = self._proposals(parents, inside, own)
        best = max((proposal.gain for proposal in [*cuts, *level_sets]), default=0)
        reused, gain = self._best_reuse(parents, inside, own)
        if gain > max(self._threshold - _FITTING / 2, _FITTING, 0.8 * best):
            return self._add(self.fit, reused)

        # A bent boundary can pass for a corner, which true cut-offs would then never get to explain.
        clear = [
            cut for cut in cuts if cut.gain > max(self._threshold, best / 6) and cut.key not in self._gentle
        ]
        for cut in clear[:3]:
            if (found := self._attempt(cut, bend=False)) and found.is_steep:
                return self._accept(found)
            self._gentle.add(cut.key)
        if self._may_cross_early and level_sets and level_sets[0].gain > self._threshold:
            self._may_cross_early = self._cross(steep_only=True)
            if self._may_cross_early:
                return True

        chosen = [cut for cut in cuts[:1] if cut.gain > self._lenient]
        chosen += [level for level in level_sets[:1] if level.gain > max(_FITTING, best / 5)]
        attempts = [found for proposal in chosen if (found := self._attempt(proposal, bend=True))]
        if not attempts:
            return False if chosen else None
        # Steepness is what a boundary shows when it has found the true shape.
        return self._accept(max(attempts, key=lambda found: found.gain * (4 if found.is_steep else 1)))

    def _parents(self) -> tuple[list[Sides], Floats, Floats]:
        """Each region and its other half; their values; and the mix of residuals that each matters to."""
        fit, places = self.fit, {}
        for place, sides in enumerate(fit.regions.sides):
            if len(sides) < _MOST_DEPTH:
                places[sides] = place
                places.setdefault((*sides[:-1], (sides[-1][0], -sides[-1][1])), place)
        inside = np.array([fit.values(sides) for sides in places]).reshape(len(places), fit.rows)
        mixes = np.array([blend(fit.statistics[place]) for place in places.values()])
        own = mixes.reshape(len(places), len(fit.residuals)) @ fit.residuals
        return list(places), inside, own / np.sqrt(squares(own) / fit.rows + 1e-9)[:, None]

    def _proposals(
        self, parents: list[Sides], inside: Floats, own: Floats
    ) -> tuple[list[_Proposal], list[_Proposal]]:
        """Cuts along single columns within the parents, and along indices of several. The best come first."""
        fit, variables = self.fit, self.fit.problem.variables

        def rated(cuts: list[tuple[int, Boundary]]) -> list[_Proposal]:
            values = np.empty((len(cuts), fit.rows))
            for row, (parent, boundary) in zip(values, cuts, strict=True):
                row[:] = _smaller_side(
                    boundary.index(variables) > 0, inside[parent] if parent >= 0 else None
                )[1]
            found = [
                _Proposal(parents[parent] if parent >= 0 else (), boundary, statistics)
                for (parent, boundary), statistics in zip(cuts, fit.trial_statistics(values), strict=True)
            ]
            fresh = [proposal for proposal in found if proposal.gain > self._failed.get(proposal.key, 0)]
            # The same split can be reached in two ways, and then the scan's order holds.
            return sorted(fresh, key=lambda proposal: -round(proposal.gain, 3))

        indices = [
            *self._indices.linear,
            *self._indices.quadratic(self._columns, fit.problem.known, fit.residuals, fit.noise),
            *(boundary for boundary in fit.regions.boundaries if len(boundary.variables) > 1),
        ]
        cuts = self._histograms.best_cuts(fit.residuals, inside, own, _SHORTLIST)
        if not indices:
            return rated(cuts), []
        levels = Histograms(indices, variables).best_cuts(fit.residuals, inside[:0], own[:0], _SHORTLIST)
        return rated(cuts), rated(levels)

    def _best_reuse(self, parents: list[Sides], inside: Floats, own: Floats) -> tuple[Sides, float]:
        """The best split of a parent, or of all rows, by a boundary that is already placed."""
        fit = self.fit
        if not fit.above:
            return (), 0.0
        parents, above = [(), *parents], np.array(fit.above)
        inside = np.concatenate([np.ones((1, fit.rows)), inside])
        terms = inside * np.concatenate([fit.residuals[:1], own])
        totals = terms.sum(1, keepdims=True), inside.sum(1, keepdims=True)
        rough = split_statistics(terms @ above.T, inside @ above.T, *totals)
        options, values = [], []
        for place in np.argsort(-rough.round(3), axis=None, kind="stable")[:_SHORTLIST].tolist():
            parent, at = divmod(place, len(above))
            if at not in dict(parents[parent]):
                side, value = _smaller_side(above[at], inside[parent])
                options.append((*parents[parent], (at, side)))
                values.append(value)
        if not options:
            return (), 0.0
        gains = (fit.trial_statistics(np.array(values)) ** 2).max(1)
        best = int(gains.round(3).argmax())
        return options[best], gains[best] / fit.design_effect(values[best])

    def _attempt(self, proposal: _Proposal, *, bend: bool) -> _Attempt | None:
        parent, start, statistics = proposal
        start = self._facing(start, within := self.fit.values(parent))[0]
        boundary, gain = self.fit.refine_new(parent, start, statistics, bend=bend)
        boundary, above = self._facing(boundary, within)
        least = self._threshold + _FITTING
        if gain > least and (gain := gain / self.fit.design_effect(within * above)) > least:
            return _Attempt(parent, boundary, gain, _is_steep(above))
        if bend:
            self._failed[proposal.key] = 1.5 * proposal.gain + _FITTING / 2
        return None

    def _facing(self, boundary: Boundary, within: Floats | None) -> tuple[Boundary, Floats]:
        """Turned so that the smaller part of a region is above it, and how far each row then is above."""
        above = boundary.above(self.fit.problem.variables)
        if _smaller_side(above, within)[0] > 0:
            return boundary, above
        return replace(boundary, coefficients=-boundary.coefficients), 1 - above

    def _accept(self, found: _Attempt) -> bool:
        return self._add(self.fit.with_boundary(found.boundary), (*found.parent, (len(self.fit.above), 1)))

    def _add(self, fit: RegionFit, sides: Sides) -> bool:
        parent = sides[:-1]
        is_new = parent and squares(self.fit.span.residual(fit.values(parent)[None]))[0] > 0.1
        fit = fit.adding(parent, sides) if is_new else fit.adding(sides)
        for at, _ in parent:
            fit = fit.polished(at)
        self.fit = fit
        return True

    def _cross(self, *, steep_only: bool) -> bool:
        """Add two or three cut-offs at once, with all their products, if they matter together."""
        if self.fit.rows > 2 * LEAST_PILOT:  # the search on fewer rows has looked
            return False
        crossing = best_crossing(self._histograms.values, self.fit.residuals, self._crossed)
        if crossing is None or crossing.statistic < self._threshold - _FITTING / 2:
            return False
        starts = [
            self._facing(cut, None) for cut in map(self._histograms.cut, crossing.columns, crossing.cuts)
        ]
        fit, places = self.fit, range(len(self.fit.above), len(self.fit.above) + len(starts))
        for boundary, _ in sorted(starts, key=lambda start: -start[1].sum()):
            fit = fit.with_boundary(boundary)
        subsets = (own for size in range(len(places)) for own in combinations(places, size + 1))
        fit = fit.adding(*(tuple((at, 1) for at in own) for own in subsets))
        for at in [*places] * 2:  # each steepens only as the others find their places
            fit = fit.polished(at, bend=False)
        if steep_only and not all(_is_steep(fit.above[at]) for at in places):
            return False
        gain = (fit.statistics[-1] ** 2).max() - 2 * np.log(len(self._histograms.values))
        if (
            crossing.is_spread
        ):  # its first corner is only a foothold, which pruning removes if nothing follows
            self._crossed.add(crossing.columns)
            gain = max(gain, crossing.statistic + _FITTING)
        if not gain / self.fit.design_effect(fit.values(fit.regions.sides[-1])) > self._threshold + _FITTING:
            return False
        self.fit = fit
        return True


def _smaller_side(above: Floats | Bools, within: Floats | None) -> tuple[int, Floats]:
    """The side of a boundary that has less of a region, which no change of sign alters, and its values."""
    within = np.ones(len(above)) if within is None else within
    values = within * above
    return (1, values) if 2 * values.sum() <= within.sum() else (-1, within - values)


def _is_steep(above: Floats) -> bool:
    """Whether the rows that straddle a boundary are few beside those that it parts."""
    return bool((above * (1 - above)).mean() < 0.15 * above.var())
