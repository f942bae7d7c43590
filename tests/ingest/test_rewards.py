"""One outcome for each episode, as studies record it."""

import numpy as np
import polars as pl
import pytest

import bridgeval as bv
from bridgeval.core.shards import fetch

ROUTES = pytest.mark.parametrize("route", [{}, {"part_rows": 6}], ids=["memory", "parts"])
PATIENT, DAY = pl.col("patient"), pl.col("day")
OUTCOME, LAST = PATIENT + 1.0, DAY.max().over("patient") == DAY
LAYOUTS = {
    "repeated": OUTCOME,
    "last": pl.when(LAST).then(OUTCOME),
    "zeros": pl.when(LAST).then(OUTCOME).otherwise(0),
}


def paid(log):
    """The rewards other than zero, by patient and day."""
    steps = ((part.ids, day, step.reward) for part in fetch(log.parts) for day, step in enumerate(part.steps))
    return {(ids[row], day): own for ids, day, rewards in steps for row, own in enumerate(rewards) if own}


@ROUTES
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_final_outcome_is_paid_once_unless_the_episode_is_censored(log, read, layout, route):
    log = log.remove((PATIENT < 2) & (DAY == 2)).with_columns(outcome=LAYOUTS[layout], lost=PATIENT == 0)
    episodes = read(log.reverse(), reward_is="final", short_episodes="censored if lost", **route)
    assert paid(episodes) == {(1, 1): 2, (2, 2): 3, (3, 2): 4, (4, 2): 5, (5, 2): 6}


@ROUTES
def test_either_layout_is_refused_with_its_remedy(log, read, put, route):
    repeated = log.with_columns(outcome=OUTCOME)
    for frame in (repeated, put(repeated, "outcome", 4, None), log.with_columns(outcome=LAYOUTS["last"])):
        with pytest.raises(bv.DataError, match="et reward_is to 'final'"):
            read(frame, **route)
    assert sum(paid(read(repeated, reward_is="per step", **route)).values()) == 3 * 21


@ROUTES
@pytest.mark.parametrize(("rewards", "total"), [(pl.lit(-1), -18), (OUTCOME + (PATIENT == 5) * DAY, 66)])
def test_rewards_that_are_constant_or_so_in_some_episodes_are_summed(log, read, rewards, total, route):
    assert sum(paid(read(log.with_columns(outcome=rewards), **route)).values()) == total


def test_a_missing_outcome_follows_the_choice_for_missing_values(log, read):
    log = log.with_columns(outcome=pl.when(PATIENT > 0).then(OUTCOME))
    episodes = read(log, reward_is="final", missing="censor")
    assert episodes.steps[1].censored.tolist() == [False] * 5 + [True]
    assert len(read(log, reward_is="final", missing="drop")) == 5


@ROUTES
def test_what_contradicts_a_final_outcome_is_refused(log, read, route):
    with pytest.raises(bv.DataError, match=r"patient = 0, day = 0, but .* on that episode's last row"):
        read(log, reward_is="final", **route)
    with pytest.raises(bv.SettingsError, match="reward_is cannot be 'last'"):
        read(log, reward_is="last", **route)
    log = log.with_columns(outcome=OUTCOME)
    with pytest.raises(bv.SettingsError, match="would leave it out"):
        read(log, reward_is="final", horizon=2, **route)
    for options, message in (({"horizon": 2}, "would leave it out"), ({"stationary": True}, "not alike")):
        with pytest.raises(bv.SettingsError, match=message):
            bv.evaluate(read(log, reward_is="final", **route), bv.Policy.always("low"), **options)


def test_wide_tables_and_arrays_take_a_final_outcome():
    roles, expected = {"action": "a", "reward": "y", "reward_is": "final"}, {(0, 1): 3, (1, 1): 4}
    wide = {"a_1": [0, 1], "a_2": [1, 0]}
    for outcomes in ({"y": [3, 4]}, {"y_1": [3, None], "y_2": [3, 4]}):
        assert paid(bv.Episodes.from_wide(wide | outcomes, **roles)) == expected
    assert paid(bv.Episodes.from_arrays({"a": np.eye(2), "y": [3, 4]}, **roles)) == expected
