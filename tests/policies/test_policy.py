import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import bridgeval as bv

COLUMNS = {"low": "p_low", "high": "P_High "}


def test_always_and_sequence(apply):
    assert apply(bv.Policy.always("low")).tolist() == [[0, 1, 0]] * 120
    assert apply(bv.Policy.from_sequence(["none", "high", "low"])).argmax(axis=1).tolist() == [2, 0, 1] * 40
    with pytest.raises(bv.PolicyError, match="no action for step 3"):
        apply(bv.Policy.from_sequence(["none", "high"]))
    with pytest.raises(bv.PolicyError, match=r"action 'huge'.*'dose'.*'high', 'low', 'none'"):
        apply(bv.Policy.always("huge"))


@pytest.mark.parametrize(
    ("labels", "typed"),
    [([0, 1], "1"), (["0", "1"], 1), ([False, True], "true"), ([0.5, 1.0], "1"), (["007", "7"], "7")],
)
def test_typed_labels_match_when_unambiguous(labels, typed):
    episodes = bv.Episodes.from_frame({"a": labels, "r": [0, 0]}, action="a", reward="r", categorical="a")
    assert bv.Policy.always(typed).probabilities(episodes)[0][0].tolist() == [0, 1]


def test_an_ambiguous_label_is_refused():
    episodes = bv.Episodes.from_frame(
        {"a": ["007", "7"], "r": [0, 0]}, action="a", reward="r", categorical="a"
    )
    with pytest.raises(bv.PolicyError, match="'007', '7'"):
        bv.Policy.always(7).probabilities(episodes)


def test_columns(log, apply):
    expected = log.select("p_high", "p_low", 0).to_numpy()
    np.testing.assert_allclose(apply(bv.Policy.from_columns(COLUMNS)), expected)


def test_rounded_probabilities_are_renormalised_and_idle_actions_allowed(log, read):
    episodes = read(log.with_columns(third=pl.lit("0.333"), never=0))
    policy = bv.Policy.from_columns({"high": "third", "low": "third", "none": "third", "huge": "never"})
    np.testing.assert_allclose(policy.probabilities(episodes), 1 / 3, rtol=1e-14)


@pytest.mark.parametrize(
    ("value", "message"),
    [("0.99", "sum to .*, not 1,"), ("-0.1", "is -0.1"), (None, "is missing"), ("n/k", "has 'n/k'")],
)
def test_bad_probabilities_are_located(log, read, value, message):
    episodes = read(log.with_columns(log["p_low"].cast(pl.String).scatter(7, value)))
    with pytest.raises(bv.BridgevalError, match=f"'p_low'.* {message} at patient = 2, day = 1"):
        bv.Policy.from_columns(COLUMNS).probabilities(episodes)


@pytest.mark.parametrize(
    "function",
    [
        lambda rows: np.where(rows["bp"] < 70, "high", "low"),
        lambda rows: ["high" if bp < 70 else "low" for bp in rows.bp],
        lambda rows: pd.Series(rows["bp"] < 70).map({True: "high", False: "low"}),
        lambda rows: {"low": rows["bp"] >= 70, "high": rows["bp"] < 70, "none": 0},
        lambda rows: rows.to_polars().select(low=pl.col("bp") >= 70, high=pl.col("bp") < 70),
        lambda rows: np.eye(3)[(rows[["bp", "grade"]][:, 0] >= 70).astype(int)],
    ],
)
def test_callables_may_answer_in_several_forms(log, apply, function):
    np.testing.assert_array_equal(
        apply(bv.Policy.from_callable(function)), np.eye(3)[np.where(log["bp"] < 70, 0, 1)]
    )


def test_callables_see_the_users_units_and_the_step(log, apply):
    seen = []

    def record(rows):
        seen.append((rows.step, rows.step_number, rows["day"][0], rows.to_polars()))
        rows["bp"][:] = 0  # must not reach the log
        return np.tile([0.25, 0.75], (len(rows), 1))

    policy = bv.Policy.from_callable(record, actions=["none", "high"])
    apply(policy)
    assert apply(policy)[0].tolist() == [0.75, 0, 0.25]
    for day, (*steps, state) in enumerate(seen[3:]):
        assert steps == [day + 1, day + 1, day]
        assert state.equals(log.filter(day=day).select(state.columns))


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (["low"], "1 actions for 40 rows"),
        (np.ones((40, 2)) / 2, r"shape \(40, 2\)"),
        ([None] * 40, "no action"),
        (None, "no action"),
        ({"low": [1, 1]}, "one for each of 40 rows"),
        ({"low": 0.5, "LOW": 0.5}, "twice"),
    ],
)
def test_bad_answers(apply, answer, message):
    with pytest.raises(bv.PolicyError, match=message):
        apply(bv.Policy.from_callable(lambda rows: answer))


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("note[-1]", "action proxy"),
        ("p_high[-1]", "not part of the state"),
        ("bpp[-1]", "no such column. Did you mean 'bp'"),
        ("NOTE", "action proxy"),
        ("outcome", "only after the action"),
        ("dose", "logged action"),
        ("patient", "episode id"),
        ("p_high", "not part of the state"),
        ("bpp", "no such column. Did you mean 'bp'"),
    ],
)
def test_a_closed_column_is_refused_with_the_reason(apply, name, reason):
    class Model:
        feature_names_in_ = (name,)
        predict = staticmethod(len)

    rule, function = bv.Policy.from_rule(f"{name} > 0"), bv.Policy.from_callable(lambda rows: rows[name])
    for policy in (rule, function, bv.Policy.from_model(Model())):
        with pytest.raises(bv.PolicyError, match=reason):
            apply(policy)


