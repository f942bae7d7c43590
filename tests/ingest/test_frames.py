import datetime as dt
import enum
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

import bridgeval as bv
from bridgeval.schema.schema import Schema


def test_steps_hold_the_rows_of_each_day(log, read):
    episodes = read(log)
    assert (len(episodes), episodes.horizon, episodes.schema.actions) == (6, 3, ("high", "low"))
    assert episodes.schema.encoded_names("state") == ("bp", "ward=er", "ward=general", "ward=icu")
    for day, step in enumerate(episodes.steps):
        rows = log.filter(day=day)
        flags = [rows["ward"] == level for level in ("er", "general", "icu")]
        np.testing.assert_array_equal(step.state, np.column_stack([rows["bp"], *flags]))
        np.testing.assert_array_equal(step.reward_proxy[:, 0], rows["lab"])
        np.testing.assert_array_equal(step.action_proxy[:, 0], rows["note"])
        np.testing.assert_array_equal(step.action, rows["dose"] == "low")
        np.testing.assert_array_equal(step.reward, rows["outcome"])
        assert episodes.rows(day).select(log.columns).equals(rows)
        assert not step.state.flags.writeable


@pytest.mark.parametrize(
    "convert",
    [
        lambda f: f.to_pandas(),
        lambda f: f.to_pandas().convert_dtypes(),
        lambda f: f.to_pandas(use_pyarrow_extension_array=True),
        lambda f: f.to_pandas().astype(object),
        lambda f: f.to_pandas().astype({"ward": "category", "dose": "category", "patient": "category"}),
        lambda f: f.to_pandas().set_index(["patient", "day"]),
        lambda f: f.to_arrow(),
        lambda f: dict(zip(f.columns, f.to_arrow().columns, strict=True)),
        lambda f: f.to_dict(as_series=False),
        lambda f: {name: f[name].to_numpy() for name in f.columns},
        lambda f: f.lazy(),
        lambda f: f.cast(pl.String),
        lambda f: f.cast({"ward": pl.Categorical, "day": pl.Float32, "patient": pl.UInt8}),
        lambda f: f.sample(fraction=1, shuffle=True, seed=1).select(reversed(f.columns)),
        lambda f: f.rename(lambda name: f" {name.upper()} "),
        lambda f: f.with_columns(pl.col("day") + 10 * pl.col("patient") - 7),
        lambda f: f.with_columns(pl.col("patient") * 10**17, pl.col("day") / 4),
        lambda f: f.with_columns((pl.col("patient") * 50 - 128).cast(pl.Int8)),
        lambda f: f.with_columns(day=pl.date(2024, 1, 1 + pl.col("day") ** 2)).reverse(),
        lambda f: f.with_columns(day=pl.datetime(2024, 1, 1, "day", time_zone="UTC")).reverse().to_pandas(),
        lambda f: f.with_columns(day=pl.duration(hours=pl.col("day") * 5 + 20)).reverse().to_pandas(),
        lambda f: f.reverse().to_pandas().assign(day=lambda d: pd.to_timedelta(d.day * 5 + 2, "D")),
        lambda f: f.reverse().to_pandas().assign(day=lambda d: [dt.date(2024, 1, 1 + t) for t in d.day]),
        lambda f: f.reverse().to_pandas().assign(day=lambda d: [pd.Period("2023-11") + t for t in d.day]),
    ],
)
def test_the_same_log_in_another_form_reads_the_same(log, read, same, convert):
    assert same(read(convert(log)), read(log))


def test_pandas_needs_no_pyarrow_and_is_not_imported():
    code = """
import sys
sys.modules["pyarrow"] = None
import bridgeval as bv
columns = {"a": ["x", "y"], "r": [1, 2], "s": ["u", None]}
bv.Episodes.from_frame(columns, action="a", reward="r", state="s")
assert "pandas" not in sys.modules
import pandas as pd
print(bv.Episodes.from_frame(pd.DataFrame(columns).convert_dtypes(), action="a", reward="r", state="s"))
"""
    assert "2 episodes" in subprocess.check_output([sys.executable, "-c", code], text=True)


