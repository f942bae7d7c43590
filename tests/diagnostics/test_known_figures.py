"""Each figure against a case where it is known, or against another library."""

import numpy as np
import polars as pl
import pytest
from linearmodels import IV2SLS, IVLIML
from scipy.special import expit
from scipy.stats import chi2, norm
from statsmodels.multivariate.cancorr import CanCorr

import bridgeval as bv

ALWAYS = bv.Policy.always(1)
ROLES = {"action": "a", "reward": "r", "state": "s", "reward_proxy": "w", "action_proxy": "z"}


def gaussian(rows, seed=0):
    """Given the state and the action, the proxies have correlation 1/2."""
    rng = np.random.default_rng(seed)
    s, u, *noise = rng.standard_normal((5, rows))
    action = rng.random(rows) < expit(s / 2)
    columns = {"s": s, "a": action.astype(int), "w": u + s + noise[0], "z": u - s + noise[1]}
    return pl.DataFrame(columns | {"r": action + 2 * u + noise[2] / 2})


@pytest.fixture(scope="module")
def figures():
    return bv.diagnose(bv.Episodes.from_frame(gaussian(20_000), **ROLES), ALWAYS).steps.row(0, named=True)


def test_ill_posedness_is_the_reciprocal_of_the_gaussian_correlation(figures):
    assert figures["ill_posedness"] == pytest.approx(2, rel=0.04)


def test_probability_ratios_follow_the_logging_policy(figures):
    assert figures["ratio"] == pytest.approx(1 + np.exp(norm.ppf(0.99) / 2), rel=0.06)
    assert figures["typical_ratio"] == pytest.approx(np.sqrt(1 + np.exp(1 / 8)), rel=0.02)


def test_a_right_bridge_has_little_projected_error(figures):
    assert figures["projected_error"] < 0.2


def test_the_projected_error_of_a_wrong_bridge_is_what_it_misses():
    table = gaussian(10_000)
    # fqe misses E[2U | Z, S] = Z + S, and a linear bridge misses S^2 - 1. Both have variance 2.
    for method, reward in (("fqe", pl.col("r")), ("2sls", pl.col("r") + pl.col("s") ** 2)):
        log = bv.Episodes.from_frame(table.with_columns(r=reward), **ROLES)
        steps = bv.diagnose(log, ALWAYS, method=method).steps
        assert steps["projected_error"][0] == pytest.approx(np.sqrt(2), rel=0.08)


def test_fqes_effective_rows_are_those_of_inverse_probability_weights():
    steps = bv.diagnose(bv.Episodes.from_frame(gaussian(5000), **ROLES), ALWAYS, method="fqe").steps
    assert steps["effective_rows"][0] == pytest.approx(5000 / (1 + np.exp(1 / 8)), rel=0.05)


@pytest.mark.parametrize("rows", [3000, 8000])  # fitted on all rows, and on half
def test_transitions_have_the_norms_of_the_linear_dynamics(rows):
    rng, tables = np.random.default_rng(0), []
    s = rng.standard_normal(rows)
    for step in range(3):
        u, *noise = rng.standard_normal((5, rows))
        action = rng.integers(2, size=rows)
        columns = {
            "id": np.arange(rows),
            "t": step,
            "s": s,
            "a": action,
            "w": u + noise[0],
            "z": u + noise[1],
        }
        tables.append(pl.DataFrame(columns | {"r": s + u + noise[2]}))
        s = 0.6 * s + 0.7 * (2 * action - 1) + np.sqrt(1 - 0.6**2 - 0.7**2) * noise[3]
    log = bv.Episodes.from_frame(pl.concat(tables), episode="id", step="t", **ROLES)
    steps = bv.diagnose(log, ALWAYS, discount=0.9).steps

    # Under the policy, an error c + d S' becomes c + 0.7 d + 0.6 d S, and S is always of unit variance.
    operator = 0.9 * np.array([[1, 0.7], [0, 0.6]])
    one, two = np.linalg.norm(operator, 2), np.linalg.norm(operator @ operator, 2)
    assert steps["transition"].to_list() == [pytest.approx(one, rel=0.03)] * 2 + [None]
    assert steps["transition_product"][1] == pytest.approx(one**2, rel=0.04)
    assert steps["growth"][1] == pytest.approx(two, rel=0.04)


