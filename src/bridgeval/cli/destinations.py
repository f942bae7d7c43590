"""Refusing output files that would destroy an input or each other, before any work is done."""

from pathlib import Path

from ..core.errors import SettingsError
from ..core.places import lies_in, resolve
from ..core.writing import check_output


def check_destinations(log: Path | None, config: Path | None, outputs: dict[str, Path | None]) -> None:
    """`outputs` are the files that will be written, by flag."""
    taken = {
        "the log": Path("/dev/stdin") if log == Path("-") else log,
        "the study file": config,
        "standard output": Path("/dev/stdout"),
    }
    for flag, path in outputs.items():
        if path is None:
            continue
        for owner, other in taken.items():
            if other is None or not lies_in(path, other):
                continue
            if resolve(other).is_dir():
                raise SettingsError(
                    f"--{flag} would write {path} into the folder of {owner}, {other}. Put it outside."
                )
            raise SettingsError(f"--{flag} would overwrite {owner}, {path}. Give another file name.")
        check_output(path)
        taken[f"the --{flag} file"] = path
