"""Time a fit on local clusters of 1 and 2 workers, count the bytes sent, and project to a large cluster.

python benchmarks/cluster.py [scaling | projection] [--size 0.1]

Bytes are all those that cross the loopback interface, so nothing else should be using it. The projection
scales up four measured costs: that of a row, of a part, of tuning, and what is left when rows are few.
"""

import argparse
import math
import time
from pathlib import Path
from typing import NamedTuple

import psutil

import bridgeval as bv
from bridgeval.cli.simulate import write_log
from bridgeval.engines.connecting import local_cluster
from bridgeval.engines.scratch import ScratchFolder
from bridgeval.partitioned.sources import CLUSTER_CELLS

WORLD, STEPS = bv.simulate.WORLDS["curved"], 10
EPISODES, FEW_EPISODES, MANY_PARTS = 500_000, 20_000, 42
FAR_ROWS, FAR_WORKERS, BYTES_PER_SECOND = 10**9, 100, 10e9 / 8


class Run(NamedTuple):
    value: float
    workers: int
    rows: int
    parts: int
    loading: float
    fitting: float
    central: float
    """Processor seconds of the client and the scheduler, which more workers do not share."""
    sent: float
    """Bytes per step while fitting."""

    @property
    def seconds(self):
        return self.loading + self.fitting


def loopback_bytes():
    counters = psutil.net_io_counters(pernic=True)
    return (counters.get("lo") or counters["lo0"]).bytes_sent


def fit(client, path, rows, part_rows=None):
    start, central = time.perf_counter(), time.process_time()
    log = bv.Episodes.from_parquet(path, **WORLD.roles, client=client, part_rows=part_rows)
    loaded, sent = time.perf_counter(), loopback_bytes()
    value = bv.evaluate(log, WORLD.policy).value
    return Run(
        value, len(client.nthreads()), rows, len(log.parts.handles), loaded - start,
        time.perf_counter() - loaded, time.process_time() - central, (loopback_bytes() - sent) / STEPS,
    )  # fmt: skip


def report(runs):
    tables = {
        "MB sent per step | Value": lambda run: f"{run.sent / 1e6:.1f} | {run.value:.9f}",
        "Loading, s | Fitting, s": lambda run: f"{run.loading:.1f} | {run.fitting:.1f}",
    }
    for titles, cells in tables.items():
        print(f"| Workers | Rows | Parts | {titles} |\n|" + " ---: |" * 5)
        for run in runs:
            print(f"| {run.workers} | {run.rows:,} | {run.parts} | {cells(run)} |")
        print()


def project(large, small, split):
    """`small` and `split` are one small log in few and in many parts. All three ran on 2 workers."""
    per_row = 2 * (large.seconds - small.seconds) / (large.rows - small.rows)
    more = split.parts - small.parts
    per_part, bytes_per_part = (split.central - small.central) / more, (split.sent - small.sent) / more
    # What still grows with the rows, such as each episode's score on its way to the client.
    bytes_per_row = (
        max(large.sent - small.sent - bytes_per_part * (large.parts - small.parts), 0) / large.rows
    )
    # The client tunes on a sample, whose size follows the root of the rows.
    tuning = max(large.central - small.central - per_part * (large.parts - small.parts), 0)
    tuning *= FAR_ROWS**0.5 / (large.rows**0.5 - small.rows**0.5)
    part_rows = CLUSTER_CELLS / (WORLD.table(1, 1).width + len(WORLD.policy_columns))
    parts = FAR_WORKERS * math.ceil(FAR_ROWS / part_rows / FAR_WORKERS)
    sent = bytes_per_part * parts + bytes_per_row * FAR_ROWS
    costs = {
        "rows, shared by the workers": per_row * FAR_ROWS / FAR_WORKERS,
        "scheduling the parts": per_part * parts,
        "tuning on the client": tuning,
        "all bytes through one 10 Gbit/s link": sent * STEPS / BYTES_PER_SECOND,
        "fixed": small.seconds,
    }
    print(
        f"A projection, not a measurement: {FAR_ROWS:,} rows in {parts} parts on {FAR_WORKERS} one-core "
        f"workers, with {sent / 1e6:,.0f} MB sent per step.\n\n| Projected cost | Seconds |\n| --- | ---: |"
    )
    for label, seconds in {**costs, "in all, if none of these overlap": sum(costs.values())}.items():
        print(f"| {label} | {seconds:,.0f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("section", nargs="?", choices=["scaling", "projection"], help="both by default")
    parser.add_argument("--size", type=float, default=1.0, help="a factor on the large log's episodes")
    arguments = parser.parse_args()
    scratch = ScratchFolder(None)  # removed when the run ends
    folder = scratch.path
    paths = Path(folder, "large.parquet"), Path(folder, "small.parquet")
    rows = write_log(WORLD, paths[0], round(EPISODES * arguments.size), STEPS)
    few = write_log(WORLD, paths[1], FEW_EPISODES, STEPS)
    runs, small = {}, []
    for workers in (2,) if arguments.section == "projection" else (1, 2):
        with local_cluster(workers) as client:
            bv.evaluate(
                bv.Episodes.from_frame(WORLD.table(500, 1), **WORLD.roles, client=client), WORLD.policy
            )
            runs[workers] = fit(client, paths[0], rows)  # after the workers' imports
            if workers == 2 and arguments.section != "scaling":
                small = [fit(client, paths[1], few, size) for size in (None, few // MANY_PARTS)]
    report([*runs.values(), *small])
    if 1 in runs:
        print(f"Two workers are {runs[1].seconds / runs[2].seconds:.2f} times as fast as one.\n")
    if small:
        project(runs[2], *small)


if __name__ == "__main__":
    main()
