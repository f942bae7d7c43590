import math

import numpy as np
import pandas as pd
import polars as pl
import pytest

import bridgeval as bv

ACTIONS = ["high", "low", "none"]


@pytest.mark.parametrize(
    "rule",
    [
        '"low"',
        "previous",
        '"high" if bp < 65 and grade > 1 else "low"',
        '"high" if 60 < bp <= 75 else "low" if not smoker or bp > 80 else "none"',
        '"high" if ward == "icu" else previous if "er" != ward else "none"',
        '"high" if ward in ("icu", "er") else "low" if grade not in [1, 3] else "none"',
        '"high" if (smoker == True) + (bp > 70) + (grade == 2) >= 2 else "low"',
        '"high" if abs(-bp + 70) ** 2 / 3 > max(grade, 2, bp % 7) - min(bp // 30, 1) else "low"',
        '"high" if log(bp) + sqrt(grade) > exp(1.7) + floor(bp) - ceil(bp) + round(bp / 70) else "low"',
        '"high" if bp > (60 if smoker else 80) else "low"',
        '"high" if day == 0 else "low" if step == 2 else "none"',
        '"high" if step_number == grade else "low"',
        '"none" if missing(lactate) or missing(ward) else "high" if lactate > 2 else "low"',
        '"high" if not missing(lactate) and lactate > 2 else "low"',
        '"high" if ward == previous or grade == day else "low"',
    ],
)
def test_a_rule_means_what_python_means_row_by_row(log, apply, rule):
    names = vars(math) | {"missing": lambda value: value is None}
    steps = log.with_columns(step=pl.col("day") + 1, step_number=pl.col("day") + 1)
    expected = [ACTIONS.index(eval(rule, names | row)) for row in steps.iter_rows(named=True)]
    np.testing.assert_array_equal(apply(bv.Policy.from_rule(rule)), np.eye(3)[expected])


@pytest.mark.parametrize("name", ["`heart rate`", 'col("heart rate")', "`Heart  Rate`"])
def test_unusual_names_and_several_lines(log, apply, name):
    rule = f' "high" if {name} > 2  # tachycardia\n  else "low"'
    np.testing.assert_array_equal(apply(bv.Policy.from_rule(rule))[:, 0], log["heart rate"] > 2)


def test_probabilities_and_epsilon(log, apply):
    rule = '{"high": 1 / lactate, "low": 1 - 1 / lactate} if not missing(lactate) and lactate > 1 else "none"'
    high = np.where(log["lactate"].fill_null(0) > 1, 1 / log["lactate"], 0)
    np.testing.assert_allclose(apply(bv.Policy.from_rule(rule, epsilon=0.3))[:, 0], 0.7 * high + 0.1)


@pytest.mark.parametrize("labels", [(0, 1), (False, True), ("0", "1"), (0.0, 1.0)])
@pytest.mark.parametrize("rule", ["x > 0", "1 if x > 0 else 0", "'1' if x > 0 else '0'", "max(x, 0)"])
def test_numbers_and_conditions_as_actions(labels, rule):
    episodes = bv.Episodes.from_frame(
        {"a": labels, "r": [0, 0], "x": [1, -1]}, action="a", reward="r", state="x"
    )
    assert bv.Policy.from_rule(rule).probabilities(episodes)[0].tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize(
    "rule",
    [
        "open('notes.txt')", "__import__('math')", "bp.mean()", "bp.__class__", "bp[0]", "max(bp)",
        "[x for x in bp]", "(lambda: 1)()", "(x := 1)", "f'{bp}'", "abs(*bp)", "abs(x=bp)", "col(ward)",
        "bp is None", "bp == None", "bp in ward", "{**bp}", "1 << 99", "b'x'", "1j", "import math", "",
        "(bp > 1) & (bp < 4)", "9" * 400, "-" * 9000 + "1", "1+" * 4000 + "1", "(" * 999 + ")" * 999,
        "bp[-101]", "bp[-2:]", "bp[-grade]", "(bp + 1)[-1]", "bp in dose[-2:]",
        "bp <", "sum(bp)", "1" * 10_001, "\0", None,
    ],
    ids=lambda rule: repr(rule)[:20],
)  # fmt: skip
def test_anything_else_is_refused_when_the_rule_is_read(rule):
    with pytest.raises(bv.PolicyError, match="rule"):
        bv.Policy.from_rule(rule)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ('"high" if lactate > 2 else "low"', "'lactate > 2' has no value at patient = .*missing"),
        ('"high" if log(-bp) > 2 else "low"', "undefined"),
        ('"high" if ward == "ice" else "low"', "'ward' with 'ice', which the log never has"),
        ('"high" if ward > 1 else "low"', "ward as a number"),
        ('"high" if bp < 0 else "lo"', "action 'lo'"),
        ('"hi" if bp < 0 else "low"', "action 'hi'"),
        ("high if bp < 65 else low", "without quotes"),
        ('"low" * 10 ** 12', "as a number"),
        ("9 ** 9 ** 9 ** 9", "action inf"),
        ('{"high": 0.5}', "sum to 0.5"),
        ('"low" if bp > 0 else "high" if note > 0 else "low"', "may not read 'note'"),
        ('{"high": lab[-1], "low": 1 - lab[-1]}', "has no value at patient = 0, day = 0"),
        ("dose[-1]", "no action at patient = 0, day = 0"),
    ],
)
def test_mistakes_are_explained(apply, rule, message):
    with pytest.raises(bv.PolicyError, match=message):
        apply(bv.Policy.from_rule(rule))


