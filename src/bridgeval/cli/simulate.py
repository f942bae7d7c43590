"""`bridgeval simulate`."""

import shlex
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal

import bridgeval as bv

from ..errors import SettingsError
from ..files.writing import atomic_write
from .output import show

# The keys of `simulate.WORLDS`, repeated so that help need not import it.
WorldName = Literal["paper", "linear", "weak", "curved", "ward", "tabular"]


def simulate(
    out: Path, /, *, world: WorldName = "linear", episodes: int = 2000, horizon: int = 3, seed: int = 0
) -> None:
    """Write a simulated log, and print its target policy's true value.

    Args:
        out: The file to write: .csv, .tsv, .parquet or .jsonl.
        world: The process to simulate.
        episodes: The number of episodes.
        horizon: The number of steps in each.
        seed: The seed of the random draws.
    """
    process = bv.simulate.WORLDS[world]
    table = process.table(episodes, horizon, seed)
    writers: dict[str, Callable[[Path], object]] = {
        ".csv": table.write_csv,
        ".tsv": partial(table.write_csv, separator="\t"),
        ".parquet": table.write_parquet,
        ".jsonl": table.write_ndjson,
    }
    if out.suffix.lower() not in writers:
        raise SettingsError(f"Cannot tell a format from the name {out}. End it in {', '.join(writers)}.")
    with atomic_write(out) as draft:
        writers[out.suffix.lower()](draft)

    words = ["bridgeval", "evaluate", str(out)]
    for role, names in process.roles.items():
        words += ["--" + role.replace("_", "-"), names if isinstance(names, str) else ",".join(names)]
    pairs = (f"{action}={name}" for action, name in process.policy_columns.items())
    truth = process.value(horizon)
    show(
        f"Wrote {len(table):,} rows to {out}.\n"
        f"The target policy's true value is {truth:.3f} (Monte Carlo error {truth.stderr:.3f}). "
        f"To estimate it:\n\n{shlex.join([*words, '--policy-columns', ','.join(pairs)])}"
    )
