"""What `inspect` prints: a description of a table as TOML comments, then a study file to fill in."""

import json
from typing import Any

import numpy as np
import polars as pl

from ..data.labels import Label, as_label, fold, listing
from ..data.runs import find_runs
from ..data.table import Table
from ..data.values import factorize, find_missing
from ..errors import DataError
from .options import given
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
_MOST_LINES = 20
_MOST_ACTIONS = 10


def describe(study: Study, frame: pl.DataFrame) -> str:
    table, named = Table.of(frame), given(study.columns)
    guessed = {} if named.get("wide") else _guess_roles(table, named)
    roles = guessed | named
    lines = [f"{table.height:,} rows, {len(table.names):,} columns", ""]
    lines += align(
        [("column", "type", "distinct", "missing", "values"), *(_column(table[n]) for n in table.names)]
    )
    uneven, action = False, None
    if not roles.get("wide"):
        roles |= {role: table.resolve(roles[role], role) for role in _USUAL_NAMES if role in roles}
        try:
            more, uneven = _episodes(table, roles)
        except DataError as error:
            more = name_flags(f"Episodes cannot be counted. {error}").splitlines()
        lines += ["", *more]
        if "action" in roles:
            action = next(map(as_label, factorize(table[roles["action"]])[0].drop_nulls()), None)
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


def _column(column: pl.Series) -> tuple[str, ...]:
    missing = find_missing(column)
    values = column.filter(~missing).unique().sort()
    if column.dtype.is_numeric():
        kind, examples = (
            "number",
            " to ".join(f"{end:.6g}" for end in values.gather([0, -1] if len(values) else [])),
        )
    else:
        kind = (
            "text" if column.dtype == pl.String else "true/false" if column.dtype == pl.Boolean else "other"
        )
        kind = "date" if column.dtype.is_temporal() else kind
        # Words come first, as one among numbers is the likeliest fault.
        numbers = values.cast(pl.Float64, strict=False).is_not_null() if kind == "text" else None
        ordered = values if numbers is None else pl.concat([values.filter(~numbers), values.filter(numbers)])
        examples = ", ".join(repr(str(value)[:20]) for value in ordered.head(3)) + ", ..." * (len(values) > 3)
    return column.name, kind, f"{len(values):,}", f"{missing.sum():,}", examples


def _episodes(table: Table, roles: dict[str, Any]) -> tuple[list[str], bool]:
    """Lines on episode lengths and on the actions at each step, and whether lengths differ."""
    table.keys = tuple(roles[role] for role in ("episode", "step") if role in roles)
    runs, _ = find_runs(table, roles.get("episode"), roles.get("step"), roles.get("step_size", 1))
    lengths, counts = np.unique(runs.lengths, return_counts=True)
    lines = _shortened([("length", "episodes"), *zip(lengths, map("{:,}".format, counts), strict=True)])
    if "episode" not in roles:
        lines = ["Each row counts as one decision. For episodes of several steps, give --episode and --step."]
    lines.append("")
    if "action" not in roles:
        return [*lines, "For the actions at each step, give --action."], len(lengths) > 1
    actions, codes = factorize(table[roles["action"]])
    if len(actions) > _MOST_ACTIONS:
        return [*lines, f"The action has {len(actions):,} values: {listing(actions, 5)}."], len(lengths) > 1
    _, bounds, rows = runs.by_step()
    header = ("step", *("(missing)" if label is None else label for label in actions))
    by_step = (np.bincount(part, minlength=len(actions)) for part in np.split(codes[rows], bounds[1:-1]))
    table_rows = [(number, *map("{:,}".format, row)) for number, row in enumerate(by_step, start=1)]
    return [*lines, "Actions at each step:", *_shortened([header, *table_rows])], len(lengths) > 1


def _shortened(rows: list[Any]) -> list[str]:
    lines = align(rows)
    half = _MOST_LINES // 2
    return lines if len(lines) <= _MOST_LINES + 2 else [*lines[: half + 1], "...", *lines[-half:]]


def _starting_config(
    study: Study, roles: dict[str, Any], guessed: set[str], uneven: bool, action: Label | None
) -> list[str]:
    lines = [f"log = {_toml(str(study.log))}"]
    if options := given(study.file):
        lines += ["", "[file]", *(f"{key} = {_toml(value)}" for key, value in options.items())]
    lines += ["", "[columns]"]
    for key in dict.fromkeys([*_USUAL_NAMES, *_LISTS, *roles]):
        if key in roles:
            lines.append(f"{key} = {_toml(roles[key])}" + "  # guessed from its name" * (key in guessed))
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