def test_a_step_column_is_read_in_its_own_units_or_not_at_all(log, read):
    def first_step(frame, rule, **options):
        return bv.Policy.from_rule(f"'high' if {rule} else 'low'").probabilities(read(frame, **options))[0][
            :, 0
        ]

    assert first_step(log.rename({"day": "step"}), "step == 0 and step_number == 1", step="step").all()
    staggered = log.with_columns(pl.col("day") + pl.col("patient"))
    assert first_step(staggered, "step == 1").all()
    assert first_step(staggered, "day < 5", state=["day", "grade"]).sum() == 5
    with pytest.raises(bv.PolicyError, match=r"may not read 'day'.*differs between episodes"):
        first_step(staggered, "day < 5")


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("grade == 1 or 2", "2 stands alone"),
        ("grade == (1 or 2)", "1 stands alone"),
        ("grade == 1 or -1 or smoker", "-1 stands alone"),
        ("bp > 60 and 2 * 40", r"2 \* 40 stands alone"),
        ("grade != 1 and not 2", "2 stands alone"),
        ("ward == 'icu' or 'er'", "'er' stands alone"),
        ("'icu' or ward == 'er'", "'icu' stands alone"),
        ("smoker == False or True", "True stands alone"),
        ("bp > 80 or abs(3)", r"abs\(3\) stands alone"),
        ("1", "1 stands alone"),
        ("grade != 1 or grade != 2", "always true.*not in"),
        ("ward == 'icu' and smoker and 'er' == ward", "never true"),
        ("bp or `heart rate` > 100", "bp stands alone.* at patient = 0, day = 0.*bp != 0"),
        ("`heart rate` == 1 or grade", "grade stands alone"),
        ("(bp or grade) > 100", "bp stands alone"),
    ],
)
def test_a_condition_that_only_seems_to_compare_is_refused(apply, condition, message):
    with pytest.raises(bv.PolicyError, match=message):
        apply(bv.Policy.from_rule(f"'high' if {condition} else 'low'"))


@pytest.mark.parametrize(
    "condition",
    [
        "smoker or bp > 80", "grade - 1", "not grade - 1", "grade - 1 and grade - 2", "bp > 70 and True",
        "grade != 1 and grade != 2", "grade == 1 or grade == 2", "grade != 1 or day != 2",
        "grade % 2 or bp < 60",
    ],
)  # fmt: skip
def test_flags_and_counts_are_still_conditions(log, apply, condition):
    expected = [bool(eval(condition, row)) for row in log.iter_rows(named=True)]
    assert apply(bv.Policy.from_rule(f"'high' if {condition} else 'low'"))[:, 0].tolist() == expected


def holds(condition, episodes):
    """In the order of the log's rows."""
    chances = bv.Policy.from_rule(f"'high' if {condition} else 'low'").probabilities(episodes)
    return np.stack(chances, axis=1).reshape(-1, 3)[:, 0] == 1


@pytest.mark.parametrize("condition", ["bp > 0.3", "bp == 0.3", "bp <= 0.7", "bp in (0.1, 0.7)"])
def test_single_precision_meets_constants_as_typed(log, read, condition):
    typed = log.with_columns(bp=pl.Series(np.arange(120) % 11 / 10))
    expected = [eval(condition, {"bp": bp}) for bp in typed["bp"]]
    assert holds(condition, read(typed.cast({"bp": pl.Float32}))).tolist() == expected


@pytest.mark.parametrize("order", [["mild", "fair", "unused", "bad"], [30, 10, 15, 20], [1, 2, 3, 5]])
def test_ordered_categories_compare_as_in_pandas(log, read, order):
    grade = pd.Series(pd.Categorical.from_codes(np.take([0, 1, 3], log["grade"] - 1), order, ordered=True))
    episodes = read(log.to_pandas().assign(grade=grade))
    for label in order:
        np.testing.assert_array_equal(holds(f"grade >= {label!r}", episodes), grade >= label)
        np.testing.assert_array_equal(holds(f"{label!r} > grade", episodes), grade < label)
    earlier = grade.groupby(log["patient"].to_numpy()).shift()
    np.testing.assert_array_equal(holds("grade > grade[-1]", episodes), grade > earlier)


def test_ordered_actions_gaps_and_strangers(log, read):
    doses, wards = pl.Enum(["none", "low", "high"]), pl.Enum(["general", "er", "icu"])
    episodes = read(log.cast({"dose": doses, "ward": wards}))
    treated = log.select(pl.col("dose").shift().over("patient").is_in(["low", "high"]).fill_null(False))
    np.testing.assert_array_equal(holds("dose[-1] > 'none'", episodes), treated["dose"])
    urgent = log["ward"].is_in(["er", "icu"]).fill_null(False)
    np.testing.assert_array_equal(holds("not missing(ward) and ward >= 'er'", episodes), urgent)
    for condition, message in [
        ("ward >= 'er'", "has no value"),
        ("ward > 'theatre'", "'theatre' is not among them"),
        ("ward > 1", "1.0 is not among them"),
        ("ward > dose[-1]", "it is text"),
        ("previous > 'low'", "ordered category"),
    ]:
        with pytest.raises(bv.PolicyError, match=message):
            holds(condition, episodes)


def test_a_saved_rule_with_a_slip_loads_but_does_not_act(apply):
    policy = bv.Policy.from_dict({"kind": "rule", "rule": "'high' if grade == 2 or 1 else 'low'"})
    with pytest.raises(bv.PolicyError, match="1 stands alone"):
        apply(policy)
