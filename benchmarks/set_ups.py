"""Coverage and error for incomplete logs, history as a proxy, memory, POMDP logs and stationary fits.

    python benchmarks/set_ups.py [--runs 200] [--only TEXT]

Prints the table of docs/set-ups.md.
"""

import argparse
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import polars as pl
from scipy.special import expit

import bridgeval as bv
from bridgeval.simulate import Machine

WORLDS = {**bv.simulate.WORLDS, "machine, blur 0.6": Machine(blur=0.6)}
HISTORY = {"action_proxy": ["w0[-1]", "action[-1]"]}
TREND = {"state": ["w0[-1]"]}
CENSORED = {"short_episodes": "censored"}
GAPS = {"w0": "indicator", "z0": "indicator"}
STATIONARY = {"stationary": True}


def as_logged(table, rng):
    return table


def first_row_as_baseline(table, rng):
    return table.with_columns(w_before=pl.col("w0").first().over("episode")).filter(pl.col("step") > 0)


def leaving_after_poor_rewards(table, rng):
    table = table.with_columns(leaves=rng.random(len(table)) < expit(-1.5 - table["reward"].to_numpy()))
    return table.filter(pl.col("leaves").cum_sum().shift(fill_value=0).over("episode") == 0)


def gaps_in_proxies(table, rng):
    return table.with_columns(
        table[name].set(pl.Series(rng.random(len(table)) < 0.15), None) for name in GAPS
    )


@dataclass(frozen=True)
class Case:
    name: str
    world: str
    episodes: int
    steps: int
    """Those that are logged and covered by the value."""
    rule: str | None = None
    """By default, the world's policy as probability columns."""
    roles: dict = field(default_factory=dict)
    options: dict = field(default_factory=dict)
    lead_in: int = 0
    """Beyond the world's own."""
    prepare: Callable = as_logged


BASELINE = HISTORY | {"baseline": {"w0": "w_before"}}
ENDLESS = STATIONARY | {"horizon": math.inf, "discount": 0.9}
CASES = [
    Case(
        "censored after poor rewards", "linear", 2000, 3, roles=CENSORED, prepare=leaving_after_poor_rewards
    ),
    Case("15% of each proxy missing", "linear", 2000, 3, roles={"missing": GAPS}, prepare=gaps_in_proxies),
    Case("history, lead-in", "linear", 2000, 3, roles=HISTORY, lead_in=1),
    Case("history, baseline", "linear", 2000, 3, roles=BASELINE, lead_in=1, prepare=first_row_as_baseline),
    Case("history that says nothing", "paper", 2000, 3, roles=HISTORY, lead_in=1),
    Case("memory of the action", "linear", 2000, 3, "1 if s0 > -0.5 and action[-1] != 1 else 0"),
    Case("memory of the state", "linear", 2000, 3, "s0 > s0[-1]"),
    Case("observations, columns", "machine", 4000, 3),
    Case("observations, rule with memory", "machine", 4000, 3, "1 if w0 != 0 and action[-1] != 1 else 0"),
    Case("observations, columns", "fever", 2000, 3),
    Case("observations, threshold rule", "fever", 2000, 3, "w0 > 0"),
    Case("observations, rule with memory", "fever", 2000, 3, "w0 > w0[-1]", TREND, lead_in=1),
    Case("observations, nearly lost rank", "machine, blur 0.6", 4000, 3, "w0 != 0"),
    Case("observations, lost rank", "blurred", 4000, 3, "w0 != 0"),
    Case("step by step", "paper", 512, 16),
    Case("stationary", "paper", 512, 16, options=STATIONARY),
    Case("step by step", "linear", 50, 200),
    Case("stationary", "linear", 50, 200, options=STATIONARY),
    Case("stationary, horizon 20", "linear", 1000, 5, options=STATIONARY | {"horizon": 20}),
    Case("stationary, endless, discount 0.9", "linear", 50, 50, options=ENDLESS),
    Case("stationary, observations", "fever", 100, 50, "w0 > 0", options=STATIONARY),
]


def policy_of(world, rule):
    return WORLDS[world].policy if rule is None else bv.Policy.from_rule(rule)


@cache
def truth(world, rule, horizon, discount, lead_in):
    steps = min(horizon, math.ceil(math.log(1e-5, discount))) if discount < 1 else horizon
    return WORLDS[world].value(
        steps,
        discount,
        policy=rule and policy_of(world, rule),
        lead_in=WORLDS[world].lead_in + lead_in,
        episodes=min(1_000_000, 10_000_000 // steps),
    )


def rounded(number, digits=3):
    return np.format_float_positional(float(f"{number:.{digits}g}"), trim="-")


def measure(case, runs):
    world, options = WORLDS[case.world], case.options
    horizon, discount = options.get("horizon", case.steps), options.get("discount", 1.0)
    true = truth(case.world, case.rule, horizon, discount, case.lead_in)
    roles, policy, found = world.roles | case.roles, policy_of(case.world, case.rule), []
    for seed in range(runs):
        table = world.table(case.episodes, case.lead_in + case.steps, seed)
        table = case.prepare(table, np.random.default_rng([seed, 1]))
        try:
            result = bv.evaluate(bv.Episodes.from_frame(table, **roles), policy, **options)
        except bv.BridgevalError:
            continue
        found.append((result.value, result.stderr, *result.interval()))
    row = [case.name, case.world, f"{case.episodes:,} x {case.steps}", f"{true:.2f}"]
    if not found:
        return [*row, *["refused"] * 7]
    value, stderr, low, high = np.array(found).T
    bounded = np.isfinite(high - low)
    refused = f" ({runs - len(found)} refused)" if len(found) < runs else ""
    return [
        *row,
        (f"{np.mean(((low <= true) & (true <= high))[bounded]):.0%}" if bounded.any() else "-") + refused,
        f"{bounded.mean():.0%}",
        rounded(np.mean(value - true), digits=2),
        rounded(value.std()),
        rounded(stderr[bounded].mean()) if bounded.any() else "-",
        rounded(np.mean(np.abs(value - true))),
        rounded(np.median(np.abs(value - true))),
    ]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--only", default="")
    options = parser.parse_args()
    figures = ["Truth", "Covered", "Bounded", "Bias", "Spread", "Mean s.e.", "Mean error", "Median error"]
    print("| Set-up | World | Episodes x steps |", " | ".join(figures), "|")
    print("| --- | --- | --- |" + " ---: |" * len(figures))
    for case in CASES:
        if options.only in f"{case.name} {case.world}":
            print("|", " | ".join(measure(case, options.runs)), "|", flush=True)


if __name__ == "__main__":
    main()
