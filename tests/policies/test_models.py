import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import bridgeval as bv

NUMBERS = ["heart rate", "bp"]


def test_a_pipeline_gets_the_columns_it_was_fitted_on(log, apply):
    frame = log.select("grade", "previous", "smoker", "bp").to_pandas()
    encode = make_column_transformer((OneHotEncoder(), ["previous", "grade"]), remainder=StandardScaler())
    model = make_pipeline(encode, LogisticRegression()).fit(frame, log["dose"])
    np.testing.assert_allclose(apply(bv.Policy.from_model(model)), model.predict_proba(frame))
    greedy = apply(bv.Policy.from_model(model, greedy=True))
    np.testing.assert_array_equal(model.classes_[greedy.argmax(axis=1)], model.predict(frame))


def test_classes_find_their_actions(log, apply):
    inputs = log[NUMBERS].to_numpy()
    model = LogisticRegression().fit(inputs, np.where(log["bp"] > 70, "low", "none"))
    np.testing.assert_allclose(
        apply(bv.Policy.from_model(model, columns=NUMBERS))[:, 1:], model.predict_proba(inputs)
    )


@pytest.mark.parametrize("kind", [LogisticRegression, RidgeClassifier])
def test_coded_classes_are_renamed(log, apply, monkeypatch, kind):
    monkeypatch.setattr("bridgeval.policies.models._BATCH", 7)
    inputs = log[NUMBERS].to_numpy()
    model = kind().fit(inputs, np.where(log["bp"] > 70, 5, 2))
    chosen = apply(bv.Policy.from_model(model, columns=NUMBERS, actions=["none", "high"]))
    np.testing.assert_array_equal(chosen.argmax(axis=1), np.where(model.predict(inputs) == 5, 0, 2))
    with pytest.raises(bv.PolicyError, match="action 2"):
        apply(bv.Policy.from_model(model, columns=NUMBERS))
    with pytest.raises(bv.PolicyError, match="fitted on 2 columns, but would be given 7"):
        apply(bv.Policy.from_model(model))


def test_an_unfitted_model(apply):
    with pytest.raises(bv.PolicyError, match="NotFittedError"):
        apply(bv.Policy.from_model(LogisticRegression(), columns=NUMBERS))


def d3rlpy_stand_in():
    class Algorithm:
        def predict(self, x):
            return x[:, 0].astype(np.int64) % 3

    return Algorithm()


def d3rlpy_real():
    d3rlpy = pytest.importorskip("d3rlpy")
    d3rlpy.seed(0)
    scaler = d3rlpy.preprocessing.StandardObservationScaler(np.array([2.5, 70]), np.array([0.2, 1]))
    algorithm = d3rlpy.algos.DiscreteCQLConfig(observation_scaler=scaler).create()
    algorithm.create_impl((2,), 3)
    return algorithm


@pytest.mark.parametrize("make", [d3rlpy_stand_in, d3rlpy_real])
def test_d3rlpy_indices_become_actions(log, apply, make):
    model = make()
    indices = model.predict(log[NUMBERS].to_numpy())
    chosen = apply(bv.Policy.from_model(model, columns=NUMBERS, actions=["none", "low", "high"]))
    assert len(set(indices)) > 1
    np.testing.assert_array_equal(chosen, np.eye(3)[2 - indices])
