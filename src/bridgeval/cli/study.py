"""A study file and flags merged into one description, and the library objects that it describes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Any

import bridgeval as bv

from ..errors import SettingsError
from .options import Columns, FileOptions, PolicyOptions, Settings, given
from .output import tell

if TYPE_CHECKING:
    import polars as pl

_POLICY_KINDS = "--always, --rule, --policy-columns or --sequence"


@dataclass(frozen=True)
class Study:
    log: Path | None = None
    file: FileOptions = field(default_factory=FileOptions)
    columns: Columns = field(default_factory=Columns)
    settings: Settings = field(default_factory=Settings)
    policies: dict[str, PolicyOptions] = field(default_factory=dict)

    def with_flags(
        self,
        log: Path | None,
        file: FileOptions | None,
        columns: Columns | None,
        settings: Settings | None = None,
    ) -> Study:
        return replace(
            self,
            log=log or self.log,
            file=replace(self.file, **given(file)),
            columns=replace(self.columns, **given(columns)),
            settings=replace(self.settings, **given(settings)),
        )

    def read_table(self) -> pl.DataFrame:
        if self.log is None:
            raise SettingsError("No log is named. Give its path after the command, or in a --config file.")
        return bv.read_table(self.log, **given(self.file))

    def keywords(self) -> dict[str, Any]:
        """The settings, with the horizon of a stationary fit, which learns from all the logged steps."""
        extends = self.settings.stationary and self.columns.horizon is not None
        return given(self.settings) | ({"horizon": self.columns.horizon} if extends else {})

    def read_episodes(self) -> bv.Episodes:
        roles = given(self.columns)
        if self.settings.stationary:
            roles.pop("horizon", None)
        elif roles.get("horizon") == inf:
            raise SettingsError("An endless horizon needs a process that does not change. Add --stationary.")
        table = self.read_table()
        if absent := [f"--{role}" for role in ("action", "reward") if role not in roles]:
            raise SettingsError(f"Name a column for {' and '.join(absent)}; 'bridgeval inspect' lists them.")
        if roles.pop("wide", False):
            episodes = bv.Episodes.from_wide(table, **roles)
        elif "pattern" in roles:
            raise SettingsError("--pattern describes the column names of a wide table. Add --wide.")
        else:
            episodes = bv.Episodes.from_frame(table, **roles)
        _tell_reading(episodes)
        return episodes

    def make_policies(self, flags: PolicyOptions | None, name: str | None) -> dict[str, bv.Policy]:
        """The policy that the flags define; otherwise the file's, or only the one called `name`."""
        overrides, chosen = given(flags), self.policies
        if set(overrides) - {"epsilon"}:
            if name is not None:
                raise SettingsError(f"--policy picks from the study file, so leave out {_POLICY_KINDS}.")
            chosen = {"policy": PolicyOptions()}
        elif name is not None:
            if name not in chosen:
                raise SettingsError(f"There is no policy {name!r}; the --config file has {list(chosen)}.")
            chosen = {name: chosen[name]}
        if not chosen:
            raise SettingsError(f"No policy is given. Add {_POLICY_KINDS}.")
        return {name: _make_policy(name, replace(options, **overrides)) for name, options in chosen.items()}


def _tell_reading(episodes: bv.Episodes) -> None:
    """Say how the log was read, which shows a misspelled action or a column of "5 mg" at a glance."""
    schema = episodes.schema
    actions = (
        f"{label!r} ({sum((step.action == code).sum() for step in episodes.steps):,})"
        for code, label in enumerate(schema.actions)
    )
    tell(f"Rows by action: {', '.join(actions)}.")
    if categories := [f"{c.name!r} ({len(c.levels)} levels)" for c in schema.columns if c.levels]:
        tell(f"Categories: {', '.join(categories)}.")


def _make_policy(name: str, options: PolicyOptions) -> bv.Policy:
    makers: dict[str, Callable[[Any], bv.Policy]] = {
        "always": bv.Policy.always,
        "rule": partial(bv.Policy.from_rule, epsilon=options.epsilon or 0.0),
        "policy_columns": bv.Policy.from_columns,
        "sequence": bv.Policy.from_sequence,
    }
    kinds = [kind for kind in makers if kind in given(options)]
    subject = "The policy" if name == "policy" else f"Policy {name!r}"
    if len(kinds) != 1:
        raise SettingsError(f"{subject} needs exactly one of {_POLICY_KINDS}, not {len(kinds)}.")
    if options.epsilon is not None and kinds != ["rule"]:
        raise SettingsError(f"{subject} has an --epsilon, which goes only with a --rule. Write it as one.")
    return makers[kinds[0]](getattr(options, kinds[0]))
