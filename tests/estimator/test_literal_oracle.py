"""The blocked, factorised estimator against dense algebra on the same features and penalties."""

import numpy as np
import pytest
from estimator_logs import observed, read, simulated, target_of, whole
from scipy.linalg import block_diag

from bridgeval.core import parallel
from bridgeval.core.devices import CPU
from bridgeval.core.shards import Shards
from bridgeval.estimator.equations import Solver
from bridgeval.estimator.weights import Target, solve_weights

DISCOUNT = 0.9


def dense_penalty(solver):
    """The penalty on all actions' coefficients side by side, with the shared part minimised out."""
    actions, own = len(solver.matrix), solver.own_penalty
    pull = np.diag(own**2 / (actions * own + solver.shared_penalty))
    return np.kron(np.eye(actions), np.diag(own)) - np.kron(np.ones((actions, actions)), pull)


class Literal:
    """One step's equations, built a row at a time."""

    def __init__(self, step, chances):
        rows, equations = whole(step.risk_set.transitions).rows, step.bridge.regression.equations
        flags = np.eye(len(equations.first_stage))
        logged, instruments, every = [], [], []
        for i, action in enumerate(rows.action):
            columns = step.bridge.regression.design.columns(rows.take([i]), CPU, with_regressors=True)
            by_action = columns.regressors[:, :, 0] @ equations.basis.T
            logged.append((flags[action, :, None] * by_action).ravel())
            every.append([(flag[:, None] * by_action).ravel() for flag in flags])
            own = equations.first_stage[action] @ columns.instruments[:, 0]
            instruments.append(np.outer(flags[action], own).ravel())
        self.logged, self.instruments, self.every = map(np.array, (logged, instruments, every))
        self.chances, self.limits = chances, step.limits[:, 0]
        self.penalty = dense_penalty(equations.solver)
        self.stabiliser = block_diag(
            *np.broadcast_to(equations.solver.stabiliser, equations.solver.matrix.shape)
        )

    def smoother(self, factor=1.0):
        """From responses to coefficients."""
        moments = self.instruments.T @ self.logged + self.stabiliser
        return np.linalg.solve(moments + factor * self.penalty, self.instruments.T)


def literal_fit(method, **options):
    table = simulated("ward", 300, 3)  # three actions, and episodes that end
    episodes, policy = read(table), target_of(table)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parallel, "BLOCK_ROWS", 128)
        result, seen = observed(episodes, policy, method=method, discount=DISCOUNT, **options)
    steps = [Literal(step[0], p) for step, p in zip(seen, policy.probabilities(episodes), strict=True)]
    following = np.empty(0)
    for step, rows in zip(steps[::-1], episodes.steps[::-1], strict=True):
        step.y = rows.reward + DISCOUNT * np.pad(following, (0, len(rows) - len(following)))
        coefficients = step.smoother() @ step.y
        held = (free := step.every @ coefficients).clip(*step.limits)
        step.q, step.v = step.logged @ coefficients, (step.chances * held).sum(1)
        step.bearing = step.chances * (held == free)  # no weights bear on a value that is held at a limit
        step.followed = np.einsum("ia,iaf->if", step.bearing, step.every)
        following = step.v
    return result, seen, steps


@pytest.fixture(scope="module", params=["proximal", "fqe", "paper"])
def fit(request):
    # A given weight penalty scales every penalty alike, where the default keeps a floor under some.
    return literal_fit(request.param, **({} if request.param == "paper" else {"weight_penalty": 0.2}))


def test_backward_recursion(fit):
    _, seen, steps = fit
    for (fitted, _, _), step in zip(seen, steps, strict=True):
        np.testing.assert_allclose(whole(fitted.v)[0], step.v, atol=1e-6)
        np.testing.assert_allclose(whole(fitted.bridge.residuals)[0], step.y - step.q, atol=1e-6)