@pytest.mark.parametrize(
    "days",
    [
        ["2023-12-31", "2024-01-02", "2024-02-01"],
        ["31/12/2023", "2/1/2024", "1/2/2024"],
        ["12/31/23", "01/02/24", "02/01/24"],
        ["31.12.2023 9:00", "31.12.2023 10:00", "01.01.2024 08:00"],
        ["12/31/2023 11:00 AM", "12/31/2023 1:00 PM", "1/1/2024 12:00 AM"],
        ["2024-01-01T10:00:00+02:00", "2024-01-01T09:00:00Z", "2024-01-01T09:00:00.5Z"],
        ["31-Dec-2023", "2-Jan-2024", "1-Feb-2024"],
        ["31DEC2023", "02JAN2024", "01FEB2024"],
        ["December 31, 2023", "January 2, 2024", "February 1, 2024"],
        ["2023-12", "2024-01", "2024-02"],
        ["30/12/23", "31/12/23", "01/01/24"],
        ["99-12-30", "99-12-31", "00-01-01"],
    ],
)
def test_text_dates_order_the_steps(log, read, same, days):
    assert same(read(log.with_columns(day=pl.Series(days * 6)).reverse()), read(log))


@pytest.mark.parametrize(
    ("days", "message"),
    [
        (["01/02/2024", "02/02/2024", "03/02/2024"], "day-month order.*'01/02/2024'"),
        (["13/01/2024", "01/14/2024", "15/01/2024"], "'01/14/2024'"),
        (["23-12-30", "23-12-31", "24-01-01"], "day-year order.*'23-12-30'"),
        (["23/11/01", "23/12/01", "24/01/01"], "day-year order"),
        (["first", "second", "third"], "'first'"),
        ([0, 1, 3], "gap.*patient = 0, day = 1 comes 3"),
        ([0, 1, 1], "repeated.*patient = 0, day = 1"),
        ([0, None, 2], "'day' is missing in 6 of 18 rows"),
    ],
)
def test_bad_steps(log, read, days, message):
    with pytest.raises(bv.DataError, match=message):
        read(log.with_columns(day=pl.Series(days * 6)))


@pytest.mark.parametrize("options", [{}, {"part_rows": 6}])
@pytest.mark.parametrize("kind", [pl.String, pl.Date, pl.Datetime("ns", "Europe/Berlin")])
def test_an_absent_date_is_noted(log, read, kind, options):
    monthly = log.with_columns(day=pl.date(2024, 1 + pl.col("patient") + pl.col("day"), 1).cast(kind))
    assert read(monthly, **options).notes == ()
    (note,) = read(monthly.remove(pl.int_range(18) == 16), horizon=2, **options).notes
    assert "'day' are from 29 days to 61 days apart" in note


def test_regularly_spaced_steps(log, read, same):
    assert same(read(log.with_columns(pl.col("day") * 7), step_size=7), read(log))


def test_ids_that_are_equal_as_numbers_stay_distinct():
    episodes = bv.Episodes.from_frame(
        {"id": ["7", "007"], "a": [0, 1], "r": [1, 2]}, episode="id", action="a", reward="r"
    )
    assert episodes.ids.to_list() == ["007", "7"]
    assert episodes.steps[0].reward.tolist() == [2, 1]


def test_one_decision_per_row(log):
    episodes = bv.Episodes.from_frame(log, action="dose", reward="outcome")
    assert (episodes.ids.to_list(), episodes.horizon) == (list(range(18)), 1)
    assert episodes.steps[0].state.shape == episodes.schema.encode(log, "state").shape == (18, 0)


class Dose(enum.Enum):
    LOW = 1
    HIGH = 2


