import io
import subprocess
import sys
import tomllib
from typing import get_args

import polars as pl
import pytest

import bridgeval as bv
from bridgeval.cli import output
from bridgeval.cli.simulate import WorldName


def test_help_imports_no_numerical_library():
    script = """
import sys
from bridgeval.cli import main
for command in ("", "compare", "demo", "diagnose", "evaluate", "experiment", "inspect", "simulate"):
    assert main([*command.split(), "--help"]) == 0
print(sorted({"numpy", "scipy", "polars"} & set(sys.modules)))
"""
    run = subprocess.run([sys.executable, "-X", "utf8", "-c", script], capture_output=True, check=True)
    assert b"--reward-proxy" in run.stdout
    assert run.stdout.splitlines()[-1] == b"[]"


def test_the_demo_shows_proximal_closest_to_the_truth(cli):
    lines = cli.output("demo").splitlines()
    errors = {
        line.split()[0]: abs(float(word))
        for line in lines
        if line.startswith(("logged", "fqe", "proximal"))
        for word in [line[line.index("  ") :].split()[1]]
    }
    assert errors["proximal"] < min(errors["logged"], errors["fqe"]) / 2


def test_every_world_is_offered():
    assert get_args(WorldName) == tuple(bv.simulate.WORLDS)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet", "jsonl"])
def test_simulate_writes_the_log_and_a_command_that_evaluates_it(cli, suffix):
    out = cli.output(f"simulate 'my log.{suffix}' --world tabular --episodes 500 --horizon 2 --seed 3")
    assert bv.read_table(f"my log.{suffix}").equals(bv.simulate.WORLDS["tabular"].table(500, 2, seed=3))
    assert cli.json(out.splitlines()[-1].removeprefix("bridgeval ") + " --method 2sls")["stderr"] > 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evalute", "evaluate"),
        ("evaluate --always 1", "No log is named"),
        ("evaluate log.csv --always 1", "--action and --reward"),
        ("inspect ~$absent.xlsx", "absent.xlsx"),
        ("evaluate --config absent.toml", "absent.toml"),
        ("simulate log.txt", ".parquet"),
        ("demo --episodes 0", "at least 1"),
    ],
)
def test_usage_errors_exit_with_2(cli, line, message):
    assert message in cli.error(line)


def test_labels_are_never_markup_or_escapes(cli):
    label = "[/bold]\x1b[2J\x9b\nx"
    cli.table.with_columns(action=pl.col("action").replace_strict({0: "a", 1: label})).write_csv("log.csv")
    overview = cli.output("inspect log.csv")
    assert tomllib.loads(overview)["policy"]["always"] in ("a", label)
    summary = cli.output(f"evaluate log.csv {cli.roles} --method 2sls --always '{label}'")
    for text in (overview, summary, cli.error(f"demo --world '{label}'"), cli.error(f"inspect '{label}'")):
        assert "[/bold]" in text
        assert not {"\x1b", "\x9b"} & set(text)


def test_an_interruption_exits_cleanly(cli, monkeypatch):
    def interrupt(*arguments, **keywords):
        raise KeyboardInterrupt

    monkeypatch.setattr(bv, "read_table", interrupt)
    assert cli.run("inspect log.csv") == (130, "", "Interrupted.\n")


@pytest.mark.parametrize(
    ("quiet_seconds", "terminal", "drawn"), [(-1, 1, True), (1e9, 1, False), (-1, 0, False)]
)
def test_the_bar_is_for_long_work_on_a_terminal(monkeypatch, quiet_seconds, terminal, drawn):
    monkeypatch.setattr(output, "_QUIET_SECONDS", quiet_seconds)
    monkeypatch.setenv("TTY_COMPATIBLE", str(terminal))
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", stream := io.StringIO())
    with output.progress_bar() as progress:
        progress(1, 2)
    assert ("Fitting" in stream.getvalue()) == bool(stream.getvalue()) == drawn
