import numpy as np
import polars as pl
import pytest

import bridgeval as bv

VARYING = ["dose", "outcome", "bp", "ward", "lab", "note"]


def widen(log, name="{0}_{1}", varying=VARYING):
    wide = log.drop("day", *varying).unique("patient", maintain_order=True)
    for (day,), rows in log.group_by("day", maintain_order=True):
        renamed = rows.select("patient", *(pl.col(c).alias(name.format(c, day + 9)) for c in varying))
        wide = wide.join(renamed, on="patient", how="left", maintain_order="left")
    return wide


@pytest.fixture
def read_wide(roles):
    return lambda frame, **options: bv.Episodes.from_wide(frame, **(roles | {"step": None} | options))


@pytest.mark.parametrize("name", ["{0}_{1}", "{0}{1}", "{0}.{1}", " {0} {1} "])
def test_wide_equals_long(log, read, read_wide, same, name):
    wide = widen(log, name).rename(str.upper)
    assert same(read_wide(wide.select(reversed(wide.columns))), read(log))
    assert same(read_wide(wide.to_pandas(), episode=None), read(log))


def test_wide_names_in_another_pattern(log, read, read_wide, same):
    assert same(read_wide(widen(log, "t{1}_{0}"), pattern=r"t(?P<step>\d+)_(?P<name>.+)"), read(log))
    with pytest.raises(bv.SettingsError, match="groups"):
        read_wide(widen(log), pattern="(.+)")


def test_wide_fixed_columns_short_episodes_and_probabilities(log, read, read_wide, same):
    log = log.with_columns(x9=pl.col("patient") * 3, died=pl.col("patient") == 1, p=pl.col("day") / 4)
    log = log.with_columns(q=1 - pl.col("p")).filter(pl.col("day") <= pl.col("patient"))
    options = {"state": ["bp", "ward", "x9"], "short_episodes": "ended if died"}
    episodes = read_wide(widen(log, varying=[*VARYING, "p", "q"]).to_pandas(), **options)
    assert same(episodes, read(log, **options))
    chosen = bv.Policy.from_columns({"high": "p", "low": "q"}).probabilities(episodes)
    assert [matrix[0, 0] for matrix in chosen] == [0, 0.25, 0.5]


def test_a_wide_reward_without_a_step_is_paid_at_the_end(log, read_wide):
    episodes = read_wide(widen(log).with_columns(final=pl.col("patient") + 1), reward="final")
    assert [step.reward.tolist() for step in episodes.steps] == [[0] * 6, [0] * 6, [1, 2, 3, 4, 5, 6]]


def test_bad_wide_tables(log, read_wide, put):
    wide = widen(log)
    cases = {
        "no columns for the action 'dose'": log,
        "'bp' needs one column.*none for step 10": wide.drop("bp_10"),
        "'bp' could be the column 'bp'": wide.with_columns(bp=0),
        "'oops' at patient = 2, step = 10": put(wide, "lab_10", 2, "oops"),
        "'dose': 1 of 18": put(put(wide, "dose_10", 2, None), "outcome_10", 2, None),
        "repeated": pl.concat([wide, wide.head(1)]),
    }
    for message, frame in cases.items():
        with pytest.raises(bv.DataError, match=message):
            read_wide(frame)


def test_one_array_with_named_columns(log, read, same):
    log = log.with_columns(dose=pl.col("dose") == "low")
    names = ["bp", "lab", "note", "dose", "outcome"]
    array = log.select(names).to_numpy().reshape(6, 3, 5)
    roles = {
        "action": "dose",
        "reward": "outcome",
        "state": "bp",
        "reward_proxy": "lab",
        "action_proxy": "note",
    }
    assert same(bv.Episodes.from_arrays(array, columns=names, **roles), read(log, state="bp"))


def test_a_dict_of_padded_arrays(log, read, same):
    lengths = np.array([3, 1, 2, 3, 3, 2])
    arrays = {
        "x": log.select("bp", "lab").to_numpy().reshape(6, 3, 2).copy(),
        "dose": log["dose"].to_numpy().reshape(6, 3),
        "outcome": log["outcome"].to_numpy().reshape(6, 3, 1),
        "site": np.arange(6) // 2,
    }
    arrays["x"][1, 1:] = np.nan
    options = {"action": "dose", "reward": "outcome", "short_episodes": "censored"}
    episodes = bv.Episodes.from_arrays(arrays, lengths=lengths, state="x", cluster="site", **options)
    short = log.filter(pl.col("day") < np.repeat(lengths, 3))
    assert same(episodes, read(short, state=["bp", "lab"], reward_proxy=(), action_proxy=(), **options))
    assert episodes.schema.state == ("x_0", "x_1")
    assert episodes.clusters.tolist() == [0, 1, 2, 1, 2, 0]


def test_bad_arrays():
    good = {"a": np.zeros((4, 3)), "r": np.zeros((4, 3))}
    cases = {
        "come with columns": (np.zeros((4, 3, 2)), {}),
        "2 columns, but 3 names": (np.zeros((4, 3, 2)), {"columns": ["a", "r", "s"]}),
        "must agree": (good | {"s": np.zeros((4, 4, 2))}, {}),
        "lengths must hold": (good, {"lengths": [1, 2, 3, 4]}),
        "Pad the arrays": (good | {"a": [[0], [0, 1]]}, {}),
        "'r': 3 of 12": (good | {"r": np.ma.masked_equal(np.eye(4, 3), 1)}, {}),
    }
    for message, (arrays, options) in cases.items():
        with pytest.raises(bv.DataError, match=message):
            bv.Episodes.from_arrays(arrays, action="a", reward="r", **options)


def test_a_final_reward_is_not_paid_to_a_censored_episode(log, read_wide):
    with pytest.raises(bv.DataError, match="paid when an episode ends"):
        read_wide(widen(log).with_columns(final=1), reward="final", short_episodes="censored")


def test_a_pandas_pivot_is_a_wide_table(log, read, read_wide, same):
    assert same(read_wide(log.to_pandas().pivot(index="patient", columns="day")), read(log))
