"""The user's choice of function spaces and tuning, the fitted bridges, and progress."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from estimator_logs import ALWAYS, METHODS, TARGET, decisions, evaluate, observed, read, simulated, whole
from sklearn.gaussian_process.kernels import RBF, Matern
from sklearn.metrics.pairwise import polynomial_kernel
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer

import bridgeval as bv


def with_squares(rows):
    return np.hstack([rows, rows**2])


SPACES = {
    "gaussian": "gaussian",
    "matern": "Matern",
    "polynomial": "polynomial",
    "linear": "linear",
    "fixed bandwidth": bv.Gaussian(bandwidth=2),
    "rough matern": bv.Matern(smoothness=0.5),
    "quadratic": bv.Polynomial(degree=2),
    "transformer": PolynomialFeatures(2),
    "sparse transformer": SplineTransformer(n_knots=3, degree=2, sparse_output=True),
    "function": with_squares,
}
LOG = decisions(1500)


@cache
def untuned(method):
    return evaluate(LOG, ALWAYS["one"], method=method)


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize(
    ("method", "roles"),
    [
        *((method, ["bridge_space"]) for method in ("proximal", "paper", "fqe")),
        *((method, ["instrument_space"]) for method in ("proximal", "paper")),
        *((method, ["bridge_space", "instrument_space"]) for method in ("proximal", "paper")),
    ],
    ids=str,
)
def test_every_space_gives_a_sound_answer(method, roles, space):
    result = evaluate(LOG, ALWAYS["one"], method=method, **dict.fromkeys(roles, SPACES[space]))
    # The truth is 1, and the confounded answer near 0.4.
    assert result.value == pytest.approx(untuned("fqe").value if method == "fqe" else 1, abs=0.3)
    assert result.identified == (method != "paper")
    if space != "gaussian":
        assert result.value != untuned(method).value
    assert np.isfinite(result.bridges[0].q(LOG.head(5))).all()


@pytest.mark.parametrize("method", ["proximal", "paper", "fqe"])
@pytest.mark.parametrize("space", ["gaussian", "matern", "quadratic", "transformer", "function", "linear"])
def test_only_a_curved_space_follows_a_curve(method, space):
    table = LOG.with_columns(reward=pl.col("s0") ** 2 + 0.05 * pl.col("reward"))
    bridge = evaluate(table, method=method, bridge_space=SPACES[space]).bridges[0]
    # Only a bridge's mean over W is determined, so a single W would not do.
    left, middle, right = (bridge.q(LOG.with_columns(s0=s0), 1).mean() for s0 in (-1, 0, 1))
    expected, slack = (0, 1e-6) if space == "linear" else (2, 0.6)
    assert left - 2 * middle + right == pytest.approx(expected, abs=slack)


def test_kernels_against_scikit_learn():
    left, right = np.random.default_rng(0).normal(size=(2, 6, 3))
    np.testing.assert_allclose(bv.Gaussian()(left.T, right.T), RBF()(left, right))
    for order in (0.5, 1.5, 2.5):
        np.testing.assert_allclose(
            bv.Matern(smoothness=order)(left.T, right.T), Matern(nu=order)(left, right)
        )
    np.testing.assert_allclose(bv.Polynomial()(left.T, right.T), polynomial_kernel(left, right, gamma=1))


def test_a_feature_map_sees_the_proxy_and_then_the_state_in_their_own_units():
    seen = {"w0": [], "z0": []}
    maps = {name: lambda rows, own=own: own.append(rows) or rows for name, own in seen.items()}
    evaluate(LOG, bridge_space=maps["w0"], instrument_space=maps["z0"])
    for proxy, calls in seen.items():
        assert set(map(tuple, np.concatenate(calls))) == set(LOG.select(proxy, "s0", "s1").rows())


def test_the_users_transformer_is_left_unfitted():
    transformer = PolynomialFeatures(2)
    evaluate(LOG, bridge_space=transformer)
    assert not hasattr(transformer, "n_features_in_")


OVERRIDES = {
    "landmarks": (5, ["proximal", "paper", "fqe"]),
    "penalty": (100.0, ["proximal", "paper", "fqe"]),
    "instrument_penalty": (1.0, ["proximal", "paper"]),
    "weight_penalty": (1.0, ["proximal", "fqe"]),
    "screening": (False, ["proximal", "fqe"]),
    "bridge_space": ("linear", ["proximal", "paper", "fqe"]),
    "instrument_space": ("linear", ["proximal", "paper"]),
}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", OVERRIDES)
def test_an_override_takes_effect_or_is_refused(name, method):
    table, (value, methods) = simulated("curved", 400, 1), OVERRIDES[name]
    if method not in methods:
        with pytest.raises(bv.SettingsError, match=f"'{method}' has no use for {name}"):
            evaluate(table, method=method, **{name: value})
        return
    result = evaluate(table, method=method, **{name: value})
    assert getattr(result.settings, name) is not None
    assert 1e-9 < abs(result.value - evaluate(table, method=method).value) < 1.5


@pytest.mark.parametrize("method", ["proximal", "fqe"])
def test_a_huge_penalty_leaves_the_linear_fit(method):
    stiff = evaluate(LOG, method=method, penalty=1e12, screening=False).bridges[0]
    rows = {"s0": [-2, 0, 2], "s1": [1, 0, -1], "w0": [-1, 0.5, 2]}
    np.testing.assert_allclose(np.diff(stiff.q(rows), 2, axis=0), 0, atol=1e-6)


@pytest.mark.parametrize("method", ["proximal", "fqe"])
def test_every_row_can_be_a_landmark(method):
    table = decisions(200)
    full, default = evaluate(table, method=method, landmarks="all"), evaluate(table, method=method)
    assert full.bridges[0].expression.coefficients.shape[1] > 200
    assert full.value == pytest.approx(default.value, abs=default.stderr / 2)


@pytest.mark.parametrize("method", METHODS)
def test_bridges_reproduce_the_fit_on_any_rows(method):
    table = simulated("curved", 300, 2).with_columns(s2=pl.format("ward {}", pl.col("episode") % 3))
    result, seen = observed(read(table), TARGET, method=method)
    for step, (bridge, (fitted, _, _)) in enumerate(zip(result.bridges, seen, strict=True)):
        rows = table.filter(step=step)
        q = bridge.q(rows)
        future = whole(seen[1][0].v)[0] if step == 0 else 0
        logged = rows["reward"].to_numpy() + future - whole(fitted.bridge.residuals)[0]
        np.testing.assert_allclose(q[np.arange(300), rows["action"]], logged, atol=1e-7)
        np.testing.assert_allclose(bridge.v(rows), whole(fitted.v)[0], atol=1e-7)
        np.testing.assert_allclose(bridge.v(rows, ALWAYS["one"]), q[:, 1])
        # One row holds one category only, and needs no action proxy.
        np.testing.assert_allclose(bridge.q(rows[7].drop("z0").to_pandas(), 1), q[7, 1], atol=1e-7)
        assert bridge.q(rows.head(0)).shape == (0, 2)


def test_bridges_are_right_on_new_rows():
    bridge, new = evaluate(decisions(6000)).bridges[0], decisions(3000, seed=1)
    common = 0.3 * new["s1"] - 1.5 * new["w0"]  # W is U plus noise, so it stands in for U
    expected = np.column_stack([common, common + 1 + 0.5 * new["s0"]])
    assert np.sqrt(np.mean((bridge.q(new) - expected) ** 2)) < 0.2


def test_bridges_refuse_bad_rows():
    bridge = untuned("proximal").bridges[0]
    with pytest.raises(bv.PolicyError, match="no action 2"):
        bridge.q(LOG, 2)
    with pytest.raises(bv.DataError, match="w0"):
        bridge.q(LOG.drop("w0"))
    assert untuned("fqe").bridges[0].q(LOG.drop("w0")).shape == (len(LOG), 2)


@pytest.mark.parametrize("method", METHODS)
def test_progress_counts_up_to_its_total(method):
    calls = []
    bv.compare(read(simulated("linear", 100, 3)), ALWAYS, method=method, progress=lambda *c: calls.append(c))
    assert len(calls) >= 3
    assert calls == [(done + 1, len(calls)) for done in range(len(calls))]


def test_an_interrupted_run_restores_numpys_settings():
    def interrupt(done, total):
        raise KeyboardInterrupt

    before = np.geterr()
    with pytest.raises(KeyboardInterrupt):
        evaluate(LOG, progress=interrupt)
    assert np.geterr() == before
