"""Logs that look certain and are not: outcomes too rare to show, and columns that repeat others."""

import numpy as np
import polars as pl
import pytest
from estimator_logs import ALWAYS, decisions, evaluate, read, simulated

import bridgeval as bv


def seldom_treated(seed, risk):
    """About 40 of 500 rows take action 1, which leaves the risk as it is."""
    rng = np.random.default_rng(seed)
    action, event = rng.random((2, 500)) < [[0.08], [risk]]
    return decisions(500, seed).with_columns(action=action.astype(int), reward=event)


@pytest.mark.parametrize("method", ["proximal", "fqe"])
@pytest.mark.parametrize("risk", [0.005, 0.02, 0.06])
def test_an_action_with_few_events_is_not_taken_for_safe(method, risk):
    runs = [bv.compare(read(seldom_treated(seed, risk)), ALWAYS, method=method) for seed in range(50)]
    for estimates, truth in (
        ([r["one"] for r in runs], risk),
        ([r.difference("one", "zero") for r in runs], 0),
    ):
        low, high = np.array([estimate.interval() for estimate in estimates]).T
        assert np.mean((low <= truth) & (truth <= high)) >= 0.9
        assert np.median(high - low) < 0.35


def test_the_value_stays_within_the_declared_range():
    runs = [evaluate(seldom_treated(seed, 0.01), ALWAYS["one"], reward_range=(0, 1)) for seed in range(20)]
    assert min(run.value for run in runs) == 0
    assert all(run.interval()[0] <= run.value <= run.interval()[1] for run in runs)


@pytest.mark.parametrize("method", ["proximal", "2sls"])
def test_one_measurement_cannot_be_both_proxies(method):
    table = simulated("linear", 500, 2).with_columns(z0=(10 * pl.col("w0") + 3).round(1))
    result = evaluate(table, method=method)
    assert result.interval() == (-np.inf, np.inf)
    assert result.obstacles[0].kind == "copied proxies"


def test_a_column_that_repeats_the_reward():
    table, copy = simulated("linear", 500, 2), (5 - 3 * pl.col("reward")).round(2)
    assert not evaluate(table).notes
    for name in ("s1", "w0"):
        assert f"{name!r}, named as" in evaluate(table.with_columns(copy.alias(name))).summary()
    with pytest.raises(bv.DataError, match="'z0', named as action_proxy, repeats the reward"):
        evaluate(table.with_columns(z0=copy))


@pytest.mark.parametrize("scale", [1e-200, 1e300])
def test_rewards_beyond_arithmetic_are_refused(scale):
    with pytest.raises(bv.DataError, match="other units"):
        evaluate(simulated("linear", 200, 1).with_columns(pl.col("reward") * scale))
