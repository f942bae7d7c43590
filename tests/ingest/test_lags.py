import json

import numpy as np
import polars as pl
import pytest

import bridgeval as bv
from bridgeval.schema.schema import Schema


def at(log, day, column):
    return log.filter(day=day)[column].to_list()


def test_lags_equal_manual_shifts_in_any_row_order(log, read, same):
    named = read(
        log.sample(fraction=1, shuffle=True, seed=0),
        state=["bp", "WARD [-1]"],
        action_proxy=["lab[-1]", "dose[-1]", "outcome[-1]"],
    )
    shifts = pl.col("ward", "lab", "dose", "outcome").shift().over("patient").name.suffix("_1")
    manual = read(
        log.with_columns(shifts).filter(pl.col("day") > 0),
        state=["bp", "ward_1"],
        action_proxy=["lab_1", "dose_1", "outcome_1"],
    )
    assert same(named, manual)
    assert (named.schema.state, named.schema.step_values) == (("bp", "ward[-1]"), (1, 2))
    assert "from its step 2 on" in named.notes[0]


def test_a_range_is_the_last_steps(log, read):
    episodes = read(log, action_proxy="lab[-2:]")
    assert (episodes.horizon, episodes.schema.action_proxy) == (1, ("lab[-1]", "lab[-2]"))
    assert episodes.steps[0].action_proxy.T.tolist() == [at(log, 1, "lab"), at(log, 0, "lab")]
    assert episodes.before["bp[-2]"].to_list() == at(log, 0, "bp")


def test_a_real_column_wins(log, read):
    episodes = read(log.rename({"note": "lab[-1]"}), action_proxy="lab[-1]")
    assert episodes.rows(0)["lab[-1]"].to_list() == at(log, 0, "note")


def test_baselines_stand_in_and_spare_the_lead_in(log, read):
    log = log.with_columns(a=pl.col("patient") + 10, b=pl.col("patient") + 20)
    episodes = read(log, action_proxy=["lab[-2:]", "dose[-1]"], baseline={"lab": "a", "lab[-2]": "b"})
    first, second = episodes.rows(0), episodes.rows(1)
    assert first["lab[-1]"].to_list() == second["lab[-2]"].to_list() == at(log, 0, "a")
    assert first["lab[-2]"].to_list() == at(log, 0, "b")
    assert (first["dose[-1]"].null_count(), second["dose[-1]"].to_list()) == (6, at(log, 0, "dose"))
    assert read(log, action_proxy="lab[-2:]", baseline={"lab": "a"}).horizon == 2


def test_a_state_lag_can_go_without_a_lead_in(log, read, put):
    episodes = read(log, state=["bp", "bp[-1]"], lead_in=0)
    assert [episodes.rows(t)["bp[-1]"].to_list() for t in (0, 1)] == [[None] * 6, at(log, 0, "bp")]
    with pytest.raises(bv.DataError, match=r"'bp\[-1\]': 1 of 18"):
        read(put(log, "bp", 0, None), state="bp[-1]", lead_in=0)


def test_observations(log, read):
    plain = {"state": (), "reward_proxy": (), "action_proxy": (), "observation": "lab"}
    schema = read(log, **plain).schema
    assert (schema.reward_proxy, schema.action_proxy) == (("lab",), ("lab[-1]", "dose[-1]"))
    assert read(log, **plain | {"state": "lab[-1]"}).schema.action_proxy == ("lab[-2]", "dose[-1]")
    further = read(log, **plain | {"action_proxy": "lab[-2:]"})
    assert further.schema.action_proxy == ("lab[-1]", "lab[-2]", "dose[-1]")


def test_short_episodes_and_horizon(log, read, same):
    short = log.filter(pl.col("day") < pl.col("patient").replace_strict({0: 1, 1: 2}, default=3))
    options = {"action_proxy": "lab[-1]", "short_episodes": "censored"}
    episodes = read(short, **options)
    assert episodes.ids.to_list() == [2, 3, 4, 5, 1]
    assert episodes.steps[0].censored.tolist() == [False] * 4 + [True]
    assert "1 stop within the lead-in" in episodes.notes[1]
    cut, direct = episodes.first_steps(1), read(short, horizon=1, **options)
    assert same(cut, direct)
    assert cut.before["bp[-1]"].to_list() == direct.before["bp[-1]"].to_list() == at(log, 0, "bp")[1:]


