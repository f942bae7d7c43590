"""Degenerate logs get the right answer or an honest refusal, without warnings or failed solves."""

import numpy as np
import polars as pl
import pytest
from estimator_logs import ALWAYS, METHODS, assert_near, decisions, evaluate, read, simulated

import bridgeval as bv

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.parametrize("method", METHODS)]

LOG = simulated("linear", 400, 2)


def assert_value(result, expected, slack):
    """The published estimator shrinks even a constant, so it only has to come close."""
    assert result.summary()
    if result.method == "paper":
        assert result.value == pytest.approx(expected, abs=0.3 + 0.15 * abs(expected))
    else:
        assert result.identified, result.obstacles
        assert result.value == pytest.approx(expected, abs=slack)


def test_one_action(method):
    table = LOG.with_columns(action=1)
    result = evaluate(table, ALWAYS["one"], method=method)
    assert_value(result, result.logged_value, 0.02)
    if method != "paper":
        returns = table.group_by("episode").agg(pl.sum("reward"))["reward"]
        assert result.stderr == pytest.approx(returns.std() / 20, rel=0.1)


@pytest.mark.parametrize("state", [{}, {"s0": 7.0}], ids=["no state", "constant state"])
def test_empty_state(method, state):
    table = decisions(2000).drop("s0", "s1").with_columns(**state)
    expected = table.filter(action=1)["reward"].mean() if method == "fqe" else 1
    assert_value(evaluate(table, ALWAYS["one"], method=method), expected, 0.25)


@pytest.mark.parametrize("reward", [0.0, 2.5])
def test_constant_rewards(method, reward):
    result = evaluate(LOG.with_columns(reward=reward), method=method)
    assert_value(result, 2 * reward, 1e-6)
    if reward or method == "2sls":
        assert method == "paper" or result.stderr < 1e-6
    elif method != "paper":  # no event in some hundreds of rows does not rule them out
        assert 3 / len(LOG) < result.interval()[1] < 30 / len(LOG)


def test_reward_at_the_last_step_only(method):
    table = LOG.with_columns(reward=(pl.col("step") == 1) & (pl.col("s1") > 0))
    result = evaluate(table, method=method)
    assert_value(result, 0.5, 0.15)
    assert result.contributions[0] == pytest.approx(0, abs=0.05)


def test_noise_free_rewards(method):
    table = decisions(500).with_columns(reward=2 * pl.col("action") + pl.col("s0"))
    found = bv.compare(read(table), ALWAYS, method=method)
    assert_value(found["one"], 2 + table["s0"].mean(), 1e-3)
    if method != "paper":
        assert found.difference("one", "zero").interval() == pytest.approx((2, 2), abs=0.01)


def test_25_actions(method):
    action = np.random.default_rng(1).integers(25, size=1500)
    table = decisions(1500).with_columns(
        action=action, reward=pl.col("s1") + 0.3 * pl.col("w0") + action / 12
    )
    uniform = bv.Policy.always(0).with_epsilon(1)
    assert_value(evaluate(table, uniform, method=method), table["reward"].mean(), 0.02)


@pytest.mark.parametrize("constant", [["w0"], ["z0"], ["w0", "z0"]], ids=str)
def test_constant_proxy(method, constant):
    result = evaluate(LOG.with_columns(**dict.fromkeys(constant, 3.0)), method=method)
    assert result.identified == (method == "fqe")
    assert np.isfinite(result.value)
    assert result.summary()


def test_proxy_that_copies_the_state(method):
    result = evaluate(LOG.with_columns(z0=pl.col("s0") - pl.col("s1")), method=method)
    assert result.identified == (method == "fqe")


def test_proxies_with_hardly_any_noise(method):
    noise = pl.Series(np.random.default_rng(1).normal(0, 0.03, 1000))
    table = decisions(1000).with_columns(z0=pl.col("w0") + noise, reward=pl.col("action") + pl.col("w0"))
    expected = table.filter(action=1)["reward"].mean() if method == "fqe" else 1 + table["w0"].mean()
    assert_value(evaluate(table, ALWAYS["one"], method=method), expected, 0.05)


@pytest.mark.parametrize("absent", [0, 2])
def test_action_missing_at_a_step_that_the_policy_avoids(method, absent):
    # The same log with and without a third action, which only the first step of a few episodes has.
    table = simulated("linear", 1000, 2).with_columns(pl.col("action") + (absent == 0))
    rare = (pl.col("step") == 0) & (pl.col("episode") < 20)
    policy = bv.Policy.always(1)
    expected = evaluate(table, policy, method=method)
    table = table.with_columns(action=pl.when(rare).then(absent).otherwise("action"))
    result = evaluate(table, policy, method=method)
    assert_value(result, expected.value, 0.1)
    assert np.isnan(result.bridges[1].q(table, absent)).all()
    assert np.isfinite(result.bridges[1].v(table)).all()


def test_action_logged_once(method):
    table = decisions(600).with_columns(action=pl.when(pl.int_range(600) == 0).then(2).otherwise("action"))
    found = bv.compare(read(table), {"rare": bv.Policy.always(2), "one": ALWAYS["one"]}, method=method)
    assert not found["rare"].identified
    if method == "proximal":
        assert_near(found["one"], 1, 0.2)


def test_smallest_log_allowed(method):
    for seed in range(10):
        result = evaluate(decisions(16, seed), method=method)
        assert np.isfinite(result.value)
        assert result.stderr > 0.1
        assert result.summary()


def test_one_wild_outlier_in_the_state(method):
    table = decisions(1000).with_columns(
        s2=pl.when(pl.int_range(1000) == 3).then(1e9).otherwise(pl.col("s1") ** 2)
    )
    assert_value(evaluate(table, method=method), evaluate(table.drop("s2"), method=method).value, 0.1)


def test_a_single_cluster_is_refused(method):
    with pytest.raises(bv.DataError, match="site"):
        bv.evaluate(read(LOG.with_columns(site=pl.lit("a")), cluster="site"), ALWAYS["one"], method=method)
