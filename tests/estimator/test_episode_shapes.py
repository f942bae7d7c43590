"""Censoring, endings, clusters and horizons, against simulated true values."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from estimator_logs import ALWAYS, METHODS, assert_near, decisions, evaluate, read, simulated, target_of
from scipy.special import expit

import bridgeval as bv


@cache
def truth(world, horizon, discount=1.0):
    return bv.simulate.WORLDS[world].value(horizon, discount, episodes=100_000)


def cut_off(table, chance):
    """Drop what follows each row with the given chance. `lost` marks the last row of such an episode."""
    last = pl.col("step") == pl.col("step").max().over("episode")
    drawn = pl.Series(np.random.default_rng(1).random(len(table)) < chance)
    table = table.with_columns(lost=~last & drawn)
    return table.filter(pl.col("lost").cum_sum().over("episode") == pl.col("lost").cast(pl.UInt32))


CHANCES = {
    "at random": lambda log: 0.3,
    "by state and action": lambda log: expit(log["s0"] + log["action"] - 1.5).to_numpy(),
    "by reward and proxies": lambda log: expit(
        0.5 * (log["w0"] + log["z0"] - log["reward"]) - 1.5
    ).to_numpy(),
}


@pytest.mark.parametrize("cause", CHANCES)
def test_censored_episodes_keep_their_future(cause):
    full = simulated("linear", 5000, 3).with_columns(pl.col("reward") + 3)
    table, value = cut_off(full, CHANCES[cause](full)), truth("linear", 3, 0.9) + 3 * 2.71
    result = bv.evaluate(read(table, short_episodes="censored"), target_of(table), discount=0.9)
    assert_near(result, value, 0.15)
    assert result.stderr > evaluate(full, discount=0.9).stderr
    assert result.logged_value is None
    assert result.contributions.sum() == pytest.approx(result.value)
    assert evaluate(table, discount=0.9).value < value - 0.7  # taking them for endings


@pytest.mark.parametrize("cause", CHANCES)
def test_censoring_mixed_with_endings(cause):
    # An episode is cut off only if it would have gone on, as when follow-up is lost between visits.
    full = simulated("ward", 5000, 3)
    table = cut_off(full, CHANCES[cause](full))
    result = bv.evaluate(read(table, short_episodes="censored if lost"), target_of(table))
    assert_near(result, truth("ward", 3), 0.1)


@pytest.mark.parametrize("method", METHODS[1:])
def test_other_methods_agree_with_themselves_on_the_uncut_log(method):
    full = simulated("linear", 1500, 2).with_columns(pl.col("reward") + 2)
    cut = read(cut_off(full, 0.3), short_episodes="censored")
    found = bv.evaluate(cut, target_of(full), method=method)
    assert found.value == pytest.approx(evaluate(full, method=method).value, abs=0.25)  # endings lose 0.75


def test_a_region_in_which_every_episode_is_cut_off():
    full = simulated("linear", 2000, 2)
    table = cut_off(full, (full["s0"] > 0.5).to_numpy())
    result = bv.evaluate(read(table, short_episodes="censored"), target_of(table))
    assert not result.identified
    assert "cut off where 's0'" in result.summary()


def copies(table, count):
    parts = [
        table.with_columns(patient="episode", episode=pl.col("episode") * count + i) for i in range(count)
    ]
    return pl.concat(parts)


@pytest.mark.parametrize("method", ["proximal", "2sls", "fqe"])
def test_copied_episodes_do_not_shrink_the_standard_error(method):
    table = simulated("linear", 600, 2)
    once, copied = bv.compare(read(table), ALWAYS, method=method), copies(table, 4)
    grouped = bv.compare(read(copied, cluster="patient"), ALWAYS, method=method)
    # Undeclared copies also pass noise off as terms, which would blur the contrast.
    plain = {} if method == "2sls" else {"screening": False}
    ungrouped = bv.compare(read(copied), ALWAYS, method=method, **plain)
    for pick in (lambda found: found["one"], lambda found: found.difference("one", "zero")):
        assert 0.9 < pick(grouped).stderr / pick(once).stderr < 1.4
        assert pick(ungrouped).stderr < 0.6 * pick(grouped).stderr


def test_copies_do_not_make_noise_proxies_look_strong():
    refused = 0
    for seed in range(10):
        table = decisions(300, seed, strength=0).with_row_index("episode").with_columns(step=0)
        refused += not bv.evaluate(read(copies(table, 8), cluster="patient"), ALWAYS["one"]).identified
    assert refused >= 8


def test_clusters_of_one_change_nothing():
    table = simulated("ward", 500, 2).with_columns(patient=-pl.col("episode"))
    grouped = bv.evaluate(read(table, cluster="patient"), target_of(table))
    assert grouped.interval() == pytest.approx(evaluate(table).interval())


@pytest.mark.parametrize("method", METHODS)
def test_horizon_is_the_same_as_a_shorter_log(method):
    table = simulated("ward", 300, 4)
    found, expected = (
        evaluate(table, horizon=2, method=method),
        evaluate(table.filter(pl.col("step") < 2), method=method),
    )
    assert len(found.bridges) == 2
    assert (found.value, found.stderr) == pytest.approx((expected.value, expected.stderr))


def test_no_discount_for_the_future_leaves_the_first_step():
    table = simulated("linear", 500, 3)
    assert evaluate(table, discount=0).interval() == pytest.approx(evaluate(table, horizon=1).interval())


@pytest.mark.parametrize("world", ["linear", "ward"])
def test_contributions_are_each_steps_mean_reward(world):
    # A reward that grows with the step tells the steps apart; Ward's endings would change its true value.
    bonus = 3.0 * (world == "linear")
    table = simulated(world, 6000, 3).with_columns(pl.col("reward") + bonus * pl.col("step"))
    result = evaluate(table, discount=0.7)
    expected = np.diff([0, *(truth(world, steps, 0.7) for steps in (1, 2, 3))])
    expected += bonus * np.arange(3) * 0.7 ** np.arange(3)
    assert result.contributions.sum() == pytest.approx(result.value)
    assert_near(result, expected.sum(), 0.1)
    np.testing.assert_allclose(result.contributions, expected, atol=2.5 * result.stderr)


def test_contributions_stay_among_the_rewards_over_a_long_horizon():
    for seed in range(3):
        contributions = evaluate(simulated("paper", 512, 48, seed)).contributions
        assert 0 < contributions.min() < contributions.max() < 1


def test_logged_value_is_the_mean_discounted_return():
    table = simulated("ward", 200, 3)
    expected = (table["reward"] * 0.5 ** table["step"]).sum() / 200
    assert evaluate(table, discount=0.5, method="2sls").logged_value == pytest.approx(expected)
