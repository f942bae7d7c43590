"""One self-contained HTML page with the answer and the reasons to believe it."""

import json
import os
import platform
from base64 import b64encode
from collections.abc import Iterator, Mapping
from dataclasses import replace
from importlib.metadata import version
from importlib.resources import files
from io import BytesIO
from typing import Any

import polars as pl
from jinja2 import Environment, StrictUndefined
from markupsafe import Markup
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from ..core.errors import PolicyError
from ..core.process import ignoring_warnings
from ..core.text import printable
from ..core.writing import atomic_write, check_output
from ..diagnostics import verdicts
from ..diagnostics.examination import examine
from ..diagnostics.finding import NOTHING, Diagnostics
from ..episodes.log import Log
from ..estimator.settings import Settings
from ..evaluation.api import check_arguments
from ..evaluation.fitting import Progress
from ..policies.policy import Policy
from ..results.estimate import Estimate, check_level
from ..results.exports import html_table
from ..results.ranking import Ranking
from ..results.wording import describe
from ..schema.schema import ROLES
from ..tables.labels import listing
from . import plots
from .assumptions import assumptions
from .style import rc_settings

_PACKAGES = ("bridgeval", "numpy", "scipy", "polars")
_SVG = {"svg.fonttype": "none", "svg.hashsalt": "bridgeval"}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


def write_report(
    path: str | os.PathLike[str],
    episodes: Log,
    policies: Policy | Mapping[str, Policy],
    *,
    focus: str | None = None,
    level: float = 0.95,
    source: Mapping[str, object] | None = None,
    include_ids: bool = False,
    horizon: float | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Diagnostics:
    """Evaluate one policy or several named ones, write the page, and return the diagnostics.

    Args:
        focus: The policy to diagnose; by default the one with the highest estimate.
        source: Facts to record with the settings, such as the log's file and how it was read.
        include_ids: Name the most influential episodes on the page. By default they have only their ranks.

    The other options are those of `evaluate`.
    """
    named = {"policy": policies} if isinstance(policies, Policy) else policies
    check_arguments(episodes, named)
    level = check_level(level)
    settings = Settings.of(options)
    if focus is not None and focus not in named:
        raise PolicyError(f"No policy is named {focus!r}. Use one of {listing(named)}.")
    check_output(path)  # a bad path should cost no fitting
    found = examine(episodes, named, focus, settings, horizon, progress, ["2sls"])
    record = [*(source or {}).items(), *_record(episodes, named, found)]
    shown = found if include_ids else _without_ids(found)
    page = _render(shown, level, assumptions(episodes, found.result), record)
    with atomic_write(path) as draft:
        draft.write_text(page, encoding="utf-8")
    return found


def _without_ids(found: Diagnostics) -> Diagnostics:
    """The page is made to be shared, and an id may be a patient's number."""
    ranked = found.influential.drop("episode").with_row_index("rank", offset=1)
    influence = verdicts.influence(found.result, ranked)
    findings = tuple(influence if finding.name == influence.name else finding for finding in found.findings)
    return replace(found, influential=ranked, findings=findings)


def _render(found: Diagnostics, level: float, assumed: list[str], record: list[tuple[str, object]]) -> str:
    comparison, result = found.comparison, found.result
    figures = {
        "forest": plots.forest(found.comparisons, level),
        "value_by_step": plots.value_by_step(*(other[found.name] for other in found.comparisons.values())),
        "proxy_strength": plots.proxy_strength(found),
        "ill_posedness": plots.ill_posedness(found),
        "overlap": plots.overlap(found),
        "weights": plots.weights(found),
        "stability": plots.stability(found, level),
        "leave_one_out": plots.leave_one_out(found, level),
    }
    ranking = comparison.ranking(level) if len(comparison) > 1 else None
    environment = Environment(autoescape=True, undefined=StrictUndefined, finalize=_as_text)
    return environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8")).render(
        diagnostics=found,
        result=result,
        nothing=NOTHING,
        answer=([] if ranking is None else [ranking.headline()]) + _answer(found, level, ranking),
        flagged={
            status: [finding.title for finding in found.findings if finding.status == status]
            for status in ("problem", "caution")
        },
        percent=f"{100 * level:g}%",
        plots={name: _embedded(figure) for name, figure in figures.items()},
        ranking=ranking and [_table(frame) for frame in ranking.tables()],
        influential=_table(found.influential) if len(found.influential) else None,
        steps=_table(found.steps),
        assumptions=assumed,
        record=record,
    )


def _answer(found: Diagnostics, level: float, ranking: Ranking | None) -> list[str]:
    result, comparison = found.result, found.comparison
    lines = result.summary(level).splitlines()
    if not result.identified:
        return lines
    # A policy that was picked for its high estimate needs the ranking's wider intervals.
    alone = ranking is None
    each = level if ranking is None else ranking.level_of_each

    def spelled(estimate: Estimate, unit: str = "") -> str:
        return describe(estimate, each).replace(" (", f"{unit} ({100 * level:g}% interval ")

    subject = "The policy" if alone else repr(found.name)
    opening = [f"{subject} would earn {spelled(result, ' per episode')}."]
    if result.logged_value is not None:
        gain = comparison.difference(found.name, comparison.logged_name)
        opening.append(f"Its gain over the logging policy is {spelled(gain)}.")
    if alone:
        opening.append(f"The policy: {result.policy}.")
    return [*opening, *lines[2:]]


def _record(
    episodes: Log, policies: Mapping[str, Policy], found: Diagnostics
) -> Iterator[tuple[str, object]]:
    schema, result = episodes.schema, found.result
    yield "episodes", f"{len(episodes):,}, of up to {episodes.horizon} steps"
    for role in ("episode", "step", "cluster", "action", "reward"):
        if (column := getattr(schema, role)) is not None:
            yield f"{role} column", column
    yield from ((role, ", ".join(getattr(schema, role)) or "none") for role in ROLES)
    for name, policy in policies.items():
        saved = policy.to_dict()
        yield name, policy.description if saved is None else json.dumps(saved, ensure_ascii=False)
    yield "horizon", result.horizon
    yield from ((name, value) for name, value in vars(result.settings).items() if value is not None)
    versions = [f"{package} {version(package)}" for package in _PACKAGES]
    yield "versions", ", ".join([*versions, f"Python {platform.python_version()}"])


def _as_text(value: object) -> object:
    return value if isinstance(value, Markup) else printable(str(value))


def _table(frame: pl.DataFrame) -> Markup:
    return Markup(f'<div class="scroll">{html_table(frame)}</div>')


def _embedded(figure: Figure) -> dict[str, str]:
    """The plot's address, or else the reason why there is no plot.

    Labels stay text, so that the browser's fonts draw the scripts that matplotlib's lacks.
    """
    if not figure.axes[0].axison:
        return {"address": "", "reason": figure.axes[0].texts[0].get_text()}
    image = BytesIO()
    with rc_settings(_SVG), ignoring_warnings("Glyph .* missing from font"):
        # Unlike savefig, this does not draw the figure once more just to lay it out.
        FigureCanvasSVG(figure).print_svg(image, metadata=_NO_METADATA)  # type: ignore[no-untyped-call]
    return {"address": f"data:image/svg+xml;base64,{b64encode(image.getvalue()).decode()}", "reason": ""}
