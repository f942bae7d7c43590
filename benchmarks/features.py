"""Time each feature through the library and the command, on a small and a large log.

python benchmarks/features.py [--episodes 500 100000]

The library starts from episodes in memory. The command is a new process that reads a Parquet file.
"""

import argparse
import subprocess
import sys
import timeit
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from worlds import HELD_OUT

import bridgeval as bv

WORLD, STEPS = HELD_OUT["waves"], 4
RULES = [f"1 if s0 > {cut / 5} else 0" for cut in range(10)]


def flags(roles):
    for role, names in roles.items():
        yield from (f"--{role.replace('_', '-')}", names if isinstance(names, str) else ",".join(names))


def features(episodes, folder):
    """Each feature's name, its library call, and its command with the arguments particular to it."""
    policies = {rule: bv.Policy.from_rule(rule) for rule in RULES}
    policy, rule = policies[RULES[0]], ["--rule", RULES[0]]
    for method in ("proximal", "fqe", "2sls", "paper"):
        call = partial(bv.evaluate, episodes, policy, method=method)
        yield f"evaluate, {method}", call, ["evaluate", *rule, "--method", method]
    call = partial(bv.evaluate, episodes, policy, stationary=True)
    yield "evaluate, stationary", call, ["evaluate", *rule, "--stationary"]
    every = [word for own in RULES for word in ("--rule", own)]
    yield "compare, ten policies", lambda: bv.compare(episodes, policies).ranking(), ["compare", *every]
    yield "diagnose", partial(bv.diagnose, episodes, policy), ["diagnose", *rule]
    page, saved = folder / "report.html", folder / "result.npz"
    yield "report", partial(bv.write_report, page, episodes, policy), ["evaluate", *rule, "--report", page]
    yield "save", partial(bv.evaluate(episodes, policy).save, saved), None
    yield "load", partial(bv.load, saved), None


def measure(count, folder):
    table, path = WORLD.table(count, STEPS), folder / "log.parquet"
    table.write_parquet(path)
    program, repeats = Path(sys.executable).with_name("bridgeval"), 3 if count < 10_000 else 1
    for name, call, words in features(bv.Episodes.from_frame(table, **WORLD.roles), folder):
        calls = [call]
        if words:
            line = [program, words[0], path, *flags(WORLD.roles), *words[1:]]
            calls.append(partial(subprocess.run, line, check=True, capture_output=True))
        cells = [f"{min(timeit.repeat(own, number=1, repeat=repeats)):.3g}" for own in calls]
        yield name, " | ".join([*cells, "-"][:2])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--episodes", type=int, nargs="+", default=[500, 100_000])
    sizes = parser.parse_args().episodes
    with TemporaryDirectory() as folder:
        columns = [dict(measure(count, Path(folder))) for count in sizes]
    print("| Seconds |", *(f"Library, n = {count:,} | Command |" for count in sizes))
    print("| --- |" + " ---: |" * 2 * len(sizes))
    for name in columns[0]:
        print(f"| {name} |", *(f"{column[name]} |" for column in columns))


if __name__ == "__main__":
    main()
