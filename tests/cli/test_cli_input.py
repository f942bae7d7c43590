"""The remedies for doubtful input work as flags and in study files."""

import io
from pathlib import Path

import polars as pl
import pyreadstat
import pytest

STEP, REWARD = pl.col("step"), pl.col("reward")


def value(cli, line):
    return cli.json(f"evaluate {line} {cli.roles} --always 1 --method 2sls")["value"]


def test_a_final_outcome(cli):
    total = REWARD.sum().over("episode")
    cli.table.with_columns(total).write_csv("repeated.csv")
    cli.table.with_columns(total * STEP).write_csv("last.csv")
    cli.write("study.toml", '[columns]\nreward_is = "final"')
    assert "--reward-is" in cli.error(f"evaluate repeated.csv {cli.roles} --always 1")
    expected = value(cli, "last.csv")
    assert value(cli, "repeated.csv --reward-is final") == expected
    assert value(cli, "repeated.csv --config study.toml") == expected


@pytest.mark.parametrize(
    "marks", ["--missing-marks -999,-99", "--missing-marks reward=-999", "--config s.toml"]
)
def test_a_missing_code_in_parquet(cli, marks):
    known = pl.when(pl.int_range(pl.len()) % 50 != 1).then(REWARD)
    cli.table.with_columns(known).write_parquet("gaps.parquet")
    cli.table.with_columns(known.otherwise(-999)).write_parquet("coded.parquet")
    cli.write("s.toml", "[file]\nmissing_marks = [-999]")
    assert "--as-is" in cli.error(f"evaluate coded.parquet {cli.roles} --always 1")
    assert value(cli, "coded.parquet --as-is reward") < -5
    expected = value(cli, "gaps.parquet --missing censor")
    assert value(cli, f"coded.parquet --missing censor --part-rows 300 {marks}") == pytest.approx(expected)


def test_standard_input(cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(Path("log.csv").read_bytes())))
    assert value(cli, "-") == value(cli, "log.csv")


def test_a_labelled_reward_is_read_as_its_codes(cli):
    table = cli.table.with_columns((REWARD > 0).cast(pl.Int32))
    table.write_csv("plain.csv")
    pyreadstat.write_sav(table, "log.sav", variable_value_labels={"reward": {0: "no", 1: "yes"}})
    assert value(cli, "log.sav") == value(cli, "plain.csv")
