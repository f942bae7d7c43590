import itertools

import numpy as np
import polars as pl
import pytest

import bridgeval as bv
from bridgeval.simulate import WORLDS, Linear, choose


@pytest.mark.parametrize("name", WORLDS)
def test_a_log_is_seeded_and_carries_its_policy(name):
    world = WORLDS[name]
    table = world.table(200, 3, seed=1)
    assert table.equals(world.table(200, 3, seed=1))
    assert not table.equals(world.table(200, 3, seed=2))
    episodes = world.episodes(200, 3, seed=1)
    assert (len(episodes), episodes.horizon) == (200, 3)
    for step, probabilities in zip(episodes.steps, world.policy.probabilities(episodes), strict=True):
        read = step.reward_proxy[:, 0] if world.lead_in else step.state
        if name in ("machine", "blurred"):
            read = step.reward_proxy.argmax(axis=1)
        np.testing.assert_allclose(
            probabilities, world.target(read.astype(int) if name == "tabular" else read)
        )


def test_the_linear_value_matches_its_closed_form():
    # Always taking action 1, the means of the state and the hidden state follow a linear recursion.
    first = second = hidden = expected = 0.0
    for step in range(4):
        expected += 0.9**step * (0.5 + 0.5 * first + 0.3 * second - 1.2 * hidden)
        first, second, hidden = 0.5 * first + 0.3 * hidden, 0.5 * second + 0.2, 0.6 * hidden - 0.2
    value = WORLDS["linear"].value(4, discount=0.9, always=1, episodes=100_000)
    assert 0 < value.stderr < 0.02
    assert abs(value - expected) < 4 * value.stderr


def test_the_tabular_value_matches_enumeration():
    mass, expected = np.full((3, 2), 1 / 6), 0.0
    for _ in range(3):
        following = np.zeros((3, 2))
        for state, hidden, action in itertools.product(range(3), range(2), range(2)):
            taken = [0.9, 0.8, 0.3][state]
            weight = mass[state, hidden] * (taken if action else 1 - taken)
            expected += weight * (0.7 - 0.55 * hidden + action * [0.2, 0.05, -0.1][state])
            move, high = 0.2 + 0.4 * hidden + 0.2 * action, 0.3 + 0.5 * hidden - 0.2 * action
            following[[state, (state + 1) % 3]] += weight * np.outer([1 - move, move], [1 - high, high])
        mass = following
    value = WORLDS["tabular"].value(3, episodes=100_000)
    assert abs(value - expected) < 4 * value.stderr


@pytest.mark.parametrize("name", ["machine", "blurred"])
def test_a_policy_with_memory_that_reads_the_gauge_matches_enumeration(name):
    world, logged = WORLDS[name], np.array([0.25, 0.35, 0.8])
    shows_fault, output = np.array([0.2, 0.9, 0.9]), np.array([[2, 1, -1], [1, 2, 0]])
    taken, expected = np.array([1 - logged, logged]) / 3, 0.0  # by action and condition
    for step in range(3):
        mass = np.einsum("au,auv->av", taken, world.transitions)
        taken = np.array([mass.sum(0) - mass[0] * shows_fault, mass[0] * shows_fault])
        expected += 0.9**step * (taken * output).sum()
    policy = bv.Policy.from_rule("1 if w0 != 0 and action[-1] != 1 else 0")
    value = world.value(3, 0.9, policy=policy, episodes=100_000)
    assert abs(value - expected) < 4 * value.stderr
    assert np.linalg.matrix_rank(np.vstack(world.transitions)) == (2 if name == "blurred" else 3)


def test_a_lead_in_follows_the_log_and_conditions_on_getting_past_it():
    class Logged(type(WORLDS["ward"])):
        def observe(self, rng, state, hidden):
            return super().observe(rng, state, hidden)._replace(logged_action=np.full(len(state), 2))

    world = Logged()
    value = world.value(1, always=2, lead_in=2, episodes=50_000)
    assert abs(value - world.table(50_000, 3).filter(step=2)["reward"].mean()) < 6 * value.stderr


def test_a_sequence_and_drift():
    plain, policy = WORLDS["linear"], bv.Policy.from_sequence([0, 1, 1])
    lost = plain.value(3, policy=policy, episodes=500) - WORLDS["drifting"].value(
        3, policy=policy, episodes=500
    )
    assert lost == pytest.approx(0.1 + 0.2)


def test_the_papers_proxies_have_its_law():
    rows = WORLDS["paper"].table(40_000, 1).filter(action=1)
    noise = rows.select(pl.col("z0", "w0") - (pl.col("s0") + pl.col("s1")) / 2).to_numpy()
    np.testing.assert_allclose(noise.mean(axis=0), [0.5, -0.25], atol=0.03)
    np.testing.assert_allclose(np.cov(noise.T), [[1, 0.25], [0.25, 1]], atol=0.04)


def test_ended_stays_have_no_later_rows():
    stays = WORLDS["ward"].table(500, 5).group_by("episode").agg(pl.len(), pl.col("step").max())
    assert (stays["len"] == stays["step"] + 1).all()
    assert set(stays["len"]) == {1, 2, 3, 4, 5}


def test_proxy_strength_leaves_the_value_alone():
    assert Linear(proxy_strength=0).value(2, episodes=1000) == Linear().value(2, episodes=1000)


def test_choose_follows_the_probabilities():
    drawn = choose(np.random.default_rng(0), np.tile([0.2, 0, 0.5, 0.3], (20_000, 1)))
    np.testing.assert_allclose(np.bincount(drawn) / 20_000, [0.2, 0, 0.5, 0.3], atol=0.015)


@pytest.mark.parametrize(
    "keywords", [{"horizon": 0}, {"horizon": 1, "always": 2}, {"horizon": 1, "seed": -1}]
)
def test_senseless_settings_are_refused(keywords):
    with pytest.raises(bv.SettingsError):
        WORLDS["linear"].value(**keywords)
