"""Applying policies to a log, and finding out what each one reads."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from math import inf
from operator import or_

from ..core.arrays import Floats
from ..core.errors import PolicyError
from ..core.shards import Shards, apply, fetch, split
from ..episodes.episodes import Episodes
from ..episodes.log import Log
from ..episodes.partitioned import PartitionedEpisodes
from .dependence import Dependence, check_columns
from .excerpt import draw_excerpt
from .memory import plan_memory, widen
from .policy import Policy
from .rows import Reads


@dataclass(frozen=True)
class Applied:
    policy: Policy
    """For `as_step`, use this one: it refuses to read anything that the fit has not allowed for."""
    probabilities: Shards[list[Floats]]
    """For each part, `policy.probabilities(part)`."""
    reads_reward_proxy: bool = False
    """If so, it needs the second bridge equation."""
    reads_step: bool = False


def within_horizon(policy: Policy, horizon: float, asked: bool) -> Policy:
    """A sequence is shortened only to a horizon that was asked for, and then says so in its description."""
    shorter = policy.up_to(horizon)
    if shorter is not policy and not asked:
        raise PolicyError(
            f"The policy ({policy.description}) has more actions than the log has steps ({horizon}). Give "
            f"one action per step, or set the horizon: {horizon} for its first actions alone, or more in a "
            "stationary fit."
        )
    return shorter


def apply_policies(
    log: Log, policies: Sequence[Policy], *, stationary: bool, horizon: float = inf
) -> tuple[Log, list[Applied]]:
    """The log with whatever the policies remember added to its state, and each policy applied to that."""
    traces = [split(policy.trace, 2, log.parts, None, horizon) for policy in policies]
    reads: list[Reads] = [reduce(or_, fetch(seen)) for _, seen in traces]
    applied, notes = [], []
    if memory := reduce(or_, reads, Reads()).memory:
        schema, note = plan_memory(log, memory)
        notes.append(note)
        if isinstance(log, Episodes):
            log = widen(log, schema)
        else:
            log = PartitionedEpisodes.of(apply(widen, log.parts, schema))
    for policy, (probabilities, _), read in zip(policies, traces, reads, strict=True):
        found = Dependence()
        if read.stored:
            found = check_columns(
                draw_excerpt(log, probabilities), log.schema, policy.description, stationary
            )
        notes += found.notes
        reads_proxy = read.reward_proxy or found.reads_reward_proxy
        applied.append(Applied(policy.limited_to(read), probabilities, reads_proxy, read.step))
    if notes:
        noted = log if isinstance(log, Episodes) else PartitionedEpisodes.of(log.parts)
        return replace(noted, notes=(*log.notes, *notes)), applied
    return log, applied
