"""What a log must have before a method can be run on it."""

from collections.abc import Sequence
from math import inf

import numpy as np

from ..core.arrays import Floats
from ..core.errors import DataError, PolicyError, SettingsError
from ..core.linalg import centred, squares
from ..core.parallel import row_blocks, summed
from ..core.shards import gather, total
from ..episodes.episodes import Episodes
from ..episodes.log import Log
from ..estimator.backward import Batch
from ..estimator.settings import Settings
from ..estimator.timeline import Timeline
from ..features.drawing import roles
from ..policies.applied import Applied
from ..schema.schema import ROLES
from ..schema.step import Step

_SPARE_ROWS = 10
# A correlation above this is a copy, give or take rounding.
_SAME = 1 - 5e-5
_LARGEST_REWARD = 1e100


def check_horizon(log: Log, horizon: float, settings: Settings) -> None:
    """For a horizon beyond the log's own."""
    if not settings.stationary:
        raise SettingsError(
            f"The horizon is {horizon:g}, but the longest episode has {log.horizon} steps. Use a horizon "
            f"up to {log.horizon}, or set stationary=True if the process does not change over time."
        )
    if log.horizon < 2:
        raise DataError("Episodes of one step show no transitions, so the horizon cannot go beyond 1.")
    if horizon == inf and settings.discount == 1:
        raise SettingsError("An infinite horizon needs a discount below 1, such as 0.95.")


def check_log(timeline: Timeline, settings: Settings) -> None:
    schema = timeline.log.schema
    if settings.stationary and schema.reward_is == "final":
        raise SettingsError(
            f"The final outcome {schema.reward!r} is paid at the last step alone, so the steps are not "
            "alike. Leave out stationary."
        )
    roles = ROLES if settings.estimator.uses_proxies else ROLES[:1]
    for role in roles[1:]:
        if not getattr(schema, role):
            raise DataError(
                f"Method {settings.method!r} needs a {role} column, and none is named. Name one, or use "
                "method 'fqe', which assumes that nothing hidden drove the actions."
            )
    columns = sum(len(schema.encoded_names(role)) for role in roles)
    needed = columns + len(schema.actions) + _SPARE_ROWS
    for number, risk_set in enumerate(
        timeline.risk_sets[-1:] if timeline.horizon == 1 else timeline.risk_sets, start=1
    ):
        if (rows := risk_set.counts.sum()) < needed:
            subject, remedy = "The log", "Log more episodes, or use fewer columns."
            if not timeline.stationary and timeline.horizon > 1:
                shorter = f"Set the horizon to {number - 1}, log" if number > 1 else "Log"
                subject = f"Step {number}"
                remedy = (
                    f"{shorter} more episodes, or use fewer columns. If the process does not change over "
                    "time, stationary=True fits every step on the rows of all steps."
                )
            raise DataError(
                f"{subject} has too few rows: {rows}, where {columns} columns and {len(schema.actions)} "
                f"actions need at least {needed}. {remedy}"
            )
    if settings.reward_range is not None:
        gather(_check_rewards, timeline.log.parts, *settings.reward_range)


def check_reward_copies(log: Log) -> tuple[str, ...]:
    """Refuse an action proxy that repeats the reward, and give a note on any other column that does.

    The reward can be a function of the state or the reward proxy, but more often it has leaked into them.
    """
    cross, own, rewards, largest = total(_reward_products, log.parts)
    if largest and not 1 / _LARGEST_REWARD < largest < _LARGEST_REWARD:
        raise DataError(
            f"Column {log.schema.reward!r} is of the order of {largest:.0e}, too extreme to compute with. "
            "Give it in other units."
        )
    columns = [(role, name) for role in ROLES for name in log.schema.encoded_names(role)]
    notes = []
    for place in np.flatnonzero(np.abs(cross) > _SAME * np.sqrt(own) * np.sqrt(rewards)):
        role, name = columns[place]
        found = f"Column {name!r}, named as {role}, repeats the reward"
        if role == "action_proxy":
            raise DataError(f"{found}. An action proxy must have no link of its own to it. Leave it out.")
        notes.append(
            f"{found}, so an action cannot change its own step's reward. If it is recorded after the action, "
            "this answer is wrong: leave it out, or use its earlier value."
        )
    return tuple(notes)


def _reward_products(part: Episodes) -> tuple[Floats, Floats, float, float]:
    def products(step: Step) -> tuple[Floats, Floats, float, float]:
        # Taking off a row, not the mean, leaves a constant column at exactly 0.
        columns, reward = (x - x[:1] for x in (np.hstack(roles(step)), step.reward))
        columns, reward = centred(columns.T), centred(reward)
        return columns @ reward, squares(columns), float(reward @ reward), float(np.abs(step.reward).max())

    with np.errstate(all="ignore"):
        return summed(
            products(step.take(block)) for step in part.steps for block in row_blocks(len(step), 8192)
        )


def _check_rewards(part: Episodes, low: float, high: float) -> None:
    for number, step in enumerate(part.steps, start=1):
        if (outside := (step.reward < low) | (step.reward > high)).any():
            row = int(outside.argmax())
            raise DataError(
                f"Column {part.schema.reward!r} is {step.reward[row]:g} in episode {part.ids[row]!r} at step "
                f"{number}, outside the reward_range {low:g} to {high:g}. Widen the range or correct the log."
            )


def check_policies(timeline: Timeline, applied: Sequence[Applied], batch: Batch, settings: Settings) -> None:
    name = applied[0].policy.description
    if batch.reads_reward_proxy and settings.estimator.is_linear:
        raise PolicyError(
            f"The policy ({name}) reads a reward proxy, which method {settings.method!r} cannot evaluate. "
            "Use the default."
        )
    if timeline.horizon == inf:
        for own in applied:
            if own.reads_step:
                raise PolicyError(
                    f"The policy ({own.policy.description}) depends on the step, so it has no fixed point. "
                    "Give a finite horizon."
                )
    _check_support(timeline, applied, batch)


def _check_support(timeline: Timeline, applied: Sequence[Applied], batch: Batch) -> None:
    """Refuse a policy that takes an action at a step where the log has none of it."""
    schema, steps = timeline.log.schema, 1 if timeline.horizon == inf else int(timeline.horizon)
    for index in range(steps):
        if (absent := timeline.risk_set(steps - 1 - index).counts == 0).any():
            taken = total(lambda part: part.sum(2), batch.probabilities(steps - 1 - index))
            for code, place in np.argwhere(taken * absent[:, None] > 0):
                shorter = f"set the horizon to {index}, " if index else ""
                raise PolicyError(
                    f"The policy ({applied[place].policy.description}) takes {schema.actions[code]!r} at "
                    f"step {index + 1}, but column {schema.action!r} never has it there. Give it "
                    f"probability 0 at that step, {shorter}or log episodes that take it."
                )
