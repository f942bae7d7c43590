"""Time each way of giving a log and a policy, at a small and a large size.

python benchmarks/inputs.py [--episodes N] [--only TEXT]
"""

import argparse
import timeit
from functools import partial
from types import SimpleNamespace

import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression

import bridgeval as bv

FEATURES = {"state": ["s1", "s2"], "reward_proxy": "w", "action_proxy": "z"}
ROLES = {"action": "action", "reward": "reward", **FEATURES}
OBSERVED = ["s1", "s2", "w", "z"]


def make_log(count, horizon):
    rng, rows = np.random.default_rng(0), count * horizon
    columns = {"episode": np.repeat(np.arange(count), horizon), "step": np.tile(np.arange(horizon), count)}
    columns |= {name: rng.normal(size=rows) for name in (*OBSERVED, "reward")}
    columns |= {"action": rng.integers(2, size=rows), "p1": rng.random(rows)}
    return pl.DataFrame(columns).with_columns(p0=1 - pl.col("p1"))


def read_long(frame, **options):
    return partial(bv.Episodes.from_frame, frame, episode="episode", step="step", **ROLES, **options)


def log_routes(log, horizon):
    """Each route's name and the call to time. Inputs are built one at a time, as they are large."""
    yield "polars", read_long(log)
    yield "polars, shuffled", read_long(log.sample(fraction=1, shuffle=True, seed=0))
    yield "pandas", read_long(log.to_pandas())
    yield "pyarrow", read_long(log.to_arrow())
    labelled = log.with_columns(
        episode=pl.format("id{}", "episode"),
        action=pl.format("dose{}", "action"),
        s2=pl.format("ward{}", pl.col("episode") % 4),
        step=(pl.date(2024, 1, 1) + pl.duration(days=pl.col("step") + pl.col("episode") % 300)).cast(str),
    )
    yield "polars, text ids, dates and labels", read_long(labelled)
    yield "pandas, text ids, dates and labels", read_long(labelled.to_pandas())
    del labelled
    holes = log.with_columns(pl.when(pl.col("z") < 2).then("w"))
    yield "polars, missing values censored", read_long(holes, missing="censor")

    wide = log.pivot("step", index="episode")
    yield "wide", partial(bv.Episodes.from_wide, wide, episode="episode", **ROLES)
    del wide
    observed = log.select(OBSERVED).to_numpy(order="c").reshape(-1, horizon, 4)
    actions, rewards = (log[name].to_numpy().reshape(-1, horizon) for name in ("action", "reward"))
    arrays = {"observed": observed, "action": actions, "reward": rewards}
    yield "arrays", partial(bv.Episodes.from_arrays, arrays, columns=OBSERVED, **ROLES)

    last = log["step"].to_numpy() == horizon - 1
    flat = {"state": observed.reshape(-1, 4), "action": actions.ravel(), "reward": rewards.ravel()}
    dataset = flat | {"done": last, "terminal": last, "step_per_trajectory": horizon}
    yield "SCOPE-RL", partial(bv.Episodes.from_scope_rl, dataset, columns=OBSERVED, **FEATURES)
    flags = {"terminated": False, "terminations": np.zeros(horizon), "infos": {}}
    episodes = [
        SimpleNamespace(observations=o, actions=a, rewards=r, **flags)
        for o, a, r in zip(observed, actions, rewards, strict=True)
    ]
    yield "d3rlpy", partial(bv.Episodes.from_d3rlpy, episodes, columns=OBSERVED, **FEATURES)
    yield "Minari", partial(bv.Episodes.from_minari, episodes, columns=OBSERVED, **FEATURES)


def policy_routes(log, horizon):
    episodes, sample = read_long(log)(), log.head(500)
    policies = {
        "always": bv.Policy.always(1),
        "from_sequence": bv.Policy.from_sequence([1] * horizon),
        "from_columns": bv.Policy.from_columns({0: "p0", 1: "p1"}),
        "from_rule": bv.Policy.from_rule("1 if -1 < s1 < 1 and s2 > 0 else 0", epsilon=0.1),
        "from_callable": bv.Policy.from_callable(lambda rows: np.where(rows["s1"] > 0, 1, 0)),
        "from_model": bv.Policy.from_model(LogisticRegression().fit(sample["s1", "s2"], sample["action"])),
    }
    for name, policy in policies.items():
        yield f"Policy.{name}", partial(policy.probabilities, episodes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--episodes", type=int, default=1_000_000, help="episodes of 10 steps in the large log"
    )
    parser.add_argument("--only", default="", help="time only the routes whose name contains this")
    arguments = parser.parse_args()
    seconds = {}
    for count, horizon, repeat in ((512, 5, 30), (arguments.episodes, 10, 2)):
        log = make_log(count, horizon)
        for routes in (log_routes, policy_routes):
            for name, call in routes(log, horizon):
                if arguments.only in name:
                    seconds.setdefault(name, []).append(min(timeit.repeat(call, number=1, repeat=repeat)))
    print(f"| Route | 2,560 rows | {10 * arguments.episodes:,} rows |\n| --- | --- | --- |")
    for name, (small, large) in seconds.items():
        print(f"| {name} | {1000 * small:.2f} ms | {large:.2f} s |")


if __name__ == "__main__":
    main()
