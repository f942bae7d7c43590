"""The policy whose value is wanted."""

import ast
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import inf
from typing import Any, TypeAlias

import numpy as np

from ..core.arrays import Floats
from ..core.errors import BridgevalError, PolicyError
from ..core.scalars import plain
from ..episodes.episodes import Episodes
from ..schema.limits import require_count
from ..schema.schema import Schema
from ..tables.labels import Label, Names, as_label, as_names, listing
from ..tables.table import Table
from .choices import from_answer, from_label, from_probabilities
from .models.answers import apply_model
from .rows import Reads, Rows
from .rules import apply_rule
from .slips import check_conditions
from .syntax import parse_rule
from .view import View

Choose: TypeAlias = Callable[[Rows], Floats]


@dataclass(frozen=True, eq=False, repr=False)
class Policy:
    """A probability for each action, given what is known by then. Make one with a class method."""

    description: str
    _choose: Choose
    _saved: Mapping[str, Any] | None = None
    _limit: Reads | None = None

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

        The probabilities must have been computed from the state, the step and the reward proxy alone.
        """
        if not isinstance(columns, Mapping) or not columns:
            raise PolicyError("from_columns takes a dict from action to column, like {'low': 'p_low', ...}.")
        pairs = {as_label(action): str(name) for action, name in columns.items()}
        saved = {"kind": "columns", "columns": [list(pair) for pair in pairs.items()]}
        return cls(f"probabilities in {listing(pairs.values(), 4)}", partial(_read_columns, pairs), saved)

    @classmethod
    def from_callable(
        cls, function: Callable[[View], Any], *, actions: Sequence[object] | None = None
    ) -> "Policy":
        """Call `function(rows)` once per step, where `rows["bp"]` is an array and `rows.step` a number.

        Earlier values are read as `rows["dose[-1]"]`, and are None or NaN before the first step.

        It returns one action, an action per row, a dict from action to probabilities, or a matrix of
        probabilities whose columns follow `actions` (by default the log's actions, sorted).
        """
        if not callable(function):
            raise PolicyError(f"from_callable takes a function, not {type(function).__name__}.")
        name = getattr(function, "__name__", type(function).__name__)
        return cls(f"function {name}", partial(_call, function, None if actions is None else list(actions)))

    @classmethod
    def from_rule(cls, rule: str, *, epsilon: float = 0.0) -> "Policy":
        """Follow a rule typed as text, such as `"high" if bp < 65 and dose[-1] != "high" else "low"`.

        With probability `epsilon`, take one of the log's actions at random instead.
        """
        tree = parse_rule(rule)
        check_conditions(tree)
        return cls._of_rule(rule, partial(apply_rule, tree)).with_epsilon(epsilon)

    @classmethod
    def _of_rule(cls, rule: str, choose: Choose) -> "Policy":
        return cls(f"rule {' '.join(rule.split())}", choose, {"kind": "rule", "rule": rule})

    @classmethod
    def from_model(
        cls,
        model: Any,
        *,
        columns: Names | Mapping[str, str] = None,
        actions: Sequence[object] | None = None,
        greedy: bool = False,
    ) -> "Policy":
        """Follow a fitted model's probabilities, or its `predict` if it has none or `greedy` is set.

        Args:
            columns: The model's inputs in order, or a dict from its own names to the log's. By default, the
                names that it was fitted on, or else the state.
            actions: The action that each of its classes, or its outputs 0, 1, ..., stands for.
        """
        if not hasattr(model, "predict") and (greedy or not hasattr(model, "predict_proba")):
            raise PolicyError(f"{type(model).__name__} has no predict method. Wrap it with from_callable.")
        inputs = dict(columns) if isinstance(columns, Mapping) else as_names(columns)
        choose = partial(apply_model, model, inputs, None if actions is None else list(actions), greedy)
        return cls(f"model {type(model).__name__}", choose)

    @classmethod
    def from_sequence(cls, actions: Iterable[object]) -> "Policy":
        """Take the first action at each episode's first step, the second at its second, and so on."""
        labels = [] if isinstance(actions, str) else [as_label(action) for action in actions]
        if not labels:
            raise PolicyError("from_sequence takes a list with one action per step, like ['low', 'high'].")
        saved = {"kind": "sequence", "actions": labels}
        return cls(f"sequence {listing(labels, 6)}", partial(_follow, tuple(labels)), saved)

    def with_epsilon(self, epsilon: float) -> "Policy":
        """Follow this policy, but with probability `epsilon` take one of the log's actions at random."""
        if not isinstance(epsilon, int | float | np.number) or not 0 <= epsilon <= 1:
            raise PolicyError(f"epsilon is a probability, between 0 and 1, not {epsilon!r}.")
        if epsilon == 0:
            return self
        epsilon = float(plain(epsilon))
        saved = self._saved and {"kind": "epsilon", "policy": self._saved, "epsilon": epsilon}
        return Policy(
            f"{self.description}, epsilon {epsilon:g}", partial(_explore, self._choose, epsilon), saved
        )

    def up_to(self, horizon: float) -> "Policy":
        """Itself, unless it is a sequence with more actions than that: then its first ones."""
        match self._saved:
            case {"kind": "sequence", "actions": actions} if len(actions) > horizon:
                return self.from_sequence(actions[: int(horizon)])
            case {"kind": "epsilon", "policy": saved, "epsilon": epsilon}:
                inner = self.from_dict(saved)
                if (shorter := inner.up_to(horizon)) is not inner:
                    return shorter.with_epsilon(epsilon)
        return self

    def probabilities(self, episodes: Episodes, as_step: int | None = None) -> list[Floats]:
        """For each step, a matrix with a row per episode and a column per action of `episodes.schema`.

        With `as_step`, every row is answered as if it were at that step number, counted from 1.
        """
        return self.trace(episodes, as_step)[0]

    def trace(
        self, episodes: Episodes, as_step: int | None = None, horizon: float = inf
    ) -> tuple[list[Floats], Reads]:
        """The probabilities, and what was read to find them. Rows past the horizon count as its last step."""
        if as_step is not None:
            require_count(as_step, "as_step")
        table, reads = episodes.table.without(()), Reads()  # its converted columns are freed on return
        probabilities = []
        for index, rows in enumerate(episodes.table_rows):
            number = as_step or int(min(index + 1, horizon))
            probabilities.append(
                self._choose(Rows(episodes.schema, index, number, table, rows, reads, episodes))
            )
        if as_step and self._limit and self._limit | reads != self._limit:
            raise PolicyError(
                f"As step {as_step}, the policy ({self.description}) reads a reward proxy or an earlier "
                "value that it did not read in the log. Make it read the same columns at every step."
            )
        return probabilities, reads

    def limited_to(self, reads: Reads) -> "Policy":
        """The same policy, refusing to read more than this when it is asked about other steps."""
        return replace(self, _limit=reads)

    def probabilities_for(self, frame: Any, schema: Schema, step: int) -> Floats:
        """The same matrix for new rows. `step` is an index from 0, as in `episodes.steps`."""
        table = Table.of(frame)
        return self._choose(Rows(schema, step, step + 1, table, np.arange(table.height), Reads()))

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
            case {"kind": "rule", "rule": rule}:
                return cls._of_rule(rule, partial(_apply_saved_rule, parse_rule(rule)))
            case {"kind": "epsilon", "policy": policy, "epsilon": epsilon}:
                return cls.from_dict(policy).with_epsilon(epsilon)
            case {"kind": "sequence", "actions": actions}:
                return cls.from_sequence(actions)
        raise PolicyError(f"{saved!r} is not a saved policy.")


def _apply_saved_rule(tree: ast.expr, rows: Rows) -> Floats:
    """Checked only when it is used, so that a result whose rule has a slip can still be loaded."""
    check_conditions(tree)
    return apply_rule(tree, rows)


def _read_columns(columns: Mapping[Label, str], rows: Rows) -> Floats:
    given = ((label, rows.stored_probabilities(name)) for label, name in columns.items())
    return from_probabilities(given, rows, f" (columns {listing(columns.values())})")


def _call(function: Callable[[View], Any], actions: Sequence[object] | None, rows: Rows) -> Floats:
    try:
        answer = function(View(rows))
    except BridgevalError:
        raise
    except Exception as error:
        raise PolicyError(
            f"The policy's function failed ({type(error).__name__}: {error}). It is given all the rows of a "
            "step at once, so rows['bp'] is an array: choose with numpy.where, not with if."
        ) from error
    return from_answer(answer, rows, actions)


def _follow(sequence: Sequence[Label], rows: Rows) -> Floats:
    if rows.step_number > len(sequence):
        raise PolicyError(
            f"The policy's sequence has no action for step {rows.step_number}. Give one action per step, or "
            f"set the horizon to {len(sequence)}."
        )
    return from_label(sequence[rows.step_number - 1], rows)


def _explore(choose: Choose, epsilon: float, rows: Rows) -> Floats:
    return (1 - epsilon) * choose(rows) + epsilon / len(rows.schema.actions)
