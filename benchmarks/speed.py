"""Time the default estimator beside the authors' code, on the same logs, from frame to interval.

python benchmarks/speed.py CHECKOUT

CHECKOUT is a copy of github.com/rui-miao/ProxOPE, which needs PyTorch, scikit-learn and matplotlib.
"""

import argparse
import contextlib
import io
import statistics
import sys
import time
from functools import partial
from types import SimpleNamespace

import numpy as np
from worlds import Wide

import bridgeval as bv

PAPER = bv.simulate.WORLDS["paper"]
LOGS = [
    ("paper world", PAPER, 512, 5),
    ("paper world", PAPER, 4096, 3),
    ("paper world", PAPER, 10_000, 1),
    ("20 state columns", Wide(columns=20), 3000, 2),
]
THEIR_TUNING = {"gamma_f": "auto", "n_gamma_hs": 20, "n_alphas": 30, "cv": 5}


def theirs(table, roles):
    import torch
    from prox_fqe import fit_qpi_cv

    future = 0.0
    for rows in reversed(table.partition_by("step")):
        state, w, z, reward, action, chances = (
            torch.tensor(rows.select(names).to_numpy(), dtype=torch.float64)
            for names in (
                *(roles[role] for role in ("state", "reward_proxy", "action_proxy")),
                *("reward", "action", ["p0", "p1"]),
            )
        )
        policy = SimpleNamespace(prob_torch=lambda code, _, chances=chances: chances[:, [code]])
        actions = SimpleNamespace(start=0, n=2)
        with contextlib.redirect_stdout(io.StringIO()):
            bridge, _ = fit_qpi_cv(state, w, z, reward + future, action, actions, policy, THEIR_TUNING, "cpu")
        future = bridge(w, state)
    return float(future.mean())


def ours(table, roles, policies):
    found = bv.compare(bv.Episodes.from_frame(table, **roles), policies)
    return [result.interval() for result in found.values()]


def seconds(function, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checkout", metavar="CHECKOUT")
    parser.add_argument("--logs", type=int, default=3, help="logs of each kind; the median time is shown")
    options = parser.parse_args()
    sys.path.insert(0, options.checkout)
    theirs(PAPER.table(200, 1), PAPER.roles)  # imports are not timed

    print("| Log | Authors' code | bridgeval | Ratio | Ten policies / one |\n| --- | --- | --- | --- | --- |")
    for name, world, episodes, horizon in LOGS:
        one = {"target": world.policy}
        ten = {f"{share:.1f}": world.policy.with_epsilon(share) for share in np.arange(10) / 10}
        times = []
        for seed in range(options.logs):
            log = world.table(episodes, horizon, seed), world.roles
            runs = (partial(theirs, *log), 1), (partial(ours, *log, one), 15), (partial(ours, *log, ten), 15)
            times.append([seconds(*run) for run in runs])
        slow, quick, many = np.median(times, 0)
        print(
            f"| {name}, n = {episodes:,}, T = {horizon} | {slow:.2f} s | {1000 * quick:.1f} ms | "
            f"{slow / quick:.0f}x | {many / quick:.1f} |"
        )


if __name__ == "__main__":
    main()
