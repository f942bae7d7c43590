"""Intervals cover where the log can tell, and say so where it cannot."""

import json

import numpy as np
import polars as pl
import pytest
from estimator_logs import ALWAYS, TARGET, assert_near, decisions, evaluate, read, simulated
from scipy.special import expit

import bridgeval as bv

UNBOUNDED = (-np.inf, np.inf)


def assert_calibrated(estimates, truth):
    """With 100 runs, an exact interval fails each of these bounds less than once in 200 times."""

    def coverage(level):
        return np.mean([low <= truth <= high for low, high in (e.interval(level) for e in estimates)])

    assert np.mean([estimate.identified for estimate in estimates]) >= 0.9
    assert coverage(0.95) >= 0.88
    assert 0.36 <= coverage(0.5) <= 0.72  # only a low level has room to show an interval that is too wide
    error = np.sqrt(np.mean([(estimate.value - truth) ** 2 for estimate in estimates]))
    assert 0.8 < np.median([estimate.stderr for estimate in estimates]) / error < 1.4


def test_coverage_of_values_and_differences():
    world = bv.simulate.Linear()
    policies = {"new": TARGET, "old": bv.Policy.always(0)}
    runs = [bv.compare(read(world.table(600, 2, seed)), policies) for seed in range(100)]
    new, old = world.value(2, episodes=200_000), world.value(2, always=0, episodes=200_000)
    assert_calibrated([run["new"] for run in runs], new)
    assert_calibrated([run.difference("new", "old") for run in runs], new - old)


def test_coverage_holds_as_proxies_weaken_and_intervals_widen():
    widths = []
    for strength in (1.0, 0.4, 0.25, 0.1):
        runs = [evaluate(decisions(800, seed, strength=strength), ALWAYS["one"]) for seed in range(30)]
        low, high = np.array([run.interval() for run in runs]).T
        assert np.mean((low <= 1) & (high >= 1)) >= 25 / 30
        widths.append(np.sort(high - low)[15])
    assert widths[0] < widths[1] < widths[2] <= widths[3] == np.inf


def test_default_removes_the_bias_that_fqe_has():
    table = decisions(3000)
    assert_near(evaluate(table, ALWAYS["one"]), 1, 0.08)
    assert evaluate(table, ALWAYS["one"], method="fqe").interval()[1] < 0.6


@pytest.mark.parametrize(
    "shape", [lambda u, s: u * s, lambda u, s: (u * u - 1) / 2], ids=["product", "square"]
)
def test_faint_proxies_do_not_hide_nonlinear_confounding(shape):
    errors = []
    for seed in range(25):
        rng = np.random.default_rng(seed)
        s, other, u, *noise = rng.normal(size=(6, 2000))
        action = rng.random(2000) < 0.1 + 0.8 * expit(u + 2 * shape(u, s))
        columns = {"s0": s, "s1": other, "w0": 0.5 * u + 0.7 * noise[0], "z0": 0.5 * u + 0.7 * noise[1]}
        columns |= {
            "action": action.astype(int),
            "reward": action * (1 + other) - u - shape(u, s) + noise[2] / 2,
        }
        result = evaluate(pl.DataFrame(columns), ALWAYS["one"])
        errors.append((result.value - 1) / result.stderr)
    assert abs(np.mean(errors)) < 1.2  # a kernel alone is off by 2 to 3 standard errors
    assert np.std(errors) > 0.5


def test_faint_proxies_give_no_wild_values():
    runs = [evaluate(simulated("paper", 200, 1, seed)) for seed in range(300)]
    assert all(0 < run.value < 1 for run in runs)  # as the rewards are


def test_proxies_on_a_circle_give_neither_wild_values_nor_false_certainty():
    # Z locates the hidden state only as an angle, and W all but decides the action: barely answerable.
    for seed in range(30):
        rng = np.random.default_rng(seed)
        u, noise = rng.uniform(-1, 1, 1000), rng.normal(size=(5, 1000))
        level = 2 * u**4 + 2 * np.exp(-100 * u * u) + u - 3
        z0, z1 = -2 * np.sin(np.pi * u) + noise[0], -2 * np.cos(np.pi * u) + noise[1]
        w, action = 7 * level + 45 + noise[2], ((z0 + 3) * level + z1 + noise[3] > -8).astype(int)
        reward = np.minimum(np.exp(w / 10 - 2 - action), 5) * (20 + 10 * action) - 5 * level + noise[4]
        columns = {"w0": w, "z0": z0, "z1": z1, "action": action, "reward": reward}
        result = evaluate(pl.DataFrame(columns), ALWAYS["one"])
        assert result.stderr > reward.std() / np.sqrt(1000)
        assert abs(result.value - reward.mean()) < 2 * reward.std()


HOPELESS = {
    "weak": ({"strength": 0.05}, "too weak"),
    "noise": ({"strength": 0.0}, "too weak"),
    "many columns of noise": (None, "too weak"),
    "only W sees the second confounder": ({"second": "w"}, "more hidden state"),
    "only Z sees the second confounder": ({"second": "z"}, "more hidden state"),
    "no overlap": ({"barred": 0.5}, "the log never does"),
}


