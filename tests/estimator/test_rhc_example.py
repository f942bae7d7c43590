"""examples/rhc.py, on made-up patients with the real file's columns."""

import re
import runpy
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from estimator_logs import decisions

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "rhc.py"))


def patients(rows=1500, **options):
    """The procedure adds one day."""
    rng, log = np.random.default_rng(1), decisions(rows, surplus=1, **options)
    columns = {name: rng.normal(50, 10, rows) for name in EXAMPLE["MEASUREMENTS"].split()}
    columns |= {name: rng.integers(2, size=rows) for name in EXAMPLE["HISTORY"].split()}
    columns |= {name: rng.choice(["Yes", "No"], rows) for name in EXAMPLE["CATEGORIES"].split()}
    columns |= {"cat2": rng.choice(["NA", "Coma", "CHF"], rows), "urin1": "NA", "age": 60 + 10 * log["s1"]}
    columns["wtkilo1"] *= rng.random(rows) > 0.1
    columns |= {"ph1": log["w0"], "hema1": log["w1"], "pafi1": log["z0"], "paco21": log["z1"]}
    columns |= {"swang1": np.where(log["action"], "RHC", "No RHC"), "t3d30": 20 + log["reward"]}
    return pl.DataFrame(columns)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def run(table):
        table.write_csv(tmp_path / "rhc.csv")
        monkeypatch.setattr("sys.argv", ["rhc.py", str(tmp_path / "rhc.csv")])
        EXAMPLE["main"]()
        return capsys.readouterr().out

    return run


def test_finds_the_effect_that_confounding_hides(run):
    lines = re.findall(r"(\w+): (\S+) \(standard error (\S+)\), 95% interval", run(patients()))
    found = {method: (float(value), float(stderr)) for method, value, stderr in lines}
    assert found["fqe"][0] < 0.3
    for value, stderr in (found["2sls"], found["proximal"]):
        assert abs(value - 1) < 3.5 * stderr < 0.8


def test_shows_no_estimate_from_useless_proxies(run):
    assert "proximal: the log cannot tell" in run(patients(600, strength=0))


@pytest.mark.parametrize("column", ["swang1", "wtkilo1"])
def test_names_a_missing_column(run, capsys, column):
    with pytest.raises(SystemExit, match="2"):
        run(patients(200).drop(column))
    assert column in capsys.readouterr().err
