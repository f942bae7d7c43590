"""What an estimate assumes and no data can check, in the user's own column names."""

from ..core.shards import total
from ..episodes.episodes import Episodes
from ..episodes.log import Log
from ..results.result import Result
from ..tables.labels import listing


def assumptions(log: Log, result: Result) -> list[str]:
    schema = log.schema
    action, reward = repr(schema.action), repr(schema.reward)
    causes = f"that drove both {action} and what followed"
    if not result.settings.estimator.uses_proxies:
        found = [f"The state ({listing(schema.state)}) holds everything {causes}."]
    else:
        found = [
            f"Given the state and the hidden state, the reward proxy ({listing(schema.reward_proxy)}) "
            f"neither drives {action} nor is moved by it, and shares no noise with the action proxy or "
            "the past.",
            f"The action proxy ({listing(schema.action_proxy)}) affects {reward} and the next step only "
            f"through {action}.",
            f"Both kinds of proxy measure everything hidden {causes}.",
        ]
    if result.settings.estimator.is_linear:
        found.append(
            "Rewards are linear in the state and the proxies, and each action has one constant effect."
        )
    if result.settings.stationary:
        found.append("The process does not change over time, also beyond the steps that were logged.")
    if total(_cut_off, log.parts):
        found.append("Episodes that were cut off would have gone on like others with the same last row.")
    units = "Episodes" if schema.cluster is None else f"The groups in {schema.cluster!r}"
    return [
        *found,
        f"{units} do not affect each other, and the policy would meet episodes like those logged.",
        "The policy was not chosen or trained on this same log, which would flatter it.",
    ]


def _cut_off(part: Episodes) -> int:
    return sum(int(step.censored.sum()) for step in part.steps)
