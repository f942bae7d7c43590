"""The policy whose value is wanted."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..arrays import Floats
from ..data.episodes import Episodes
from ..data.labels import Label, as_label, listing
from ..data.schema import Schema
from ..data.table import Table
from ..errors import PolicyError
from .choices import from_answer, from_label, from_probabilities
from .rows import Rows


@dataclass(frozen=True, eq=False, repr=False)
class Policy:
    """A probability for each action, given the state and the step. Make one with a class method."""

    description: str
    _choose: Callable[[Rows], Floats]
    _saved: Mapping[str, Any] | None = None

    def __repr__(self) -> str:
        return f"<Policy: {self.description}>"

    @classmethod
    def always(cls, action: object) -> "Policy":
        """Take the same action at every step."""
        label = as_label(action)
        return cls(f"always {label!r}", partial(from_label, label), {"kind": "always", "action": label})

    @classmethod
    def from_columns(cls, columns: Mapping[Any, str]) -> "Policy":
        """Read each action's probability from a column of the log: `{"low": "p_low", "high": "p_high"}`.

        The probabilities must have been computed from the state and the step alone.
        """
        if not isinstance(columns, Mapping) or not columns:
            raise PolicyError("from_columns takes a dict from action to column, like {'low': 'p_low', ...}.")
        pairs = {as_label(action): str(name) for action, name in columns.items()}
        saved = {"kind": "columns", "columns": [list(pair) for pair in pairs.items()]}
        return cls(f"probabilities in {listing(pairs.values(), 4)}", partial(_read_columns, pairs), saved)

    @classmethod
    def from_callable(
        cls, function: Callable[[Rows], Any], *, actions: Sequence[object] | None = None
    ) -> "Policy":
        """Call `function(rows)` once per step, where `rows["bp"]` is an array and `rows.step` counts from 1.

        It returns one action, an action per row, a dict from action to probabilities, or a matrix of
        probabilities whose columns follow `actions` (by default the log's actions, sorted).
        """
        if not callable(function):
            raise PolicyError(f"from_callable takes a function, not {type(function).__name__}.")
        name = getattr(function, "__name__", type(function).__name__)
        return cls(f"function {name}", partial(_call, function, None if actions is None else list(actions)))

    def probabilities(self, episodes: Episodes) -> list[Floats]:
        """For each step, a matrix with a row per episode and a column per action of `episodes.schema`."""
        steps = enumerate(zip(episodes.steps, episodes.table_rows, strict=True), start=1)
        return [
            self._choose(Rows(episodes.schema, number, step.state, episodes.table, positions))
            for number, (step, positions) in steps
        ]

    def probabilities_for(self, frame: Any, schema: Schema, step: int) -> Floats:
        """The same matrix for new rows. `step` is an index from 0, as in `episodes.steps`."""
        table = Table.of(frame)
        return self._choose(Rows(schema, step + 1, None, table, np.arange(table.height)))

    def to_dict(self) -> dict[str, Any] | None:
        """Plain values fit for JSON, or None for a function or model, which cannot be saved."""
        return None if self._saved is None else dict(self._saved)

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "Policy":
        match saved:
            case {"kind": "always", "action": action}:
                return cls.always(action)
            case {"kind": "columns", "columns": pairs}:
                return cls.from_columns(dict(pairs))
        raise PolicyError(f"{saved!r} is not a saved policy.")


def _read_columns(columns: Mapping[Label, str], rows: Rows) -> Floats:
    given = ((label, rows.stored_probabilities(name)) for label, name in columns.items())
    return from_probabilities(given, rows, f" (columns {listing(columns.values())})")


def _call(function: Callable[[Rows], Any], actions: Sequence[object] | None, rows: Rows) -> Floats:
    return from_answer(function(rows), rows, actions)
