"""Wide tables: one row per episode, with a column per variable and step (`bp_1`, `bp_2`, ...)."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from ..core.arrays import Bools, Ints
from ..core.errors import DataError, SettingsError
from ..core.shards import Shards
from ..schema.lags import source_of
from ..tables.labels import as_names, fold, listing
from ..tables.table import Table
from ..tables.values import find_missing
from .keys import require_complete
from .roles import FEATURES

ROW_ID = "row"
"""The episode column that a table with no ids is given."""
NAME_THEN_STEP = r"(?P<name>.+?)[_. ]?(?P<step>\d+)"


def lengthen(frame: Any, pattern: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of `Episodes.from_frame` for a wide table."""
    table = Table.of(frame)
    if options.get("step") is not None:
        raise SettingsError("A wide table has its steps in the column names. Leave out the step column.")
    families = _find_families(table.names, pattern)
    action, reward = options["action"], options["reward"]
    if fold(action) not in families:
        raise DataError(
            f"There are no columns for the action {action!r}, such as '{action}_1' and '{action}_2', among "
            f"{listing(table.names, 30)}. Give the name without its step, or a pattern that fits the names."
        )
    steps = sorted(families[fold(action)])
    known = [*table.names, *families]
    stems = (source_of(name, known) for role in FEATURES for name in as_names(options.get(role)))
    features = [name for name in dict.fromkeys(stems) if fold(name) not in (fold(action), fold(reward))]
    named = [action, reward, *features]
    sources = _find_sources(table, families, steps, named)

    episode = options.get("episode")
    if episode is not None:
        episode = table.resolve(episode, "episode")
        require_complete(Shards([table]), episode, "episode")
    stacked = {name: table.stacked(columns) for name, columns in sources.items()}
    rows, positions, last = _logged_cells(stacked, named, (action, reward), len(steps))
    long = {name: series.gather(positions * table.height + rows) for name, series in stacked.items()}

    # The other columns hold for the whole episode.
    numbered = {*sources, *(column for columns in sources.values() for column in columns)}
    fixed = {table.resolve(name, "fixed column") for name in named if name not in sources}
    long |= {n: table[n].gather(rows) for n in table.names if n in fixed or n not in numbered}
    if reward not in sources:
        reward = table.resolve(reward, "reward")
        if options.get("reward_is") == "per step":
            raise DataError(
                f"The reward {reward!r} has no step, so it is a final outcome. Leave out reward_is."
            )
        if options.get("short_episodes") not in (None, "ended") and options.get("reward_is") != "final":
            raise DataError(
                f"The reward {reward!r} has no step, so it is paid when an episode ends. Set reward_is to "
                "'final', so that it is estimated for the episodes that were cut off."
            )
        long[reward] = pl.Series(np.where(last, table.numbers(reward)[rows], 0.0))
    if episode is None:
        episode, long[ROW_ID] = ROW_ID, pl.Series(rows)
    long["step"] = pl.Series(np.array(steps)[positions])

    firsts = {name: sources[name][0] if name in sources else name for name in long}
    typed = table.all_categories()
    categories = {name: typed[first] for name, first in firsts.items() if first in typed and name != "step"}
    return {
        **options,
        "frame": Table(long.items(), categories=categories),
        "episode": episode,
        "step": "step",
    }


def _find_families(names: Sequence[str], pattern: str) -> dict[str, dict[int, list[str]]]:
    """The columns of each variable, by step."""
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise SettingsError(f"pattern is not a regular expression: {error}.") from None
    if not {"name", "step"} <= set(expression.groupindex):
        raise SettingsError(f"pattern needs the groups 'name' and 'step', as in {NAME_THEN_STEP}.")
    families: dict[str, dict[int, list[str]]] = {}
    for name in names:
        if (match := expression.fullmatch(name.strip())) and re.fullmatch(r"-?\d+", match["step"]):
            families.setdefault(fold(match["name"]), {}).setdefault(int(match["step"]), []).append(name)
    return families


def _find_sources(
    table: Table, families: Mapping[str, Mapping[int, list[str]]], steps: Sequence[int], named: Sequence[str]
) -> dict[str, list[str]]:
    """One column per step for each named variable that has steps, and for the others that are complete."""
    spelling = {fold(name): name for name in named}
    unnumbered = {fold(name): name for name in table.names}
    sources = {}
    for stem, family in families.items():
        odd = [step for step in steps if len(family.get(step, ())) != 1]
        plain = unnumbered.get(stem)
        name = spelling.get(stem, stem)
        if stem in spelling and plain:
            raise DataError(
                f"{name!r} could be the column {plain!r} or the columns "
                f"{listing((found[0] for found in family.values()), 3)}. Rename one or the other."
            )
        if stem in spelling and odd:
            raise DataError(
                f"{name!r} needs one column for each of the action's steps ({listing(steps)}), but has "
                f"{listing(family.get(odd[0], ())) or 'none'} for step {odd[0]}. Add or rename a column."
            )
        if not odd and not plain:
            sources[name] = [family[step][0] for step in steps]
    return sources


def _logged_cells(
    stacked: Mapping[str, pl.Series], named: Sequence[str], outcomes: Sequence[str], horizon: int
) -> tuple[Ints, Ints, Bools]:
    """The row and step position of each logged cell, and whether it is its episode's last.

    An episode lasts from its first step with any value to its last with an action or a reward.
    """

    def any_value(names: Sequence[str]) -> Bools:
        present = [~find_missing(stacked[name]) for name in names if name in stacked]
        return np.asarray(np.any(present, axis=0)).reshape(horizon, -1)

    acted = any_value(outcomes)
    first = any_value(named).argmax(axis=0)
    # An episode with no action keeps one row, so that it is reported as missing rather than dropped.
    last = np.where(acted.any(axis=0), horizon - 1 - acted[::-1].argmax(axis=0), first)
    grid = np.arange(horizon)
    rows, positions = np.nonzero((first[:, None] <= grid) & (grid <= last[:, None]))
    return rows, positions, positions == last[rows]
