"""How often each test raises an alarm on valid and on broken logs, and how long `diagnose` takes.

python benchmarks/diagnostics.py alarms [--runs N] [--only TEXT]
python benchmarks/diagnostics.py speed
"""

import argparse
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import expit

import bridgeval as bv
from bridgeval.simulate import WORLDS, Drifting, Linear, Observation, flip


@dataclass(frozen=True)
class Faulty(Linear):
    """The linear world with `copies` proxies of each kind, of which the first may break its assumptions."""

    copies: int = 2
    z_pays: float = 0.0
    w_drives: float = 0.0
    confounded: bool = True

    def observe(self, rng, state, hidden):
        w, z = rng.normal(self.proxy_strength * hidden[:, None], 0.7, (2, len(state), self.copies))
        urge = self.confounded * (hidden + 0.3 * z[:, 0]) - 0.3 * state[:, 0] + self.w_drives * w[:, 0]
        action = flip(rng, expit(urge))
        return Observation(
            w - 0.3 * state[:, 1:], z + 0.3 * state[:, :1], action, np.array([hidden, z[:, 0]])
        )

    def advance(self, rng, step, state, hidden, action):
        outcome = super().advance(rng, step, state, hidden[0], action)
        if not self.confounded:  # a hidden state that remembered actions would still mislead fqe
            outcome = outcome._replace(hidden=rng.standard_normal(len(state)))
        return outcome._replace(reward=outcome.reward + self.z_pays * hidden[1])


class Restless(Linear):
    """Rewards stay as they are, but action 1 raises the state more with every step."""

    def advance(self, rng, step, state, hidden, action):
        outcome = super().advance(rng, step, state, hidden, action)
        return outcome._replace(state=outcome.state + np.outer(0.1 * step * action, [1, 1]))


POOLED = {"stationary": True}
# The name, the world, episodes, steps, runs and options.
CASES = [
    ("valid: linear", WORLDS["linear"], 2000, 3, 200, {}),
    ("valid: linear, pooled", WORLDS["linear"], 50, 100, 100, POOLED),
    ("valid: paper", WORLDS["paper"], 1000, 8, 100, {}),
    ("valid: paper, long", WORLDS["paper"], 512, 32, 40, {}),
    ("valid: curved", WORLDS["curved"], 2000, 3, 200, {}),
    ("valid: curved, large", WORLDS["curved"], 10_000, 2, 50, {}),
    ("valid: ward", WORLDS["ward"], 2000, 3, 100, {}),
    ("valid: tabular", WORLDS["tabular"], 2000, 3, 200, {}),
    ("valid: fever", WORLDS["fever"], 2000, 3, 100, {}),
    ("valid: two proxies a side", Faulty(), 2000, 3, 100, {}),
    ("valid: no confounding", Faulty(copies=1, confounded=False), 2000, 3, 200, {}),
    ("Z affects the reward, one a side", Faulty(copies=1, z_pays=0.3), 2000, 3, 50, {}),
    ("Z affects the reward, two a side", Faulty(z_pays=0.3), 2000, 3, 50, {}),
    ("W drives the action, one a side", Faulty(copies=1, w_drives=0.5), 2000, 3, 50, {}),
    ("W drives the action, two a side", Faulty(w_drives=0.5), 2000, 3, 50, {}),
    ("proxies are noise, one a side", Faulty(proxy_strength=0.0, copies=1), 2000, 3, 200, {}),
    ("proxies are noise, two a side", Faulty(proxy_strength=0.0), 2000, 3, 50, {}),
    ("rewards drift, pooled", Drifting(), 500, 8, 50, POOLED),
    ("transitions drift, pooled", Restless(), 500, 8, 50, POOLED),
]
TESTS = {
    "Bridge": "bridge_equation",
    "Balance": "spare_proxies",
    "Leave one out": "leave_one_proxy_out",
    "Drift": "drift",
}
SIZES = [(500, 3, 5), (200_000, 5, 1)]  # episodes, steps, repeats


def alarms(found, truth):
    """None where a test could not be made."""
    result, gap = found.result, found.confounding
    figures = {title: found[name].figure for title, name in TESTS.items()}
    if not result.identified:  # the figure is then no p-value
        figures["Leave one out"] = None
    return {
        "Strength": found["proxy_strength"].status == "problem",
        **{title: None if p is None else p < 0.05 for title, p in figures.items()},
        "Confounding": misses(gap, 0) if gap.identified else None,
        "No answer": not result.identified,
        "Interval misses": misses(result, truth),
    }


def misses(estimate, truth):
    low, high = estimate.interval()
    return not low <= truth <= high


def alarm_table(runs, only):
    for place, case in enumerate(case for case in CASES if only in case[0]):
        name, world, episodes, horizon, count, options = case
        count, truth = runs or count, world.value(horizon, episodes=1_000_000 // horizon)
        logs = (world.episodes(episodes, horizon, seed) for seed in range(count))
        outcomes = [alarms(bv.diagnose(log, world.policy, **options), truth) for log in logs]
        if not place:
            print(f"| Log | Size | Runs | {' | '.join(outcomes[0])} |")
            print("| --- |" + " ---: |" * (len(outcomes[0]) + 2))
        made = ([each[title] for each in outcomes if each[title] is not None] for title in outcomes[0])
        cells = [f"{100 * np.mean(column):.3g}" if len(column) > count / 2 else "" for column in made]
        print(f"| {name} | {episodes:,} x {horizon} | {count} | {' | '.join(cells)} |", flush=True)


def processor_seconds(call, repeats):
    """The least over the repeats, child processes included."""

    def spent():
        return time.process_time() + sum(os.times()[2:4])

    def once():
        start = spent()
        call()
        return spent() - start

    return min(once() for _ in range(repeats))


def speed_table():
    world = WORLDS["curved"]
    roles = "--episode episode --step step --action action --reward reward --state s0,s1"
    flags = f"log.parquet {roles} --reward-proxy w0 --action-proxy z0 --policy-columns 0=p0,1=p1".split()
    print("| Log | Through | Evaluate | Diagnose | Report |\n| --- | --- | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as folder:
        run = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
        functions = bv.evaluate, bv.diagnose, partial(bv.write_report, Path(folder, "report.html"))
        commands = ["evaluate"], ["diagnose"], ["evaluate", "--report", "report.html"]
        for episodes, horizon, repeats in SIZES:
            world.table(episodes, horizon).write_parquet(Path(folder, "log.parquet"))
            log = world.episodes(episodes, horizon)
            routes = {
                "library": [partial(function, log, world.policy) for function in functions],
                "command": [partial(run, ["bridgeval", *words, *flags]) for words in commands],
            }
            for route, calls in routes.items():
                cells = " | ".join(f"{processor_seconds(call, repeats):.3g}" for call in calls)
                print(f"| {episodes:,} x {horizon} | {route} | {cells} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["alarms", "speed"])
    parser.add_argument("--runs", type=int, help="instead of each log's own number")
    parser.add_argument("--only", default="")
    arguments = parser.parse_args()
    if arguments.table == "speed":
        speed_table()
    else:
        alarm_table(arguments.runs, arguments.only)


if __name__ == "__main__":
    main()
