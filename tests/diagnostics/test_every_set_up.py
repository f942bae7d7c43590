"""Whatever `evaluate` accepts, `diagnose` gives each figure or says why not."""

import json
from math import inf

import numpy as np
import polars as pl
import pytest

import bridgeval as bv
from bridgeval.diagnostics import examination, sampling
from bridgeval.diagnostics.finding import TITLES

WORLD = bv.simulate.WORLDS["linear"]
TABLE = WORLD.table(500, 3)
EPISODE, STEP = pl.col("episode"), pl.col("step")
RAGGED = TABLE.filter(STEP <= EPISODE % 5)
ONE_EACH = {"spare_proxies", "leave_one_proxy_out"}
ON_PROXIES = ONE_EACH | {"proxy_strength", "ill_posedness", "bridge_equation", "confounding"}

# The table, changes to the roles, the policy's rule, the options, and the checks that cannot be made.
CASES = {
    "paper": (TABLE, {"horizon": 2}, None, {"method": "paper"}, ONE_EACH | {"influence"}),
    "2sls": (TABLE, {}, None, {"method": "2sls"}, ONE_EACH | {"regularisation"}),
    "fqe": (TABLE, {}, None, {"method": "fqe"}, ONE_EACH),
    "no proxies": (TABLE, {"reward_proxy": [], "action_proxy": []}, None, {"method": "fqe"}, ON_PROXIES),
    "fqe reads W": (TABLE, {"action_proxy": []}, "1 if w0 > 0 else 0", {"method": "fqe"}, ON_PROXIES),
    "no state": (TABLE, {"state": []}, "1", {}, ONE_EACH),
    "ended": (RAGGED, {}, None, {}, ONE_EACH),
    "censored": (RAGGED, {"short_episodes": "censored"}, None, {}, ONE_EACH),
    "censored, pooled": (RAGGED, {"short_episodes": "censored"}, None, {"stationary": True}, ONE_EACH),
    "clusters": (TABLE.with_columns(site=EPISODE // 5), {"cluster": "site"}, None, {}, ONE_EACH),
    "reads W": (TABLE, {}, "1 if w0 > 0 else 0", {}, ONE_EACH),
    "memory": (TABLE, {}, "0 if action[-1] == 1 else 1", {}, ONE_EACH),
    "longer": (TABLE, {}, None, {"stationary": True, "horizon": 7}, ONE_EACH),
    "endless": (TABLE, {}, None, {"stationary": True, "horizon": inf, "discount": 0.5}, ONE_EACH),
    "first step": (TABLE, {}, None, {"horizon": 1}, ONE_EACH | {"transition", "drift"}),
    "own features": (TABLE, {}, None, {"bridge_space": lambda x: np.tanh(x / 2)}, ONE_EACH),
    "constant reward": (
        TABLE.with_columns(reward=1.5),
        {},
        None,
        {},
        ONE_EACH | {"bridge_equation", "drift"},
    ),
    "one action": (TABLE.with_columns(action=1), {}, "1", {}, ONE_EACH),
}


@pytest.mark.parametrize("case", CASES)
def test_each_check_is_made_or_explained(case):
    table, roles, rule, options, impossible = CASES[case]
    log = bv.Episodes.from_frame(table, **WORLD.roles | roles)
    policy = WORLD.policy if rule is None else bv.Policy.from_rule(rule)
    found = bv.diagnose(log, policy, **options)
    assert found.result.value == bv.evaluate(log, policy, **options).value
    assert list(found) == list(TITLES)
    assert {name for name in found if found[name].status == "unavailable"} == impossible
    assert {name for name in found if found[name].figure is None} == impossible
    assert "nan" not in found.summary().replace("nance", "")
    json.dumps(found.to_dict(), allow_nan=False)


def test_a_log_too_small_to_halve_says_so():
    found = bv.diagnose(WORLD.episodes(18, 2), WORLD.policy)
    assert "too few rows" in found["projected_error"].verdict


@pytest.mark.parametrize("options", [{}, {"stationary": True}])
def test_a_sampled_log_gives_the_same_figures_in_parts(options, monkeypatch):
    monkeypatch.setattr(examination, "_REFIT_ROWS", 0)
    monkeypatch.setattr(examination, "_REFIT_EPISODES", 1000)
    monkeypatch.setattr(sampling, "MOST_ROWS", 1500)
    table = (
        WORLD.table(3200, 3)
        .filter(STEP <= EPISODE % 5)
        .with_columns(site=EPISODE // 3, z1=pl.col("z0").sin())
    )
    roles = WORLD.roles | {"cluster": "site", "short_episodes": "censored", "action_proxy": ["z0", "z1"]}
    whole, parts = (
        bv.diagnose(bv.Episodes.from_frame(table, **roles, part_rows=rows), WORLD.policy, seed=1, **options)
        for rows in (None, 3000)
    )
    assert 900 < whole.refits.episodes == parts.refits.episodes < 1100
    assert "on a sample of" in whole["regularisation"].verdict
    figures = ({name: f.figure for name, f in d.items() if f.figure is not None} for d in (parts, whole))
    assert next(figures) == pytest.approx(next(figures), rel=1e-3)


def test_progress_rises_to_its_end():
    seen = []
    bv.diagnose(WORLD.episodes(300, 2), WORLD.policy, progress=lambda done, work: seen.append(done / work))
    assert seen == sorted(seen)
    assert seen[0] < seen[-1] == 1
