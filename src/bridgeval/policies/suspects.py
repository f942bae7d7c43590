"""The columns that stored probabilities might have been computed from, besides the state."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Floats
from ..schema.lags import Lag
from ..schema.schema import Role, Schema
from .excerpt import Excerpt
from .screen import standardised

KINDS = {
    "past": "earlier values that are not in the state",
    "earlier action_proxy": "the action proxy",
    "action_proxy": "the action proxy",
    "step": "the step",
    "reward_proxy": "the reward proxy",
}
"""How messages speak of each kind, in the order in which the kinds are tried."""


class Suspects(NamedTuple):
    """The current row's columns come first, and then the previous row's."""

    columns: Floats
    """Standardised, and shaped (suspects, rows)."""
    kinds: list[str]
    names: list[str]

    def of_kind(self, kind: str) -> list[int]:
        return [place for place, own in enumerate(self.kinds) if own == kind]


def find_suspects(excerpt: Excerpt, schema: Schema, stationary: bool) -> Suspects:
    columns = [excerpt.reward_proxy, excerpt.action_proxy]
    names = [*_names(schema, "reward_proxy", 0), *_names(schema, "action_proxy", 0)]
    kinds = ["reward_proxy"] * len(excerpt.reward_proxy)
    for column, _ in schema.blocks["action_proxy"].values():
        kinds += ["earlier action_proxy" if column.lag else "action_proxy"] * len(column.encoded_names)
    if stationary:
        columns, names, kinds = (
            [*columns, excerpt.step[None].astype(float)],
            [*names, "step"],
            [*kinds, "step"],
        )
    if not excerpt.step.any():
        return Suspects(standardised(np.concatenate(columns)), kinds, names)

    taken = excerpt.action == np.arange(1, len(schema.actions))[:, None]
    columns += [taken, excerpt.reward[None], excerpt.state, excerpt.reward_proxy]
    names += [Lag(schema.action, 1).name] * len(taken) + [Lag(schema.reward, 1).name]
    names += [*_names(schema, "state", 1), *_names(schema, "reward_proxy", 1)]
    together = standardised(np.concatenate(columns))
    past = together[len(kinds) :]
    past[:] = past.take(excerpt.previous, 1) * excerpt.has_past
    return Suspects(together, kinds + ["past"] * len(past), names)


def _names(schema: Schema, role: Role, steps_back: int) -> list[str]:
    """One for each encoded column."""
    return [
        Lag(column.source or column.name, column.lag + steps_back).name
        for column, _ in schema.blocks[role].values()
        for _ in column.encoded_names
    ]
