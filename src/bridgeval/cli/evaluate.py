"""`bridgeval evaluate`."""

import json
from os.path import expanduser
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import bridgeval as bv

from ..errors import SettingsError
from .config import read_study
from .options import Columns, Config, FileOptions, Log, PolicyOptions, Settings, given
from .output import name_flags, progress_bar, show, tell


def evaluate(
    log: Log = None,
    /,
    *,
    config: Config = None,
    policy: Annotated[str | None, Parameter(metavar="NAME")] = None,
    as_json: Annotated[bool, Parameter(name="--json")] = False,
    save: Path | None = None,
    columns: Columns | None = None,
    policy_options: PolicyOptions | None = None,
    settings: Settings | None = None,
    file: FileOptions | None = None,
) -> None:
    """Estimate a policy's value from a log, with an interval.

    Args:
        policy: Evaluate only this one of the study file's policies.
        as_json: Print one JSON object instead of the summary.
        save: Write the result with its bridges to this file, for bridgeval.load.
    """
    study = read_study(config).with_flags(log, file, columns, settings)
    policies = study.make_policies(policy_options, policy)
    keywords = given(study.settings)
    level = keywords.pop("level", 0.95)
    # Checked here, as the library would refuse these only after the fitting.
    if not 0 < level < 1:
        raise SettingsError(f"--level must lie between 0 and 1, such as 0.95, not {level}.")
    if save is not None:
        _check_destination(Path(expanduser(save)), len(policies), [study.log, config])
    episodes = study.read_episodes()
    if as_json:  # the summary has these notes itself
        for note in episodes.notes:
            tell(note)
    with progress_bar() as progress:
        results = bv.compare(episodes, policies, progress=progress, **keywords)

    if len(results) == 1:
        (result,) = results.values()
        if save is not None:
            result.save(save)
        show(json.dumps(result.to_dict(level)) if as_json else name_flags(result.summary(level)))
    elif as_json:
        show(json.dumps({"policies": {name: result.to_dict(level) for name, result in results.items()}}))
    else:
        show("\n\n".join(f"== {name} ==\n{name_flags(r.summary(level))}" for name, r in results.items()))


def _check_destination(path: Path, policies: int, inputs: list[Path | None]) -> None:
    if policies > 1:
        raise SettingsError("--save writes one result, but the study has several. Pick one with --policy.")
    if not path.parent.is_dir():
        raise SettingsError(f"There is no folder {path.parent} for --save. Create it, or give another path.")
    if path.resolve() in [source.resolve() for source in inputs if source]:
        raise SettingsError(f"--save would overwrite the input {path}. Give another file name.")
