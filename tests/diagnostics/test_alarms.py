"""The tests keep quiet on valid logs and speak up on broken ones. benchmarks/ measures how often."""

import numpy as np
import pytest
from scipy.special import expit

import bridgeval as bv
from bridgeval.diagnostics.drift import drift_p_values
from bridgeval.estimator.settings import Settings

ALWAYS = bv.Policy.always(1)


def log(seed, rows=2000, signal=1.0, z_pays=0.0, w_drives=0.0, steep=0.0):
    rng = np.random.default_rng(seed)
    s, u, *noise = rng.standard_normal((7, rows))
    w, w2, z, z2 = signal * u + 0.7 * np.array(noise[:4])
    action = (rng.random(rows) < expit(u + z / 3 + w_drives * w + steep * s)).astype(int)
    reward = action * (1 + s) - u + z_pays * z + noise[4] / 2
    columns = {"s": s, "w": w, "w2": w2, "z": z, "z2": z2, "a": action, "r": reward}
    roles = {"state": "s", "reward_proxy": ["w", "w2"], "action_proxy": ["z", "z2"]}
    return bv.Episodes.from_frame(columns, action="a", reward="r", **roles)


@pytest.fixture(scope="module")
def valid():
    return [bv.diagnose(log(seed), ALWAYS) for seed in range(40)]


def test_p_values_on_valid_logs_are_neither_small_nor_all_large(valid):
    for name in ("bridge_equation", "spare_proxies"):
        p = np.array([each[name].figure for each in valid])
        assert np.mean(p < 0.05) <= 0.15
        assert 0.35 < p.mean() < 0.7


@pytest.mark.parametrize(
    ("fault", "check"),
    [
        ({"z_pays": 0.6}, "bridge_equation"),
        ({"w_drives": 1.0}, "spare_proxies"),
        ({"signal": 0.0}, "proxy_strength"),
        ({"steep": 5.0}, "overlap"),
    ],
)
def test_each_fault_is_found_by_its_check(valid, fault, check):
    # A test at the 5% level speaks up on one valid log in twenty, so no single log must pass.
    assert np.mean([found[check].status != "fine" for found in valid]) <= 0.15
    assert {bv.diagnose(log(seed, **fault), ALWAYS)[check].status for seed in range(5)} == {"problem"}


def test_noise_for_proxies_earns_no_reassurance():
    found = bv.diagnose(log(0, signal=0.0), ALWAYS)
    for name in ("bridge_equation", "effective_sample", "influence", "confounding", "regularisation"):
        assert found[name].status == "unavailable"
    assert found.to_dict()["confounding"]["value"] is None


def test_fqe_is_told_that_it_is_confounded():
    found = bv.diagnose(log(0), ALWAYS, method="fqe")
    assert found["confounding"].status == found["bridge_equation"].status == "problem"
    assert "understate" in found["confounding"].verdict


class Restless(bv.simulate.Linear):
    def advance(self, rng, step, state, hidden, action):
        outcome = super().advance(rng, step, state, hidden, action)
        return outcome._replace(state=outcome.state + 0.3 * step * action[:, None])


class Steepening(bv.simulate.Linear):
    def advance(self, rng, step, state, hidden, action):
        outcome = super().advance(rng, step, state, hidden, action)
        return outcome._replace(reward=outcome.reward + 0.15 * step * state[:, 1])


class Ageing(bv.simulate.Linear):
    def advance(self, rng, step, state, hidden, action):
        outcome = super().advance(rng, step, state, hidden, action)
        return outcome._replace(ended=rng.random(len(state)) < 0.05 * step)


@pytest.mark.parametrize(
    ("world", "verdict"),
    [
        (bv.simulate.Linear(), "no trend"),
        (bv.simulate.Paper(), "no trend"),  # its states spread out over time, under unchanging rules
        (bv.simulate.Drifting(rate=0.2), "rewards"),
        (Steepening(), "rewards"),
        (Ageing(), "endings change"),
        (Restless(), "transitions change"),
    ],
)
def test_drift_is_a_problem_for_a_pooled_fit_only(world, verdict):
    episodes = world.episodes(600, 6)
    pooled, apart = (bv.diagnose(episodes, world.policy, stationary=flag)["drift"] for flag in (True, False))
    assert verdict in pooled.verdict
    assert pooled.status == ("fine" if verdict == "no trend" else "problem")
    assert (apart.status, apart.figure) == ("fine", pooled.figure)


def test_states_that_spread_for_many_steps_are_no_drift():
    logs = (bv.simulate.Paper().episodes(300, 64, seed) for seed in range(4))
    assert min(p for each in logs for p in drift_p_values(each, Settings()).values()) > 0.005


def table_with(fault):
    rng = np.random.default_rng(0)
    s, u, *noise = rng.standard_normal((5, 4000))
    action = rng.random(len(s)) < expit(u)
    action &= (np.abs(s) > 0.5) | (fault != "hole")
    z = np.where(action & (fault == "flat"), 0, u + noise[0])
    return {"s": s, "a": action.astype(int), "w": u + noise[1], "z": z, "r": action - u + noise[2]}


@pytest.mark.parametrize(("fault", "check"), [("hole", "overlap"), ("flat", "proxy_strength")])
def test_no_check_approves_of_what_the_estimator_refused(fault, check):
    roles = {"action": "a", "reward": "r", "state": "s", "reward_proxy": "w", "action_proxy": "z"}
    found = bv.diagnose(bv.Episodes.from_frame(table_with(fault), **roles), ALWAYS)
    assert not found.result.identified
    assert found[check].status == "problem"
