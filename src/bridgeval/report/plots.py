"""The report's plots. Each returns a matplotlib figure, and none needs pyplot or a screen."""

from collections.abc import Mapping, Sequence
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..core.text import cell
from ..diagnostics.finding import Diagnostics
from ..estimator.methods import METHODS
from ..results.comparison import Comparison
from ..results.estimate import Estimate
from ..results.result import Result
from ..results.wording import is_quoted
from .style import BLUE, GREEN, GREY, METHOD_COLOURS, ORANGE, log_scale, styled

__all__ = [
    "forest",
    "ill_posedness",
    "leave_one_out",
    "overlap",
    "proxy_strength",
    "stability",
    "value_by_step",
    "weights",
]

_WIDTH, _HEIGHT = 4.8, 3.0


@styled
def forest(comparisons: Comparison | Mapping[str, Comparison], level: float = 0.95) -> Figure:
    """Each policy's value with its own interval: for one comparison, or for several by method."""
    several = [comparisons] if isinstance(comparisons, Comparison) else list(comparisons.values())
    first = several[0]
    # Where the chosen method cannot tell, another's narrow interval would only tempt the reader.
    rows = {
        name: [other[name] for other in several] if name in first and is_quoted(found) else [found]
        for name, found in first.ranking(level).estimates.items()
    }
    figure, axes = _intervals(rows, level)
    _legend(axes)
    return figure


@styled
def value_by_step(*results: Result) -> Figure:
    """Each step's discounted mean reward under the policy, for one result or for several methods'."""
    figure, axes = _figure()
    if not is_quoted(results[0]):
        return _note(axes, "This log cannot tell the value, so it is not split by step.")
    for result in filter(is_quoted, results):
        steps, method = np.arange(len(result.contributions)) + 1, result.method
        _line(axes, steps, result.contributions, METHOD_COLOURS[method], METHODS[method].label)
    _by_step(axes, len(results[0].contributions), "discounted mean reward")
    return figure


@styled
def proxy_strength(diagnostics: Diagnostics) -> Figure:
    """The canonical correlations of the two proxies, given state and action."""
    figure, axes = _figure()
    steps = diagnostics.steps
    if steps["correlation"].is_null().all():
        return _note(axes, diagnostics["proxy_strength"].verdict)
    others = [
        (place + 1, correlation)
        for place, (found, rank) in enumerate(zip(diagnostics.correlations, steps["rank"], strict=True))
        for correlation in np.delete(found, rank - 1) if rank
    ]  # fmt: skip
    if others:
        axes.plot(*np.transpose(others), "o", ms=4, mfc="none", color=BLUE, label="other directions")
    needed, edges = steps["correlation_needed"].to_numpy(), np.arange(len(steps) + 1) + 0.5
    axes.stairs(needed, edges, fill=True, color=ORANGE, alpha=0.2, lw=0, label="too weak to use")
    _series(axes, diagnostics, "canonical correlation", {"correlation": (BLUE, "weakest direction in use")})
    axes.set_ylim(0, min(1.25 * axes.get_ylim()[1], 1))
    return figure


@styled
def ill_posedness(diagnostics: Diagnostics) -> Figure:
    """How much each step magnifies an error, and how errors grow on their way back to the first step."""
    figure, axes = _figure()
    series = {
        "ill_posedness": (BLUE, "within the step"),
        "transition": (GREEN, "from the next step"),
        "transition_product": (GREY, "running product of those"),
        "growth": (ORANGE, "back to step 1"),
    }
    if not _series(axes, diagnostics, "factor on an error", series):
        return _note(axes, diagnostics["ill_posedness"].verdict)
    # Over a long horizon the product would flatten every other line, so it may leave the plot.
    others = diagnostics.steps.select("ill_posedness", "transition", "growth").to_numpy()
    axes.dataLim.y1 = min(axes.dataLim.y1, 10 * np.nanmax(others))
    _positive_scale(axes)
    return figure


@styled
def overlap(diagnostics: Diagnostics) -> Figure:
    """The ratio of the policy's probabilities to the log's, given the state."""
    figure, axes = _figure()
    series = {"ratio": (BLUE, "99th percentile of states"), "typical_ratio": (GREEN, "root mean square")}
    _series(axes, diagnostics, "target / logging probability", series)
    _positive_scale(axes)
    return figure


@styled
def weights(diagnostics: Diagnostics) -> Figure:
    """The rows of each step, and how many equally weighted rows they are worth."""
    figure, axes = _figure()
    _series(axes, diagnostics, "rows", {"rows": (GREY, "logged"), "effective_rows": (BLUE, "effective")})
    _positive_scale(axes)
    return figure


