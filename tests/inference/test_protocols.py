"""Valid logs that are not smooth: protocols, graded proxies, thin overlap and unstable fits."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from estimator_logs import ALWAYS, assert_near, evaluate, read
from scipy.special import expit

import bridgeval as bv
from bridgeval.features import selection
from bridgeval.features.regions.model import Regions

PROTOCOLS = {
    "two of three": lambda s: 1 * (s[0] > 0.5) + (s[1] < -0.3) + (s[2] > 0.2) >= 2,
    "slanted": lambda s: s[0] + s[1] - s[2] > 0.8,
    "either, not both": lambda s: (s[0] > 0) ^ (s[1] > 0),
}


def log(rng, state, w, z, chance, reward):
    """`reward` is a function of the action."""
    action = (rng.random(len(w)) < chance).astype(int)
    columns = {"action": action, "reward": reward(action) + rng.normal(size=len(w)), "w0": w, "z0": z}
    return pl.DataFrame(columns | {f"s{place}": column for place, column in enumerate(state)})


def alerts(protocol, rows, seed=0, confounding=0.7):
    """An alert marks the risk and brings a drug, which does nothing."""
    rng = np.random.default_rng(seed)
    state, (u, *noise) = rng.normal(size=(6, rows)), rng.normal(size=(3, rows))
    alert = PROTOCOLS.get(protocol, protocol)(state)
    chance = expit(2.5 * alert - 1 + confounding * u)
    return log(rng, state, u + 0.6 * noise[0], u + 0.6 * noise[1], chance, lambda _: -2.5 * alert - u)


def effect(table, roles=None, **options):
    return bv.compare(read(table, **roles or {}), ALWAYS, **options).difference("one", "zero")


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_drug_that_does_nothing_is_not_found_harmful(protocol):
    table = alerts(protocol, 8000)
    assert_near(effect(table), 0, 0.05)
    assert effect(table, screening=False).value < -0.2
    assert_near(effect(alerts(protocol, 4000, confounding=0), method="fqe"), 0, 0.08)


def test_regions_are_the_same_in_parts_and_after_saving(tmp_path):
    table = alerts("two of three", 7000).with_row_index("episode").with_columns(step=0)
    whole = evaluate(table, ALWAYS["one"])
    in_parts = bv.evaluate(read(table, part_rows=2500), ALWAYS["one"])
    assert (in_parts.value, in_parts.stderr) == pytest.approx((whole.value, whole.stderr), rel=1e-5)
    whole.save(tmp_path / "fit.npz")
    bridge = bv.load(tmp_path / "fit.npz").bridges[0]
    np.testing.assert_array_equal(bridge.q(table), whole.bridges[0].q(table))
    near = {f"s{place}": [value] * 2 for place, value in enumerate([0, -1, -1, 0, 0, 0])}
    below, above = bridge.q(near | {"s0": [0.45, 0.55], "w0": [0.0, 0.0]}, 1)
    assert above - below == pytest.approx(-2.5, abs=0.3)


def test_the_interval_carries_what_the_regions_miss(monkeypatch):
    def blurred(*arguments):
        found = find(*arguments)
        gentle = (
            replace(own, coefficients=own.coefficients / abs(own.coefficients).max())
            for own in found.boundaries
        )
        return Regions(tuple(gentle), found.sides)

    find, table = selection.find_regions, alerts("two of three", 16_000)
    monkeypatch.setattr(selection, "find_regions", blurred)
    found = effect(table)
    assert found.value < -4 * found.variance_parts["sampling"] ** 0.5
    assert found.interval()[0] < 0 < found.interval()[1]
    assert max(found.variance_parts, key=found.variance_parts.get) == "missed shapes"


def test_unresolved_detail_has_the_size_of_the_bias_from_a_score_of_many_pieces():
    found = [effect(alerts(lambda s: (s[:5] > 0).sum(0) >= 3, 1000, seed)) for seed in range(16)]
    bias = np.mean([estimate.value for estimate in found])
    allowed = np.mean([estimate.variance_parts["unresolved detail"] ** 0.5 for estimate in found])
    assert abs(bias) / 4 < allowed < 4 * abs(bias)


@pytest.mark.parametrize("seed", range(6))
def test_a_slope_on_the_hidden_state_that_varies_by_subgroup(seed):
    rng = np.random.default_rng(seed)
    state, (u, *noise) = 1.0 * (rng.random((4, 6000)) < 0.4), rng.normal(size=(3, 6000))
    felt = u * (0.2 + 2 * state[0] * state[1])
    table = log(rng, state, u + 0.6 * noise[0], u + 0.6 * noise[1], expit(felt), lambda a: a + felt)
    assert_near(effect(table), 1, 0.06)
    both = {f"s{place}": [1.0, 1.0] for place in range(4)} | {"w0": [0.0, 1.0]}
    assert np.diff(evaluate(table, ALWAYS["one"]).bridges[0].q(both, 1)) == pytest.approx(2.2, abs=0.3)


@pytest.mark.parametrize("fault", ["faint in a subgroup", "noisy when ill"])
def test_proxies_of_uneven_quality_are_not_refused(fault):
    for seed in range(6):
        rng = np.random.default_rng(seed)
        state, (u, *noise) = 1.0 * (rng.random((2, 4000)) < 0.25), rng.normal(size=(3, 4000))
        if fault == "faint in a subgroup":
            w, z = u * (1 - 0.6 * state[0]) + 0.7 * np.array(noise)
        else:
            w, z = u + 0.7 * np.array(noise) * np.exp(u / 2)
        assert_near(effect(log(rng, state, w, z, expit(u), lambda a, u=u: a + u)), 1, 0.15)


def test_grades_given_as_numbers_need_not_have_a_monotone_effect():
    rng = np.random.default_rng(0)
    grade = rng.integers(5, size=6000)
    w, z = (grade + rng.choice([-1, 0, 1], (2, 6000), p=[0.15, 0.7, 0.15])).clip(0, 4)
    harm = np.array([1, -1, 1.5, -1.5, 0.5])[grade]
    assert_near(effect(log(rng, rng.normal(size=(1, 6000)), w, z, expit(harm), lambda a: a + harm)), 1, 0.15)


def test_extrapolating_from_a_few_rows_does_not_look_precise():
    misses = widened = 0
    for seed in range(8):
        rng = np.random.default_rng(seed)
        state, (u, *noise) = rng.normal(size=(2, 4000)), rng.normal(size=(3, 4000))
        cost = 0.5 * np.maximum(state[0], 0) ** 2  # greatest where action 1 is rarest, and 0.25 on average
        chance = expit(u - 3 * state[0])
        table = log(
            rng, state, u + 0.6 * noise[0], u + 0.6 * noise[1], chance, lambda a, u=u, c=cost: u - a * c
        )
        low, high = (found := evaluate(table, ALWAYS["one"])).interval()
        misses += not low < -0.25 < high
        widened += not found.identified or found.variance_parts["thin overlap"] > found.stderr**2 / 2
    assert widened >= 4
    assert misses <= 1


def test_instruments_that_fail_within_one_action_give_no_wild_value():
    # The price all but reveals the hidden state, so within a bin of prices Z says next to nothing about W.
    for seed in (8, 14, 28):
        rng = np.random.default_rng(seed)
        u, noise = rng.uniform(0, 10, 1000), rng.normal(size=(5, 1000))
        level = 2 * ((u - 5) ** 4 / 600 + np.exp(-4 * (u - 5) ** 2) + u / 10 - 2)
        z0, z1 = 2 * np.sin(np.pi * u / 5) + noise[0], 2 * np.cos(np.pi * u / 5) + noise[1]
        w, price = 7 * level + 45 + noise[2], 35 + (z0 + 3) * level + z1 + noise[3]
        sales = price * np.minimum(np.exp((w - price) / 10), 5) - 5 * level + noise[4]
        action = np.searchsorted(np.quantile(price, np.arange(1, 10) / 10), price)
        table = pl.DataFrame({"action": action, "reward": sales, "w0": w, "z0": z0, "z1": z1})
        for result in bv.compare(read(table), {str(a): bv.Policy.always(a) for a in range(10)}).values():
            assert sales.min() < result.value < sales.max()


def slow_process(seed, people=40, days=50):
    rng, frames = np.random.default_rng(seed), []
    u, s = rng.normal(size=(2, people))
    for day in range(days):
        w, z = u + 0.7 * rng.normal(size=(2, people))
        rows = log(rng, [s], w, z, expit(u), lambda a, u=u: 0.5 * a - u)
        frames.append(rows.with_row_index("episode").with_columns(step=day))
        u = 0.95 * u - 0.1 * (rows["action"].to_numpy() - 0.5) + 0.35 * rng.normal(size=people)
        s = 0.6 * s + 0.8 * rng.normal(size=people)
    return pl.concat(frames)


def test_a_stationary_fit_does_not_compound_its_noise():
    for seed in range(16):
        result = evaluate(slow_process(seed), ALWAYS["one"], stationary=True)
        assert result.contributions[-1] < 2.5 * result.contributions[-26:-24].max()
