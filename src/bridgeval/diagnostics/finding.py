"""One diagnostic's outcome, and the set of them."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal, TypeAlias

import polars as pl

from ..core.arrays import Floats
from ..core.errors import UnknownName
from ..core.text import printable
from ..results.comparison import Comparison
from ..results.estimate import Estimate
from ..results.exports import Exports, notebook_html, plain_rows, write_csv
from ..results.result import Result
from ..results.wording import estimate_cells

Status: TypeAlias = Literal["problem", "caution", "fine", "unavailable"]
STATUSES: tuple[Status, ...] = ("problem", "caution", "fine", "unavailable")

LEVEL = 0.05
"""A test raises a caution below this p-value, and a problem below a fifth of it."""
NOTHING = "Nothing to do."

TITLES = {
    "proxy_strength": "Proxy strength",
    "bridge_equation": "Bridge equation on held-out rows",
    "spare_proxies": "Balance of spare reward proxies",
    "overlap": "Target against logging probabilities",
    "projected_error": "Projected error",
    "ill_posedness": "Ill-posedness",
    "transition": "Growth of errors across steps",
    "effective_sample": "Effective sample size",
    "influence": "Influential episodes",
    "confounding": "How much confounding mattered",
    "regularisation": "Stability under regularisation",
    "leave_one_proxy_out": "Leaving out one proxy",
    "drift": "Drift over time",
}


@dataclass(frozen=True, repr=False)
class Finding:
    name: str
    status: Status
    figure: float | None
    """The number behind the verdict; None if it cannot be computed."""
    verdict: str
    next_step: str

    @property
    def title(self) -> str:
        return TITLES[self.name]

    def __repr__(self) -> str:
        advice = "" if self.next_step == NOTHING else f"\n    Next: {self.next_step}"
        return printable(f"[{self.status}] {self.title}: {self.verdict}{advice}")


def unavailable(name: str, why: str, next_step: str = NOTHING) -> Finding:
    return Finding(name, "unavailable", None, why, next_step)


@dataclass(frozen=True)
class Refits:
    """The estimate again under changed conditions, on the whole log or on a sample of a large one."""

    episodes: int
    baseline: Estimate
    path: dict[float, Estimate]
    """By the factor on every penalty."""
    without: dict[str, Estimate]
    """By the proxy that was left out."""
    shifts: dict[str, Estimate]
    """Each of `without` less the baseline, paired."""


@dataclass(frozen=True, eq=False, repr=False)
class Diagnostics(Mapping[str, Finding], Exports):
    """The findings by name, with the figures behind them."""

    name: str
    """The policy that was examined, among those in `comparisons`."""
    comparisons: dict[str, Comparison]
    """By method, the chosen one first."""
    findings: tuple[Finding, ...]
    steps: pl.DataFrame
    """A row for each step, or one row for a fit that pools them. The docs describe the columns."""
    correlations: tuple[Floats, ...]
    """All the canonical correlations, for each row of `steps`."""
    influential: pl.DataFrame
    """The episodes whose removal would move the estimate most, and by how much."""
    confounding: Estimate | None
    """The proximal estimate less that of fqe, paired."""
    refits: Refits | None

    @property
    def comparison(self) -> Comparison:
        return next(iter(self.comparisons.values()))

    @property
    def result(self) -> Result:
        return self.comparison[self.name]

    def __getitem__(self, name: str) -> Finding:
        by_name = {finding.name: finding for finding in self.findings}
        if name not in by_name:
            raise UnknownName(f"No check is named {name!r}. Use one of {', '.join(by_name)}.")
        return by_name[name]

    def __iter__(self) -> Iterator[str]:
        return (finding.name for finding in self.findings)

    def __len__(self) -> int:
        return len(self.findings)

    def worst_first(self) -> list[Finding]:
        return sorted(self.findings, key=lambda finding: STATUSES.index(finding.status))

    def headline(self) -> str:
        counts = [sum(finding.status == status for finding in self.findings) for status in STATUSES]
        words = ("found a problem", "advise caution", "found nothing wrong", "could not be made")
        parts = [f"{count} {said}" for count, said in zip(counts, words, strict=True) if count]
        return f"Of {len(self)} checks, {', '.join(parts)}.".replace(" 1 advise ", " 1 advises ")

    def summary(self, level: float = 0.95) -> str:
        return "\n\n".join([self.result.summary(level), self.headline(), *map(repr, self.worst_first())])

    def to_frame(self) -> pl.DataFrame:
        """A row for each finding."""
        return pl.DataFrame(map(asdict, self.findings), schema_overrides={"figure": pl.Float64})

    def steps_to_csv(self, path: str | os.PathLike[str]) -> None:
        write_csv(self.steps, path)

    def to_dict(self, level: float = 0.95) -> dict[str, Any]:
        def plain(estimate: Estimate) -> dict[str, Any]:
            value, stderr, *interval, identified = estimate_cells(estimate, level)
            return {"value": value, "stderr": stderr, "interval": interval, "identified": identified}

        refits, steps = self.refits, zip(plain_rows(self.steps), self.correlations, strict=True)
        return self.result.to_dict(level) | {
            "findings": {row.pop("name"): row for row in plain_rows(self.to_frame())},
            "steps": [row | {"correlations": correlations.tolist()} for row, correlations in steps],
            "influential": plain_rows(self.influential),
            "confounding": self.confounding and plain(self.confounding),
            "refits": refits
            and {
                "episodes": refits.episodes,
                "path": [{"factor": factor, **plain(found)} for factor, found in refits.path.items()],
                "without": {name: plain(found) for name, found in refits.without.items()},
            },
        }

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        rows = [(found.status, found.title, found.verdict, found.next_step) for found in self.worst_first()]
        table = pl.DataFrame(rows, ["status", "check", "verdict", "next_step"], orient="row")
        return notebook_html([*self.result.summary().splitlines(), self.headline()], table)
