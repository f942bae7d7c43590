"""Whether one bridge fits all steps, as `stationary=True` assumes."""

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.linalg import centred, second_moments, whitening
from ..episodes.episodes import Episodes
from ..episodes.sampling import draw_keys
from ..estimator.proximal import ProximalDesign
from ..estimator.settings import Settings
from ..estimator.timeline import Timeline
from ..inference.variance import WEAKEST_PROXIES
from ..schema.step import Step
from .measures import Variables, linear_columns
from .moments import TrialFit, overall_p_value
from .sampling import MOST_ROWS, successors


def drift_p_values(episodes: Episodes, settings: Settings) -> dict[str, float] | None:
    """For the rewards, the transitions and the endings, as far as each varies.

    The states and the logged choices may change over time. What follows from them may not. None if the
    proxies are too weak to tell a change in the hidden state from a change in its effect.
    """
    pooled = Timeline.of(episodes, episodes.horizon, True).risk_sets[0].transitions.handles[0]
    actions, after = len(episodes.schema.actions), successors(pooled)
    steps = np.cumsum(pooled.episodes == 0)
    keys = draw_keys(episodes, settings.seed).handles[0].unit[pooled.episodes]

    def trial(chosen: Ints, responses: Floats) -> TrialFit:
        return TrialFit.of(pooled.rows.take(chosen), len(chosen), responses, actions, settings, slice(None))

    def p_value(chosen: Ints, fit: TrialFit) -> float | None:
        trends = _trends(steps[chosen], fit)
        return overall_p_value([fit.test(trends, keys[chosen], k) for k in range(len(fit.responses))])

    chosen = np.flatnonzero(pooled.keys < MOST_ROWS / len(steps))
    rewards = trial(chosen, pooled.rows.reward[None, chosen])
    canonical, rank = _design(rewards).proxies
    if rank and canonical.strength(rank) <= 4 * WEAKEST_PROXIES:
        return None
    found = {"rewards": p_value(chosen, rewards)}

    chosen = chosen[(chosen < pooled.known) & ~pooled.rows.censored[chosen]]
    went_on = after[chosen] >= 0
    if len(np.unique(steps[chosen[went_on]])) > 1:
        indices = _reward_indices(rewards, pooled.rows.take(after[chosen[went_on]]))
        responses = np.zeros((len(indices), len(chosen)))
        responses[:, went_on] = centred(indices)
        if len(indices):
            found["transitions"] = p_value(chosen, trial(chosen, responses))
    if len(np.unique(steps[chosen])) > 1 and not went_on.all():
        found["endings"] = p_value(chosen, trial(chosen, 1.0 * went_on[None]))
    return {part: p for part, p in found.items() if p is not None}


def _design(fit: TrialFit) -> ProximalDesign:
    design = fit.regression.design
    assert isinstance(design, ProximalDesign)
    return design


def _leading(fit: TrialFit, columns: Floats) -> Floats:
    """The two combinations of `columns` along which the actions' fitted values vary most."""
    to_white = whitening(second_moments(centred(columns)))
    slopes = fit.values[fit.regression.rows.counts > 0, 0] @ (to_white @ centred(columns)).T
    result: Floats = np.linalg.svd(slopes, full_matrices=False)[2][:2] @ to_white
    return result


def _reward_indices(rewards: TrialFit, rows: Step) -> Floats:
    """What matters of these rows for their reward. Linear indices are easier to predict than the reward."""
    if rewards.regression.is_constant:
        return np.empty((0, len(rows)))
    design = _design(rewards)
    return _leading(rewards, linear_columns(design, rewards.sample.rows)) @ linear_columns(design, rows)


def _trends(steps: Ints, fit: TrialFit) -> Floats:
    """A straight and a bent trend for each action, and straight ones in the parts of proxies and state."""
    design, rows = _design(fit), fit.sample.rows
    variables = Variables.of(design, rows, len(fit.values))
    straight, state = centred(steps / steps.std()), design.bridge.state(rows.state).scaled
    bent = [centred(straight**2) * variables.flags] if np.ptp(steps) > 1 else []
    slopes = np.concatenate([variables.action_proxy[: variables.rank], _leading(fit, state) @ centred(state)])
    return np.concatenate([straight * variables.flags, *bent, straight * slopes])
