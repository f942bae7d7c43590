"""Values that are stored oddly mean what was typed, and those that may be missing marks are named."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import bridgeval as bv

ROUTES = pytest.mark.parametrize("route", [{}, {"part_rows": 6}], ids=["memory", "parts"])


@pytest.mark.parametrize(
    "convert",
    [
        lambda f: f.cast({"bp": pl.Float32}),
        lambda f: f.cast({"bp": pl.Float32}).to_arrow(),
        lambda f: f.cast({"bp": pl.String}).cast({"bp": pl.Decimal(38, 30)}),
        lambda f: f.to_pandas().astype({"bp": "float32"}),
        lambda f: f.to_pandas().astype({"bp": "float16"}),
        lambda f: f.to_pandas().astype({"bp": "Float32"}),
        lambda f: f.to_pandas().astype({"bp": "float32[pyarrow]"}),
        lambda f: f.to_dict() | {"bp": list(f["bp"].to_numpy().astype(np.float32))},
        lambda f: f.to_dict() | {"bp": np.ma.asarray(f["bp"].to_numpy().astype(np.float32))},
    ],
)
def test_short_floats_mean_what_was_typed(log, read, same, convert):
    log = log.with_columns(pl.col("bp").round(1))
    assert same(read(convert(log)), read(log))
    assert read(convert(log), part_rows=6).schema == read(log).schema


@ROUTES
@pytest.mark.parametrize("dtype", [pl.Decimal(20, 0), pl.Decimal(38, 10)])
def test_long_decimal_keys_stay_apart(log, read, dtype, route):
    keys = (pl.col("patient") + 10**18).cast(dtype)
    episodes = read(log.with_columns(keys, pl.col("day").cast(dtype), site=keys), cluster="site", **route)
    assert (len(episodes), episodes.schema.step_values) == (6, (0, 1, 2))


def test_decimal_actions_are_numbers():
    frame = pl.DataFrame({"dose": [Decimal("2.50"), Decimal("5.00")], "reward": [0, 1]})
    assert bv.Episodes.from_frame(frame, action="dose", reward="reward").schema.actions == (2.5, 5)


def test_ids_that_were_rounded_as_floats_are_refused(log, read):
    with pytest.raises(bv.DataError, match="may have merged"):
        read(log.with_columns(site=pl.col("patient") * 100.0 + 1e18), cluster="site")


def test_ids_typed_in_several_ways_are_one_episode(log, read, same):
    ids = [[patient, float(patient), f"00{patient}"][day] for patient, day in log["patient", "day"].rows()]
    assert same(read(log.to_dict() | {"patient": ids}), read(log))


@pytest.mark.parametrize("column", ["outcome", "bp", "dose", "ward"])
def test_masked_cells_are_missing(log, read, same, put, column):
    masked = np.ma.array(log[column].to_numpy(), mask=np.arange(18) == 4)
    expected = read(put(log, column, 4, None), missing="censor")
    assert same(read(log.to_dict() | {column: masked}, missing="censor"), expected)
    assert same(read(log.to_dict() | {column: list(masked)}, missing="censor"), expected)


def test_a_list_of_masked_arrays_keeps_its_masks():
    rewards = [np.ma.masked_equal(row, 7) for row in ([1, 2], [3, 7])]
    arrays = {"a": [[0, 1], [1, 0]], "r": rewards}
    episodes = bv.Episodes.from_arrays(arrays, action="a", reward="r", missing="censor")
    assert [step.reward.tolist() for step in episodes.steps] == [[1, 3], [2]]


@ROUTES
@pytest.mark.parametrize("mark", ["NULL", "n/a", "#N/A", "\\N", ".", "nan", "-999"])
def test_a_mark_is_no_action_or_cluster(log, read, put, mark, route):
    log = log.with_columns(site=pl.col("patient"), dose=pl.col("day") % 2)
    for column, rows in (("dose", [4, 13]), ("site", [0, 1, 2])):
        with pytest.raises(bv.DataError, match=f"'{column}' has .*missing value.*as_is"):
            read(put(log, column, rows, mark), cluster="site", **route)
        assert len(read(put(log, column, rows, mark), cluster="site", as_is=column, **route)) == 6


def test_na_among_named_treatments_is_a_treatment(log, read, put):
    assert read(put(log, "dose", 4, "NA")).schema.actions == ("NA", "high", "low")


def test_two_ways_of_writing_a_missing_level_are_refused(log, read, put, same):
    assert read(put(log, "ward", 4, "NULL")).steps[1].state.shape == (6, 5)
    with pytest.raises(bv.DataError, match="'ward' has 'NULL'"):
        read(put(put(log, "ward", 4, "NULL"), "ward", 5, None))


def test_one_cluster_spelled_two_ways_is_refused(log, read):
    sites = np.repeat(["north", "North ", "south"], 6)
    with pytest.raises(bv.DataError, match="look like one cluster"):
        read(log.with_columns(site=sites), cluster="site")


@ROUTES
@pytest.mark.parametrize("column", ["outcome", "bp", "lab"])
@pytest.mark.parametrize("codes", [(-999, -999), (99, 99), (9999.9, 9999.9), (998, 999), (-9999, 0)])
def test_a_missing_code_is_named(log, read, put, column, codes, route):
    coded = put(put(log, column, [1, 16], codes[1]), column, 2, codes[0])
    with pytest.raises(bv.DataError, match=f"'{column}' has {max(codes, key=abs)} in .*as_is"):
        read(coded, **route)
    assert len(read(coded, as_is=column, **route)) == 6


@pytest.mark.parametrize(
    ("rewards", "suspect"),
    [
        ([0, 1, 0, 9, 9], True),
        ([0, 52_000, 180_000, -999, -999], True),
        ([18, 45, 90, 99, 99], False),
        ([0, 2, 5, 9, 9], False),
        ([0, 0, 0, 99, 99], False),
        ([0, 1, 2, 3, 999], False),
        ([-2000, 5, 3, -999, -999], False),
        ([0, 1, 2, 1000, 1000], False),
        ([999, 999, 999], False),
    ],
)
def test_only_nines_far_from_the_rest_are_suspect(rewards, suspect):
    frame = pd.DataFrame({"a": 0, "r": rewards})
    if suspect:
        with pytest.raises(bv.DataError, match="may be a code"):
            bv.Episodes.from_frame(frame, action="a", reward="r")
    else:
        assert bv.Episodes.from_frame(frame, action="a", reward="r").steps[0].reward.tolist() == rewards


@ROUTES
@pytest.mark.parametrize(
    ("usual", "other"), [("p{}", "P{}"), ("{}", "{}.0"), ("{}", "00{}"), ("p{}", "p{} ")]
)
def test_an_episode_is_not_split_by_the_spelling_of_its_id(log, read, usual, other, route):
    def respelled(rows):
        ids = pl.when(rows).then(pl.format(other, "patient")).otherwise(pl.format(usual, "patient"))
        return log.with_columns(patient=ids, day=pl.date(2024, 1, 1 + pl.col("day")))

    options = {"short_episodes": "ended", **route}
    split = respelled((pl.col("patient") == 4) & (pl.col("day") == 2))
    with pytest.raises(bv.DataError, match="look like one episode"):
        read(split, **options)
    assert len(read(split, as_is="patient", **options)) == 7
    assert len(read(pl.concat([respelled(True), respelled(False)]), **options)) == 12


def test_an_unused_column_may_hold_anything(log, read):
    frame = log.to_pandas().assign(tags=[[1], {"a": 2}] * 9, old_id=["007", "7", 8] * 6)
    assert len(read(frame, part_rows=6)) == 6


@pytest.mark.parametrize("mark", [-999, "NULL"])
def test_a_mark_is_found_among_very_many_clusters(mark):
    frame = {"site": [mark, mark, *range(12_000)], "a": [0] * 12_002, "r": [0] * 12_002}
    with pytest.raises(bv.DataError, match=f"'site' has '?{mark}"):
        bv.Episodes.from_frame(frame, action="a", reward="r", cluster="site")
