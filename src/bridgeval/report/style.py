"""The look that all plots share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, ParamSpec

from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullLocator

from ..core.process import SETTINGS_LOCK

_Arguments = ParamSpec("_Arguments")

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
BLUE, ORANGE, GREEN, PINK, GREY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#666666"
METHOD_COLOURS = {"proximal": BLUE, "fqe": ORANGE, "2sls": GREEN, "paper": PINK, "logged": GREY}

_STYLE: Any = {
    "font.size": 10,
    "axes.titlesize": 10.5,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#ececec",
    "legend.frameon": False,
    "legend.fontsize": 9,
    # A label's dollar signs and backslashes are text.
    "text.parse_math": False,
    "text.usetex": False,
}


@contextmanager
def rc_settings(settings: Any) -> Iterator[None]:
    """Unlike `rc_context`, it restores only these keys, and so keeps what other threads set meanwhile."""
    with SETTINGS_LOCK:
        before = {key: rcParams[key] for key in settings}
        try:
            rcParams.update(settings)
            yield
        finally:
            rcParams.update(before)


def styled(plot: Callable[_Arguments, Figure]) -> Callable[_Arguments, Figure]:
    @wraps(plot)
    def in_style(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> Figure:
        with rc_settings(_STYLE):
            return plot(*arguments, **keywords)

    return in_style


def log_scale(axes: Axes) -> None:
    """A logarithmic vertical axis with plain numbers. Call it after drawing."""
    axes.set_yscale("log")
    low, high = axes.get_ylim()
    if high < 5 * low:  # room for two labels at least
        margin = (5 * low / high) ** 0.5
        axes.set_ylim(low / margin, high * margin)
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 1000 * low else (1,)))
    axes.yaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(FormatStrFormatter("%g"))
