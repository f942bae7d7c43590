"""How often all the intervals of a ranking cover at once, and how often the best policy is in the best set.

python benchmarks/comparison.py [--runs 400]
"""

import argparse

import numpy as np

import bridgeval as bv

CASES = [("linear", 2000, 3), ("curved", 1000, 2), ("ward", 2000, 2), ("tabular", 2000, 2), ("weak", 2000, 2)]
TRUTH_EPISODES = 1_000_000


def policies_and_truths(world, horizon):
    policies = {f"always {action}": bv.Policy.always(action) for action in world.policy_columns}
    truths = {
        name: world.value(horizon, always=action, episodes=TRUTH_EPISODES)
        for action, name in enumerate(policies)
    }
    logged = world.table(TRUTH_EPISODES, horizon, seed=10**6)["reward"].sum() / TRUTH_EPISODES
    truths |= {"target": world.value(horizon, episodes=TRUTH_EPISODES), "logging policy": logged}
    return policies | {"target": world.policy}, truths


def covers(cases, level):
    return all(low <= truth <= high for found, truth in cases for low, high in [found.interval(level)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    runs = parser.parse_args().runs
    print("| World | Episodes | Steps | Intervals | All cover | Unadjusted | Best is kept | All bounded |")
    print("| --- |" + " ---: |" * 7)
    for name, episodes, horizon in CASES:
        world, outcomes = bv.simulate.WORLDS[name], []
        policies, truths = policies_and_truths(world, horizon)
        for seed in range(runs):
            ranking = bv.compare(world.episodes(episodes, horizon, seed), policies).ranking()
            cases = [(found, truths[policy]) for policy, found in ranking.estimates.items()]
            cases += [(gap, truths[one] - truths[other]) for (one, other), gap in ranking.differences.items()]
            kept, bounded = max(truths, key=truths.get) in ranking.best, all(f.identified for f, _ in cases)
            outcomes.append((covers(cases, ranking.level_of_each), covers(cases, 0.95), kept, bounded))
        bounded = [outcome[:3] for outcome in outcomes if outcome[3]]
        shares = " | ".join(f"{share:.0%}" for share in [*np.mean(bounded, 0), len(bounded) / runs])
        print(f"| {name} | {episodes:,} | {horizon} | {len(cases)} | {shares} |", flush=True)


if __name__ == "__main__":
    main()
