"""Error and interval coverage of the default estimator, for a policy's value and for a difference.

python benchmarks/accuracy.py [--runs 200] [SUITE | WORLD:EPISODES:STEPS ...]

error    mean absolute error of the estimates that come with an interval
bias     their mean error, in standard deviations
covers   share of the bounded 95% intervals that hold the true value
bounded  share of intervals with two finite ends
width    median half-width / (1.96 * root mean squared error) among those; 1 is ideal
without  coverage of values and differences with one part of the variance left out, where that matters
The difference is the target policy's value less that of always taking action 0.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from parts import coverage, losses, miss
from threadpoolctl import threadpool_limits
from worlds import HELD_OUT, TUNED_ON

import bridgeval as bv

WORLDS = TUNED_ON | HELD_OUT
SUITES = {
    "worlds": [
        f"{name}:2000:3"
        for name in TUNED_ON
        if name not in bv.simulate.WORLDS and not name.startswith("strength")
    ],
    "strength": [f"{name}:{n}:3" for n in (1000, 10_000) for name in TUNED_ON if name.startswith("strength")],
    "episodes": [f"{name}:{n}:3" for name in ("paper", "curved", "ward") for n in (200, 500, 5000)],
    "large": [f"{name}:50000:3" for name in ("paper", "curved", "ward")],
    "steps": [f"{name}:512:{steps}" for name in ("paper", "linear", "curved") for steps in (8, 32, 64)],
    "held-out": [f"{name}:{n}:3" for name in HELD_OUT for n in (1000, 5000)],
}


def summarise(misses):
    """Error, bias, coverage, the share bounded, and width."""
    bounded = [found for found in misses if found.identified]
    if len(bounded) < 10:
        return np.nan, np.nan, np.nan, len(bounded) / len(misses), np.nan
    errors = np.array([found.value for found in bounded])
    width = (
        np.median([np.ptp(found.interval()) for found in bounded]) / 2 / (1.96 * np.sqrt(np.mean(errors**2)))
    )
    return (
        np.abs(errors).mean(),
        errors.mean() / errors.std(),
        coverage(misses),
        len(bounded) / len(misses),
        width,
    )


def measure(cell, runs, first_seed):
    name, episodes, steps = cell.split(":")
    world, episodes, steps = WORLDS[name], int(episodes), int(steps)
    policies, roles = {"target": world.policy, "zero": bv.Policy.always(0)}, world.roles
    values, differences = [], []
    with threadpool_limits(1):
        size = max(500_000, 50 * episodes) // max(steps // 8, 1)
        truth, zero = (world.value(steps, always=always, episodes=size) for always in (None, 0))
        for seed in range(first_seed, first_seed + runs):
            found = bv.compare(bv.Episodes.from_frame(world.table(episodes, steps, seed), **roles), policies)
            values.append(miss(found["target"], truth))
            differences.append(miss(found.difference("target", "zero"), truth - zero))
    error, *own = summarise(values)
    cells = [f"{error:.3g}", *(f"{x:.2f}" for x in (*own, *summarise(differences)[2:4]))]
    figures = " | ".join(cells).replace("nan", "-")
    return f"| {name} | {episodes:,} | {steps} | {figures} | {losses(values + differences)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cells", nargs="*", default=list(SUITES), help=", ".join(SUITES))
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    cells = [cell for name in options.cells for cell in SUITES.get(name, [name])]
    print(
        "| World | n | T | Error | Bias | Covers | Bounded | Width | Difference covers | Bounded | Without |"
    )
    print("| --- " * 11 + "|")
    with ProcessPoolExecutor(options.workers) as pool:
        for line in pool.map(partial(measure, runs=options.runs, first_seed=options.first_seed), cells):
            print(line, flush=True)


if __name__ == "__main__":
    main()
