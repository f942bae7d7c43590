"""What probability columns were computed from, as far as the log can tell.

A policy's probabilities are an exact function of what it read. Being related to a proxy proves nothing, as
the proxy may mirror a part of the state that is hard to learn. So a proxy counts as read only if it removes
most of the error that is left in predicting the probabilities.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from ..core.arrays import Floats
from ..core.errors import PolicyError
from ..schema.lags import Lag
from ..schema.schema import Role, Schema
from .excerpt import Excerpt
from .prediction import EXACT, held_out_errors
from .screen import alarms, follows_one_column, standardised

_FEWEST_ROWS = 40
# Shares of the error removed. The second bridge equation holds for any policy of the state too, so a reward
# proxy needs less evidence than a refusal does.
_SUSPECTED, _READ, _REFUSED = 0.2, 0.6, 0.75
_SIGNIFICANT = 3.5  # standard errors

_WHAT = {
    "past": "earlier values that are not in the state",
    "earlier action_proxy": "the action proxy",
    "action_proxy": "the action proxy",
    "step": "the step",
    "reward_proxy": "the reward proxy",
}
_REMEDY = {
    "past": "Add the earlier values that they read to the state, or give the policy as a rule or a function.",
    "earlier action_proxy": "An action proxy must have no effect on what follows. Move what the policy reads "
    "to the state, or give the policy as a rule or a function.",
    "action_proxy": "An action proxy must have no effect on what follows. Compute the probabilities without "
    "it, or move it to the state and name another action proxy.",
    "step": "A stationary fit asks what the policy would do with each row at other steps, which columns "
    "cannot say. Give the policy as a rule or a function, or leave out stationary.",
}


class Dependence(NamedTuple):
    reads_reward_proxy: bool = False
    notes: tuple[str, ...] = ()


def check_columns(excerpt: Excerpt, schema: Schema, description: str, stationary: bool) -> Dependence:
    """Refuse probabilities that follow the action proxy, a forgotten past or, if stationary, the step."""
    chances = excerpt.chances[1:] if len(excerpt.chances) == 2 else excerpt.chances
    chances = chances[np.ptp(chances, axis=1) > 1e-9]
    if not len(chances) or len(excerpt.step) < _FEWEST_ROWS:
        return Dependence()
    chances, state = standardised(chances), standardised(excerpt.state)
    if follows_one_column(chances, state, int(np.count_nonzero(excerpt.step == 0))):
        return Dependence()
    if (excerpt.chances[excerpt.action, np.arange(len(excerpt.action))] == 1).all():
        raise PolicyError(
            f"The policy ({description}) repeats the logged action in every row, so it reads whatever the "
            "logging policy did. That policy's value is the mean logged return, which compare reports."
        )
    suspects, kinds = _suspects(excerpt, schema, stationary)
    steps = None if stationary else excerpt.step
    evidence = alarms(chances, state, steps, suspects, len(kinds) - kinds.count("past"))
    if not evidence.max(initial=0) > 1:
        return Dependence()

    groups = np.array(kinds)
    raised = {kind: evidence[:, groups == kind].max(1) for kind in _WHAT if kind in kinds}
    raised = {kind: by_action for kind, by_action in raised.items() if by_action.max() > 1}
    gains = dict.fromkeys(raised, 0.0)
    for action in sorted({int(by_action.argmax()) for by_action in raised.values()}):
        contest = _Contest(
            excerpt, chances[action], state, {k: suspects[groups == k] for k in _WHAT}, stationary
        )
        gains = {
            kind: max(gain, gains.get(kind, 0)) for kind, gain in (gains | contest.gains(raised)).items()
        }

    def subject(kind: str) -> str:
        strongest = int(np.argmax(evidence.max(0) * (groups == kind)))
        return _WHAT[kind] + (
            "" if kind == "step" else f", such as {_names(schema, stationary)[strongest]!r}"
        )

    for kind, remedy in _REMEDY.items():
        if gains.get(kind, 0) > _REFUSED:
            raise PolicyError(
                f"The policy ({description}) depends on {subject(kind)}: this explains {gains[kind]:.0%} of "
                f"the variation that the other columns leave in its probabilities. {remedy}"
            )
    reads = gains.get("reward_proxy", 0) > _READ
    notes = [f"The policy ({description}) was found to read {subject('reward_proxy')}."] if reads else []
    if doubts := [
        kind for kind, gain in gains.items() if gain > _SUSPECTED and not (reads and kind == "reward_proxy")
    ]:
        notes.append(
            f"The policy ({description}) may depend on {' or on '.join(map(subject, doubts))}; the log "
            "cannot settle it. If it does, the estimate is wrong: give the policy as a rule, function or "
            "model."
        )
    return Dependence(reads, tuple(notes))


def _suspects(excerpt: Excerpt, schema: Schema, stationary: bool) -> tuple[Floats, list[str]]:
    """Standardised columns and the kind of each, in the order of `_names`."""
    kinds = ["reward_proxy"] * len(excerpt.reward_proxy)
    for column, _ in schema.blocks["action_proxy"].values():
        kinds += ["earlier action_proxy" if column.lag else "action_proxy"] * len(column.encoded_names)
    columns = [excerpt.reward_proxy, excerpt.action_proxy, *[excerpt.step[None]] * stationary]
    kinds += ["step"] * stationary
    if not excerpt.step.any():
        return standardised(np.concatenate(columns)), kinds
    taken = excerpt.action == np.arange(1, len(schema.actions))[:, None]
    now = standardised(
        np.concatenate([*columns, taken, excerpt.reward[None], excerpt.state, excerpt.reward_proxy])
    )
    now[len(kinds) :] = now[len(kinds) :].take(excerpt.previous, 1) * excerpt.has_past
    return now, kinds + ["past"] * (len(now) - len(kinds))


def _names(schema: Schema, stationary: bool) -> list[str]:
    def columns(role: Role, back: int) -> list[str]:
        blocks = schema.blocks[role].values()
        return [Lag(c.source or c.name, c.lag + back).name for c, _ in blocks for _ in c.encoded_names]

    now = [*columns("reward_proxy", 0), *columns("action_proxy", 0), *["step"] * stationary]
    outcomes = [Lag(name, 1).name for name in [*[schema.action] * (len(schema.actions) - 1), schema.reward]]
    return [*now, *outcomes, *columns("state", 1), *columns("reward_proxy", 1)]


class _Contest:
    """Predicts one action's probability from the state, with and without each kind of suspect."""

    def __init__(
        self, excerpt: Excerpt, target: Floats, state: Floats, suspects: dict[str, Floats], stationary: bool
    ) -> None:
        self.excerpt, self.target, self.state, self.stationary = excerpt, target, state, stationary
        # Where the state moves slowly and the log follows the policy, the past echoes the probabilities.
        # The previous probabilities do so too, and take that credit away.
        self.suspects = suspects | {"echo": (target[excerpt.previous] * excerpt.has_past)[None]}
        keys, episode = np.unique(excerpt.episode, return_inverse=True)
        self.fold = (episode if len(keys) >= 4 else excerpt.step) % 2 == 0
        self.known: dict[frozenset[str], Floats] = {}

    def gains(self, raised: Collection[str]) -> dict[str, float]:
        """The share of the error that each kind removes. One that is not needed is left out of later fits."""
        gains, kept = {}, {*raised, "reward_proxy"}
        if self._errors(set()).mean() < 10 * EXACT:
            return {}
        if self._errors({"reward_proxy"}).mean() < 10 * EXACT:
            kept = {"reward_proxy"}
        for kind in (kind for kind in _WHAT if kind in kept and len(self.suspects[kind])):
            echo = {"echo"} if kind in ("past", "earlier action_proxy") else set()
            rows = self.excerpt.has_past if kind == "past" else 1
            without, given = (self._errors(used | echo) * rows for used in (kept - {kind}, kept))
            saved = without - given
            clear = saved.sum() > _SIGNIFICANT * np.sqrt(saved @ saved) and without.mean() > 10 * EXACT
            gains[kind] = float(saved.sum() / without.sum()) if clear else 0.0
            if gains[kind] <= _SUSPECTED:
                kept.remove(kind)
        return gains

    def _errors(self, kinds: set[str]) -> Floats:
        if (key := frozenset(kinds)) not in self.known:
            columns = np.vstack([self.state, *(self.suspects[kind] for kind in sorted(kinds - {"step"}))])
            steps = self.excerpt.step if "step" in kinds or not self.stationary else None
            self.known[key] = held_out_errors(columns, steps, self.target, self.fold)
        return self.known[key]
