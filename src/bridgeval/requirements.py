"""What a log must have before a method can be run on it."""

from collections.abc import Mapping, Sequence

import numpy as np

from .arrays import Floats
from .data.episodes import Episodes
from .errors import DataError, PolicyError
from .settings import Settings

_SPARE_ROWS = 10


def check_log(episodes: Episodes, settings: Settings) -> None:
    schema, first = episodes.schema, episodes.steps[0]
    uses_proxies = settings.method != "fqe"
    for role in ("reward_proxy", "action_proxy"):
        if uses_proxies and not getattr(schema, role):
            raise DataError(
                f"Method {settings.method!r} needs a {role} column, and none is named. Name one, or use "
                "method 'fqe', which assumes that nothing hidden drove the actions."
            )
    columns = first.state.shape[1] + uses_proxies * (
        first.reward_proxy.shape[1] + first.action_proxy.shape[1]
    )
    needed = columns + len(schema.actions) + _SPARE_ROWS
    for number, step in enumerate(episodes.steps, start=1):
        if len(step) < needed:
            shorter = f"Set the horizon to {number - 1}, log" if number > 1 else "Log"
            raise DataError(
                f"Step {number} has too few rows: {len(step)}, where {columns} columns and "
                f"{len(schema.actions)} actions need at least {needed}. {shorter} more episodes, or use "
                "fewer columns."
            )
        low, high = settings.reward_range or (-np.inf, np.inf)
        if (outside := (step.reward < low) | (step.reward > high)).any():
            row = int(outside.argmax())
            raise DataError(
                f"Column {schema.reward!r} is {step.reward[row]:g} in episode {episodes.ids[row]!r} at step "
                f"{number}, outside the reward_range {low:g} to {high:g}. Widen the range or correct the log."
            )


def check_support(episodes: Episodes, probabilities: Mapping[str, Sequence[Floats]]) -> None:
    """Refuse a policy that takes an action at a step where the log has none of it."""
    schema = episodes.schema
    for index, step in enumerate(episodes.steps):
        for code in np.flatnonzero(np.bincount(step.action, minlength=len(schema.actions)) == 0):
            for name, chances in probabilities.items():
                if chances[index][:, code].any():
                    shorter = f"set the horizon to {index}, " if index else ""
                    raise PolicyError(
                        f"The policy ({name}) takes {schema.actions[code]!r} at step {index + 1}, but column "
                        f"{schema.action!r} never has it there. Give it probability 0 at that step, "
                        f"{shorter}or log episodes that take it."
                    )
