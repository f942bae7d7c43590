"""`bridgeval compare`."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter, Token

from .config import read_study
from .job import start_job
from .options import (
    SUMMARY_ONLY,
    ColumnOptions,
    Config,
    FileOptions,
    LogPath,
    Outputs,
    PolicyOptions,
    SettingOptions,
    as_typed,
    split_items,
    split_pairs,
)
from .output import name_flags, show


def _repeated(metavar: str, read: Callable[..., Any] = as_typed) -> Parameter:
    """A flag that gives one more policy each time: what was typed, and what it means."""

    def convert(kind: object, tokens: Sequence[Token]) -> list[tuple[str, Any]]:
        return [(token.value, read(kind, [token])) for token in tokens]

    return Parameter(
        converter=convert,
        metavar=metavar,
        n_tokens=1,
        json_list=False,
        allow_leading_hyphen=True,
    )


@Parameter(name="*", group=Group("Policies (repeat any flag; they join the study file's)", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class Candidates:
    always: Annotated[list[Any] | None, _repeated("ACTION")] = None
    """Take this action at every step."""
    rule: Annotated[list[Any] | None, _repeated("EXPR")] = None
    """A rule over the state, such as '"high" if bp < 65 else "low"'."""
    policy_columns: Annotated[list[Any] | None, _repeated("ACTION=COLUMN,...", split_pairs)] = None
    """Columns that hold each action's probability."""
    sequence: Annotated[list[Any] | None, _repeated("ACTION,...", split_items)] = None
    """One action for each step."""

    def by_name(self) -> dict[str, PolicyOptions]:
        return {
            f"{kind.removeprefix('policy_')} {typed}": PolicyOptions(**{kind: meaning})
            for kind, uses in vars(self).items()
            for typed, meaning in uses or ()
        }


def compare(
    log: LogPath = None,
    /,
    *,
    config: Config = None,
    csv: Path | None = None,
    differences: Path | None = None,
    outputs: Outputs = SUMMARY_ONLY,
    columns: ColumnOptions | None = None,
    candidates: Candidates | None = None,
    settings: SettingOptions | None = None,
    file: FileOptions | None = None,
) -> None:
    """Rank policies and the logging policy, with intervals that all hold together.

    Args:
        csv: Write the ranking to this CSV file.
        differences: Write every pair's difference to this CSV file.
    """
    study = read_study(config).with_flags(log, file, columns, settings)
    study = replace(study, policies=study.policies | (candidates or Candidates()).by_name())
    policies = study.make_policies(None, None)
    with start_job(study, config, outputs, csv=csv, differences=differences) as job:
        comparison = job.compare(policies)
        ranking = comparison.ranking(job.level)
        if csv is not None:
            ranking.to_csv(csv)
        if differences is not None:
            ranking.differences_to_csv(differences)
        show(json.dumps(comparison.to_dict(job.level)) if outputs.json else name_flags(ranking.summary()))
