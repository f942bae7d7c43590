"""Running the authors' grid, in parallel and from where an earlier run stopped."""

import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from ..core.errors import FileError
from ..core.signals import FROM_TERMINAL
from ..estimator.methods import MethodName
from ..evaluation.api import evaluate
from ..results.exports import write_csv
from ..simulate import Paper


class Cell(NamedTuple):
    episodes: int
    horizon: int


METHODS: tuple[MethodName, ...] = ("paper", "proximal", "fqe")
BY_HORIZON = [Cell(512, horizon) for horizon in (1, 2, 4, 8, 16, 24, 32, 48, 64)]
BY_SIZE = {horizon: [Cell(256 * 2**doublings, horizon) for doublings in range(5)] for horizon in (1, 3, 5)}
GRID = sorted({*BY_HORIZON, *(cell for cells in BY_SIZE.values() for cell in cells)})

_COLUMNS = pl.Schema(
    {"episodes": int, "horizon": int, "run": int, "method": str}
    | {"value": float, "identified": bool, "truth": float}
)


def run_grid(
    path: Path, cells: Sequence[Cell], runs: int, workers: int, progress: Callable[[int, int], object]
) -> pl.DataFrame:
    """A row for each cell, run and method. The CSV file at `path` keeps every finished run."""
    saved = _read(path)
    done = set(saved.select("episodes", "horizon", "run").rows())
    truths = dict(saved["horizon", "truth"].rows())
    wanted = [(*cell, run) for run in range(runs) for cell in cells]
    tasks = [task for task in wanted if task not in done]
    horizons = sorted({cell.horizon for cell in cells} - set(truths))
    with _mapper(workers) as mapper:
        truths |= zip(horizons, mapper(_truth, horizons), strict=True)
        for count, rows in enumerate(mapper(_estimates, tasks), start=1):
            new = pl.DataFrame([(*row, truths[row[1]]) for row in rows], _COLUMNS, orient="row")
            saved = pl.concat([saved, new], rechunk=True)
            write_csv(saved, path)
            progress(count, len(tasks))
    keys = pl.DataFrame(wanted, ["episodes", "horizon", "run"], orient="row")
    return keys.join(saved, keys.columns, maintain_order="left_right")


def _read(path: Path) -> pl.DataFrame:
    if not path.exists():
        return _COLUMNS.to_frame()
    try:
        return pl.read_csv(path.read_bytes(), schema_overrides=_COLUMNS).match_to_schema(_COLUMNS)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise FileError(f"{path} is not a record of this experiment. Use another folder.") from error


def _truth(horizon: int) -> float:
    return float(Paper().value(horizon))


def _estimates(task: tuple[int, int, int]) -> list[tuple[Any, ...]]:
    episodes, horizon, run = task
    world = Paper()
    # Each cell has logs of its own, so that the errors of cells are independent.
    seed = (run * 10_000 + episodes) * 100 + horizon
    log, policy = world.episodes(episodes, horizon, seed), world.policy
    results = [evaluate(log, policy, method=method) for method in METHODS]
    return [(*task, result.method, result.value, result.identified) for result in results]


def _start_worker() -> None:
    threadpool_limits(1)
    for number in FROM_TERMINAL:  # these are for the parent, which stops the pool
        signal.signal(number, signal.SIG_IGN)


@contextmanager
def _mapper(workers: int) -> Iterator[Callable[..., Iterator[Any]]]:
    if workers == 1:
        yield map
        return
    # A forked child would inherit the locks of polars' threads.
    pool = ProcessPoolExecutor(workers, get_context("spawn"), _start_worker)
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)
