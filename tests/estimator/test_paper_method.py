"""The published estimator's closed form, against a numerical solution of its min-max problem."""

import numpy as np
import pytest
from estimator_logs import TARGET, evaluate, observed, read, simulated, whole
from scipy.optimize import minimize
from scipy.spatial.distance import cdist, pdist

import bridgeval as bv

BRIDGE_WIDTH, INSTRUMENT_WIDTH, PENALTY = 1.2, 0.9, 0.5


def robustly_scaled(points):
    low, median, high = np.quantile(points, [0.25, 0.5, 0.75], axis=0)
    return (points - median) / (high - low)


def unit_functions(points, centres, width):
    """The values at `points` of an orthonormal basis of the span of the kernel at `centres`."""
    sizes, axes = np.linalg.eigh(np.exp(-cdist(centres, centres, "sqeuclidean") / (2 * width**2)))
    return np.exp(-cdist(points, centres, "sqeuclidean") / (2 * width**2)) @ axes / np.sqrt(sizes)


def solve_game(bridges, critics, y):
    """min_h max_f mean[(h - y) f] - lambda (|f|^2 + mean f^2 / delta^2) + lambda mu |h|^2, by iteration."""
    n = len(y)
    delta = 5 * n**-0.4
    lam = 1 / n  # any positive value gives the same h, as alpha = 8 n^2 lambda^2 mu
    mu = PENALTY * delta**4 / (8 * n**2 * lam**2)

    def descend(objective, size):
        options = {"ftol": 1e-16, "gtol": 1e-11, "maxcor": 40}
        return minimize(objective, np.zeros(size), jac=True, method="L-BFGS-B", options=options)

    def worst_case(h):
        residual = bridges @ h - y

        def loss(f):
            values = critics @ f
            gain = np.mean(residual * values) - lam * (f @ f + np.mean(values**2) / delta**2)
            return -gain, 2 * lam * f - critics.T @ (residual - 2 * lam * values / delta**2) / n

        critic = descend(loss, critics.shape[1])
        # Danskin: the gradient of a maximum is that of the objective at the maximiser.
        return lam * mu * h @ h - critic.fun, 2 * lam * mu * h + bridges.T @ (critics @ critic.x) / n

    return bridges @ descend(worst_case, bridges.shape[1]).x


@pytest.mark.parametrize("landmarks", ["all", 10])
def test_closed_form_solves_the_min_max_problem(landmarks):
    episodes = read(simulated("curved", 70, 2))
    spaces = {"bridge_space": bv.Gaussian(BRIDGE_WIDTH), "instrument_space": bv.Gaussian(INSTRUMENT_WIDTH)}
    _, seen = observed(episodes, TARGET, method="paper", landmarks=landmarks, penalty=PENALTY, **spaces)
    for (step, _, _), future in zip(seen, (whole(seen[1][0].v)[0], 0), strict=True):
        rows, design = whole(step.risk_set.transitions).rows, step.bridge.regression.design
        q = rows.reward + future - whole(step.bridge.residuals)[0]
        for action in range(2):
            own, spans = rows.action == action, []
            for proxy, basis, width in (
                (rows.reward_proxy, design.bridge, BRIDGE_WIDTH),
                (rows.action_proxy, design.instruments, INSTRUMENT_WIDTH),
            ):
                centres = points = robustly_scaled(np.hstack([proxy, rows.state])[own])
                if landmarks != "all":
                    centres = basis.by_action[action].smooth.landmarks.T * width
                    assert len(centres) == landmarks
                    assert cdist(centres, points).min(1).max() < 1e-9
                spans.append(unit_functions(points, centres, width))
            expected = solve_game(*spans, (rows.reward + future)[own])
            assert expected.std() > 0.1
            np.testing.assert_allclose(q[own], expected, atol=1e-4)


def test_tuning_comes_from_the_published_grids():
    _, ((step, _, _),) = observed(read(simulated("paper", 1500, 1)), TARGET, method="paper")
    rows, design = whole(step.risk_set.transitions).rows, step.bridge.regression.design
    for action in range(2):
        own = rows.action == action
        bridge, critic = design.bridge.by_action[action].smooth, design.instruments.by_action[action].smooth
        w, z = (
            pdist(robustly_scaled(np.hstack([proxy, rows.state])[own]), "sqeuclidean")
            for proxy in (rows.reward_proxy, rows.action_proxy)
        )
        assert 2 / critic.metric[0, 0] ** 2 == pytest.approx(3 * np.median(z))
        assert np.isclose(2 / bridge.metric[0, 0] ** 2, np.quantile(w, np.linspace(0.1, 0.9, 20))).any()
        scale = design.penalties[action] / (5 * own.sum() ** -0.4) ** 4
        assert np.isclose(scale, np.geomspace(0.001, 0.05, 30)).any()
        assert bridge.landmarks.shape[1] == max(25, int(np.sqrt(own.sum())))


@pytest.mark.parametrize("landmarks", [None, "all"])
def test_close_to_the_truth_on_its_own_simulation(landmarks):
    truth = bv.simulate.Paper().value(1, episodes=50_000)
    result = evaluate(simulated("paper", 300, 1), method="paper", landmarks=landmarks)
    assert result.value == pytest.approx(truth, abs=0.06)


def test_gives_its_estimate_and_no_interval():
    result = evaluate(simulated("paper", 100, 1), method="paper")
    assert result.interval() == (-np.inf, np.inf)
    assert result.summary().startswith("Estimated value")
    assert "without an interval" in result.summary()


def test_order_of_episodes_does_not_move_folds_or_landmarks():
    table = simulated("paper", 150, 2)
    renumbered = table.with_columns(episode=-table["episode"])
    first, second = (evaluate(log, method="paper").value for log in (table, renumbered))
    assert first == pytest.approx(second, rel=1e-6)
    assert evaluate(table, method="paper", seed=1).value != first


def test_exact_form_refuses_a_large_log():
    with pytest.raises(bv.SettingsError, match="at most 2,000 rows"):
        evaluate(simulated("paper", 4400, 1), method="paper", landmarks="all")