@pytest.mark.parametrize("factor", [1.0, 0.1])
def test_weights_and_leverage(fit, factor):
    _, seen, steps = fit
    for (fitted, arriving, _), step in zip(seen, steps, strict=True):
        arriving = whole(arriving)
        target = Target(whole(fitted.followed) * arriving, arriving[None][:0], np.zeros(1), 0 * arriving)
        found = whole(solve_weights(fitted.bridge, Shards([target]), factor, leave_one_out=True).rows)
        np.testing.assert_allclose(
            found.weights[0], arriving[0] @ step.followed @ step.smoother(factor), atol=1e-5
        )
        leverage = (step.logged @ step.smoother()).diagonal()
        moderate = np.abs(leverage) < 0.4  # extreme ones are clipped
        assert moderate.mean() > 0.5
        np.testing.assert_allclose(found.leverage[moderate], leverage[moderate], atol=1e-6)


def test_scores_and_standard_error(fit):
    result, seen, steps = fit
    scores, arriving = steps[0].v.copy(), np.ones(len(result.scores))
    for (fitted, arrived, found), step in zip(seen, steps, strict=True):
        found = whole(found.rows)
        np.testing.assert_allclose(whole(arrived)[0], arriving[: len(step.y)])
        for i, action in enumerate(whole(fitted.risk_set.transitions).rows.action):
            weight, residual = found.weights[0, i], step.y[i] - step.q[i]
            # The residual that row i would have had outside the fit, less what its own v would change by.
            moved = residual / (1 - found.leverage[i]) - residual
            own = arriving[i] * step.bearing[i, action]
            scores[i] += weight * (residual + moved) - own * moved
        arriving = DISCOUNT * found.weights[0]
    np.testing.assert_allclose(result.scores, scores, atol=1e-5)
    assert result.stderr >= 0.999 * scores.std(ddof=1) / np.sqrt(len(scores))
    if result.method == "paper":
        assert result.value == pytest.approx(steps[0].v.mean(), abs=1e-6)


@pytest.mark.parametrize("method", ["proximal", "fqe"])
def test_unpenalised_weights_balance_every_feature(method):
    result, seen, steps = literal_fit(method, bridge_space="linear", weight_penalty=1e-10)
    for (_, arriving, found), step in zip(seen, steps, strict=True):
        balanced = whole(found.rows).weights[0] @ step.logged
        np.testing.assert_allclose(balanced, whole(arriving)[0] @ step.followed, atol=1e-3)
    assert np.isfinite(result.value)


@pytest.mark.parametrize(("actions", "features"), [(1, 1), (1, 4), (2, 5), (6, 3)])
def test_solver_against_one_dense_solve(actions, features):
    rng = np.random.default_rng(actions)
    matrix = rng.normal(size=(actions, features, features)) / 2 + 3 * np.eye(features)  # not symmetric
    solver = Solver(matrix, rng.uniform(0.1, 5, features), rng.uniform(0, 5, features))
    right = rng.normal(size=(actions, features, 3))

    # The unknowns are each action's coefficients and then the shared ones.
    system, own = np.zeros((actions + 1, features, actions + 1, features)), np.diag(solver.own_penalty)
    for a in range(actions):
        system[a, :, a] = matrix[a] + own
        system[a, :, -1] = system[-1, :, a] = -own
    system[-1, :, -1] = actions * own + np.diag(solver.shared_penalty)
    inverse = np.linalg.inv(system.reshape((actions + 1) * features, -1)).reshape(system.shape)
    solution = np.einsum("aibj,bjk->aik", inverse[:, :, :-1], right)

    each, shared = solver.solve_parts(right)
    np.testing.assert_allclose(each, solution[:-1])
    np.testing.assert_allclose(shared, solution[-1])
    transposed = np.einsum("bjai,bjk->aik", inverse[:-1, :, :-1], right)
    np.testing.assert_allclose(solver.solve_transposed(right), transposed)
    np.testing.assert_allclose(solver.own_blocks(), [inverse[a, :, a] for a in range(actions)])
    quadratic = np.einsum("aik,ail->kl", right, solution[:-1])
    np.testing.assert_allclose(solver.quadratic(right), (quadratic + quadratic.T) / 2)
    trace = sum(np.trace(inverse[a, :, a] @ matrix[a]) for a in range(actions))
    assert sum(part.sum() for part in solver.degrees_of_freedom()) == pytest.approx(trace)
