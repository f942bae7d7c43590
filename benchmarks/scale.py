"""Time `bridgeval evaluate` on large Parquet logs, and record its peak memory. Needs Linux.

python benchmarks/scale.py [SECTION ...] [--size 0.1] [--folder FOLDER]

Each run is a new process, timed from its start to the printed interval. The floor is the arithmetic that any
kernel estimator needs for as many rows, measured just before and after.
"""

import argparse
import json
import multiprocessing
import os
import resource
import subprocess
import sys
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from worlds import Doses, Wide

import bridgeval as bv
from bridgeval.cli.simulate import evaluate_command, write_log
from bridgeval.engines.scratch import ScratchFolder

CURVED = bv.simulate.WORLDS["curved"]
MIB = 2**20
# Each log: its label, world, episodes, steps, and a cap on memory in MiB.
SECTIONS = {
    "million": [("curved", CURVED, 1_000_000, 10, None)],
    "growth": [
        ("curved", CURVED, 100_000, 10, None),
        ("curved", CURVED, 1_000_000, 10, None),
        ("curved", CURVED, 100_000, 100, None),
    ],
    "columns": [("200 state columns", Wide(columns=200), 100_000, 10, None)],
    "actions": [("25 actions", Doses(actions=25), 100_000, 10, None)],
    "long": [("500 steps", CURVED, 10_000, 500, None)],
    "capped": [("capped at 1,024 MiB", CURVED, 2_000_000, 10, 1024)],
}


def floor_per_row(blocks=25):
    """Seconds for two 256-column exponential feature maps and their two products, in blocks of 2,000 rows."""
    rng = np.random.default_rng(0)
    rows, landmarks = rng.normal(size=(2, 2000, 3)), 0.3 * rng.normal(size=(2, 3, 256))

    def block():
        phi, psi = np.exp(rows[0] @ landmarks[0]), np.exp(rows[1] @ landmarks[1])
        return psi.T @ phi, psi.T @ psi

    # The best of several, since a disturbed floor would flatter the ratio.
    return min(timeit.repeat(block, number=blocks, repeat=5)) / (2000 * blocks)


def prepare(world, path, episodes, steps):
    """Write the log. Gives its rows, its size as 8-byte numbers, and the true value with its error."""
    rows = write_log(world, path, episodes, steps)
    truth = world.value(steps, episodes=min(4 * episodes, 4_000_000))
    return rows, 8 * rows * world.table(1, 1).width, float(truth), truth.stderr


def run(words, cap):
    """The command's answer, seconds and peak resident bytes."""
    limit = cap and partial(resource.setrlimit, resource.RLIMIT_DATA, (cap * MIB, cap * MIB))
    start = time.perf_counter()
    command = [Path(sys.executable).with_name(words[0]), *words[1:], "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, **pipes, preexec_fn=limit, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"The command failed with status {os.waitstatus_to_exitcode(status)}:\n{output}")
    return json.loads(output.splitlines()[-1]), time.perf_counter() - start, usage.ru_maxrss * 1024


def measure(folder, world, episodes, steps, cap):
    """The cells of the table of memory and accuracy, and those of the table of times."""
    with TemporaryDirectory(dir=folder) as own:
        path = Path(own, "log.parquet")
        # In a process of its own, as a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            rows, size, truth, noise = pool.submit(prepare, world, path, episodes, steps).result()
        before = floor_per_row()
        answer, seconds, peak = run([*evaluate_command(world, path), "--scratch", own], cap)
    floor = rows * min(before, floor_per_row())
    accuracy = "not identified | -"
    if answer["identified"]:
        error = (answer["value"] - truth) / np.hypot(answer["stderr"], noise)
        accuracy = f"{answer['stderr']:.2g} | {error:+.1f}"
    return (
        f"{size / MIB:,.0f} | {peak / MIB:,.0f} | {truth:.3f} | {accuracy}",
        f"{seconds:.1f} | {floor:.1f} | {seconds / floor:.2f}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)}")
    parser.add_argument("--size", type=float, default=1.0, help="a factor on the number of episodes")
    parser.add_argument("--folder", help="where the logs and temporary files go")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"no section {unknown.pop()!r}")
    print("| Log | Episodes | Steps | Data, MiB | Peak, MiB | Truth | Standard error | Error, in s.e. |")
    print("| --- |" + " ---: |" * 7)
    timings = ["| Log | Episodes | Steps | Seconds | Floor, s | Ratio |", "| --- |" + " ---: |" * 5]
    logs = {log[1:]: log[0] for name in arguments.sections or SECTIONS for log in SECTIONS[name]}
    scratch = ScratchFolder(arguments.folder)  # removed when the run ends
    folder = scratch.path
    for (world, episodes, steps, cap), label in logs.items():
        count = round(episodes * arguments.size)
        figures, times = measure(folder, world, count, steps, cap)
        print(f"| {label} | {count:,} | {steps} | {figures} |", flush=True)
        timings.append(f"| {label} | {count:,} | {steps} | {times} |")
    print("", *timings, sep="\n")


if __name__ == "__main__":
    main()