@styled
def stability(diagnostics: Diagnostics, level: float = 0.95) -> Figure:
    """The estimate and its interval when every penalty is multiplied by a factor."""
    figure, axes = _figure()
    refits = diagnostics.refits
    if refits is None or not refits.path:
        return _note(axes, diagnostics["regularisation"].verdict)
    colour = METHOD_COLOURS[diagnostics.result.method]
    for place, found in enumerate(refits.path.values()):
        if not is_quoted(found):
            axes.text(place, 0.5, "cannot tell", transform=axes.get_xaxis_transform(), **_UPRIGHT)
        elif found.identified:
            axes.plot([place, place], found.interval(level), color=colour)
    values = [found.value if is_quoted(found) else np.nan for found in refits.path.values()]
    axes.plot(values, "o-", color=colour)
    labels = [f"1/{1 / factor:g}" if factor < 1 else f"{factor:g}" for factor in refits.path]
    axes.set_xticks(range(len(labels)), labels)
    axes.set(xlabel="factor on the tuned penalties", ylabel="value", xlim=(-0.4, len(labels) - 0.6))
    return figure


@styled
def leave_one_out(diagnostics: Diagnostics, level: float = 0.95) -> Figure:
    """The estimate with each proxy left out in turn."""
    refits = diagnostics.refits
    if refits is None or not refits.without:
        return _note(_figure()[1], diagnostics["leave_one_proxy_out"].verdict)
    rows = {f"without {name}": [found] for name, found in refits.without.items()}
    return _intervals({"all proxies": [refits.baseline], **rows}, level)[0]


_UPRIGHT: dict[str, Any] = {"rotation": 90, "ha": "center", "va": "center", "color": GREY}


def _figure(height: float = _HEIGHT) -> tuple[Figure, Axes]:
    figure = Figure((_WIDTH, height), layout="constrained")
    return figure, figure.add_subplot()


def _note(axes: Axes, text: str) -> Figure:
    """In place of a plot, the reason why there is none."""
    axes.set_axis_off()
    axes.text(0.5, 0.5, fill(cell(text), 52), ha="center", va="center", color=GREY)
    figure = axes.get_figure(root=True)
    assert figure is not None
    figure.set_figheight(1.2)
    return figure


def _positive_scale(axes: Axes) -> None:
    low, high = axes.dataLim.intervaly
    if high > 20 * low > 0:
        axes.set_ylim(low / 1.3, high * 1.3)
        log_scale(axes)
    else:
        axes.set_ylim(0, 1.1 * high)


def _legend(axes: Axes) -> None:
    handles, labels = axes.get_legend_handles_labels()
    by_label = dict(zip(labels, handles, strict=True))  # each label once
    if by_label:
        axes.figure.legend(by_label.values(), by_label, loc="outside upper left", ncols=2)


def _line(axes: Axes, steps: Any, values: Any, colour: str, label: str) -> None:
    axes.plot(steps, values, "o-", color=colour, label=label, ms=5 if len(steps) < 20 else 2, lw=1.4)


def _by_step(axes: Axes, steps: int, ylabel: str) -> None:
    axes.set(xlabel="step", ylabel=ylabel, xlim=(0.6 - steps / 100, steps * 1.01 + 0.4))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    _legend(axes)


def _series(axes: Axes, diagnostics: Diagnostics, ylabel: str, series: Mapping[str, tuple[str, str]]) -> bool:
    """Draw these columns of the table of steps, and say whether any had values."""
    steps = diagnostics.steps
    drawn = [column for column in series if steps[column].is_finite().any()]
    for column in drawn:
        _line(axes, np.arange(len(steps)) + 1, steps[column].to_numpy(), *series[column])
    _by_step(axes, len(steps), ylabel)
    if steps["step"].is_null().all():
        axes.set_xticks([1], ["all, pooled"])
    return bool(drawn)


def _intervals(rows: Mapping[str, Sequence[Estimate]], level: float) -> tuple[Figure, Axes]:
    """A label for each group of estimates, and a line for each estimate."""
    heights = np.array([len(group) + 0.8 for group in rows.values()])
    ends = heights.cumsum()
    figure, axes = _figure(1.2 + 0.2 * ends[-1])
    centres = ends - heights / 2
    for centre, group in zip(centres, rows.values(), strict=True):
        offsets = np.arange(len(group)) - (len(group) - 1) / 2
        for y, found in zip(centre + offsets, group, strict=True):
            method = found.method if isinstance(found, Result) else "logged"
            colour = METHOD_COLOURS[method]
            if found.identified:
                axes.plot(found.interval(level), [y, y], color=colour, lw=1.8)
            if is_quoted(found):
                label = METHODS[method].label if isinstance(found, Result) else "mean logged return"
                axes.plot(found.value, y, "o", color=colour, ms=5, label=label)
            else:
                words, across = "this log cannot tell", axes.get_yaxis_transform()
                axes.text(0.5, y, words, transform=across, ha="center", va="center", color=colour)
    for end in ends[:-1]:
        axes.axhline(end, color="#dddddd", lw=0.8)
    labels = [fill(cell(name), 20, max_lines=2, placeholder="…") for name in rows]
    axes.set_yticks(centres, labels, parse_math=False)
    axes.set(ylim=(ends[-1], 0), xlabel=f"value, with its {100 * level:g}% interval")
    axes.yaxis.grid(False)
    axes.tick_params(left=False)
    return figure, axes
