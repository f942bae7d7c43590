"""Regions of the state space, as features: each is a product of soft boundaries."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.special import expit

from ...core.arrays import Floats, Ints

MOST_DEGREE = 5

Monomial: TypeAlias = tuple[int, ...]
"""The variables that are multiplied, in order. The empty one is the constant."""
Sides: TypeAlias = tuple[tuple[int, int], ...]
"""A region: the places of some boundaries, each with 1 or -1 for the side that it lies on."""


def monomials(variables: Floats, products: Sequence[Monomial]) -> Floats:
    values = np.empty((len(products), variables.shape[1]))
    for value, factors in zip(values, products, strict=True):
        value[:] = variables[factors[0]] if factors else 1
        for factor in factors[1:]:
            value *= variables[factor]
    return values


def logistic(index: Floats) -> Floats:
    """1 / (1 + exp(-index)), kept clear of the tiny numbers that slow down later products."""
    result: Floats = expit(index.clip(-30, 30))
    return result


def region_values(sides: Iterable[tuple[int, int]], above: Sequence[Floats] | Floats, rows: int) -> Floats:
    """How far each row is inside a region, from how far it is above each boundary."""
    values = np.ones(rows)
    for boundary, side in sides:
        values *= above[boundary] if side > 0 else 1 - above[boundary]
    return values


@dataclass(frozen=True, eq=False)
class Boundary:
    """Where a polynomial is 0. Its first monomial is the constant."""

    products: tuple[Monomial, ...]
    coefficients: Floats

    def index(self, variables: Floats) -> Floats:
        result: Floats = self.coefficients @ monomials(variables, self.products)
        return result

    def above(self, variables: Floats) -> Floats:
        return logistic(self.index(variables))

    @property
    def variables(self) -> list[int]:
        return sorted({factor for factors in self.products for factor in factors})


@dataclass(frozen=True)
class Regions:
    """region = product of logistic(+-p(x)) over some boundaries, where each p is a polynomial of few terms.

    A steep boundary is a cut-off: straight, slanted or curved. A gentle one is a smooth function.
    """

    boundaries: tuple[Boundary, ...] = ()
    sides: tuple[Sides, ...] = ()

    def __len__(self) -> int:
        return len(self.sides)

    def __call__(self, variables: Floats) -> Floats:
        above, rows = [boundary.above(variables) for boundary in self.boundaries], variables.shape[1]
        return np.array([region_values(own, above, rows) for own in self.sides]).reshape(len(self), rows)

    def __add__(self, other: "Regions") -> "Regions":
        moved = (tuple((at + len(self.boundaries), side) for at, side in own) for own in other.sides)
        return Regions(self.boundaries + other.boundaries, (*self.sides, *moved))

    def trimmed(self) -> "Regions":
        """Without the boundaries that no region uses."""
        used = sorted({at for own in self.sides for at, _ in own})
        sides = (tuple((used.index(at), side) for at, side in own) for own in self.sides)
        return Regions(tuple(self.boundaries[at] for at in used), tuple(sides))

    def uses(self, variables: int) -> Ints:
        """Whether each region reads each variable, shaped (regions, variables)."""
        flags = np.zeros((len(self), variables), np.intp)
        for row, own in zip(flags, self.sides, strict=True):
            row[[variable for at, _ in own for variable in self.boundaries[at].variables]] = 1
        return flags