@pytest.mark.parametrize(
    "labels",
    [
        (False, True),
        (0.5, 2.0),
        ("a", 1),
        ((0, 1), (1, 0)),
        tuple(Dose),
        (pd.Interval(0, 1), pd.Interval(1, 2)),
        (dt.date(2020, 1, 1), dt.date(2021, 1, 1)),
        (pd.Timestamp("2020-01-01"), pd.Timestamp("2021-01-01")),
    ],
)
def test_action_labels_of_any_type(labels):
    frame = pd.DataFrame({"a": pd.Series(labels * 2), "r": [0.0, 1.0] * 2})
    episodes = bv.Episodes.from_frame(frame, action="a", reward="r")
    (chosen,) = bv.Policy.always(labels[1]).probabilities(episodes)
    assert chosen[np.arange(4), episodes.steps[0].action].tolist() == [0, 1, 0, 1]
    assert Schema.from_dict(json.loads(json.dumps(episodes.schema.to_dict()))) == episodes.schema


def test_integer_categories_by_declaration_or_type(log, read, same):
    coded = log.with_columns(pl.col("ward").replace_strict({"er": 1, "general": 5, "icu": 9}))
    assert read(coded).schema.encoded_names("state") == ("bp", "ward")
    assert same(read(coded, categorical="ward"), read(log))
    assert same(read(coded.to_pandas().astype({"ward": "category"})), read(log))


def test_true_and_false_as_text_are_booleans(log, read, same):
    flags = log.with_columns(pl.col("bp", "outcome") > 0)
    text = flags.with_columns(pl.col("bp", "outcome").cast(pl.String).str.to_uppercase())
    assert same(read(text), read(flags))
    assert read(text).rows(0)["bp"].dtype == pl.Boolean


def test_new_rows_are_encoded_like_the_log(log, read, put):
    log = put(put(log, "bp", 0, None), "ward", 3, None)
    episodes = read(log, missing="indicator")
    schema = Schema.from_dict(json.loads(json.dumps(episodes.schema.to_dict())))
    assert schema == episodes.schema
    np.testing.assert_array_equal(
        schema.encode(log.filter(day=0).to_pandas(), "state"), episodes.steps[0].state
    )
    assert schema.encode({"bp": [2], "ward": ["er"]}, "state").tolist() == [[2, 0, 1, 0, 0, 0]]
    with pytest.raises(bv.DataError, match=r"'ward' has 'roof'.*never had"):
        schema.encode({"bp": [2], "ward": ["roof"]}, "state")
    with pytest.raises(bv.DataError, match="no column 'lab'"):
        schema.encode({"bp": [2]}, "reward_proxy")
    with pytest.raises(bv.DataError, match="'lab' is missing at row 1"):
        schema.encode({"lab": [2, None]}, "reward_proxy")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"state": ["bpp"]}, "no column 'bpp'.*Did you mean 'bp'"),
        ({"action_proxy": "lab"}, "'lab' has two roles, reward_proxy and action_proxy"),
        ({"state": ["bp", "BP"]}, "'bp' is listed twice"),
        ({"categorical": "outcome"}, "'outcome' is declared categorical"),
        ({"reward": "ward", "state": ()}, "'ward' must hold numbers, but has 'icu'"),
        ({"step": None}, "patient = 0 has 3 rows"),
        ({"episode": None}, "needs an episode column"),
        ({"action": "bp", "state": ()}, "'bp' has 18 distinct values.*continuous"),
        ({"cluster": "ward"}, "'ward' changes within an episode"),
    ],
)
def test_bad_roles(log, read, options, message):
    with pytest.raises(bv.DataError, match=message):
        read(log, **options)


@pytest.mark.parametrize("column", ["bp", "lab", "outcome"])
@pytest.mark.parametrize(("value", "shown"), [("pending", "'pending'"), (np.inf, "inf"), ("-inf", "-inf")])
def test_a_bad_number_is_quoted_and_located(log, read, put, column, value, shown):
    with pytest.raises(bv.DataError, match=f"'{column}'.* {shown} at patient = 2, day = 1"):
        read(put(log, column, 7, value))


