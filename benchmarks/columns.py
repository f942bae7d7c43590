"""False alarms and power of the check on probability columns.

    python benchmarks/columns.py [--runs 20] [--only TEXT]

Each case computes the probabilities from known columns, so the right verdict is known.
"""

import argparse
import time
from collections import Counter

import numpy as np
from scipy.special import expit

import bridgeval as bv
from bridgeval.policies.applied import apply_policies


def tree(s, rng, depth=5):
    """A random decision tree with a probability in each leaf."""
    node = np.zeros(len(s), int)
    for level in range(depth):
        columns, cuts = rng.integers(s.shape[1], size=2**level), rng.normal(0, 0.5, 2**level)
        node = 2 * node + (s[np.arange(len(s)), columns[node]] > cuts[node])
    return rng.uniform(0.05, 0.95, 2**depth)[node]


def network(s, rng):
    return np.tanh(s @ rng.normal(0, 2 / np.sqrt(s.shape[1]), (s.shape[1], 8))) @ rng.normal(0, 0.5, 8)


def index(s):
    return s.sum(1) / np.sqrt(s.shape[1])


def unit(x):
    return (x - x.mean()) / x.std()


# Functions of the state. The proxies mirror the very function that the policy uses, which is the hard case.
SHAPES = {
    "threshold": lambda s, rng: np.where(index(s) > 0.3, 0.9, 0.1),
    "product": lambda s, rng: np.where(s[:, 0] * s[:, 1] > 0, 0.9, 0.1),
    "shell": lambda s, rng: expit(3 * unit(np.square(s).sum(1))),
    "wave": lambda s, rng: expit(4 * np.sin(3 * index(s))),
    "tree": tree,
    "network": lambda s, rng: expit(network(s, rng)),
}
# Functions of the state and one other column, x.
READERS = {
    "logistic": lambda s, x, rng: expit(index(s) + x),
    "slight": lambda s, x, rng: expit(index(s) + 0.1 * x),
    "threshold": lambda s, x, rng: np.where(index(s) + x > 0, 0.9, 0.1),
    "band": lambda s, x, rng: np.where(np.abs(x) < 0.7, 0.9, 0.1),
    "product": lambda s, x, rng: np.where(s[:, 0] * x > 0, 0.9, 0.1),
    "wave": lambda s, x, rng: expit(3 * np.sin(5 * x)),
    "override": lambda s, x, rng: np.where(x > 1.3, 1.0, np.where(s[:, 0] > 0, 0.8, 0.2)),
    "tree": lambda s, x, rng: np.where(x > 0, tree(s, rng, 3), tree(s, rng, 3)),
    "network": lambda s, x, rng: expit(network(s, rng) + x),
}
EXPECTED = {"state": "state", "w": "reads w", "z": "refused", "past": "refused", "step": "refused"}


def make_log(rng, episodes, horizon, width, source, shape):
    s = rng.normal(size=(episodes, horizon, width))
    for step in range(1, horizon):
        s[:, step] = 0.8 * s[:, step - 1] + 0.6 * s[:, step]
    steps = np.broadcast_to(np.arange(horizon), (episodes, horizon))
    earlier = (np.roll(s[..., -1], 1, axis=1) * (steps > 0)).ravel()
    s, hidden = s.reshape(-1, width), rng.normal(size=episodes * horizon)
    p = SHAPES[shape](s, rng) if source == "state" else None
    mirror = unit(s[:, 0] ** 2 if p is None else p)
    w, z = (unit(mirror + hidden + rng.normal(0, 0.7, len(s))) for _ in range(2))
    if p is None:
        p = READERS[shape](s, unit({"w": w, "z": z, "past": earlier, "step": steps.ravel()}[source]), rng)
    columns = {"a": rng.random(len(s)) < expit(hidden + 4 * p - 2), "r": rng.normal(hidden + mirror)}
    arrays = {name: x.reshape(episodes, horizon) for name, x in (columns | {"w": w, "z": z, "p": p}).items()}
    arrays |= {"s": s.reshape(episodes, horizon, width), "q": 1 - arrays["p"]}
    return bv.Episodes.from_arrays(
        arrays, action="a", reward="r", state="s", reward_proxy="w", action_proxy="z"
    )


def verdict(episodes, policy, stationary):
    try:
        log, (applied,) = apply_policies(episodes, [policy], stationary=stationary)
    except bv.PolicyError:
        return "refused"
    doubt = any("may depend" in note for note in log.notes)
    return "reads w" if applied.reads_reward_proxy else "doubt" if doubt else "state"


def cases():
    """The name, right verdict, stationarity and maker of each case."""
    for name in ("paper", "linear", "curved", "ward", "tabular", "machine", "fever"):
        world = bv.simulate.WORLDS[name]
        for size, stationary in (((512, 5), False), ((2000, 3), False), ((512, 16), True)):
            yield (
                f"world {name} {size}",
                "reads w" if world.lead_in else "state",
                stationary,
                lambda seed, world=world, size=size: (world.episodes(*size, seed), world.policy),
            )
    policy = bv.Policy.from_columns({False: "q", True: "p"})
    for source, expected in EXPECTED.items():
        for shape in SHAPES if source == "state" else READERS:
            for width in (3, 30):
                case = (512, 5, width, source, shape)
                yield (
                    f"{source} {shape} {width} columns",
                    expected,
                    source == "step",
                    lambda seed, case=case: (make_log(np.random.default_rng(seed), *case), policy),
                )


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--only", default="")
    options = parser.parse_args()
    print("| Case | Right verdict | Verdicts | Median ms |\n| --- | --- | --- | ---: |")
    for name, expected, stationary, make in cases():
        if options.only not in name:
            continue
        verdicts, seconds = Counter(), []
        for seed in range(options.runs):
            episodes, policy = make(seed)
            start = time.process_time()
            verdicts[verdict(episodes, policy, stationary)] += 1
            seconds.append(time.process_time() - start)
        found = ", ".join(f"{word} {count}" for word, count in verdicts.most_common())
        print(f"| {name} | {expected} | {found} | {1000 * np.median(seconds):.1f} |", flush=True)


if __name__ == "__main__":
    main()
