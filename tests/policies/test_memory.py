import json

import numpy as np
import polars as pl
import pytest

import bridgeval as bv
from bridgeval.core.shards import fetch
from bridgeval.policies.applied import apply_policies
from bridgeval.schema.schema import Schema


def rule(condition):
    return bv.Policy.from_rule(f'"high" if {condition} else "low"')


def back(name, steps=1):
    return pl.col(name).shift(steps).over("patient")


def applied_to(episodes, *policies):
    return apply_policies(episodes, policies, stationary=False)


@pytest.mark.parametrize(
    ("condition", "expected", "at_first"),
    [
        ('dose[-1] == "high"', back("dose") == "high", False),
        ('DOSE[-1] != "high"', back("dose") != "high", True),
        ("dose[-1] == dose[-2]", back("dose") == back("dose", 2), False),
        ('"none" not in dose[-2:]', (back("dose") != "none") & (back("dose", 2) != "none"), True),
        ("bp - bp[-2] > 5", pl.col("bp") - back("bp", 2) > 5, False),
        ("not outcome[-1] < lab[-1]", back("outcome") >= back("lab"), True),
        ("`heart rate`[-1] in (1, 2)", back("heart rate").is_in([1, 2]), False),
        ("grade[-1] >= 2", back("grade") >= 2, False),
        ("smoker[-1]", back("smoker"), False),
        ("(0 if missing(bp[-1]) else bp[-1]) < 70", back("bp") < 70, True),
    ],
)
def test_memory_is_the_shifted_column_before_and_after_it_joins_the_state(
    log, episodes, apply, condition, expected, at_first
):
    policy = rule(condition)
    assert apply(policy)[:, 0].tolist() == log.select(expected.fill_null(at_first)).to_series().to_list()
    wider, (applied,) = applied_to(episodes, policy)
    assert (wider.horizon, applied.reads_step, applied.reads_reward_proxy) == (3, False, False)
    assert applied_to(wider, policy)[0] is wider
    schema = Schema.from_dict(json.loads(json.dumps(wider.schema.to_dict())))
    for index, chances in enumerate(fetch(applied.probabilities)[0]):
        assert np.array_equal(policy.probabilities(wider)[index], chances)
        for known in (schema, episodes.schema):
            assert np.array_equal(policy.probabilities_for(wider.rows(index), known, index), chances)
        assert np.array_equal(schema.encode(wider.rows(index), "state"), wider.steps[index].state)


def test_a_gap_in_the_log_is_not_mistaken_for_the_start(apply):
    with pytest.raises(bv.PolicyError, match=r"has no value at patient = \d+, day = 1"):
        apply(rule("lactate[-1] > 2"))


def test_the_steps_between_join_the_state_but_not_other_policies_inputs(episodes):
    seen = set()
    other = bv.Policy.from_callable(lambda rows: seen.add(rows.columns) or "low")
    remembers = bv.Policy.from_callable(lambda rows: np.where(rows["bp[-2:]"][:, 1] > 70, "high", "low"))
    wider, _ = applied_to(episodes, rule('dose[-2] == "low"'), remembers, other)
    assert wider.schema.state[7:] == ("bp[-1]", "bp[-2]", "dose[-1]", "dose[-2]")
    assert "'dose[-1]', 'dose[-2]'" in wider.notes[-1]
    other.probabilities(wider)
    assert seen == {episodes.schema.state}


def test_memory_reaches_into_the_lead_in_and_the_baseline(log, read):
    early = log.with_columns(dose=pl.when(day=0).then(pl.lit("loading")).otherwise("dose"))
    policy = rule('dose[-2] == "loading" or bp[-1] > 70')
    wider, _ = applied_to(read(early, action_proxy=["lab[-1]", "dose[-1]"]), policy)
    assert wider.schema.action_proxy == ("lab[-1]",)
    assert wider.rows(0)["bp[-1]"].to_list() == log.filter(day=0)["bp"].to_list()
    assert [set(wider.rows(t)["dose[-2]"]) for t in (0, 1)] == [{None}, {"loading"}]
    assert policy.probabilities(wider)[1][:, 0].all()
    based = read(log.with_columns(usual=75), baseline={"bp": "usual"})
    assert rule("bp[-1] > 70").probabilities(based)[0][:, 0].all()


