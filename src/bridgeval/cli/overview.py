"""What `inspect` prints: a description of a table as TOML comments, then a study file to fill in."""

import json
from typing import Any

import polars as pl

from ..core.errors import DataError
from ..files.parquet import Parquet
from ..partitioned.sources import Source, open_source
from ..partitioned.summaries import MOST_VALUES, ColumnSummary, count_episodes, summarise_columns
from ..tables.labels import Label, as_label, fold, listing
from ..tables.table import Table
from .options import Format, given
from .output import align, name_flags
from .study import Study

_USUAL_NAMES = {
    "episode": ("episode", "episode_id", "stay", "stay_id", "patient", "patient_id", "user", "user_id", "id"),
    "step": ("step", "t", "time", "visit", "period", "wave", "hour", "day", "week", "month", "year", "date"),
    "action": ("action", "treatment", "arm", "dose"),
    "reward": ("reward", "outcome"),
}
_LISTS = {
    "state": "observed before the action",
    "reward_proxy": "measures the hidden state; neither drives the action nor is moved by it",
    "action_proxy": "related to the hidden state; no effect of its own on what follows",
}
_KINDS = {pl.String(): "text", pl.Boolean(): "true/false"}
_MOST_LINES = 20
_MOST_ACTIONS = 10


def describe(study: Study, frame: Parquet | pl.DataFrame, client: Any) -> str:
    source = open_source(frame, client, study.file.part_rows, study.file.scratch)
    head, named = source.head, given(study.columns)
    guessed = {} if named.get("wide") else _guess_roles(head, named)
    roles = guessed | named
    columns = summarise_columns(source)
    lines = [f"{source.rows:,} rows, {len(columns):,} columns", ""]
    lines += align([("column", "type", "distinct", "missing", "values"), *map(_column, columns.values())])
    uneven, action = False, None
    if not roles.get("wide"):
        roles |= {role: head.resolve(roles[role], role) for role in _USUAL_NAMES if role in roles}
        actions = columns[roles["action"]] if "action" in roles else None
        try:
            more, uneven = _episodes(source, roles, actions)
        except DataError as error:
            more = name_flags(f"Episodes cannot be counted. {error}").splitlines()
        lines += ["", *more]
        action = None if actions is None else next(map(as_label, actions.values.sort()), None)
    comments = "".join(f"# {line}".rstrip() + "\n" for line in lines)
    return comments + "\n" + "\n".join(_starting_config(study, roles, set(guessed), uneven, action))


def _guess_roles(table: Table, named: dict[str, Any]) -> dict[str, Any]:
    """Guess from names alone. Only the user can say what is state and what is a proxy."""
    taken = [name for value in named.values() for name in (value if isinstance(value, list) else [value])]
    free = {fold(name): name for name in table.names if name not in taken}
    found = {role: [free[name] for name in usual if name in free] for role, usual in _USUAL_NAMES.items()}
    if not found["episode"] and "episode" not in named:
        found["step"] = []
    return {role: names[0] for role, names in found.items() if names and role not in named}


def _column(column: ColumnSummary) -> tuple[str, ...]:
    values, dtype = column.values, column.values.dtype
    if dtype.is_numeric():
        kind = "number"
        examples = f"{values[0]:.6g} to {values[-1]:.6g}" if len(values) else ""
    else:
        kind = "date" if dtype.is_temporal() else _KINDS.get(dtype, "other")
        first = [repr(str(value)[:20]) for value in values.head(3)]
        examples = ", ".join([*first, "..."] if len(values) > 3 else first)
    return values.name, kind, _distinct(column), f"{column.missing:,}", examples


def _distinct(column: ColumnSummary) -> str:
    return f"over {MOST_VALUES:,}" if column.abridged else f"{len(column.values):,}"


def _episodes(source: Source, roles: dict[str, Any], actions: ColumnSummary | None) -> tuple[list[str], bool]:
    """Lines on episode lengths and on the actions at each step, and whether lengths differ."""
    few = actions is not None and len(actions.values) <= _MOST_ACTIONS
    lengths, taken = count_episodes(source, roles, roles["action"] if few else None)
    lines = _shortened([("length", "episodes"), *((n, f"{lengths[n]:,}") for n in sorted(lengths))])
    if "episode" not in roles:
        lines = ["Each row counts as one decision. For episodes of several steps, give --episode and --step."]
    lines.append("")
    if actions is None:
        lines.append("For the actions at each step, give --action.")
    elif not few:
        lines.append(f"The action has {_distinct(actions)} values, such as {listing(actions.values[:5])}.")
    else:
        labels = actions.values.sort().to_list()
        if actions.missing:
            labels.append(None)
        header = ("step", *("(missing)" if label is None else label for label in labels))
        rows = ((n + 1, *(f"{taken[n, label]:,}" for label in labels)) for n in range(max(lengths)))
        lines += ["Actions at each step:", *_shortened([header, *rows])]
    return lines, len(lengths) > 1


def _shortened(rows: list[Any]) -> list[str]:
    lines = align(rows)
    half = _MOST_LINES // 2
    return lines if len(lines) <= _MOST_LINES + 2 else [*lines[: half + 1], "...", *lines[-half:]]


def _starting_config(
    study: Study, roles: dict[str, Any], guessed: set[str], uneven: bool, action: Label | None
) -> list[str]:
    lines = [f"log = {_toml(str(study.log))}"]
    if options := given(study.file, Format):
        lines += ["", "[file]", *(f"{key} = {_toml(value)}" for key, value in options.items())]
    lines += ["", "[columns]"]
    for key in dict.fromkeys([*_USUAL_NAMES, *_LISTS, *roles]):
        if key in roles:
            remark = "  # guessed from its name" if key in guessed else ""
            lines.append(f"{key} = {_toml(roles[key])}{remark}")
        else:
            lines.append(f"{key} = []  # {_LISTS[key]}" if key in _LISTS else f'# {key} = ""')
    if uneven and "short_episodes" not in roles:
        lines.append('# short_episodes = "ended"  # or "censored", if they went on unrecorded')
    lines += ["", "[policy]  # one of: always, rule, policy_columns, sequence"]
    return [*lines, '# always = ""' if action is None else f"always = {_toml(action)}"]


def _toml(value: object) -> str:
    # JSON writes text, numbers, booleans and lists as TOML does.
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False)
