"""The forward pass, which turns fitted bridges into one score for each episode and policy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import repeat
from math import inf
from typing import NamedTuple, TypeAlias

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.linalg import by_unit
from ..core.shards import Shards, apply, split, total
from ..features.basis import action_flags
from ..features.sample import Sample
from ..inference.identification import Audit, Flow, Obstacle
from .backward import TOLERANCE, FittedStep, at_logged_action, diverged
from .contributions import Earnings, apportion
from .settings import Settings
from .timeline import Course, Transitions
from .weights import Aim, Weighted, Weights, solve_weights

WEIGHT_PENALTY = 0.2
# How much more than chance the debiasing must be to count by half: through the features, and the policy.
_DOUBT = (1, 4)
_MOST_STEPS = 2**15


@dataclass(frozen=True)
class Valuation:
    """The values of some policies, with all that their error is made of."""

    contributions: Floats
    """Each step's part of the reported value, shaped (policies, steps)."""
    scores: Shards[Floats]
    """Shaped (policies, episodes). Their mean is the fully debiased estimate."""
    allowance: Floats
    """The covariance that stands for weak proxies, unbalanced features and thin overlap."""
    obstacles: tuple[tuple[Obstacle, ...], ...]

    def only(self, policy: int) -> "Valuation":
        own = slice(policy, policy + 1)
        scores = apply(lambda part: part[own], self.scores)
        return Valuation(self.contributions[own], scores, self.allowance[own, own], self.obstacles[own])


Observer: TypeAlias = Callable[[FittedStep, Shards[Floats], Weights], object]
"""Sees each step in order, with the weights that arrive at its rows and those that it solved for."""


class _Sums(NamedTuple):
    arriving_v: Floats
    arriving: Floats
    terms: Floats


def run_forward(
    course: Course, steps: Sequence[FittedStep], settings: Settings, observe: Observer
) -> Valuation:
    """score = v_1 + sum_t w_t (y_t - q_t), where w_t balances the features of step t."""
    policies, episodes = steps[0].bridge.coefficients.shape[2], len(course.log)
    debias = settings.is_self_tuned
    factor = (settings.weight_penalty or WEIGHT_PENALTY) if debias else 1.0
    audit = Audit(course, settings, policies)
    scores, arriving = split(_start, 2, steps[0].v, course.log.parts)
    reached, corrections, earnings, debiasing, chance = [], [], [], [], np.zeros((2, policies))

    for index, step in enumerate(repeat(steps[0], _MOST_STEPS) if course.horizon == inf else steps):
        rows, fit = step.layer.transitions, step.correction or step.bridge
        # The past is no instrument where fqe leaves hidden state out, nor for an imputed future.
        uses_past = settings.method == "proximal" and index > 0 and not (step.imputation or course.stationary)
        if step.correction is None:
            extras = debias + 2 * uses_past
            aim = apply(_aim, rows, step.followed, arriving, scores, step.layer.counts, extras)
        else:
            aim = apply(_aim_at_every_action, rows, arriving, step.correction.coefficients.any(1))
        solved = [solve_weights(fit, aim, factor, leave_one_out=debias)]
        chances = step.probabilities if step.correction else None
        terms, leaving = split(
            _terms, 2, rows, aim, solved[0].rows, fit.residuals, chances, settings.discount
        )
        audit.check(
            index + 1,
            step,
            apply(Flow.of, step.probabilities, arriving, aim, solved[0].rows, terms),
            solved[0],
        )
        observe(step, arriving, solved[0])
        earnings.append(total(Earnings.of, rows, solved[0].rows, chances))

        if step.imputation is not None:
            # Episodes that were cut off hand their weight on to those like them that went on.
            record = step.imputation.regression.rows.sample
            aim = apply(_aim_at_cut_off, rows, record, leaving, len(step.layer.counts))
            solved.append(solve_weights(step.imputation, aim, factor, leave_one_out=debias))
            audit.check_censoring(index + 1, step.imputation, aim, solved[1])
            handed = split(_terms, 2, record, aim, solved[1].rows, step.imputation.residuals, None, 1.0)
            terms, leaving = split(_hand_on, 2, rows, terms, leaving, *handed)

        scores, arriving, parts = split(_move_on, 3, rows, scores, arriving, step.v, terms, leaving)
        sums: _Sums = total(lambda part: part, parts)
        reached.append(sums.arriving_v)
        corrections.append(sums.terms)
        debiasing.append(np.sum([found.debiasing for found in solved], 0) * (debias and not step.correction))
        chance += sum(found.debiasing_variance for found in solved)
        if index + 1 < len(steps) and steps[index + 1].bridge.regression is not step.bridge.regression:
            for done in step.fits:
                done.regression.rows.release(inf)
        if course.horizon == inf and sums.arriving.max() < TOLERANCE * episodes:
            break
    else:
        if course.horizon == inf:
            raise diverged(settings.discount)

    totals = debias * np.transpose(corrections) - np.diff(np.transpose(reached), append=0)
    # Debiasing adds noise, so it is kept in proportion to how far it stands out from chance.
    chance *= np.array(_DOUBT)[:, None]
    dropped = chance / (np.sum(debiasing, 0) ** 2 + chance + 1e-300)
    totals -= np.einsum("kp,tkp->pt", dropped, debiasing)
    return Valuation(apportion(totals, earnings, settings.discount) / episodes, scores, *audit.finish())


