"""`bridgeval evaluate`."""

import json
from pathlib import Path

import bridgeval as bv

from ..core.errors import SettingsError
from .config import read_study
from .job import start_job
from .options import (
    SUMMARY_ONLY,
    ColumnOptions,
    Config,
    FileOptions,
    LogPath,
    Outputs,
    PolicyName,
    PolicyOptions,
    SettingOptions,
)
from .output import name_flags, show


def evaluate(
    log: LogPath = None,
    /,
    *,
    config: Config = None,
    policy: PolicyName = None,
    outputs: Outputs = SUMMARY_ONLY,
    save: Path | None = None,
    columns: ColumnOptions | None = None,
    policy_options: PolicyOptions | None = None,
    settings: SettingOptions | None = None,
    file: FileOptions | None = None,
) -> None:
    """Estimate a policy's value from a log, with an interval.

    Args:
        save: Write the result with its bridges to this file, for bridgeval.load.
    """
    study = read_study(config).with_flags(log, file, columns, settings)
    policies = study.make_policies(policy_options, policy)
    if save is not None and len(policies) > 1:
        raise SettingsError("--save writes one result, but the study has several. Pick one with --policy.")
    with start_job(study, config, outputs, save=save) as job:
        results = job.compare(policies)
        if save is not None:
            (result,) = results.values()
            result.save(save)
        show(_as_json(results, job.level) if outputs.json else _as_text(results, job.level))


def _as_json(results: "bv.Comparison", level: float) -> str:
    by_name = {name: result.to_dict(level) for name, result in results.items()}
    return json.dumps(next(iter(by_name.values())) if len(by_name) == 1 else {"policies": by_name})


def _as_text(results: "bv.Comparison", level: float) -> str:
    by_name = {name: name_flags(result.summary(level)) for name, result in results.items()}
    if len(by_name) == 1:
        return next(iter(by_name.values()))
    return "\n\n".join(f"== {name} ==\n{summary}" for name, summary in by_name.items())
