"""The one rule for how strong a candidate feature must be."""

from functools import cache

from scipy.special import chdtri

_FALSE_FINDS = 0.1
"""How many features each search is expected to take from pure noise."""


@cache
def threshold(candidates: int) -> float:
    """The chi-squared statistic, of one degree of freedom, that so few of the candidates pass by chance."""
    return float(chdtri(1, _FALSE_FINDS / max(candidates, 2)))
