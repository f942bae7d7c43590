import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import bridgeval as bv
from bridgeval.policies import contest
from bridgeval.policies.applied import apply_policies
from bridgeval.simulate import WORLDS

LINEAR = WORLDS["linear"]
S0, S1, W, Z = pl.col("s0"), pl.col("s1"), pl.col("w0"), pl.col("z0")


@pytest.fixture(scope="module")
def table():
    return LINEAR.table(300, 4)


def verdict(table, chance, stationary=False, **roles):
    table = table.with_columns(p1=0.1 + 0.8 * chance.cast(float)).with_columns(p0=1 - pl.col("p1"))
    episodes = bv.Episodes.from_frame(table, **LINEAR.roles | roles)
    log, (applied,) = apply_policies(episodes, [LINEAR.policy], stationary=stationary)
    return "reads" if applied.reads_reward_proxy else "doubt" if log.notes != episodes.notes else "state"


@pytest.mark.parametrize("name", ["paper", "linear", "curved", "ward", "tabular"])
@pytest.mark.parametrize("stationary", [False, True])
def test_the_screen_alone_passes_the_worlds(monkeypatch, name, stationary):
    monkeypatch.delattr(contest, "held_out_errors")
    episodes = WORLDS[name].episodes(512, 5)
    log, (applied,) = apply_policies(episodes, [WORLDS[name].policy], stationary=stationary)
    assert log is episodes
    assert not applied.reads_reward_proxy


@pytest.mark.parametrize(
    "shape", [S0 * S1 > 0, S0**2 + S1**2 < 1, (3 * S0).sin().abs(), S0 * pl.col("step") > S1]
)
def test_proxies_that_mirror_the_policy_raise_no_alarm(table, shape):
    mirrored = table.with_columns(w0=W + 2 * shape.cast(float), z0=Z - 2 * shape.cast(float))
    assert verdict(mirrored, shape) == "state"


@pytest.mark.parametrize(
    "shape", [S0 + W > 0, W.abs() < 0.7, S0 * W > 0, (4 * W).sin() ** 2, (S0 + W / 10).tanh() / 2 + 0.5]
)
def test_the_reward_proxy_is_found(table, shape):
    assert verdict(table, shape) == "reads"


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        (Z.abs() < 0.7, "action proxy, such as 'z0'"),
        (W * Z > 0, "action proxy"),
        ((S0 > 0) & (pl.col("action").shift(fill_value=0).over("episode") == 0), r"'action\[-1\]'.*Add"),
        (S0.shift(fill_value=0).over("episode") < S0, r"'s0\[-1\]'"),
    ],
)
def test_the_action_proxy_and_a_forgotten_past_are_refused(table, shape, message):
    with pytest.raises(bv.PolicyError, match=message):
        verdict(table, shape)


def test_a_past_that_is_in_the_state_is_fine_but_not_as_action_proxy(table):
    shape = (S0 > 0) & (pl.col("action").shift(fill_value=0).over("episode") == 0)
    assert verdict(table, shape, state=["s0", "s1", "action[-1]"], lead_in=0) == "state"
    with pytest.raises(bv.PolicyError, match="Move what the policy reads"):
        verdict(table, shape, action_proxy=["z0", "action[-1]"])


def test_a_fixed_state_and_a_log_that_follows_the_policy_do_not_implicate_the_past(table):
    fixed = table.with_columns(pl.col("s0", "s1").first().over("episode"))
    shape = (40 * S0 * S1).sin() > 0
    assert verdict(fixed.with_columns(action=shape.cast(int)), shape) == "state"


def test_the_step_matters_only_to_a_stationary_fit():
    table, shape = LINEAR.table(20, 250), (S0 > 0) & (pl.col("step") % 7 < 5)
    assert verdict(table, shape) == "state"
    with pytest.raises(bv.PolicyError, match=r"depends on the step.*leave out stationary"):
        verdict(table, shape, stationary=True)


def test_an_unrecorded_input_is_reported_as_a_doubt(table):
    noise = pl.Series(np.random.default_rng(0).normal(size=len(table)))
    assert verdict(table.with_columns(noise=noise), W + pl.col("noise") > 0) == "doubt"


@pytest.mark.parametrize("roles", [{}, {"part_rows": 2000}, {"episode": None, "step": None}])
def test_large_logs_are_sampled_whatever_their_units_and_order(roles):
    table = LINEAR.table(3000, 2).with_columns(band=W.abs() < 0.7, plain=S0 * S1 > 0)
    table = table.with_columns(w0=1e9 - 1e5 * W, s0=S0 * 1e-9).sort("band")
    assert verdict(table, pl.col("band"), **roles) == "reads"
    assert verdict(table, pl.col("plain"), **roles) == "state"


def test_columns_that_copy_the_logged_action_are_refused(table):
    copied = table.with_columns(p1=pl.col("action"), p0=1 - pl.col("action"))
    with pytest.raises(bv.PolicyError, match="repeats the logged action"):
        bv.evaluate(bv.Episodes.from_frame(copied, **LINEAR.roles), LINEAR.policy)


def test_a_log_that_raises_no_alarm_does_not_load_scikit_learn():
    code = (
        "import sys, bridgeval as bv; from bridgeval.policies.applied import apply_policies; "
        "world = bv.simulate.WORLDS['paper']; "
        "apply_policies(world.episodes(200, 2), [world.policy], stationary=False); "
        "sys.exit('sklearn' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_an_empty_state_in_a_stationary_fit(table):
    assert verdict(table, W > 0, stationary=True, state=[]) == "reads"
