"""`bridgeval diagnose`."""

import json
from pathlib import Path
from textwrap import fill

from ..core.errors import SettingsError
from .config import read_study
from .job import Job, Json, PolicyName, Report
from .options import Columns, Config, FileOptions, Log, PolicyOptions, Settings
from .output import name_flags, show

_WIDTH = 100


def diagnose(
    log: Log = None,
    /,
    *,
    config: Config = None,
    policy: PolicyName = None,
    as_json: Json = False,
    csv: Path | None = None,
    report: Report = None,
    columns: Columns | None = None,
    policy_options: PolicyOptions | None = None,
    settings: Settings | None = None,
    file: FileOptions | None = None,
) -> None:
    """Estimate a policy's value, and check what the answer rests on.

    Args:
        csv: Write each step's figures to this CSV file.
    """
    study = read_study(config).with_flags(log, file, columns, settings)
    policies = study.make_policies(policy_options, policy)
    if len(policies) > 1:
        raise SettingsError(f"diagnose takes one policy. Pick one of {list(policies)} with --policy.")
    job = Job.of(study, config, csv=csv, report=report)
    found = job.diagnose(policies, report, as_json)
    if csv is not None:
        found.steps_to_csv(csv)
    if as_json:
        return show(json.dumps(found.to_dict(job.level)))
    lines = name_flags(found.summary(job.level)).splitlines()
    show("\n".join(fill(line, _WIDTH, subsequent_indent="    ", break_on_hyphens=False) for line in lines))
