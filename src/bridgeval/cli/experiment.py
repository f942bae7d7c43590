"""`bridgeval experiment`."""

import os
from pathlib import Path

from ..core.errors import FileError, SettingsError
from ..core.writing import atomic_write, check_output
from .output import align, progress_bar, show


def experiment(
    folder: Path,
    /,
    *,
    runs: int = 100,
    workers: int | None = None,
    max_horizon: int = 64,
    max_episodes: int = 4096,
) -> None:
    """Repeat the paper's simulation study, and draw error against the horizon and the number of episodes.

    Args:
        folder: Where the runs and the figure go. Runs that it already holds are not repeated.
        runs: The number of simulated logs for each point.
        workers: The number of processes; by default one for each core.
        max_horizon: Leave out longer horizons.
        max_episodes: Leave out larger logs.
    """
    from ..experiment.grid import GRID, run_grid
    from ..experiment.rates import curves, mean_errors, plot_errors
    from ..results.exports import write_csv

    workers = (os.cpu_count() or 1) if workers is None else workers
    for flag, number, least in (
        ("runs", runs, 2),
        ("workers", workers, 1),
        ("max-horizon", max_horizon, 1),
        ("max-episodes", max_episodes, 512),
    ):
        if number < least:
            raise SettingsError(f"--{flag} must be at least {least}, not {number}.")
    folder = Path(os.path.expanduser(folder))
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FileError(f"Cannot make the folder {folder}: {error.strerror}. Give another path.") from error
    for name in ("runs.csv", "errors.csv", "errors.png"):
        check_output(folder / name)

    cells = [cell for cell in GRID if cell.horizon <= max_horizon and cell.episodes <= max_episodes]
    with progress_bar() as progress:
        errors = mean_errors(run_grid(folder / "runs.csv", cells, runs, workers, progress))
    write_csv(errors, folder / "errors.csv")
    with atomic_write(folder / "errors.png") as draft:
        plot_errors(errors).savefig(draft, dpi=110)

    rows = [("against", "at", "method", "slope", "standard error")]
    for curve in curves(errors):
        slope, stderr = curve.slope()
        rows.append((curve.varies, curve.panel, curve.method, f"{slope:z5.2f}", f"{stderr:.2f}"))
    show("\n".join([f"Log-log slopes of the mean absolute error, over {runs} runs:", "", *align(rows)]))
    show(f"\nWrote runs.csv, errors.csv and errors.png in {folder}.")
