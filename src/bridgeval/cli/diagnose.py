"""`bridgeval diagnose`."""

import json
from pathlib import Path
from textwrap import fill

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

_WIDTH = 100


def diagnose(
    log: LogPath = None,
    /,
    *,
    config: Config = None,
    policy: PolicyName = None,
    csv: Path | None = None,
    outputs: Outputs = SUMMARY_ONLY,
    columns: ColumnOptions | None = None,
    policy_options: PolicyOptions | None = None,
    settings: SettingOptions | None = None,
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
    ((name, chosen),) = policies.items()
    with start_job(study, config, outputs, csv=csv) as job:
        found = job.diagnose(name, chosen)
        if csv is not None:
            found.steps_to_csv(csv)
        show(json.dumps(found.to_dict(job.level)) if outputs.json else _wrapped(found.summary(job.level)))


def _wrapped(summary: str) -> str:
    lines = name_flags(summary).splitlines()
    return "\n".join(fill(line, _WIDTH, subsequent_indent="    ", break_on_hyphens=False) for line in lines)
