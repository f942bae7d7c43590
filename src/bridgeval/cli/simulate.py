"""`bridgeval simulate`."""

import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Literal

import bridgeval as bv

from ..core.errors import SettingsError
from ..core.writing import atomic_write
from .output import show

if TYPE_CHECKING:
    import polars as pl

    from ..simulate.world import World

# The keys of `simulate.WORLDS`, repeated so that help need not import it.
WorldName = Literal[
    "paper", "linear", "weak", "curved", "ward", "tabular", "machine", "blurred", "fever", "drifting"
]

_SUFFIXES = (".csv", ".tsv", ".parquet", ".jsonl")
_BATCH_CELLS = 10_000_000
_TRUTH_ROWS, _TRUTH_EPISODES = 10_000_000, 500_000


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
    rows = write_log(process, out, episodes, horizon, seed)
    affordable = max(_TRUTH_ROWS // horizon, 1000)
    truth = process.value(horizon, episodes=min(affordable, _TRUTH_EPISODES))
    show(
        f"Wrote {rows:,} rows to {out}.\n"
        f"The target policy's true value is {truth:.3f} (Monte Carlo error {truth.stderr:.3f}). "
        f"To estimate it:\n\n{shlex.join(evaluate_command(process, out))}"
    )


def evaluate_command(world: "World", log: Path) -> list[str]:
    words = ["bridgeval", "evaluate", str(log)]
    for role, names in world.roles.items():
        words += ["--" + role.replace("_", "-"), names if isinstance(names, str) else ",".join(names)]
    pairs = (f"{action}={name}" for action, name in world.policy_columns.items())
    return [*words, "--policy-columns", ",".join(pairs)]


def write_log(world: "World", out: Path, episodes: int, horizon: int, seed: int = 0) -> int:
    """Write a log a few episodes at a time, so that memory does not grow with it. Gives its rows."""
    if out.suffix.lower() not in _SUFFIXES:
        raise SettingsError(f"Cannot tell a format from the name {out}. End it in {', '.join(_SUFFIXES)}.")
    with atomic_write(out) as draft:
        return _write(_batches(world, episodes, horizon, seed), draft, out.suffix.lower())


def _batches(world: "World", episodes: int, horizon: int, seed: int) -> Iterator["pl.DataFrame"]:
    episode_cells = world.table(1, 1).width * max(horizon, 1)
    size = max(_BATCH_CELLS // episode_cells, 1)
    for number, start in enumerate(range(0, max(episodes, 1), size)):  # `table` refuses bad sizes
        # Far from any seed that a user would give, so that two logs share no batch.
        table = world.table(min(size, episodes - start), horizon, seed + (number << 64))
        yield table.with_columns(table["episode"] + start)


def _write(batches: Iterable["pl.DataFrame"], path: Path, suffix: str) -> int:
    import polars as pl

    rows, pieces = 0, list[Path]()
    with path.open("wb") as file, TemporaryDirectory(prefix=".writing-", dir=path.parent) as folder:
        for batch in batches:
            if suffix == ".parquet":  # which cannot be appended to
                pieces.append(Path(folder, str(len(pieces))))
                batch.write_parquet(pieces[-1], compression="uncompressed")
            elif suffix == ".jsonl":
                batch.write_ndjson(file)
            else:
                batch.write_csv(file, include_header=not rows, separator="," if suffix == ".csv" else "\t")
            rows += len(batch)
        if pieces:
            pl.scan_parquet(pieces, glob=False, hive_partitioning=False).sink_parquet(file)
    return rows
