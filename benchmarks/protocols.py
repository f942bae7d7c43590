"""Coverage on processes drawn at random, where one function of the state drives both action and reward.

python benchmarks/protocols.py [--family held-out] [--logs 200] [--first 0] [SET-UP ...]

Each log comes from a process of its own, and the estimand is a rule's value less that of never treating.
bounded  share of intervals with two finite ends
covers   share of the bounded 95% intervals that hold the true value
far      share of the bounded estimates that are over 4 standard errors off
width    0.674 / median |error / standard error|; 1 is ideal
without  coverage with one part of the variance left out, where that matters
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product

import numpy as np
import polars as pl
from parts import coverage, losses, miss
from scipy.special import expit
from shapes import HELD_OUT, TUNED_ON
from threadpoolctl import threadpool_limits

import bridgeval as bv

FAMILIES = {"tuned-on": TUNED_ON, "held-out": HELD_OUT}
# Steps, the keywords of from_frame, and the options of compare.
SET_UPS = {
    "one step": (1, {}, {}),
    "three steps": (3, {}, {}),
    "stationary": (6, {}, {"stationary": True}),
    "in parts": (2, {"part_rows": 4000}, {}),
    "fqe": (2, {}, {"method": "fqe"}),
    "censored": (2, {"short_episodes": "censored"}, {}),
    "reads W": (2, {}, {}),
}


class Process:
    def __init__(self, family, set_up, number):
        self.set_up, self.seed = set_up, [number, list(SET_UPS).index(set_up)]
        rng = np.random.default_rng(self.seed)
        self.steps, self.columns = SET_UPS[set_up][0], int(rng.choice([5, 10, 20]))
        self.episodes = (1000, 4000, 16_000)[number % 3] // (self.steps if set_up == "stationary" else 1)
        shapes = list(FAMILIES[family].values())
        self.protocol, self.prognosis, self.benefit = (self._function(rng, shapes) for _ in range(3))
        self.urge, self.risk = rng.uniform(0.5, 1.1), rng.uniform(0.5, 1.1) * rng.choice([-1, 1])
        self.modifies = rng.choice([0, 0.4])
        self.is_skewed = np.append(False, rng.random(self.columns - 1) < 0.2)

    def _function(self, rng, shapes):
        shape, seed = shapes[rng.integers(len(shapes))], rng.integers(2**32)
        columns = rng.permutation(self.columns)[:5]

        def raw(state):
            return np.asarray(shape(np.random.default_rng(seed), state[:, columns]), float)

        sample = raw(rng.normal(size=(4000, self.columns)))
        return lambda state: (raw(state) - sample.mean()) / max(sample.std(), 0.25)

    def run(self, episodes, seed, policy=None):
        """Each step's rows, as logged or under a function of the state and the reward proxy."""
        rng = np.random.default_rng([*self.seed, seed])
        state, hidden = rng.normal(size=(episodes, self.columns)), rng.normal(size=episodes)
        present = np.ones(episodes, bool)
        for step in range(self.steps):
            w, z = hidden + 0.6 * rng.normal(size=(2, episodes))
            marked = self.protocol(state)
            severity = hidden * (1 + self.modifies * marked.clip(-1, 2))
            chance = 0.05 + 0.9 * expit(self.urge * marked + 0.8 * severity * (self.set_up != "fqe"))
            logged = rng.random(episodes) < chance
            action = 1 * (logged if policy is None else policy(state, w))
            reward = self.risk * marked + 0.5 * self.prognosis(state) - severity + rng.normal(size=episodes)
            reward += action * (0.5 + 0.3 * self.benefit(state))
            recorded = np.where(self.is_skewed, np.exp(state.clip(max=9)), state)
            columns = {"episode": np.arange(episodes), "step": step, "action": action, "reward": reward}
            columns |= {"w": w, "z": z} | {f"x{place}": column for place, column in enumerate(recorded.T)}
            yield pl.DataFrame(columns).filter(present)
            stays = rng.random(episodes) > 0.5 * expit(marked - 1)
            present = present & (stays | (self.set_up != "censored") | (policy is not None))
            state = 0.8 * state + 0.6 * rng.normal(size=state.shape)
            state[:, 0] -= 0.3 * (action - 0.5)
            # With fqe nothing hidden may persist, or the state would not carry the past.
            hidden = 0.6 * hidden * (self.set_up != "fqe") - 0.3 * (action - 0.5) * (self.set_up != "fqe")
            hidden += 0.8 * rng.normal(size=episodes)


def measure(task, family):
    set_up, number = task
    process, (_, keywords, options) = Process(family, set_up, number), SET_UPS[set_up]
    rule, treats = "1 if x0 > -0.5 else 0", lambda state, w: state[:, 0] > -0.5
    if set_up == "reads W":
        rule, treats = "1 if w > -0.5 else 0", lambda state, w: w > -0.5
    with threadpool_limits(1):
        treated, untreated = (
            sum(rows["reward"].mean() for rows in process.run(max(40_000, 5 * process.episodes), 1, policy))
            for policy in (treats, lambda state, w: np.zeros(len(w), bool))
        )
        roles = {name: name for name in ("episode", "step", "action", "reward")}
        roles |= {
            "state": [f"x{place}" for place in range(process.columns)],
            "reward_proxy": "w",
            "action_proxy": "z",
        }
        episodes = bv.Episodes.from_frame(pl.concat(process.run(process.episodes, 0)), **roles, **keywords)
        policies = {"rule": bv.Policy.from_rule(rule), "never": bv.Policy.always(0)}
        found = bv.compare(episodes, policies, **options).difference("rule", "never")
    return miss(found, treated - untreated)


def row(name, misses):
    distance = np.array([abs(found.value) / found.stderr for found in misses if found.identified])
    figures = (
        len(distance) / len(misses),
        coverage(misses),
        np.mean(distance > 4),
        0.674 / np.median(distance),
    )
    return (
        f"| {name} | {len(misses)} | {' | '.join(f'{figure:.2f}' for figure in figures)} | {losses(misses)} |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "set_ups", nargs="*", metavar="SET-UP", default=list(SET_UPS), help=", ".join(SET_UPS)
    )
    parser.add_argument("--family", choices=FAMILIES, default="held-out")
    parser.add_argument("--logs", type=int, default=90, help="for each set-up")
    parser.add_argument("--first", type=int, default=0)
    options, everything = parser.parse_args(), []
    print("| Set-up | Logs | Bounded | Covers | Far | Width | Without |\n| --- |" + " ---: |" * 5 + " --- |")
    with ProcessPoolExecutor() as pool:
        for set_up in options.set_ups:
            tasks = product([set_up], range(options.first, options.first + options.logs))
            everything += (results := list(pool.map(partial(measure, family=options.family), tasks)))
            print(row(set_up, results), flush=True)
    print(row("All", everything))


if __name__ == "__main__":
    main()
