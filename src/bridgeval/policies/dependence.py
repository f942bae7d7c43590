"""What probability columns were computed from, as far as the log can tell.

A policy's probabilities are an exact function of what it read. Being related to a proxy proves nothing, as
the proxy may mirror a part of the state that is hard to learn. So a proxy counts as read only if it removes
most of the error that is left in predicting the probabilities.
"""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Floats
from ..core.errors import PolicyError
from ..schema.schema import Schema
from .excerpt import Excerpt
from .screen import alarms, follows_one_column, standardised
from .suspects import KINDS, Suspects, find_suspects

_FEWEST_ROWS = 40
# Shares of the error removed. The second bridge equation holds for any policy of the state too, so a reward
# proxy needs less evidence than a refusal does.
_SUSPECTED, _READ, _REFUSED = 0.2, 0.6, 0.75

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
    chances = excerpt.chances[1:] if len(excerpt.chances) == 2 else excerpt.chances  # of two, one tells all
    chances = chances[np.ptp(chances, axis=1) > 1e-9]
    if not len(chances) or len(excerpt.step) < _FEWEST_ROWS:
        return Dependence()
    chances, state = standardised(chances), standardised(excerpt.state)
    if follows_one_column(chances, state, episodes=int(np.count_nonzero(excerpt.step == 0))):
        return Dependence()
    of_logged_action = excerpt.chances[excerpt.action, np.arange(len(excerpt.action))]
    if (of_logged_action == 1).all():
        raise PolicyError(
            f"The policy ({description}) repeats the logged action in every row, so it reads whatever the "
            "logging policy did. That policy's value is the mean logged return, which compare reports."
        )
    suspects = find_suspects(excerpt, schema, stationary)
    current = len(suspects.kinds) - suspects.kinds.count("past")
    evidence = alarms(chances, state, None if stationary else excerpt.step, suspects.columns, current)
    if not evidence.max(initial=0) > 1:
        return Dependence()
    gains = _measure_gains(excerpt, chances, state, suspects, evidence, stationary)
    subjects = {kind: _subject(kind, suspects, evidence) for kind in gains}
    return _verdict(gains, subjects, description)


def _measure_gains(
    excerpt: Excerpt, chances: Floats, state: Floats, suspects: Suspects, evidence: Floats, stationary: bool
) -> dict[str, float]:
    """The greatest share of the error that each kind removes, among the actions with the loudest alarms."""
    from .contest import Contest  # which loads scikit-learn

    by_action = {kind: evidence[:, suspects.of_kind(kind)].max(1, initial=0) for kind in KINDS}
    raised = [kind for kind in KINDS if by_action[kind].max() > 1]
    gains = dict.fromkeys(raised, 0.0)
    for action in sorted({int(by_action[kind].argmax()) for kind in raised}):
        contest = Contest(excerpt, chances[action], state, suspects, stationary)
        for kind, gain in contest.gains(raised, negligible=_SUSPECTED).items():
            gains[kind] = max(gain, gains.get(kind, 0))
    return gains


def _subject(kind: str, suspects: Suspects, evidence: Floats) -> str:
    if kind == "step":
        return KINDS[kind]
    strongest = max(suspects.of_kind(kind), key=lambda place: evidence[:, place].max())
    return f"{KINDS[kind]}, such as {suspects.names[strongest]!r}"


def _verdict(gains: dict[str, float], subjects: dict[str, str], description: str) -> Dependence:
    for kind, remedy in _REMEDY.items():
        if gains.get(kind, 0) > _REFUSED:
            raise PolicyError(
                f"The policy ({description}) depends on {subjects[kind]}: this explains {gains[kind]:.0%} of "
                f"the variation that the other columns leave in its probabilities. {remedy}"
            )
    notes, doubts = [], [kind for kind, gain in gains.items() if gain > _SUSPECTED]
    reads_reward_proxy = gains.get("reward_proxy", 0) > _READ
    if reads_reward_proxy:
        doubts.remove("reward_proxy")
        notes.append(f"The policy ({description}) was found to read {subjects['reward_proxy']}.")
    if doubts:
        notes.append(
            f"The policy ({description}) may depend on {' or on '.join(subjects[kind] for kind in doubts)}; "
            "the log cannot settle it. If it does, the estimate is wrong: give the policy as a rule, "
            "function or model."
        )
    return Dependence(reads_reward_proxy, tuple(notes))
