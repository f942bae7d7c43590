"""How often each test raises an alarm on valid and on broken logs, and how long `diagnose` takes.

python benchmarks/diagnostics.py alarms [--runs 200] [--only TEXT]
python benchmarks/diagnostics.py speed
"""

import argparse
import tempfile
import timeit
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

    def observe(self, rng, state, hidden):
        w, z = rng.normal(self.proxy_strength * hidden[:, None], 0.7, (2, len(state), self.copies))
        action = flip(rng, expit(hidden + 0.3 * (z[:, 0] - state[:, 0]) + self.w_drives * w[:, 0]))
        return Observation(
            w - 0.3 * state[:, 1:], z + 0.3 * state[:, :1], action, np.array([hidden, z[:, 0]])
        )

    def advance(self, rng, step, state, hidden, action):
        outcome = super().advance(rng, step, state, hidden[0], action)
        return outcome._replace(reward=outcome.reward + self.z_pays * hidden[1])


class Restless(Linear):
    """Rewards stay as they are, but action 1 raises the first state column more with every step."""

    def advance(self, rng, step, state, hidden, action):
        outcome = super().advance(rng, step, state, hidden, action)
        return outcome._replace(state=outcome.state + np.outer(0.1 * step * action, [1, 1]))


POOLED = {"stationary": True}
CASES = [
    ("valid: linear", WORLDS["linear"], 2000, 3, {}),
    ("valid: linear, pooled", WORLDS["linear"], 50, 100, POOLED),
    ("valid: paper", WORLDS["paper"], 1000, 8, {}),
    ("valid: curved", WORLDS["curved"], 2000, 3, {}),
    ("valid: curved, large", WORLDS["curved"], 10_000, 2, {}),
    ("valid: ward", WORLDS["ward"], 2000, 3, {}),
    ("valid: tabular", WORLDS["tabular"], 2000, 3, {}),
    ("valid: fever", WORLDS["fever"], 2000, 3, {}),
    ("valid: two proxies a side", Faulty(), 2000, 3, {}),
    ("Z affects the reward, one a side", Faulty(copies=1, z_pays=0.3), 2000, 3, {}),
    ("Z affects the reward, two a side", Faulty(z_pays=0.3), 2000, 3, {}),
    ("W drives the action, one a side", Faulty(copies=1, w_drives=0.5), 2000, 3, {}),
    ("W drives the action, two a side", Faulty(w_drives=0.5), 2000, 3, {}),
    ("proxies are noise, one a side", Faulty(0.0, copies=1), 2000, 3, {}),
    ("proxies are noise, two a side", Faulty(0.0), 2000, 3, {}),
    ("rewards drift", Drifting(), 500, 8, POOLED),
    ("transitions drift", Restless(), 500, 8, POOLED),
]
TESTS = ("bridge_equation", "spare_proxies", "leave_one_proxy_out", "drift")
SIZES = [("paper", 512, 5), ("paper", 512, 64), ("ward", 5000, 5), ("curved", 300_000, 3)]


def alarms(found):
    """None where a test could not be made."""
    figures = [
        found[name].figure if found.result.identified or "leave" not in name else None for name in TESTS
    ]
    tests = [None if p is None else p < 0.05 for p in figures]
    return found["proxy_strength"].status == "problem", *tests, not found.result.identified


def alarm_table(runs, only):
    print("| Log | Size | Strength | Bridge | Balance | Leave one out | Drift | No answer |")
    print("| --- |" + " ---: |" * 7)
    for name, world, episodes, horizon, options in (case for case in CASES if only in case[0]):
        logs = (world.episodes(episodes, horizon, seed) for seed in range(runs))
        outcomes = zip(*(alarms(bv.diagnose(log, world.policy, **options)) for log in logs), strict=True)
        made = ([outcome for outcome in column if outcome is not None] for column in outcomes)
        cells = [f"{np.mean(column):.1%}" if len(column) > runs / 2 else "" for column in made]
        print(f"| {name} | {episodes:,} x {horizon} | {' | '.join(cells)} |", flush=True)


def speed_table():
    print("| World | Episodes | Steps | `evaluate`, s | `diagnose`, s | `write_report`, s |")
    print("| --- |" + " ---: |" * 5)
    with tempfile.TemporaryDirectory() as folder:
        calls = bv.evaluate, bv.diagnose, partial(bv.write_report, Path(folder, "report.html"))
        for name, episodes, horizon in SIZES:
            given = WORLDS[name].episodes(episodes, horizon), WORLDS[name].policy
            times = (min(timeit.repeat(partial(call, *given), number=1, repeat=2)) for call in calls)
            print(
                f"| {name} | {episodes:,} | {horizon} | {' | '.join(f'{t:.2f}' for t in times)} |", flush=True
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["alarms", "speed"])
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--only", default="")
    arguments = parser.parse_args()
    if arguments.table == "speed":
        speed_table()
    else:
        alarm_table(arguments.runs, arguments.only)


if __name__ == "__main__":
    main()
