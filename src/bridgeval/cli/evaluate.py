"""`bridgeval evaluate`."""

import json
from pathlib import Path

from ..core.errors import SettingsError
from .config import read_study
from .job import Job, Json, PolicyName, Report
from .options import Columns, Config, FileOptions, Log, PolicyOptions, Settings
from .output import name_flags, show


def evaluate(
    log: Log = None,
    /,
    *,
    config: Config = None,
    policy: PolicyName = None,
    as_json: Json = False,
    report: Report = None,
    save: Path | None = None,
    columns: Columns | None = None,
    policy_options: PolicyOptions | None = None,
    settings: Settings | None = None,
    file: FileOptions | None = None,
) -> None:
    """Estimate a policy's value from a log, with an interval.

    Args:
        save: Write the result with its bridges to this file, for bridgeval.load.
    """
    study = read_study(config).with_flags(log, file, columns, settings)
    policies = study.make_policies(policy_options, policy)
    job = Job.of(study, config, save=save, report=report)
    if save is not None and len(policies) > 1:
        raise SettingsError("--save writes one result, but the study has several. Pick one with --policy.")
    results, level = job.compare(policies, report, as_json), job.level

    if len(results) == 1:
        (result,) = results.values()
        if save is not None:
            result.save(save)
        show(json.dumps(result.to_dict(level)) if as_json else name_flags(result.summary(level)))
    elif as_json:
        show(json.dumps({"policies": {name: result.to_dict(level) for name, result in results.items()}}))
    else:
        show("\n\n".join(f"== {name} ==\n{name_flags(r.summary(level))}" for name, r in results.items()))
