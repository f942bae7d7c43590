"""Tabular logs without sampling error, against values found by dynamic programming."""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest
from estimator_logs import evaluate, read

import bridgeval as bv

TAKES_ONE = np.array([0.9, 0.3])  # the target policy, by state


class Process(NamedTuple):
    """Binary state, hidden state and action. Each part is a function of the three."""

    reward: Callable
    next_state: Callable
    next_hidden: Callable
    ends: Callable


INTERACTING = Process(
    reward=lambda s, u, a: 1 - 2 * u + a * (1 - s + 0.5 * u) + s * u,
    next_state=lambda s, u, a: s ^ a,
    next_hidden=lambda s, u, a: np.where(a, 0.5, u),
    ends=lambda s, u, a: 0.5 * u * (1 - a),
)
ADDITIVE = Process(
    reward=lambda s, u, a: 1 - 2 * u + 0.7 * a + 0.4 * s,
    next_state=lambda s, u, a: a,
    next_hidden=lambda s, u, a: 0.25 + 0.5 * u + 0 * a,
    ends=lambda s, u, a: 0.0 * u,
)


def deal(chance, past, *given):
    """Ones in exactly the given share of every group of rows that agree on `given`.

    Within a group they are spread evenly over the rows' `past`, so they say next to nothing about it.
    """
    group, ones = sum(column << place for place, column in enumerate(given)), np.zeros(len(chance), int)
    order = np.lexsort(past)
    for code in np.unique(group):
        rows = order[group[order] == code]
        assert (chance[rows[0]] * len(rows)).is_integer(), "the log is too small for exact frequencies"
        ones[rows] = np.diff(np.floor(np.arange(len(rows) + 1) * chance[rows[0]]))
    return ones


def exact_log(process, horizon, episodes=16_384):
    """Every frequency that a bridge equation involves equals its probability."""
    episode = np.arange(episodes)
    s, u, before, steps = episode % 2, episode // 2 % 2, [], []
    past = [s, u]
    for step in range(horizon):
        w = deal(0.25 + 0.5 * u, past, s, u, *before)
        z = deal(0.25 + 0.5 * u, past, s, u, w)
        a = deal(0.25 + 0.5 * u, past, s, u, w, z)
        columns = {"episode": episode, "step": step, "action": a, "reward": process.reward(s, u, a)}
        columns |= {"s0": s, "w0": w, "z0": z, "p0": 1 - TAKES_ONE[s], "p1": TAKES_ONE[s]}
        steps.append(pl.DataFrame(columns))
        if step + 1 < horizon:
            past = [*past, w, s, u, z, a]
            goes_on = deal(process.ends(s, u, a), past, s, u, z, a) == 0
            episode, s, u, z, a, *past = (column[goes_on] for column in (episode, s, u, z, a, *past))
            before = [s, u, z, a]
            s, u = process.next_state(s, u, a), deal(process.next_hidden(s, u, a), past, *before)
    return pl.concat(steps)


def true_rewards(process, horizon, discount):
    """Each step's discounted mean reward, from the distribution of (state, hidden state)."""
    mass, rewards = np.full((2, 2), 0.25), np.zeros(horizon)
    for step in range(horizon):
        following = np.zeros((2, 2))
        for s, u, a in product(range(2), repeat=3):
            chance = mass[s, u] * (TAKES_ONE[s] if a else 1 - TAKES_ONE[s])
            rewards[step] += discount**step * chance * process.reward(s, u, a)
            rises, goes_on = process.next_hidden(s, u, a), 1 - process.ends(s, u, a)
            following[process.next_state(s, u, a)] += chance * goes_on * np.array([1 - rises, rises])
        mass = following
    return rewards


def cells(rows):
    """One flag for each combination of the binary inputs."""
    return np.eye(2 ** rows.shape[1])[(rows @ 2 ** np.arange(rows.shape[1])).astype(int)]


CASES = pytest.mark.parametrize(("horizon", "discount"), [(1, 1.0), (2, 1.0), (3, 0.8)])


def test_dynamic_programme_agrees_with_a_sum_by_hand():
    # Action 0 earns 0 in state 0 and 0.5 in state 1; action 1 adds 1.25 and 0.25.
    assert true_rewards(INTERACTING, 1, 1.0)[0] == pytest.approx((0.9 * 1.25 + 0.5 + 0.3 * 0.25) / 2)


@CASES
def test_default_finds_the_value_and_each_step_of_it(horizon, discount):
    result = evaluate(exact_log(INTERACTING, horizon), discount=discount)
    truth = true_rewards(INTERACTING, horizon, discount)
    # The penalties stay, so a little shrinkage does: it must be small beside the interval.
    assert result.identified
    assert abs(result.value - truth.sum()) < min(0.01, result.stderr / 4)
    np.testing.assert_allclose(result.contributions, truth, atol=0.01)


@CASES
def test_paper_is_exact_in_a_saturated_space(horizon, discount):
    options = {"bridge_space": cells, "instrument_space": cells, "penalty": 1e-2}
    result = evaluate(exact_log(INTERACTING, horizon), method="paper", discount=discount, **options)
    np.testing.assert_allclose(result.contributions, true_rewards(INTERACTING, horizon, discount), atol=1e-5)


@CASES
def test_2sls_is_exact_when_the_action_enters_additively(horizon, discount):
    result = evaluate(exact_log(ADDITIVE, horizon, 65_536), method="2sls", discount=discount)
    np.testing.assert_allclose(result.contributions, true_rewards(ADDITIVE, horizon, discount), atol=1e-6)


@CASES
def test_fqe_finds_the_confounded_tabular_answer(horizon, discount):
    table = exact_log(INTERACTING, horizon)
    future = np.zeros(table["episode"].max() + 1)
    for step in reversed(range(horizon)):
        episode, s, a, r = table.filter(step=step).select("episode", "s0", "action", "reward")
        episode, s, a, r = (column.to_numpy() for column in (episode, s, a, r))
        y = r + discount * future[episode]
        q = np.array([[y[(s == i) & (a == j)].mean() for j in range(2)] for i in range(2)])
        future = np.zeros_like(future)
        future[episode] = (q[:, 0] + TAKES_ONE * (q[:, 1] - q[:, 0]))[s]
    value = evaluate(table, method="fqe", discount=discount).value
    assert value == pytest.approx(future.mean(), abs=1e-3)
    assert abs(value - true_rewards(INTERACTING, horizon, discount).sum()) > 0.05


def test_bridge_solves_its_equation():
    # q(w) must average to the reward given U, and P(W = 1 | U) is 1/4 or 3/4. Reward is 1 - 2u + 0.7a + 0.4s.
    bridge = bv.evaluate(read(exact_log(ADDITIVE, 1)), bv.Policy.always(1), method="2sls").bridges[0]
    rows = {"s0": [0, 0, 1, 1], "w0": [0, 1, 0, 1]}
    np.testing.assert_allclose(bridge.q(rows, 0), [2, -2, 2.4, -1.6], atol=1e-6)
    np.testing.assert_allclose(bridge.v(rows), [2.7, -1.3, 3.1, -0.9], atol=1e-6)
