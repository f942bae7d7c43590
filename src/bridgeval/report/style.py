"""The look that all plots share."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

from matplotlib import rc_context
from matplotlib.figure import Figure

_Arguments = ParamSpec("_Arguments")

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
BLUE, ORANGE, GREEN, PINK, GREY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#666666"
METHOD_COLOURS = {"proximal": BLUE, "fqe": ORANGE, "2sls": GREEN, "paper": PINK}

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


def styled(plot: Callable[_Arguments, Figure]) -> Callable[_Arguments, Figure]:
    @wraps(plot)
    def in_style(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> Figure:
        with rc_context(_STYLE):
            return plot(*arguments, **keywords)

    return in_style
