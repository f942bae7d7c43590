"""Each set-up against a simulated true value, on one log. benchmarks/set_ups.py measures coverage."""

import json
import math

import numpy as np
import polars as pl
import pytest

import bridgeval as bv
from bridgeval.cli import main
from bridgeval.simulate import WORLDS

LINEAR = WORLDS["linear"]
NEVER_TWICE = bv.Policy.from_rule("1 if s0 > -0.5 and action[-1] != 1 else 0")


def assert_near(result, truth, width):
    low, high = result.interval(0.999)
    assert low < truth < high < low + width


@pytest.mark.parametrize("baseline", [False, True])
def test_history_removes_the_confounding(baseline):
    table, roles = LINEAR.table(8000, 3), LINEAR.roles | {"action_proxy": ["w0[-1]", "action[-1]"]}
    if baseline:
        table = table.with_columns(first=pl.col("w0").first().over("episode")).filter(pl.col("step") > 0)
        roles["baseline"] = {"w0": "first"}
    episodes, truth = bv.Episodes.from_frame(table, **roles), LINEAR.value(2, lead_in=1, episodes=200_000)
    result = bv.evaluate(episodes, LINEAR.policy)
    assert_near(result, truth, 0.5)
    assert ("from its step 2 on" in result.summary()) is not baseline
    assert bv.evaluate(episodes, LINEAR.policy, method="fqe").interval(0.999)[1] < truth


@pytest.mark.parametrize("policy", [NEVER_TWICE, bv.Policy.from_rule("s0 > s0[-1]")], ids=repr)
def test_memory(policy):
    result = bv.evaluate(LINEAR.episodes(6000, 3), policy)
    assert_near(result, LINEAR.value(3, policy=policy, episodes=200_000), 0.7)


def test_memory_equals_a_state_named_by_hand_and_survives_saving(tmp_path):
    table = LINEAR.table(1000, 3)
    named = bv.Episodes.from_frame(table, **LINEAR.roles | {"state": ["s0", "s1", "action[-1]"]}, lead_in=0)
    result = bv.evaluate(bv.Episodes.from_frame(table, **LINEAR.roles), NEVER_TWICE)
    assert result.value == pytest.approx(bv.evaluate(named, NEVER_TWICE).value)
    parts = bv.Episodes.from_frame(table, **LINEAR.roles, part_rows=1000)
    assert result.value == pytest.approx(bv.evaluate(parts, NEVER_TWICE).value)
    result.save(tmp_path / "result.npz")
    bridge, rows = bv.load(tmp_path / "result.npz").bridges[1], named.rows(1)
    chosen = ((rows["s0"] > -0.5) & (rows["action[-1]"] != 1)).to_numpy()
    np.testing.assert_allclose(bridge.v(rows), np.where(chosen, bridge.q(rows, 1), bridge.q(rows, 0)))


@pytest.mark.parametrize(
    ("name", "rule"),
    [("machine", None), ("fever", None), ("machine", "1 if w0 != 0 and action[-1] != 1 else 0")],
)
def test_policies_that_read_the_observation(name, rule):
    world = WORLDS[name]
    policy = world.policy if rule is None else bv.Policy.from_rule(rule)
    result = bv.evaluate(world.episodes(20_000, 2), policy)
    assert_near(result, world.value(2, policy=policy, episodes=200_000), 0.5)


def test_lost_rank_widens_the_interval():
    policy = bv.Policy.from_rule("w0 != 0")
    sharp, blurred = (bv.evaluate(WORLDS[n].episodes(20_000, 2), policy) for n in ("machine", "blurred"))
    low, high = blurred.interval()
    assert low < WORLDS["blurred"].value(2, policy=policy, episodes=200_000) < high
    assert high - low > 3 * np.ptp(sharp.interval())


def test_a_stationary_fit_follows_a_sequence_beyond_the_log():
    policy = bv.Policy.from_sequence([0, 0, 0, 1, 1, 1])
    result = bv.evaluate(LINEAR.episodes(8000, 3), policy, stationary=True, horizon=6)
    assert_near(result, LINEAR.value(6, policy=policy, episodes=100_000), 1.5)


def test_the_command_reaches_an_endless_value_from_few_episodes(tmp_path, capsys):
    LINEAR.table(50, 100).write_csv(tmp_path / "log.csv")
    (tmp_path / "study.toml").write_text(
        """log = "log.csv"
        [columns]
        episode = "episode"
        step = "step"
        action = "action"
        reward = "reward"
        state = ["s0", "s1"]
        observation = ["w0"]
        action_proxy = ["z0"]
        horizon = inf
        [settings]
        discount = 0.8
        level = 0.999"""
    )
    line = ["evaluate", "--config", str(tmp_path / "study.toml"), "--always", "1", "--json"]
    assert main(line) == 2
    assert "Add --stationary" in capsys.readouterr().err
    assert main([*line, "--stationary"]) == 0
    low, high = json.loads(capsys.readouterr().out)["interval"]
    assert low < LINEAR.value(50, 0.8, always=1, lead_in=1, episodes=40_000) < high < math.inf


def test_an_endless_value_that_grows_without_bound_is_an_error():
    # The first state column is a balance that earns 30% a step, which a discount of 0.9 does not tame.
    balance = (3 + pl.col("s0").first().over("episode")) * 1.3 ** pl.col("step")
    table = LINEAR.table(1000, 4).with_columns(s0=balance, reward=pl.col("reward") + balance)
    episodes = bv.Episodes.from_frame(table, **LINEAR.roles)
    options = {"method": "2sls", "stationary": True, "horizon": math.inf}
    assert bv.evaluate(episodes, bv.Policy.always(1), discount=0.5, **options).identified
    with pytest.raises(bv.BridgevalError, match="does not converge"):
        bv.evaluate(episodes, bv.Policy.always(1), discount=0.9, **options)
