"""Whether one bridge fits all steps, as `stationary=True` assumes."""

import numpy as np

from ..arrays import Floats, Ints
from ..data.episodes import Episodes
from ..estimation.course import Course
from ..estimation.identification import WEAKEST_PROXIES
from ..estimation.proximal import ProximalDesign
from ..linalg import centred
from ..settings import Settings
from .measures import Variables
from .moments import NO_STATISTIC, Statistic, TrialFit
from .sampling import MOST_ROWS, successors, unit_keys


def drift_statistics(episodes: Episodes, settings: Settings) -> dict[str, Statistic] | None:
    """For the rewards, and for the transitions as far as they bear on the next reward.

    The states and the logged choices may change over time. What follows from them may not. None if the
    proxies are too weak to tell a change in the hidden state from a change in its effect.
    """
    pooled = Course.of(episodes, episodes.horizon, True).layers[0].transitions.handles[0]
    actions, after = len(episodes.schema.actions), successors(pooled)
    steps, keys = np.cumsum(pooled.episodes == 0), unit_keys(episodes, settings.seed)[pooled.episodes]

    def examine(chosen: Ints, response: Floats) -> tuple[TrialFit, Statistic]:
        rows = pooled.rows.take(chosen)
        trial = TrialFit.of(rows, len(rows), response[None], actions, settings)
        design = trial.regression.design
        assert isinstance(design, ProximalDesign)
        return trial, trial.test(_trends(steps[chosen], Variables.of(design, rows, actions)), keys[chosen])

    chosen = np.flatnonzero(pooled.tickets < MOST_ROWS / len(steps))
    trial, rewards = examine(chosen, pooled.rows.reward[chosen])
    proxies = trial.regression.design.proxies
    if proxies and proxies[1] and proxies[0].strength(proxies[1]) <= 4 * WEAKEST_PROXIES:
        return None
    chosen = chosen[(chosen < pooled.known) & ~pooled.rows.censored[chosen]]
    if len(np.unique(steps[chosen])) < 2:
        return {"rewards": rewards, "transitions": NO_STATISTIC}
    following = pooled.rows.take(after[chosen])
    counts, bridge = trial.regression.rows.counts, trial.regression.design.bridge
    prospects = (
        counts
        / counts.sum()
        @ trial.coefficients[:, :, 0]
        @ bridge(following.state, following.reward_proxy)[0]
    )
    return {"rewards": rewards, "transitions": examine(chosen, prospects * (after[chosen] >= 0))[1]}


def _trends(steps: Ints, variables: Variables) -> Floats:
    """A straight and a bent trend for each action, and a straight one in the proxies' part."""
    straight = centred(steps / steps.std())
    bent = [centred(straight**2) * variables.flags] if np.ptp(steps) > 1 else []
    return np.concatenate(
        [straight * variables.flags, *bent, straight * variables.action_proxy[: variables.rank]]
    )