def _start(v: Floats, episodes: Sequence[object]) -> tuple[Floats, Floats]:
    arriving = np.zeros_like(v)
    arriving[:, : len(episodes)] = 1
    return v[:, : len(episodes)], arriving


def _aim(
    part: Transitions, chances: Floats, arriving: Floats, scores: Floats, counts: Ints, extras: int
) -> Aim:
    # Policies tend to change where an action's effect does, so the weights balance the policy too.
    rarity, taken = counts.sum() / np.maximum(counts, 1), at_logged_action(chances, part)
    masses, past = chances * arriving, arriving[:, : part.known]
    instruments = np.array([taken * rarity[part.rows.action[: part.known]], past, past * taken][:extras])
    wanted = rarity @ np.vecdot(masses, chances)
    so_far = scores[:, part.episodes][:, : part.known]
    return Aim(masses, instruments.reshape(extras, *taken.shape), wanted, so_far)


def _plain_aim(masses: Floats, known: int) -> Aim:
    policies = masses.shape[1]
    return Aim(masses, np.empty((0, policies, known)), np.zeros(policies), np.zeros((policies, known)))


def _aim_at_every_action(part: Transitions, arriving: Floats, used: Floats) -> Aim:
    """The second bridge equation has the policy in its response, so v adds up all actions alike."""
    return _plain_aim(used[:, :, None] * arriving, part.known)


def _aim_at_cut_off(part: Transitions, record: Sample, leaving: Floats, actions: int) -> Aim:
    lost = np.concatenate([np.zeros((len(leaving), record.known)), leaving[:, part.rows.censored]], 1)
    return _plain_aim(action_flags(record.rows, actions)[:, None] * lost, record.known)


def _terms(
    part: Sample, aim: Aim, found: Weighted, residuals: Floats, chances: Floats | None, discount: float
) -> tuple[Floats, Floats]:
    """Each row's part of its episode's score, and the weight that it passes on."""
    weights, leverage, _ = found
    # Leaving each row out of its own fit removes a bias that would otherwise add up over the steps.
    left_out = (weights - at_logged_action(aim.masses, part)) * (leverage / (1 - leverage))
    terms, leaving = np.zeros((2, len(weights), len(part.rows)))
    terms[:, : part.known] = (weights + left_out) * residuals
    leaving[:, : part.known] = discount * found.on_outcomes(part, chances)
    return terms, leaving


def _hand_on(
    part: Transitions, terms: Floats, leaving: Floats, more_terms: Floats, more_leaving: Floats
) -> tuple[Floats, Floats]:
    both = np.array([terms, leaving])
    went_on = more_terms.shape[1] - np.count_nonzero(part.rows.censored)
    both[:, :, part.going_on] += np.array([more_terms, more_leaving])[:, :, :went_on]
    return both[0], both[1]


def _move_on(
    part: Transitions, scores: Floats, arriving: Floats, v: Floats, terms: Floats, leaving: Floats
) -> tuple[Floats, Floats, _Sums]:
    by_episode = terms if isinstance(part.episodes, slice) else by_unit(terms, part.episodes)
    scores, following = scores.copy(), np.zeros((len(scores), part.next_rows))
    scores[:, : by_episode.shape[1]] += by_episode
    following[:, part.successors] = leaving[:, part.going_on]
    return scores, following, _Sums(np.vecdot(arriving, v), np.abs(arriving).sum(1), terms.sum(1))
