"""Predicting one action's probability from the state, with and without each kind of suspect."""

from collections.abc import Collection

import numpy as np

from ..core.arrays import Floats
from .excerpt import Excerpt
from .prediction import EXACT, held_out_errors
from .suspects import KINDS, Suspects

_SIGNIFICANT = 3.5  # standard errors
_SETTLED = 10 * EXACT  # an error that leaves a suspect nothing to explain


class Contest:
    def __init__(
        self, excerpt: Excerpt, target: Floats, state: Floats, suspects: Suspects, stationary: bool
    ) -> None:
        self._excerpt, self._target, self._state, self._stationary = excerpt, target, state, stationary
        self._columns = {kind: suspects.columns[suspects.of_kind(kind)] for kind in KINDS}
        # Where the state moves slowly and the log follows the policy, the past echoes the probabilities.
        # The previous probabilities do so too, and take that credit away.
        self._columns["echo"] = (target[excerpt.previous] * excerpt.has_past)[None]
        keys, episode = np.unique(excerpt.episode, return_inverse=True)
        self._fold = (episode if len(keys) >= 4 else excerpt.step) % 2 == 0
        self._known: dict[frozenset[str], Floats] = {}

    def gains(self, raised: Collection[str], negligible: float) -> dict[str, float]:
        """The share of the error that each kind removes. A negligible one is left out of later fits."""
        if self._errors(set()).mean() < _SETTLED:
            return {}
        kept = {"reward_proxy"}
        if self._errors(kept).mean() >= _SETTLED:
            kept.update(raised)
        gains = {}
        for kind in KINDS:
            if kind in kept and len(self._columns[kind]):
                gains[kind] = self._gain(kind, kept - {kind})
                if gains[kind] <= negligible:
                    kept.remove(kind)
        return gains

    def _gain(self, kind: str, others: set[str]) -> float:
        if kind in ("past", "earlier action_proxy"):
            others = others | {"echo"}
        counted = self._excerpt.has_past if kind == "past" else 1
        without = self._errors(others) * counted
        saved = without - self._errors(others | {kind}) * counted
        is_significant = saved.sum() > _SIGNIFICANT * np.sqrt(saved @ saved)
        return float(saved.sum() / without.sum()) if is_significant and without.mean() > _SETTLED else 0.0

    def _errors(self, kinds: set[str]) -> Floats:
        if (key := frozenset(kinds)) not in self._known:
            columns = np.vstack([self._state, *(self._columns[kind] for kind in sorted(kinds - {"step"}))])
            steps = self._excerpt.step if "step" in kinds or not self._stationary else None
            self._known[key] = held_out_errors(columns, steps, self._target, self._fold)
        return self._known[key]