def test_numbers_with_decimal_commas_are_not_categories(log, read):
    with pytest.raises(bv.DataError, match="'bp' holds numbers, but has '0,126'"):
        read(log.with_columns(pl.col("bp").cast(pl.String).str.replace(".", ",", literal=True)))


def test_bad_tables(log, read):
    cases = {
        "no rows": log.clear(),
        "not a path": "log.csv",
        "from_arrays": np.zeros((2, 2)),
        "differ in length": {"a": [1], "b": [1, 2]},
        "could be any of": log.rename({"bp": "BP"}).with_columns(Bp=1),
        "has type Date": log.with_columns(bp=dt.date(2020, 1, 1)),
    }
    for message, frame in cases.items():
        with pytest.raises(bv.DataError, match=message):
            read(frame)


def test_limits():
    frame = pl.DataFrame({"n": np.arange(10_001), "r": 0.0, "one": 1})
    frame = frame.with_columns(**{f"mod{k}": pl.col("n") % k for k in (50, 51, *range(89, 102))})

    def read(action="one", **options):
        return bv.Episodes.from_frame(frame, action=action, reward="r", **options)

    assert read("mod50", state="mod100", categorical="mod100").steps[0].state.shape[1] == 100
    with pytest.raises(bv.DataError, match="at most 50"):
        read("mod51")
    with pytest.raises(bv.DataError, match=r"101 levels.*limit is 100"):
        read(state="mod101", categorical="mod101")
    many = [f"mod{k}" for k in range(89, 101)]
    with pytest.raises(bv.DataError, match="limit is 1,000"):
        read(state=many, categorical=many)
    with pytest.raises(bv.DataError, match="limit of 10,000"):
        read("mod50", episode="one", step="n")


@pytest.mark.parametrize("other", ["LOW", "low.", " low", "\uff4c\uff4f\uff57"])
def test_one_label_spelled_two_ways_does_not_pass_silently(other):
    frame = {"dose": ["low", other, "high"], "arm": [0, 1, 0], "reward": [1.0, 2.0, 3.0]}
    with pytest.raises(bv.DataError, match="look like one action"):
        bv.Episodes.from_frame(frame, action="dose", reward="reward")
    declared = bv.Episodes.from_frame(frame, action="dose", reward="reward", categorical="dose")
    assert (len(declared.schema.actions), declared.notes) == (3, ())
    roles = {"action": "arm", "reward": "reward", "state": "dose"}
    with pytest.raises(bv.DataError, match="look like one level"):
        bv.Episodes.from_frame(frame, **roles)
    for keyword in ("as_is", "categorical"):
        assert len(bv.Episodes.from_frame(frame, **roles, **{keyword: "dose"}).schema.columns[0].levels) == 3


@pytest.mark.parametrize("other", ["1.0", "01", "TRUE"])
def test_one_numbered_action_written_two_ways_is_refused(other):
    with pytest.raises(bv.DataError, match="look like one action"):
        bv.Episodes.from_frame({"arm": ["0", "1", other], "reward": [1, 2, 3]}, action="arm", reward="reward")


def test_text_stored_as_bytes_reads_as_text(log, read):
    binary = log.with_columns(pl.col("dose", "ward").cast(pl.Binary))
    assert read(binary).schema == read(binary.to_pandas()).schema == read(log).schema


@pytest.mark.parametrize("options", [{}, {"part_rows": 6}])
@pytest.mark.parametrize("convert", [pl.DataFrame.clone, pl.DataFrame.to_pandas, pl.DataFrame.to_arrow])
def test_ordered_categories_keep_their_order(log, read, convert, options):
    order = ("home", "general", "er", "icu")
    schema = read(convert(log.cast({"ward": pl.Enum(order)})), state=["ward", "ward[-1]"], **options).schema
    assert [(column.categories, column.ordered) for column in schema.columns[:2]] == [(order, True)] * 2
    assert Schema.from_dict(json.loads(json.dumps(schema.to_dict()))) == schema
