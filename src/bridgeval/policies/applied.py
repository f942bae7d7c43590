"""Applying policies to a log, and finding out what each one reads."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..arrays import Floats
from ..data.log import Log
from ..shards import Shards, apply
from .policy import Policy


@dataclass(frozen=True)
class Applied:
    policy: Policy
    probabilities: Shards[list[Floats]]
    """For each part, `policy.probabilities(part)`."""
    reads_reward_proxy: bool = False
    """If so, it needs the second bridge equation."""
    reads_step: bool = False


def apply_policies(log: Log, policies: Sequence[Policy], *, stationary: bool) -> tuple[Log, list[Applied]]:
    """The log with whatever the policies remember added to its state, and each policy applied to that."""
    return log, [Applied(policy, apply(policy.probabilities, log.parts)) for policy in policies]
