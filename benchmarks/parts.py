"""Coverage with each part of the variance left out in turn."""

from dataclasses import replace

import numpy as np

import bridgeval as bv


def miss(estimate, truth):
    """An estimate of its own error, without the fitted functions that a result also holds."""
    figures = estimate.value - truth, estimate.stderr, estimate.degrees_of_freedom, estimate.obstacles
    return bv.Estimate(*figures, (-np.inf, np.inf), variance_parts=estimate.variance_parts)


def coverage(misses, without=None):
    """Among those with a bounded interval."""
    bounded = [found for found in misses if found.identified]
    narrowed = (
        replace(found, stderr=(found.stderr**2 - found.variance_parts.get(without, 0)) ** 0.5)
        for found in bounded
    )
    return (
        np.mean([low <= 0 <= high for low, high in map(bv.Estimate.interval, narrowed)])
        if bounded
        else np.nan
    )


def losses(misses):
    """The parts without which coverage falls by 0.015 or more, each with what is left."""
    names = {name for found in misses for name in found.variance_parts} - {"sampling"}
    left = sorted((coverage(misses, name), name) for name in names)
    return ", ".join(f"{name} {share:.2f}" for share, name in left if share <= coverage(misses) - 0.015)
