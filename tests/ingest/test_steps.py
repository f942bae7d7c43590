"""Steps as people write them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import bridgeval as bv

VISITS = ["baseline", "week 4", "month 3"]
STEPS = {
    "ordered": pd.Categorical(VISITS, ["screening", "baseline", "week 2", "week 4", "month 3"], ordered=True),
    "ordered numbers": pd.Categorical([0, 4, 12], ordered=True),
    "counting down": pd.Categorical([3, 2, 1], [3, 2, 1], ordered=True),
    "ordered by the alphabet": pd.Categorical(["1", "2", "10"], ordered=True),
    "numbered names": ["week 4", "week 8", "week 12"],
    **{
        freq: pd.period_range("2024-12-31 23:00", periods=3, freq=freq)
        for freq in ("h", "D", "W", "M", "Q", "Y")
    },
    "ISO weeks": ["2024-W52", "2025-W01", "2025-W02"],
    "quarters": ["Q4 2024", "Q1 2025", "Q2 2025"],
    "YYYYMMDD": [20250130, 20250131, 20250201],
    "YYYYMMDD as text": ["20250130", "20250131", "20250201"],
    "YYYYMM": [202411.0, 202412.0, 202501.0],
    **{f"Unix, {unit} a second": (1_735_689_600 + 3600 * np.arange(3)) * unit for unit in (1, 10**3, 10**9)},
}


def with_steps(log, steps):
    return log.to_pandas().assign(day=lambda frame: pd.Series(steps).array[frame.day])[::-1]


@pytest.mark.parametrize("kind", STEPS)
def test_steps_are_put_in_order(log, read, same, kind):
    frame = with_steps(log, STEPS[kind])
    assert same(read(frame), read(log))
    assert read(frame).notes == ()
    assert read(frame, part_rows=6).schema == read(frame).schema


@pytest.mark.parametrize("kind", ["ordered", "W", "YYYYMMDD"])
def test_steps_survive_a_file(log, read, roles, same, kind, tmp_path):
    frame = with_steps(log, STEPS[kind]).reset_index(drop=True)
    frame.to_parquet(tmp_path / "log.parquet", row_group_size=7)
    frame.to_feather(tmp_path / "log.feather")
    for file in tmp_path.iterdir():
        assert same(read(bv.read_table(file)), read(log))
    assert same(bv.Episodes.from_parquet(tmp_path / "log.parquet", **roles).parts.handles[0], read(log))


def test_ordered_numbers_can_be_read_by_a_policy(log, read):
    assert read(with_steps(log, STEPS["ordered numbers"])).schema.step_values == (0, 4, 12)


def test_an_absent_visit_is_a_gap_and_an_absent_date_is_noted(log, read):
    with pytest.raises(bv.DataError, match="day = baseline comes 'month 3', not 'week 4'"):
        read(with_steps(log, STEPS["ordered"]).drop(index=1))
    (note,) = read(with_steps(log, STEPS["YYYYMMDD"]).drop(index=1), horizon=2).notes
    assert "from 1 day to 2 days apart" in note


def test_unordered_names_and_impossible_dates_are_not_guessed(log, read):
    with pytest.raises(bv.DataError, match="ordered categories"):
        read(log.with_columns(day=pl.Series(VISITS * 6, dtype=pl.Categorical)))
    with pytest.raises(bv.DataError, match="gap"):
        read(with_steps(log, [20250130, 20250131, 20250133]))
