"""`2sls` against linearmodels, and its recursion against a literal one."""

import numpy as np
import polars as pl
import pytest
from estimator_logs import ALWAYS, decisions, evaluate, named, read, simulated, target_of
from linearmodels.iv import IV2SLS

import bridgeval as bv


@pytest.mark.parametrize("clustered", [False, True], ids=["robust", "clustered"])
@pytest.mark.parametrize("instruments", [1, 3])
def test_against_linearmodels(instruments, clustered):
    rows, rng = 900, np.random.default_rng(1)
    group = rng.integers(150, size=rows)
    table = decisions(rows, surplus=instruments - 1).with_columns(group=group)
    table = table.drop(named(table, "w")[1:])
    table = table.with_columns(pl.col("reward") + rng.normal(size=150)[group] * table["action"].to_numpy())
    found = bv.compare(read(table, cluster="group" if clustered else None), ALWAYS, method="2sls")

    frame = table.to_pandas().assign(constant=1.0)
    exogenous = ["constant", "action", "s0", "s1"]
    model = IV2SLS(frame["reward"], frame[exogenous], frame["w0"], frame[named(table, "z")])
    reference = model.fit(cov_type="clustered", clusters=group) if clustered else model.fit(cov_type="robust")

    difference, units = found.difference("one", "zero"), len(set(group)) if clustered else rows
    assert difference.value == pytest.approx(reference.params["action"], rel=1e-6)
    expected = reference.std_errors["action"] * np.sqrt(units / (units - 1))
    assert difference.stderr == pytest.approx(expected, rel=1e-5)
    for name, action in (("zero", 0), ("one", 1)):
        value = frame.assign(action=action)[reference.params.index].mean() @ reference.params
        assert found[name].value == pytest.approx(value, abs=1e-6)


def literal_value(episodes, chances, discount, counts):
    """The recursion by textbook formulas, with each episode counted `counts` times."""
    v = np.empty(0)
    for rows, policy in zip(episodes.steps[::-1], chances[::-1], strict=True):
        flags, count = np.eye(policy.shape[1])[rows.action], counts[: len(rows), None]
        x = np.hstack([flags, rows.state, rows.reward_proxy])
        z = np.hstack([flags, rows.state, rows.action_proxy])
        y = rows.reward + discount * np.pad(v, (0, len(rows) - len(v)))
        predicted = count * z @ np.linalg.solve(z.T @ (count * z), z.T @ (count * x))
        slopes = np.linalg.solve(predicted.T @ x, predicted.T @ y)
        v = np.hstack([policy, rows.state, rows.reward_proxy]) @ slopes
    return counts @ v / counts.sum()


@pytest.mark.parametrize(("world", "discount"), [("linear", 1.0), ("curved", 0.5), ("ward", 0.9)])
def test_recursion_and_its_standard_error(world, discount):
    table = simulated(world, 250, 3).drop("w2", strict=False)
    episodes, result = read(table), evaluate(table, method="2sls", discount=discount)
    chances, n = target_of(table).probabilities(episodes), len(episodes)
    value = literal_value(episodes, chances, discount, np.ones(n))
    assert result.value == pytest.approx(value, abs=1e-5)

    # An episode's score is the derivative of the estimate in how much that episode counts.
    nudged = [literal_value(episodes, chances, discount, 1 + 1e-5 * row) for row in np.eye(n)]
    influence = n * (np.array(nudged) - value) / 1e-5
    np.testing.assert_allclose(result.scores - value, influence, atol=5e-3)
    assert result.stderr == pytest.approx(influence.std(ddof=1) / np.sqrt(n), rel=1e-4)
