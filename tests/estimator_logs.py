"""Logs, and ways to evaluate them, that the estimators' tests share."""

import re

import numpy as np
import polars as pl
from scipy.special import expit

import bridgeval as bv
from bridgeval.estimator.settings import Settings
from bridgeval.evaluation.api import conclude
from bridgeval.evaluation.fitting import fit

METHODS = ["proximal", "paper", "2sls", "fqe"]
TARGET = bv.Policy.from_columns({0: "p0", 1: "p1"})
ALWAYS = {"one": bv.Policy.always(1), "zero": bv.Policy.always(0)}


def named(table, prefix):
    return [name for name in table.columns if re.fullmatch(prefix + r"\d+", name)]


def read(table, **changes):
    """Episodes whose roles follow the simulators' column names."""
    roles = {name: name for name in ("episode", "step", "action", "reward") if name in table.columns}
    roles |= {"state": named(table, "s"), "reward_proxy": named(table, "w")}
    roles |= {"action_proxy": named(table, "z"), "short_episodes": "ended"}
    return bv.Episodes.from_frame(table, **roles | changes)


def target_of(table):
    return bv.Policy.from_columns(dict(enumerate(named(table, "p"))))


def evaluate(table, policy=None, **options):
    return bv.evaluate(read(table), policy or target_of(table), **options)


def simulated(world, episodes, horizon, seed=0):
    return bv.simulate.WORLDS[world].table(episodes, horizon, seed)


def observed(episodes, policy, **options):
    """The result, and for each step its fit, the weights that arrived and those it solved for."""
    seen, settings = [], Settings(**options)
    fitted = fit(
        episodes,
        [policy],
        settings,
        observer=lambda step: seen.append((step.fitted, step.arriving, step.weights)),
    )
    return conclude(fitted, ["it"], settings)["it"], seen


def whole(shards):
    """The only part of a log that is held in memory."""
    (part,) = shards.handles
    return part


def decisions(rows, seed=0, *, strength=1.0, second=None, surplus=0, barred=None):
    """One confounded decision a row. Always 1 is worth 1, and always 0 is worth 0.

    Args:
        strength: The hidden state's coefficient in both proxies.
        second: The proxies ("w", "z" or "wz") that also measure a second confounder.
        surplus: Further columns of each proxy, alternately repeat measurements and noise.
        barred: Action 1 is never logged where s0 exceeds this.
    """
    rng = np.random.default_rng(seed)
    s0, s1, u, other = rng.normal(size=(4, rows))
    hidden = u if second is None else u + other
    action = (rng.random(rows) < expit(hidden + 0.3 * s1)).astype(int)
    if barred is not None:
        action[s0 > barred] = 0
    reward = action * (1 + 0.5 * s0) + 0.3 * s1 - 1.5 * hidden + 0.5 * rng.normal(size=rows)
    columns = {"action": action, "reward": reward, "s0": s0, "s1": s1}
    for proxy in "wz":
        signals = [strength * u, *([other] if proxy in (second or "") else [])]
        signals += [u * (extra % 2) for extra in range(surplus)]
        columns |= {f"{proxy}{i}": x + 0.7 * rng.normal(size=rows) for i, x in enumerate(signals)}
    return pl.DataFrame(columns | {"p0": expit(-s0), "p1": expit(s0)})


def assert_near(estimate, truth, widest):
    """Within 3.5 standard errors of the truth, which a huge standard error must not excuse."""
    assert estimate.identified, estimate.obstacles
    assert estimate.stderr < widest
    assert abs(estimate.value - truth) < 3.5 * estimate.stderr, (estimate, truth)
