from pathlib import Path

import numpy as np
import polars as pl
import pytest

from bridgeval.experiment import grid
from bridgeval.experiment.rates import curves, mean_errors

SMALL = "--max-horizon 1 --max-episodes 512"


def test_an_interrupted_experiment_resumes_to_the_same_runs_as_a_parallel_one(cli, monkeypatch):
    estimates, started = grid._estimates, []

    def interrupted_once(task):
        started.append(task)
        if len(started) == 3:
            raise KeyboardInterrupt
        return estimates(task)

    with monkeypatch.context() as patch:
        patch.setattr(grid, "_estimates", interrupted_once)
        assert cli.run(f"experiment serial --runs 2 --workers 1 {SMALL}")[0] == 130
        assert "proximal" in cli.output(f"experiment serial --runs 2 --workers 1 {SMALL}")
    assert started == [(256, 1, 0), (512, 1, 0), (256, 1, 1), (256, 1, 1), (512, 1, 1)]

    cli.output(f"experiment parallel --runs 2 --workers 2 {SMALL}")
    serial, parallel = pl.read_csv("serial/runs.csv"), pl.read_csv("parallel/runs.csv")
    assert len(serial) == 12
    assert serial["value"].to_list() == pytest.approx(parallel["value"].to_list())
    assert Path("parallel/errors.png").read_bytes().startswith(b"\x89PNG")


def test_slopes_recover_a_known_rate():
    rows = [
        (episodes, horizon, run, method, sign * horizon**1.5 / np.sqrt(episodes), True, 0.0)
        for episodes, horizon in grid.GRID
        for run, sign in enumerate([1, -1])
        for method in grid.METHODS
    ]
    found = list(curves(mean_errors(pl.DataFrame(rows, grid._COLUMNS, orient="row"))))
    assert len(found) == 12
    for curve in found:
        assert curve.slope() == pytest.approx((1.5 if curve.varies == "horizon" else -0.5, 0))


def test_another_file_of_the_same_name_is_left_alone(cli):
    cli.write("out/runs.csv", "runner,minutes\na,31\n")
    assert "another folder" in cli.error(f"experiment out {SMALL}")
    assert Path("out/runs.csv").read_text() == "runner,minutes\na,31\n"
    assert "at least 2" in cli.error("experiment out --runs 1")
    assert "Cannot make the folder" in cli.error("experiment log.csv")
