"""Changes to a log that must leave the default estimate as it was."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from estimator_logs import decisions, evaluate, named, read, simulated, target_of
from threadpoolctl import threadpool_limits

import bridgeval as bv
from bridgeval.core import parallel
from bridgeval.core.shards import Shards
from bridgeval.estimator import regression
from bridgeval.estimator.timeline import Timeline
from bridgeval.features.drawing import Spread, draw_rows


def skewed(seed):
    return simulated("curved", 500, 2, seed).with_columns(pl.col("s0", "w0", "z0").exp())


def categorical(seed):
    def bands(name, *cuts):
        return pl.format("band {}", sum((pl.col(name) > cut).cast(int) for cut in cuts))

    table = simulated("linear", 700, 2, seed)
    return table.with_columns(s1=bands("s1", -1, 0, 1), w0=bands("w0", -0.5, 0.5), z0=bands("z0", -0.5, 0.5))


LOGS = {
    "continuous": lambda seed: simulated("curved", 500, 3, seed),
    "wide": lambda seed: simulated("ward", 700, 2, seed),
    "skewed": skewed,
    "discrete": lambda seed: simulated("tabular", 900, 2, seed),
    "categorical": categorical,
    "no episode column": lambda seed: decisions(500, seed),
    "large": lambda seed: simulated("curved", 4000, 1, seed),  # more rows than the pilot sample
    "large and discrete": lambda seed: simulated("tabular", 4000, 2, seed),
}


@cache
def baseline(kind, seed):
    table = LOGS[kind](seed)
    return table, evaluate(table)


@pytest.fixture(params=[(kind, seed) for kind in LOGS for seed in (0, 1)], ids="{0[0]}-{0[1]}".format)
def case(request):
    """A log, its result, and a generator for the change to make."""
    return *baseline(*request.param), np.random.default_rng(request.param[1])


def assert_same(found, expected, scale=1.0, shift=0.0, tolerance=1e-4):
    """The tolerance is in standard errors."""
    assert found.identified == expected.identified
    stderr = expected.scores.std() / np.sqrt(expected.episodes)
    assert (found.value - shift) / scale == pytest.approx(expected.value, abs=tolerance * stderr)
    assert found.scores.std() / abs(scale) == pytest.approx(expected.scores.std(), rel=tolerance)
    assert found.stderr / abs(scale) == pytest.approx(expected.stderr, rel=tolerance)


def numbers(table):
    return [name for prefix in "swz" for name in named(table, prefix) if table[name].dtype.is_numeric()]


@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (-3, 1e6)])
def test_affine_rewards(case, scale, shift):
    table, expected, _ = case
    steps = len(expected.bridges)
    if len(table) < steps * len(expected.scores):
        shift = 0  # an episode that ends early forgoes the shift
    found = evaluate(table.with_columns(pl.col("reward") * scale + shift))
    assert_same(found, expected, scale, shift * steps)


def test_shifted_rewards_under_a_discount():
    table = simulated("curved", 500, 3)
    found = evaluate(table.with_columns(pl.col("reward") + 100), discount=0.5)
    assert_same(found, evaluate(table, discount=0.5), shift=175)


@pytest.mark.parametrize("sign", [1, -1])
def test_units_and_origins(case, sign):
    table, expected, rng = case
    changed = table.with_columns(
        (pl.col(name) + rng.uniform(-1e6, 1e6)) * sign**place * 10 ** rng.uniform(-8, 8)
        for place, name in enumerate(numbers(table)[::-1], start=1)
    )
    assert_same(evaluate(changed), expected)


def test_renamed_actions(case):
    table, expected, _ = case
    labels = dict(enumerate("zam"[: len(named(table, "p"))]))  # these sort in another order
    policy = bv.Policy.from_columns({label: f"p{code}" for code, label in labels.items()})
    assert_same(evaluate(table.with_columns(pl.col("action").replace_strict(labels)), policy), expected)


def test_reordered_rows(case):
    table, expected, rng = case
    if "episode" in table.columns:  # episodes are sorted by id, so only new ids reorder them
        table = table.with_columns(episode=rng.permutation(len(expected.scores))[table["episode"].to_numpy()])
    assert_same(evaluate(table[rng.permutation(len(table))]), expected)


def test_reordered_columns(case):
    table, expected, _ = case
    assert_same(evaluate(table.select(table.columns[::-1]), target_of(table)), expected)


def test_constant_and_duplicated_columns(case):
    table, expected, _ = case
    extra = {f"{prefix}90": pl.lit(value) for prefix, value in zip("swz", (0.1, 0, 1e9), strict=True)}
    extra |= {f"{prefix}91": pl.col(f"{prefix}0") for prefix in "swz"}
    extra["s92"] = 32 - 1.8 * pl.col("s0")
    assert_same(evaluate(table.with_columns(**extra)), expected)


def test_renamed_categories():
    table, expected = baseline("categorical", 0)
    assert_same(evaluate(table.with_columns(pl.col("s1", "w0", "z0").str.replace("0", "9"))), expected)


def test_block_size_threads_and_kept_features(case, monkeypatch):
    table, expected, _ = case
    monkeypatch.setattr(parallel, "BLOCK_ROWS", len(expected.scores) // 3)
    monkeypatch.setattr(regression, "_MOST_KEPT", 0)
    with threadpool_limits(3):
        assert_same(evaluate(table), expected, tolerance=1e-5)


def test_thread_count_changes_no_bit(monkeypatch):
    monkeypatch.setattr(parallel, "BLOCK_ROWS", 100)
    table, scores = simulated("ward", 400, 2), []
    for threads in (1, 3):
        with threadpool_limits(threads):
            scores.append(evaluate(table).scores)
    np.testing.assert_array_equal(*scores)


def test_another_seed_moves_the_estimate_little():
    table, expected = baseline("continuous", 0)
    assert 0 < abs(evaluate(table, seed=1).value - expected.value) < expected.stderr


@pytest.mark.parametrize("method", ["proximal", "paper", "2sls", "fqe"])
def test_a_policy_is_the_same_alone_and_in_company(method):
    table = simulated("ward", 400, 2)
    policies = {"low": bv.Policy.always(0), "target": target_of(table), "high": bv.Policy.always(2)}
    together = bv.compare(read(table), policies, method=method)
    for name, policy in policies.items():
        alone = evaluate(table, policy, method=method)
        assert (together[name].value, together[name].stderr) == pytest.approx((alone.value, alone.stderr))
        assert together[name].obstacles == alone.obstacles


def test_rounding_in_the_responses_does_not_change_the_pilot_sample():
    # Parts add up in another order, so the fitted responses of a large log differ in their last digits.
    rng = np.random.default_rng(0)
    sample = Timeline.of(read(decisions(150_000)), 1, False).risk_set(0).transitions
    responses, drawn = rng.normal(size=(2, 150_000)), []
    for own in (responses, responses + 1e-8 * rng.normal(size=responses.shape)):
        drawn.append(draw_rows(sample, Shards([own]), Spread.of(sample, Shards([own]), 2), 12_000, 0)[0])
    np.testing.assert_array_equal(drawn[0].state, drawn[1].state)
