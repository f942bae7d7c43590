"""`bridgeval demo`."""

from typing import Literal

import bridgeval as bv

from .output import align, progress_bar, show
from .simulate import WorldName

_METHODS: dict[Literal["fqe", "proximal"], str] = {
    "fqe": "fqe (ignores the hidden state)",
    "proximal": "proximal (uses its proxies)",
}


def demo(*, world: WorldName = "linear", episodes: int = 5000, horizon: int = 3, seed: int = 0) -> None:
    """Simulate a confounded log, and show the estimates beside the true value.

    Args:
        world: The process to simulate.
        episodes: The number of episodes.
        horizon: The number of steps in each.
        seed: The seed of the random draws.
    """
    process = bv.simulate.WORLDS[world]
    log = process.episodes(episodes, horizon, seed)
    truth = process.value(horizon)
    average = sum(step.reward.sum() for step in log.steps) / len(log)
    rows = [
        ("", " value", " error", "95% interval"),
        ("true value", f"{truth:6.3f}", "", ""),
        ("logged average", f"{average:6.3f}", f"{average - truth:+.3f}", ""),
    ]
    for method, label in _METHODS.items():
        with progress_bar() as progress:
            result = bv.evaluate(log, process.policy, method=method, progress=progress)
        if result.identified:
            low, high = result.interval()
            rows.append(
                (label, f"{result.value:6.3f}", f"{result.value - truth:+.3f}", f"{low:.3f} to {high:.3f}")
            )
        else:
            rows.append((label, "", "", "this log cannot tell"))
    show(
        f"A simulated log of {episodes:,} episodes, horizon {horizon}, from the {world} world.\n"
        "Whoever chose its actions saw a hidden state that also drives the rewards.\n"
        "The log has only proxies of it. What would another policy have earned?\n"
    )
    show("\n".join(align(rows)))
    show("\nFor a log of your own, start with: bridgeval inspect LOG")
