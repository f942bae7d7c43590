"""Options and logs that an evaluation refuses, and what it says."""

import numpy as np
import polars as pl
import pytest
from estimator_logs import ALWAYS, METHODS, TARGET, decisions, evaluate, read, simulated
from sklearn.preprocessing import StandardScaler

import bridgeval as bv

LOG = simulated("linear", 100, 3)

BAD_VALUES = {
    "discount": [-0.1, 1.01, np.nan, "0.9", None],
    "seed": [-1, 0.5, None],
    "landmarks": [0, 2.5, "some", np.zeros((3, 2))],
    "penalty": [0, -1, np.inf, np.nan, "auto"],
    "instrument_penalty": [0, "1"],
    "weight_penalty": [-1],
    "screening": ["no"],
    "reward_range": [1, (1,), (1, 0), (0, 0), (0, 1, 2), (0, np.nan), (None, 1), "01"],
    "bridge_space": ["cubic", 3, bv.Gaussian, StandardScaler],
    "instrument_space": ["rbf"],
    "horizon": [0, 1.5],
}


@pytest.mark.parametrize(
    ("name", "value"), [(name, v) for name, values in BAD_VALUES.items() for v in values]
)
def test_bad_value_of_an_option(name, value):
    with pytest.raises(bv.SettingsError, match=f"^{name} must be"):
        evaluate(LOG, **{name: value})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gamma": 0.9}, "no option 'gamma'.*discount"),
        ({"method": "ols"}, "no method 'ols'.*proximal, paper, 2sls, fqe"),
        ({"horizon": 4}, "longest episode has 3"),
        ({"bridge_space": lambda rows: rows[:, 0]}, r"returned shape \(100,\)"),
        ({"bridge_space": lambda rows: rows[1:]}, r"returned shape \(99, 3\)"),
        ({"instrument_space": lambda rows: rows * np.nan}, "not finite"),
    ],
)
def test_other_bad_options(options, message):
    with pytest.raises(bv.SettingsError, match=message):
        evaluate(LOG, **options)


@pytest.mark.parametrize(
    ("kernel", "name", "value"),
    [
        (bv.Gaussian, "bandwidth", 0),
        (bv.Gaussian, "bandwidth", "auto"),
        (bv.Matern, "bandwidth", np.inf),
        (bv.Matern, "smoothness", 2),
        (bv.Polynomial, "bandwidth", -1),
        (bv.Polynomial, "degree", 0),
        (bv.Polynomial, "degree", 2.5),
    ],
)
def test_bad_kernel(kernel, name, value):
    with pytest.raises(bv.SettingsError, match=f"^{name} must be"):
        kernel(**{name: value})


def test_numpy_numbers_and_half_open_ranges_are_accepted():
    options = {"discount": np.float32(0.5), "seed": np.int64(2), "landmarks": np.int32(8)}
    found = evaluate(LOG, reward_range=np.array([-50, np.inf]), **options)
    assert found.value == pytest.approx(evaluate(LOG, discount=0.5, seed=2, landmarks=8).value)
    assert found.limits == (-87.5, np.inf)


def test_arguments_of_the_wrong_kind():
    with pytest.raises(bv.DataError, match=r"not DataFrame.*from_frame"):
        bv.evaluate(LOG, TARGET)
    with pytest.raises(bv.PolicyError, match="Expected a Policy, not int"):
        bv.evaluate(read(LOG), 1)
    for policies in ({}, [TARGET]):
        with pytest.raises(bv.PolicyError, match="dict of named policies"):
            bv.compare(read(LOG), policies)


def test_bad_questions_to_a_result():
    found = bv.compare(read(LOG), ALWAYS)
    with pytest.raises(bv.PolicyError, match=r"named 'two'.*'one'"):
        found.difference("one", "two")
    with pytest.raises(bv.SettingsError, match="level"):
        found["one"].interval(95)


@pytest.mark.parametrize("role", ["reward_proxy", "action_proxy"])
def test_only_fqe_goes_without_a_proxy(role):
    episodes = read(LOG, **{role: []})
    for method in ("proximal", "paper", "2sls"):
        with pytest.raises(bv.DataError, match=f"'{method}' needs a {role} column.*'fqe'"):
            bv.evaluate(episodes, TARGET, method=method)
    assert bv.evaluate(episodes, TARGET, method="fqe").value == evaluate(LOG, method="fqe").value


def test_too_few_rows():
    with pytest.raises(bv.DataError, match=r"The log has too few rows: 8.*Log more episodes"):
        evaluate(decisions(8))
    with pytest.raises(bv.DataError, match=r"Step 3 has too few rows: 6.*Set the horizon to 2"):
        evaluate(LOG.filter((pl.col("step") < 2) | (pl.col("episode") < 6)))


def test_reward_outside_the_declared_range():
    table = LOG.with_columns(reward=pl.when(episode=41, step=1).then(99).otherwise("reward"))
    with pytest.raises(bv.DataError, match=r"'reward' is 99 in episode 41 at step 2.*-20 to 20"):
        evaluate(table, reward_range=(-20, 20))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("step", "remedy"), [(0, "step, or log episodes"), (2, "set the horizon to 2")])
def test_policy_takes_an_action_that_a_step_lacks(method, step, remedy):
    table = LOG.with_columns(action=pl.when(step=step).then(0).otherwise("action"))
    with pytest.raises(bv.PolicyError, match=f"takes 1 at step {step + 1}, but column 'action'.*{remedy}"):
        evaluate(table, method=method)


def test_support_is_checked_for_policies_that_share_a_description():
    table = LOG.with_columns(action=pl.when(step=1).then(0).otherwise("action"))
    policies = {"one": bv.Policy.from_callable(lambda _: 1), "zero": bv.Policy.from_callable(lambda _: 0)}
    with pytest.raises(bv.PolicyError, match="takes 1 at step 2"):
        bv.compare(read(table), policies)
