"""A study file and flags merged into one description, and the library objects that it describes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Any

import bridgeval as bv

from ..core.errors import SettingsError
from ..core.shards import total
from .interrupts import repeat_lost_interrupts
from .options import ColumnOptions, FileOptions, Format, PolicyOptions, SettingOptions, given
from .output import tell

if TYPE_CHECKING:
    import polars as pl

    from ..episodes.log import Log
    from ..files.parquet import Parquet

_POLICY_KINDS = "--always, --rule, --policy-columns or --sequence"


@dataclass(frozen=True)
class Study:
    log: Path | None = None
    file: FileOptions = field(default_factory=FileOptions)
    columns: ColumnOptions = field(default_factory=ColumnOptions)
    settings: SettingOptions = field(default_factory=SettingOptions)
    policies: dict[str, PolicyOptions] = field(default_factory=dict)

    def with_flags(
        self,
        log: Path | None,
        file: FileOptions | None,
        columns: ColumnOptions | None,
        settings: SettingOptions | None = None,
    ) -> Study:
        return replace(
            self,
            log=log or self.log,
            file=replace(self.file, **given(file)),
            columns=replace(self.columns, **given(columns)),
            settings=replace(self.settings, **given(settings)),
        )

    def open_log(self) -> Parquet | pl.DataFrame:
        """Parquet is left to be read a part at a time, unless it is wide. Other formats are read whole."""
        from ..files.parquet import Parquet, is_parquet

        if self.log is None:
            raise SettingsError("No log is named. Give its path after the command, or in a --config file.")
        repeat_lost_interrupts()
        if is_parquet(self.log) and not self.columns.wide:
            return Parquet.open(self.log, self.file.missing_marks)
        options = given(self.file, Format)
        if self.columns.reward is not None:  # a reward is a number, whatever labels its values have
            options["unlabelled"] = [*options.get("unlabelled", ()), self.columns.reward]
        return bv.read_table(self.log, **options)

    def open_client(self) -> AbstractContextManager[Any]:
        """A client of the cluster that the flags ask for, or None."""
        from ..engines.connecting import connect, local_cluster

        workers, scheduler = self.file.workers, self.file.scheduler
        if workers is not None and scheduler is not None:
            raise SettingsError("--workers starts a cluster and --scheduler joins one. Give one of them.")
        if workers is not None:
            return local_cluster(workers, self.file.scratch)
        return nullcontext() if scheduler is None else connect(scheduler)

    def keywords(self) -> dict[str, Any]:
        """The settings, with the horizon of a stationary fit, which learns from all the logged steps."""
        extends = self.settings.stationary and self.columns.horizon is not None
        return given(self.settings) | ({"horizon": self.columns.horizon} if extends else {})

    @contextmanager
    def open_episodes(self) -> Iterator[Log]:
        """The log, for as long as the cluster that may hold it."""
        roles = given(self.columns)
        if self.settings.stationary:
            roles.pop("horizon", None)
        elif roles.get("horizon") == inf:
            raise SettingsError("An endless horizon needs a process that does not change. Add --stationary.")
        table = self.open_log()
        if absent := [f"--{role}" for role in ("action", "reward") if role not in roles]:
            raise SettingsError(f"Name a column for {' and '.join(absent)}; 'bridgeval inspect' lists them.")
        wide = roles.pop("wide", False)
        if "pattern" in roles and not wide:
            raise SettingsError("--pattern describes the column names of a wide table. Add --wide.")
        read: Callable[..., Log] = bv.Episodes.from_wide if wide else bv.Episodes.from_frame
        with self.open_client() as client:
            episodes = read(
                table, **roles, client=client, part_rows=self.file.part_rows, scratch=self.file.scratch
            )
            del table  # the fit needs the memory
            _tell_reading(episodes)
            yield episodes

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


def _tell_reading(episodes: Log) -> None:
    """Say how the log was read, which shows a misspelled action or a column of "5 mg" at a glance."""
    schema, counts = episodes.schema, total(_count_actions, episodes.parts)
    actions = (f"{label!r} ({count:,})" for label, count in zip(schema.actions, counts, strict=True))
    tell(f"Rows by action: {', '.join(actions)}.")
    if categories := [f"{c.name!r} ({len(c.levels)} levels)" for c in schema.columns if c.levels]:
        tell(f"Categories: {', '.join(categories)}.")


def _count_actions(part: bv.Episodes) -> Any:
    import numpy as np

    return sum(np.bincount(step.action, minlength=len(part.schema.actions)) for step in part.steps)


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