def hopeless(kind, seed=0):
    options = HOPELESS[kind][0]
    if options is not None:
        return decisions(2000, seed, **options)
    noise = iter(np.random.default_rng([seed, 1]).normal(size=(12, 2000)))
    return decisions(2000, seed).with_columns(**{f"{p}{i}": next(noise) for p in "wz" for i in range(6)})


@pytest.mark.parametrize("kind", HOPELESS)
def test_a_log_that_cannot_tell_says_so(kind):
    runs = [bv.compare(read(hopeless(kind, seed)), ALWAYS) for seed in range(10)]
    refused = [run for run in runs if not run["one"].identified]
    assert len(refused) >= 8  # noise passes for signal in a few logs, as with any test
    for run in refused:
        result = run["one"]
        for estimate in (result, run.difference("one", "zero"), run.difference("zero", "one")):
            assert not estimate.identified
            assert (estimate.stderr, estimate.interval()) == (np.inf, UNBOUNDED)
            assert json.loads(json.dumps(estimate.to_dict(), allow_nan=False))["interval"] == [None, None]
            assert f"{estimate.value:.4g}" not in repr(estimate)
        summary = result.summary()
        assert summary.startswith("This log cannot tell")
        assert HOPELESS[kind][1] in summary
        assert "What would help" in summary
        assert "Estimated value" not in summary
        assert f"{result.value:.3f}" not in summary


@pytest.mark.parametrize("kind", ["noise", "no overlap"])
def test_a_reward_range_limits_what_cannot_be_told(kind):
    found = bv.compare(read(hopeless(kind)), ALWAYS, reward_range=(-10, 12))
    assert not found["one"].identified
    assert found["one"].interval() == (-10, 12)
    assert "between -10 and 12" in found["one"].summary()
    assert found.difference("one", "zero").interval() == (-22, 22)


def test_reward_range_allows_for_discounts_and_endings():
    table = simulated("tabular", 400, 3).with_columns(pl.col("reward") + 1, z0=0)
    assert evaluate(table, reward_range=(1, 2), discount=0.5).interval() == (1.75, 3.5)
    ending = table.filter((pl.col("episode") % 4 > 0) | (pl.col("step") == 0))
    assert evaluate(ending, reward_range=(1, 2), discount=0.5).interval() == (1, 3.5)


def test_weak_proxies_at_one_step_are_enough():
    noise = pl.Series(np.random.default_rng(1).normal(size=3000))
    table = simulated("linear", 1000, 3).with_columns(z0=pl.when(step=1).then(noise).otherwise("z0"))
    result = evaluate(table)
    assert not result.identified
    assert "at step 2" in result.summary()
    assert evaluate(table, horizon=1).identified


def test_a_gap_in_overlap_spares_policies_that_avoid_it():
    careful = bv.Policy.from_rule("1 if s0 < 0 else 0")
    found = bv.compare(read(hopeless("no overlap")), ALWAYS | {"careful": careful})
    assert "'s0'" in found["one"].obstacles[0].cause
    assert_near(found["zero"], 0, 0.1)
    assert_near(found.difference("careful", "zero"), 0.5 - 0.5 / np.sqrt(2 * np.pi), 0.1)


@pytest.mark.parametrize("options", [{"surplus": 4}, {"second": "wz"}], ids=["surplus", "two confounders"])
def test_more_proxy_columns_are_harmless(options):
    runs = [bv.compare(read(decisions(2000, seed, **options)), ALWAYS) for seed in range(10)]
    told = [run.difference("one", "zero") for run in runs if run["one"].identified and run["zero"].identified]
    assert len(told) >= 9
    for difference in told:
        assert_near(difference, 1, 0.2)


def test_differences_are_paired():
    near = TARGET.with_epsilon(0.05)
    found = bv.compare(read(simulated("linear", 600, 2)), {"a": TARGET, "b": near, "again": TARGET})
    forward, back = found.difference("a", "b"), found.difference("b", "a")
    assert forward.value == -back.value == found["a"].value - found["b"].value
    assert 0 < forward.stderr == back.stderr < found["a"].stderr / 5
    assert found.difference("a", "again").interval() == pytest.approx((0, 0), abs=1e-9)


def test_intervals_nest_around_the_value():
    result = evaluate(decisions(500))
    (low, high), (lower, higher) = result.interval(0.8), result.interval(0.99)
    assert lower < low < result.value < high < higher
    assert (high - low) / 2 == pytest.approx(1.2816 * result.stderr, rel=0.05)


def test_the_named_parts_add_up_and_show_why_an_interval_is_wide():
    def share(strength):
        gap = bv.compare(read(decisions(2000, strength=strength)), ALWAYS).difference("one", "zero")
        assert sum(gap.variance_parts.values()) == pytest.approx(gap.stderr**2)
        return gap.variance_parts["weak proxies"] / gap.stderr**2

    assert share(1.0) < 0.02 < 0.1 < share(0.25)
