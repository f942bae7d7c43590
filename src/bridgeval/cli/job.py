"""What the commands that fit have in common. Bad flags are refused before the log is read."""

from __future__ import annotations

import json
from dataclasses import dataclass
from os.path import expanduser
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import bridgeval as bv

from ..core.errors import SettingsError
from .options import Format, given
from .output import progress_bar, tell
from .study import Study

if TYPE_CHECKING:
    from ..episodes.log import Log

Json = Annotated[bool, Parameter(name="--json", help="Print one JSON object instead of the summary.")]
PolicyName = Annotated[
    str | None, Parameter(metavar="NAME", help="Use only this one of the study file's policies.")
]
Report = Annotated[Path | None, Parameter(help="Write a self-contained HTML page with the diagnostics.")]


@dataclass(frozen=True)
class Job:
    study: Study
    level: float
    options: dict[str, Any]
    """The keywords of `bridgeval.compare`."""

    @classmethod
    def of(cls, study: Study, config: Path | None, **outputs: Path | None) -> Job:
        """`outputs` are the files that will be written, by flag."""
        options = study.keywords()
        level = options.pop("level", 0.95)
        if not 0 < level < 1:
            raise SettingsError(f"--level must lie between 0 and 1, such as 0.95, not {level}.")
        taken = {source.resolve(): "the input" for source in (study.log, config) if source}
        for flag, path in outputs.items():
            if path is None:
                continue
            path = Path(expanduser(path))
            if not path.parent.is_dir():
                raise SettingsError(
                    f"There is no folder {path.parent} for --{flag}. Create it, or give another path."
                )
            if (owner := taken.get(path.resolve())) is not None:
                raise SettingsError(f"--{flag} would overwrite {owner} {path}. Give another file name.")
            taken[path.resolve()] = f"the --{flag} file"
        return cls(study, level, options)

    def compare(self, policies: dict[str, bv.Policy], report: Path | None, as_json: bool) -> bv.Comparison:
        if report is not None:
            return self.diagnose(policies, report, as_json).comparison
        episodes = self._read(as_json)
        with progress_bar() as progress:
            return bv.compare(episodes, policies, progress=progress, **self.options)

    def diagnose(self, policies: dict[str, bv.Policy], report: Path | None, as_json: bool) -> bv.Diagnostics:
        """Without a report, there is one policy."""
        study, episodes = self.study, self._read(as_json)
        with progress_bar() as progress:
            options = {"progress": progress, **self.options}
            if report is None:
                return bv.diagnose(episodes, next(iter(policies.values())), **options)
            reading = given(study.file, Format) | given(study.columns)
            source = {"log": study.log, "read with": json.dumps(reading, ensure_ascii=False)}
            found = bv.write_report(report, episodes, policies, level=self.level, source=source, **options)
        tell(f"Wrote the report to {report}.")
        return found

    def _read(self, as_json: bool) -> Log:
        episodes = self.study.read_episodes()
        if as_json:  # the summary has these notes itself
            for note in episodes.notes:
                tell(note)
        return episodes
