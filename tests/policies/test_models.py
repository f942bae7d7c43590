import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import bridgeval as bv
from bridgeval.core.shards import fetch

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
    monkeypatch.setattr("bridgeval.policies.models.answers._BATCH", 7)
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


def test_named_inputs_go_by_name(log, apply):
    model = LogisticRegression().fit(log[NUMBERS], log["dose"])
    expected = model.predict_proba(log[NUMBERS])
    for columns in (["bp", "heart rate"], ["BP", "Heart Rate"], {"bp": "bp"}):
        np.testing.assert_allclose(apply(bv.Policy.from_model(model, columns=columns)), expected)
    renamed = model.predict_proba(log.select(pl.col("grade").alias("heart rate"), "bp"))
    for columns in (["grade", "bp"], {"heart rate": "grade"}):
        np.testing.assert_allclose(apply(bv.Policy.from_model(model, columns=columns)), renamed)
    with pytest.raises(bv.PolicyError, match="pass 'bp' as the model's input 'heart rate'"):
        apply(bv.Policy.from_model(model, columns=["bp", "grade"]))
    with pytest.raises(bv.PolicyError, match="renames 'pulse'"):
        apply(bv.Policy.from_model(model, columns={"pulse": "bp"}))
    with pytest.raises(bv.PolicyError, match="class 'high' into 'low'"):
        apply(bv.Policy.from_model(model, actions=["low", "high", "none"]))


@pytest.mark.parametrize("gap", [None, np.nan])
@pytest.mark.parametrize("named", [True, False])
def test_a_missing_category_is_what_the_encoder_learnt(log, apply, gap, named):
    wards = np.array([[ward or gap] for ward in log["ward"]], dtype=object)
    inputs = pd.DataFrame(wards, columns=["ward"], dtype=object) if named else wards
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression())
    expected = model.fit(inputs, log["dose"]).predict_proba(inputs)
    np.testing.assert_allclose(apply(bv.Policy.from_model(model, columns="ward")), expected)


@pytest.mark.parametrize(
    "prepare",
    [
        lambda frame: frame.assign(previous=frame["previous"].eq("low")),
        lambda frame: frame.assign(previous=frame["previous"].cat.codes),
    ],
)
def test_a_pipeline_that_needs_pandas(log, read, prepare):
    frame = log.to_pandas().astype({"previous": pd.CategoricalDtype(["none", "unused", "low"])})
    model = make_pipeline(FunctionTransformer(prepare), LogisticRegression())
    inputs = frame[["bp", "previous"]]
    model.fit(inputs, frame["dose"])
    chances = bv.Policy.from_model(model).probabilities(read(frame))[0]
    np.testing.assert_allclose(chances, model.predict_proba(inputs[::3]))


@pytest.mark.parametrize("part_rows", [None, 50])
def test_a_model_sees_single_precision_as_it_learnt_it(log, read, part_rows):
    frame = log.with_columns(bp=pl.Series(np.arange(120) % 11 / 10, dtype=pl.Float32))
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression())
    model.fit(frame[["bp"]], frame["dose"])
    parts = fetch(read(frame, part_rows=part_rows).parts)
    chances = np.vstack([bv.Policy.from_model(model).probabilities(part)[0] for part in parts])
    np.testing.assert_allclose(chances, model.predict_proba(frame[["bp"]][::3]))


def test_intervals_stay_intervals(log, read):
    frame = log.to_pandas().assign(bp=lambda own: pd.cut(own["bp"], [0, 65, 75, 200]))
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression())
    model.fit(frame[["bp"]], frame["dose"])
    chances = bv.Policy.from_model(model).probabilities(read(frame))[0]
    np.testing.assert_allclose(chances, model.predict_proba(frame[["bp"]][::3]))
