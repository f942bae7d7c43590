"""What the commands that fit have in common. Bad flags are refused before the log is read."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import bridgeval as bv

from ..core.errors import SettingsError
from .destinations import check_destinations
from .options import Format, Outputs, given
from .output import progress_bar, tell
from .study import Study

if TYPE_CHECKING:
    from ..episodes.log import Log


@contextmanager
def start_job(study: Study, config: Path | None, outputs: Outputs, **files: Path | None) -> Iterator[Job]:
    """Read the log. A cluster closes after the block, so the answer does not wait for that.

    `files` are the command's own output files, by flag.
    """
    options = study.keywords()
    level = options.pop("level", 0.95)
    if not 0 < level < 1:
        raise SettingsError(f"--level must lie between 0 and 1, such as 0.95, not {level}.")
    if outputs.report_ids and outputs.report is None:
        raise SettingsError("--report-ids says what the report holds. Add --report FILE.")
    check_destinations(study.log, config, {**files, "report": outputs.report})
    with study.open_episodes() as episodes:
        if outputs.json:  # the summary has these notes itself
            for note in episodes.notes:
                tell(note)
        yield Job(study, outputs, episodes, level, options)


@dataclass(frozen=True)
class Job:
    study: Study
    outputs: Outputs
    episodes: Log
    level: float
    options: dict[str, Any]
    """The keywords of `bridgeval.compare`."""

    def compare(self, policies: dict[str, bv.Policy]) -> bv.Comparison:
        if self.outputs.report is not None:
            return self._report(self.outputs.report, policies).comparison
        with progress_bar() as progress:
            return bv.compare(self.episodes, policies, progress=progress, **self.options)

    def diagnose(self, name: str, policy: bv.Policy) -> bv.Diagnostics:
        if self.outputs.report is not None:
            return self._report(self.outputs.report, {name: policy})
        with progress_bar() as progress:
            return bv.diagnose(self.episodes, policy, progress=progress, **self.options)

    def _report(self, path: Path, policies: dict[str, bv.Policy]) -> bv.Diagnostics:
        study, include_ids = self.study, self.outputs.report_ids
        source: dict[str, object] = {"log": study.log} if include_ids else {}
        source["read with"] = json.dumps(given(study.file, Format) | given(study.columns), ensure_ascii=False)
        options = {"level": self.level, "source": source, "include_ids": include_ids, **self.options}
        with progress_bar() as progress:
            found = bv.write_report(path, self.episodes, policies, progress=progress, **options)
        tell(f"Wrote the report to {path}.")
        return found
