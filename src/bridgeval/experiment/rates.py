"""Error against the horizon and the number of episodes, with log-log slopes."""

from collections.abc import Iterator
from math import ceil
from typing import NamedTuple

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from ..core.arrays import Floats
from ..report.style import METHOD_COLOURS, log_scale, styled
from .grid import BY_HORIZON, BY_SIZE, METHODS, Cell


class Curve(NamedTuple):
    panel: str
    varies: str
    method: str
    sizes: Floats
    errors: Floats
    stderrs: Floats

    def slope(self) -> tuple[float, float]:
        """The least-squares slope of log error on log size, with its Monte Carlo standard error."""
        centred = np.log(self.sizes) - np.log(self.sizes).mean()
        weights = centred / (centred @ centred)
        stderrs_of_logs = self.stderrs / self.errors
        return float(weights @ np.log(self.errors)), float(np.linalg.norm(weights * stderrs_of_logs))


def mean_errors(runs: pl.DataFrame) -> pl.DataFrame:
    """Each cell's mean absolute error by method, over all runs whether identified or not."""
    error = (pl.col("value") - pl.col("truth")).abs()
    return runs.group_by("episodes", "horizon", "method", maintain_order=True).agg(
        runs=pl.len(),
        error=error.mean(),
        stderr=error.std() / pl.len().sqrt(),
        identified=pl.col("identified").mean(),
    )


def curves(errors: pl.DataFrame) -> Iterator[Curve]:
    panels = [(f"{BY_HORIZON[0].episodes} episodes", "horizon", BY_HORIZON)]
    panels += [(f"horizon {horizon}", "episodes", cells) for horizon, cells in BY_SIZE.items()]
    for panel, varies, cells in panels:
        inside = errors.join(pl.DataFrame(cells, Cell._fields, orient="row"), Cell._fields).sort(varies)
        for method in METHODS:
            own = inside.filter(method=method).select(varies, "error", "stderr").to_numpy()
            if len(own) > 1:
                yield Curve(panel, varies, method, *own.T)


@styled
def plot_errors(errors: pl.DataFrame) -> Figure:
    found = list(curves(errors))
    panels = list(dict.fromkeys(curve.panel for curve in found))
    height = ceil(len(panels) / 2)
    figure = Figure((9, 3.4 * height), layout="constrained")
    grid = {panel: figure.add_subplot(height, 2, place) for place, panel in enumerate(panels, start=1)}
    for curve in found:
        axes, label = grid[curve.panel], f"{curve.method}, slope {curve.slope()[0]:z.2f}"
        colour = METHOD_COLOURS[curve.method]
        axes.errorbar(curve.sizes, curve.errors, curve.stderrs, fmt="o-", ms=4, color=colour, label=label)
        axes.set(xscale="log", xlabel=curve.varies, ylabel="mean absolute error")
        axes.set_title(curve.panel.capitalize())
        axes.set_xticks(curve.sizes, [f"{size:.0f}" for size in curve.sizes])
        axes.xaxis.set_minor_locator(NullLocator())
    for axes in grid.values():
        log_scale(axes)
        axes.legend()
    figure.suptitle(f"The paper's simulation: {errors['runs'][0]} runs a point, with one standard error")
    return figure