def test_the_last_action_proxy_cannot_be_taken(log, read):
    plain = {"reward_proxy": (), "action_proxy": (), "observation": "lab"}
    with pytest.raises(bv.PolicyError, match=r"leaves no action proxy.*Add 'lab\[-1\]' to the state"):
        applied_to(read(log, **plain), rule("lab[-1] > 0.5"))
    wider, _ = applied_to(read(log, **plain | {"action_proxy": "lab[-2]"}), rule("lab[-1] > 0.5"))
    assert (wider.schema.state[-1], wider.schema.action_proxy) == ("lab[-1]", ("lab[-2]", "dose[-1]"))


def test_a_model_that_cannot_take_the_first_step_says_why(log, read):
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression().fit(log.select("bp", "lab").to_numpy(), log["dose"])
    policy = bv.Policy.from_model(model, columns=["bp[-1]", "lab"])
    with pytest.raises(bv.PolicyError, match="set lead_in or baseline"):
        applied_to(read(log), policy)
    wider, (applied,) = applied_to(read(log, lead_in=1), policy)
    assert (wider.schema.remembered, applied.reads_reward_proxy) == (("bp[-1]",), True)


def test_parts_are_widened_alike(log, read):
    short = log.filter(pl.col("day") < 1 + pl.col("patient") // 10)
    policy = rule('dose[-1] == "low" or bp[-1] > 70')
    whole, _ = applied_to(read(short, short_episodes="ended"), policy)
    split, _ = applied_to(read(short, short_episodes="ended", part_rows=20), policy)
    parts = fetch(split.parts)
    assert (len(parts) > 1, split.notes, split.schema.state) == (True, whole.notes, whole.schema.state)
    rows = pl.concat(
        part.rows(1).select("patient", "bp[-1]", "dose[-1]") for part in parts if part.horizon > 1
    )
    assert rows.sort("patient").equals(whole.rows(1).select(rows.columns).sort("patient"))


@pytest.mark.parametrize(
    ("policy", "reads"),
    [
        (bv.Policy.always("low"), False),
        (rule("bp > 70"), False),
        (bv.Policy.from_sequence(["low"] * 3).with_epsilon(0.1), True),
        (rule("day > 0"), True),
        (bv.Policy.from_callable(lambda rows: "low" if rows.step else "high"), True),
    ],
)
def test_reading_the_step_is_noticed(episodes, policy, reads):
    assert applied_to(episodes, policy)[1][0].reads_step is reads


def test_a_sequence_need_not_outlast_the_horizon(episodes):
    policy = bv.Policy.from_sequence(["low", "high"])
    _, (applied,) = apply_policies(episodes, [policy], stationary=True, horizon=2)
    assert [chances[0].argmax() for chances in fetch(applied.probabilities)[0]] == [1, 0, 0]


def test_rows_can_be_asked_about_any_step(episodes):
    policy = rule('day == 8 and step_number == 9 and dose[-1] != "low"')
    assert not np.array(policy.probabilities(episodes, as_step=8))[..., 0].any()
    assert np.array_equal(
        policy.probabilities(episodes, as_step=9), rule('dose[-1] != "low"').probabilities(episodes)
    )
    late = bv.Policy.from_callable(lambda rows: rows["dose[-1]"][-1] or "low" if rows.step > 5 else "low")
    with pytest.raises(bv.PolicyError, match="did not read in the log"):
        applied_to(episodes, late)[1][0].policy.probabilities(episodes, as_step=6)
