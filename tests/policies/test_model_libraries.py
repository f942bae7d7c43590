"""Each model's probabilities against its own library's. Libraries that are not installed are skipped."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from statsmodels.miscmodels.ordinal_model import OrderedModel

import bridgeval as bv

INPUTS = ["heart rate", "grade", "ward", "stage"]
PAIR = ["x", "heart rate"]


@pytest.fixture(scope="module")
def frame():
    """Categories whose codes are not their labels, nor in sorted order."""
    rng = np.random.default_rng(0)
    grade, ward, stage = rng.integers(3, size=(3, 400))
    columns = {
        "x": rng.normal(size=400),
        "heart rate": rng.normal(size=400),
        "grade": pd.Categorical.from_codes(grade, [2, 3, 1, 9]),
        "ward": pd.Categorical.from_codes(ward, ["icu", "er", "day"]),
        "stage": pd.Categorical.from_codes(stage, ["mild", "fair", "bad"], ordered=True),
    }
    score = 2 * (grade == 1) - 2 * (ward == 2) + stage + columns["heart rate"] + rng.normal(size=400)
    return pd.DataFrame(columns).assign(a=np.digitize(score, [0, 2]), b=(score > 1) * 1, r=0.0)


def chances(model, frame, action="a", **options):
    episodes = bv.Episodes.from_frame(frame, action=action, reward="r", state=["x", *INPUTS])
    return bv.Policy.from_model(model, **options).probabilities(episodes)[0]


def untyped(frame):
    """As a CSV file gives it."""
    return frame.astype({"grade": int, "ward": str, "stage": str})


def lightgbm():
    return pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1)


def xgboost():
    return pytest.importorskip("xgboost").XGBClassifier(n_estimators=10, enable_categorical=True, n_jobs=1)


def catboost(categories=("grade", "ward", "stage")):
    options = {"verbose": 0, "thread_count": 1, "allow_writing_files": False, "cat_features": [*categories]}
    return pytest.importorskip("catboost").CatBoostClassifier(10, **options)


@pytest.mark.parametrize("make", [lightgbm, xgboost, catboost])
def test_boosters_see_categories_as_they_learnt_them(frame, make):
    model = make().fit(frame[INPUTS], frame["a"])
    some = frame[(frame["ward"] != "icu") & (frame["grade"] != 2)]
    expected = model.predict_proba(some[INPUTS])
    resorted = untyped(some).astype({"grade": "category", "ward": "category"})
    for log in (some, untyped(some), resorted):
        np.testing.assert_allclose(chances(model, log), expected, atol=1e-6)
    greedy = chances(model, some, greedy=True, columns=INPUTS[::-1])
    np.testing.assert_array_equal(greedy.argmax(1), expected.argmax(1))


@pytest.mark.parametrize("make", [lightgbm, xgboost, lambda: catboost(())])
@pytest.mark.parametrize("as_matrix", [False, True])
def test_boosters_that_learnt_numbers_get_numbers(frame, make, as_matrix):
    names = ["grade", "heart rate"]
    inputs = untyped(frame)[names].to_numpy() if as_matrix else untyped(frame)[names]
    model = make().fit(inputs, frame["a"])
    found = chances(model, frame, columns=names if as_matrix else None)
    np.testing.assert_allclose(found, model.predict_proba(inputs), atol=1e-6)


@pytest.mark.parametrize("make", [lightgbm, xgboost])
def test_boosters_inside_other_estimators(frame, make):
    scale = make_column_transformer((StandardScaler(), ["heart rate"]), remainder="passthrough")
    pipeline = make_pipeline(scale.set_output(transform="pandas"), make())
    for model, log in ((pipeline, frame), (CalibratedClassifierCV(make(), cv=2), untyped(frame))):
        model.fit(frame[INPUTS], frame["a"])
        np.testing.assert_allclose(chances(model, log), model.predict_proba(frame[INPUTS]), atol=1e-6)


@pytest.mark.parametrize("make", [lightgbm, xgboost])
@pytest.mark.parametrize("action", ["a", "b"])
def test_bare_boosters(frame, make, action):
    model = make().fit(frame[INPUTS], frame[action])
    booster = model.booster_ if make is lightgbm else model.get_booster()
    expected = model.predict_proba(frame[INPUTS])
    np.testing.assert_allclose(chances(booster, untyped(frame), action), expected, atol=1e-6)
    np.testing.assert_array_equal(chances(booster, frame, action, greedy=True).argmax(1), expected.argmax(1))


def test_lightgbm_with_an_ordered_number_that_the_log_does_not_mark(frame):
    inputs = frame[["x", "grade"]].assign(grade=frame["grade"].cat.as_ordered())
    model = lightgbm().fit(inputs, frame["a"])
    with pytest.raises(bv.PolicyError, match="as categorical"):
        chances(model, untyped(frame))
    np.testing.assert_allclose(chances(model, frame), model.predict_proba(inputs))


def test_statsmodels_binary(frame):
    design = sm.add_constant(frame[PAIR], prepend=False)
    terms = "C(ward, Treatment(reference='er')) + C(grade) + np.abs(x) + Q('heart rate')"
    formula = smf.logit(f"b ~ {terms}", untyped(frame).assign(er=0, reference=0, abs=0)).fit(disp=0)
    for results, columns in [
        (formula, None),
        (sm.Probit(frame["b"], design).fit(disp=0), None),
        (sm.GLM(frame["b"].to_numpy(), design.to_numpy(), sm.families.Binomial()).fit(), PAIR),
    ]:
        np.testing.assert_allclose(chances(results, frame, "b", columns=columns)[:, 1], results.predict())


def test_statsmodels_with_labels(frame):
    doses = pd.Categorical.from_codes(frame["a"], ["none", "low", "high"], ordered=True)
    log = frame.assign(dose=doses, treated=np.where(frame["b"], "yes", "no"), a=5 * frame["a"])
    binary = smf.glm("treated ~ x + stage", log, family=sm.families.Binomial()).fit()
    found = chances(binary, log, "treated")
    np.testing.assert_allclose(found[:, 0], binary.predict())
    assert found[:, 1].mean() == pytest.approx(frame["b"].mean())
    multinomial = smf.mnlogit("a ~ ward + x", log).fit(disp=0)
    np.testing.assert_allclose(chances(multinomial, log), multinomial.predict())
    ordinal = OrderedModel(log["dose"], log[PAIR]).fit(method="bfgs", disp=0)
    np.testing.assert_allclose(chances(ordinal, log, "dose")[:, [2, 1, 0]], ordinal.predict())


def q_function():
    d3rlpy = pytest.importorskip("d3rlpy")
    d3rlpy.seed(0)
    algorithm = d3rlpy.algos.DQNConfig().create()
    algorithm.create_impl((2,), 3)
    return algorithm


@pytest.mark.parametrize(("kind", "setting"), [("EpsilonGreedyHead", "epsilon"), ("SoftmaxHead", "tau")])
def test_scope_rl_heads_are_random(frame, kind, setting):
    heads, inputs = pytest.importorskip("scope_rl.policy"), frame[PAIR].to_numpy()
    head = getattr(heads, kind)(q_function(), "head", n_actions=3, random_state=0, **{setting: 0.3})
    expected, best = head.calc_action_choice_probability(inputs), np.eye(3)[head.predict(inputs)]
    np.testing.assert_allclose(chances(head, frame, columns=PAIR), expected, atol=1e-6)
    np.testing.assert_array_equal(chances(head, frame, columns=PAIR, greedy=True), best)
    online = heads.OnlineHead(head.base_policy, "online")
    np.testing.assert_array_equal(chances(online, frame, columns=PAIR), best)


@pytest.mark.parametrize("kind", ["PPO", "DQN"])
def test_stable_baselines_draws_with_these_probabilities(frame, kind):
    library = pytest.importorskip("stable_baselines3")
    model = getattr(library, kind)("MlpPolicy", "MountainCar-v0", seed=0, device="cpu")
    if kind == "PPO":
        model.policy.action_net.weight.data *= 200
    else:
        model.exploration_rate = 0.3
    inputs = frame[PAIR].to_numpy()
    best = model.predict(inputs, deterministic=True)[0]
    np.testing.assert_array_equal(chances(model, frame, columns=PAIR, greedy=True), np.eye(3)[best])
    drawn = np.mean([np.eye(3)[model.predict(inputs[:5])[0]] for _ in range(1500)], axis=0)
    np.testing.assert_allclose(chances(model, frame, columns=PAIR)[:5], drawn, atol=0.05)


def test_stable_baselines_behind_a_normaliser(frame):
    library = pytest.importorskip("stable_baselines3")
    env = library.common.vec_env.VecNormalize(library.common.env_util.make_vec_env("MountainCar-v0"))
    model = library.PPO("MlpPolicy", env, device="cpu")
    with pytest.raises(bv.PolicyError, match="VecNormalize"):
        chances(model, frame, columns=PAIR)
    np.testing.assert_allclose(chances(model.policy, frame, columns=PAIR), 1 / 3, atol=0.02)


def test_the_same_protocols_without_their_libraries(frame):
    class Head:
        def predict(self, x):
            return (x[:, 0] > 0) * 2

        def calc_action_choice_probability(self, x):
            return 0.1 + 0.7 * np.eye(3)[self.predict(x)]

    class Agent:
        memory = None

        def predict(self, x, deterministic=False):
            return (x[:, 0] > 0) * 2 * deterministic, self.memory

    best = np.eye(3)[(frame["x"] > 0) * 2]
    np.testing.assert_allclose(chances(Head(), frame, columns="x"), 0.1 + 0.7 * best)
    np.testing.assert_array_equal(chances(Head(), frame, columns="x", greedy=True), best)
    np.testing.assert_array_equal(chances(Agent(), frame, columns="x"), best)
    Agent.memory = (np.zeros(4),)
    with pytest.raises(bv.PolicyError, match="carries a memory"):
        chances(Agent(), frame, columns="x")