def test_lags_follow_their_source_in_gaps_and_categories(log, read, put):
    gaps = put(put(log, "lab", 0, None), "outcome", 3, None)  # the lead-in's reward is not needed
    episodes = read(gaps, action_proxy="lab[-1]", missing={"lab": "indicator"})
    assert episodes.steps[0].action_proxy[:, 1].tolist() == [1, 0, 0, 0, 0, 0]
    assert len(read(gaps, action_proxy="lab[-1]", missing="censor")) == 5
    coded = read(log.with_columns(note=pl.col("patient") % 2), action_proxy="note[-1]", categorical="note")
    assert coded.schema.encoded_names("action_proxy") == ("note[-1]=0", "note[-1]=1")


def test_wide_tables_arrays_and_saved_schemas(log, read, same):
    wide = log.pivot("day", index="patient", values=["lab", "dose", "outcome"]).with_columns(start=1.5)
    options = {"action": "dose", "reward": "outcome", "observation": "lab", "baseline": {"lab": "start"}}
    episodes = bv.Episodes.from_wide(wide, action_proxy="outcome[-1]", **options)
    long = log.with_columns(start=1.5)
    assert same(episodes, read(long, state=(), reward_proxy=(), action_proxy="outcome[-1]", **options))
    schema = Schema.from_dict(json.loads(json.dumps(episodes.schema.to_dict())))
    assert schema == episodes.schema
    assert np.array_equal(schema.encode(episodes.rows(1), "action_proxy"), episodes.steps[1].action_proxy)

    x = np.arange(24.0).reshape(4, 3, 2)
    arrays = {"x": x, "a": x[..., 0] > 9, "r": x[..., 0]}
    episodes = bv.Episodes.from_arrays(arrays, action="a", reward="r", reward_proxy="x", action_proxy="x[-1]")
    assert np.array_equal(episodes.steps[1].action_proxy, x[:, 1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"state": "bp[-1]", "action_proxy": "bp[-2:]"}, "two roles"),
        ({"state": "note[-1]"}, "come back as the state"),
        ({"state": "dose[-2]", "action_proxy": "dose[-1]"}, "come back as the state"),
        ({"state": "dose[-2]"}, r"Name 'dose\[-2:\]'"),
        ({"reward_proxy": ["lab", "lab[-1]"]}, "cannot be a reward proxy"),
        ({"reward_proxy": "outcome[-1]"}, "cannot be a reward proxy"),
        ({"reward_proxy": "note[-1]"}, "cannot be a reward proxy"),
        ({"reward_proxy": "bp[-1]"}, "cannot be a reward proxy"),
        ({"observation": "bp"}, "two roles"),
        ({"reward": "outcome[-1]"}, "cannot be an earlier value"),
        ({"action_proxy": "day[-1]"}, "says nothing"),
        ({"action_proxy": "lab[1]"}, "previous step"),
        ({"action_proxy": "lab[-9999999:]"}, "up to 100"),
        ({"action_proxy": "labs[-1]"}, "Did you mean 'lab'"),
        ({"action_proxy": "lab[-3]"}, "too few for a lead-in of 3"),
        ({"action_proxy": "lab[-1]", "horizon": 3}, "too few for a lead-in of 1"),
        ({"action_proxy": "lab[-1]", "lead_in": 0}, "no value at the first step"),
        ({"action_proxy": "lab[-1]", "baseline": {"lab": "bp"}}, "two roles"),
        ({"action_proxy": "lab[-2]", "baseline": {"lab[-2]": "note"}}, "skips"),
        ({"lead_in": -1}, "at least 0"),
    ],
)
def test_refusals(log, read, options, message):
    with pytest.raises(bv.BridgevalError, match=message):
        read(log, **options)