@pytest.fixture(scope="module")
def ward():
    world = bv.simulate.WORLDS["ward"]
    return world.table(600, 1).to_pandas(), world


def test_canonical_correlations_match_statsmodels(ward):
    table, world = ward
    found = bv.diagnose(bv.Episodes.from_frame(table, **world.roles), world.policy, screening=False)
    given = np.column_stack([np.eye(3)[table["action"]], table[world.roles["state"]]])
    w, z = (table[world.roles[role]].to_numpy() for role in ("reward_proxy", "action_proxy"))
    w, z = (x - given @ np.linalg.lstsq(given, x)[0] for x in (w, z))
    assert found.correlations[0] == pytest.approx(CanCorr(w, z).cancorr)


def test_the_rank_test_matches_the_first_stage_of_linearmodels():
    table = gaussian(300).with_columns(z=pl.col("z") + 6 * gaussian(300, 1)["z"], z2=gaussian(300, 2)["z"])
    log = bv.Episodes.from_frame(table, **ROLES | {"action_proxy": ["z", "z2"]})
    found = bv.diagnose(log, ALWAYS, screening=False).steps["rank_p"][0]
    first_stage = IV2SLS.from_formula("w ~ 1 + s + a + z + z2", table.to_pandas())
    wald = first_stage.fit(cov_type="unadjusted", debiased=True).wald_test(formula="z = z2 = 0")
    assert 1e-4 < found == pytest.approx(chi2.sf(wald.stat, 2))


def test_the_test_for_a_second_direction_matches_the_liml_of_linearmodels():
    world = bv.simulate.WORLDS["ward"]
    table, roles = world.table(120, 1), {"state": "s0", "reward_proxy": ["w0", "w1"]}
    found = bv.diagnose(bv.Episodes.from_frame(table, **world.roles | roles), world.policy, screening=False)
    step = found.steps.row(0, named=True)
    # LIML's kappa is 1 / (1 - r^2) for the least canonical correlation r, and Basmann's F tests r = 0.
    liml = IVLIML.from_formula("w0 ~ 1 + s0 + C(action) + [w1 ~ z0 + z1]", table.to_pandas()).fit()
    assert step["rank"] == 2
    assert step["correlation"] == pytest.approx(np.sqrt(1 - 1 / liml.kappa))
    assert step["rank_p"] == pytest.approx(chi2.sf(liml.basmann_f.stat, 1), rel=1e-6, abs=0)


def test_influence_is_the_shift_when_the_episode_is_removed():
    table = gaussian(1000).with_row_index("id").with_columns(t=0)
    culprit = table.filter(a=1)["id"][7]
    table = table.with_columns(table["r"].clone().scatter(culprit, 300.0))

    def read(rows):
        return bv.Episodes.from_frame(rows, episode="id", step="t", **ROLES)

    found = bv.diagnose(read(table), ALWAYS, method="2sls")
    without = bv.evaluate(read(table.filter(pl.col("id") != culprit)), ALWAYS, method="2sls")
    assert found.influential.row(0) == (culprit, pytest.approx(without.value - found.result.value, rel=0.05))
    assert found["influence"].status == "caution"


def test_refits_and_the_confounding_gap_are_the_estimators_own(ward):
    table, world = ward
    log = bv.Episodes.from_frame(table, **world.roles)
    found = bv.diagnose(log, bv.Policy.always(0))
    proximal, fqe = (bv.evaluate(log, bv.Policy.always(0), method=method) for method in ("proximal", "fqe"))
    assert found.result.value == found.refits.path[1].value == proximal.value
    assert len({estimate.value for estimate in found.refits.path.values()}) == 5
    assert found.confounding.value == pytest.approx(proximal.value - fqe.value)
    assert found.confounding.stderr < np.hypot(proximal.stderr, fqe.stderr)
    fewer = bv.Episodes.from_frame(table, **world.roles | {"reward_proxy": ["w0", "w2"]})
    assert found.refits.without["w1"].value == pytest.approx(bv.evaluate(fewer, bv.Policy.always(0)).value)
