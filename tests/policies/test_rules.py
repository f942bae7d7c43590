import math

import numpy as np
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