@pytest.mark.parametrize(
    "policy",
    [
        bv.Policy.always("low"),
        bv.Policy.from_columns(COLUMNS),
        bv.Policy.from_sequence(["low", "none", "high"]).with_epsilon(0.2),
        bv.Policy.from_rule(
            "'none' if day == 1 else 'high' if ward == 'icu' and bp > 60 else previous", epsilon=0.1
        ),
    ],
    ids=repr,
)
def test_copies_act_the_same_on_new_rows(log, episodes, policy):
    saved = bv.Policy.from_dict(json.loads(json.dumps(policy.to_dict())))
    for copy in (saved, pickle.loads(pickle.dumps(policy))):
        assert copy.description == policy.description
        for day, expected in enumerate(policy.probabilities(episodes)):
            new = log.filter(day=day).select("bp", "ward", "previous", "p_low", "p_high").to_pandas()
            np.testing.assert_array_equal(copy.probabilities_for(new, episodes.schema, day), expected)


def test_functions_are_not_saved():
    assert bv.Policy.from_callable(len).with_epsilon(0.1).to_dict() is None


def test_malformed_policies():
    for make in (
        bv.Policy.from_columns,
        bv.Policy.from_callable,
        bv.Policy.from_model,
        bv.Policy.from_sequence,
    ):
        with pytest.raises(bv.PolicyError):
            make("low")
    with pytest.raises(bv.PolicyError, match="between 0 and 1"):
        bv.Policy.always("low").with_epsilon(10)
    with pytest.raises(bv.PolicyError, match="not a saved policy"):
        bv.Policy.from_dict({"kind": "other"})


def test_a_function_written_for_one_row_is_told_so(apply):
    with pytest.raises(bv.PolicyError, match=r"ValueError.*numpy\.where"):
        apply(bv.Policy.from_callable(lambda rows: "high" if rows["bp"] < 70 else "low"))


@pytest.mark.parametrize("name", ["step_number", "step", "series", "columns", "schema"])
def test_a_state_column_is_not_hidden_by_a_name_of_ours(log, read, name):
    episodes = read(log.rename({"bp": name}), state=[name, "grade"])
    expected = np.eye(3)[np.where(log.filter(day=1)["bp"] < 70, 0, 1)]
    for policy in (
        bv.Policy.from_rule(f"'high' if {name} < 70 else 'low'"),
        bv.Policy.from_callable(lambda rows: np.where(getattr(rows, name) < 70, "high", "low")),
    ):
        np.testing.assert_array_equal(policy.probabilities(episodes)[1], expected)
    sequence = bv.Policy.from_sequence(["none", "high", "low"]).probabilities(episodes)
    assert [chances[0].argmax() for chances in sequence] == [2, 0, 1]


@pytest.mark.parametrize("name", ["step_number", "step"])
def test_a_column_named_like_the_count_of_steps(log, read, name):
    rule = bv.Policy.from_rule(f"'high' if {name} == 1 else 'low'")
    function = bv.Policy.from_callable(lambda rows: "high" if getattr(rows, name) == 1 else "low")
    for policy in (rule, function):
        as_the_step = read(log.rename({"day": name}), step=name)
        assert [chances[0, 0] for chances in policy.probabilities(as_the_step)] == [0, 1, 0]
        agreeing = read(log.with_columns((pl.col("day") + 1).alias(name)))
        assert [chances[0, 0] for chances in policy.probabilities(agreeing)] == [1, 0, 0]
        with pytest.raises(bv.PolicyError, match=f"count of steps from 1 or the log's column '{name}'"):
            policy.probabilities(read(log.with_columns(pl.col("day").alias(name))))


@pytest.mark.parametrize("epsilon", [0, 0.1])
def test_a_sequence_is_shortened_only_on_request_and_says_so(epsilon):
    episodes = bv.simulate.WORLDS["linear"].episodes(300, 2)
    long, short = (bv.Policy.from_sequence(own).with_epsilon(epsilon) for own in ([0, 1, 1], [0, 1]))
    with pytest.raises(bv.PolicyError, match=r"more actions than the log has steps \(2\)"):
        bv.evaluate(episodes, long)
    result = bv.evaluate(episodes, long, horizon=2)
    assert result.policy == short.description
    assert result.value == pytest.approx(bv.evaluate(episodes, short).value)
