"""Fitting every step on the transitions of all steps."""

import math

import numpy as np
import polars as pl
import pytest
from estimator_logs import TARGET, assert_near, evaluate, read, simulated

import bridgeval as bv

LINEAR = bv.simulate.Linear()


def test_pooled_two_stage_is_a_literal_fixed_point():
    table, discount = simulated("linear", 200, 6).sort("episode", "step"), 0.7
    one, (s0, s1, w, z, a, r, p, step) = (
        np.ones(len(table)),
        table.select("s0", "s1", "w0", "z0", "action", "reward", "p1", "step").to_numpy().T,
    )
    x, instruments, under_policy = (np.c_[one, s0, s1, *own] for own in ((w, a), (z, a), (w, p)))
    now = np.flatnonzero(step < 5)
    difference = x[now] - discount * under_policy[now + 1]
    theta = np.linalg.solve(instruments[now].T @ difference, instruments[now].T @ r[now])
    result = evaluate(table, method="2sls", stationary=True, horizon=math.inf, discount=discount)
    assert result.value == pytest.approx((under_policy[step == 0] @ theta).mean(), abs=1e-4)


def test_a_long_horizon_approaches_the_endless_one():
    table, options = simulated("linear", 300, 8), {"stationary": True, "discount": 0.6}
    long, endless = (evaluate(table, horizon=horizon, **options) for horizon in (40, math.inf))
    assert long.value == pytest.approx(endless.value, abs=0.1 * endless.stderr)
    assert long.stderr == pytest.approx(endless.stderr, rel=0.1)
    assert_near(endless, LINEAR.value(30, 0.6, episodes=50_000), 0.3)


def test_few_long_episodes_need_pooling_and_the_error_says_so():
    table = simulated("linear", 12, 60)
    with pytest.raises(bv.BridgevalError, match="stationary"):
        evaluate(table)
    assert_near(evaluate(table, stationary=True, horizon=5), LINEAR.value(5, episodes=100_000), 1.5)


def test_rows_of_one_episode_are_not_taken_as_independent():
    table = simulated("linear", 60, 30)
    luck = pl.Series(np.random.default_rng(0).normal(size=60)).gather(table["episode"])
    plain, lasting = (
        bv.evaluate(read(log), TARGET, stationary=True, method="2sls")
        for log in (table, table.with_columns(pl.col("reward") + 2 * luck))
    )
    # Each episode's luck counts 30 times over, so the mean return is uncertain by 30 * 2 / sqrt(60).
    assert math.sqrt(lasting.stderr**2 - plain.stderr**2) == pytest.approx(60 / math.sqrt(60), rel=0.35)


@pytest.mark.parametrize("options", [{"horizon": 4}, {"horizon": math.inf, "stationary": True}], ids=str)
def test_horizons_that_cannot_be_reached_are_refused(options):
    with pytest.raises(bv.BridgevalError, match=r"stationary|discount"):
        evaluate(simulated("linear", 200, 3), **options)
