"""The forward pass, which turns fitted bridges into one score for each episode and policy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import repeat
from math import inf
from typing import NamedTuple

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.linalg import by_unit
from ..core.shards import Shards, apply, split, total
from ..features.basis import action_flags
from ..features.sample import Sample
from .backward import TOLERANCE, Fit, FittedStep, at_logged_action, diverged
from .contributions import Earnings, apportion
from .equations import WEIGHT_PENALTY
from .settings import Settings
from .timeline import Timeline, Transitions
from .weights import Target, Weighted, Weights, solve_weights

# How much more than chance the debiasing must be to count by half: through the features, and the policy.
_DOUBT = (1, 4)
_MOST_STEPS = 2**15


class RowWeights(NamedTuple):
    """What the forward pass carried through one part's rows."""

    masses: Floats
    """The policies' own rows and actions, shaped (actions, policies, rows)."""
    weights: Floats
    """0 on the rows that were not fitted."""
    imbalance: Floats
    """What the weights stand in for, less the weights."""
    terms: Floats
    """Each row's part of the scores."""

    @classmethod
    def of(
        cls, chances: Floats, arriving: Floats, target: Target, found: Weighted, terms: Floats
    ) -> "RowWeights":
        weights = np.zeros_like(terms)
        weights[:, : found.weights.shape[1]] = found.weights
        return cls(chances * arriving, weights, target.masses.sum(0) - weights, terms)


class Censoring(NamedTuple):
    """How episodes that were cut off handed their weight on to those like them that went on."""

    imputation: Fit
    masses: Shards[Floats]
    weights: Weights


@dataclass(frozen=True)
class WeightedStep:
    """One step of the forward pass, which is all that inference and diagnostics see of it."""

    number: int
    fitted: FittedStep
    arriving: Shards[Floats]
    """Each policy's weight on each row, from the steps before."""
    weights: Weights
    rows: Shards[RowWeights]
    censoring: Censoring | None
    targets: Shards[Floats]
    """The masses that the weights were asked to stand in for."""


class _Sums(NamedTuple):
    arriving_v: Floats
    arriving: Floats
    terms: Floats


def run_forward(
    timeline: Timeline,
    steps: Sequence[FittedStep],
    settings: Settings,
    observe: Callable[[WeightedStep], object],
) -> tuple[Floats, Shards[Floats]]:
    """score = v_1 + sum_t w_t (y_t - q_t), where w_t balances the features of step t.

    Gives each step's part of the values, (policies, steps), and the scores, (policies, episodes).
    """
    policies, episodes = steps[0].bridge.coefficients.shape[2], len(timeline.log)
    debias = settings.estimator.is_self_tuned
    factor = (settings.weight_penalty or WEIGHT_PENALTY) if debias else 1.0
    scores, arriving = split(_start, 2, steps[0].v, timeline.log.parts)
    reached, corrections, earnings, debiasing, chance = [], [], [], [], np.zeros((2, policies))

    for index, step in enumerate(repeat(steps[0], _MOST_STEPS) if timeline.horizon == inf else steps):
        rows, fit = step.risk_set.transitions, step.correction or step.bridge
        # The past is no instrument where fqe leaves hidden state out, nor for an imputed future.
        uses_past = debias and settings.estimator.uses_proxies and index > 0
        uses_past &= not (step.imputation or timeline.stationary)
        if step.correction is None:
            extras = debias + 2 * uses_past
            target = apply(_target, rows, step.followed, arriving, scores, step.risk_set.counts, extras)
        else:
            target = apply(_target_at_every_action, rows, arriving, step.correction.coefficients.any(1))
        solved = [solve_weights(fit, target, factor, leave_one_out=debias)]
        chances = step.probabilities if step.correction else None
        terms, leaving = split(
            _terms, 2, rows, target, solved[0].rows, fit.residuals, chances, settings.discount
        )
        carried = apply(RowWeights.of, step.probabilities, arriving, target, solved[0].rows, terms)
        earnings.append(total(Earnings.of, rows, solved[0].rows, chances))

        censoring, targets = None, apply(lambda part: part.masses, target)
        if step.imputation is not None:
            record = step.imputation.regression.rows.sample
            target = apply(_target_at_cut_off, rows, record, leaving, len(step.risk_set.counts))
            solved.append(solve_weights(step.imputation, target, factor, leave_one_out=debias))
            censoring = Censoring(step.imputation, apply(lambda part: part.masses, target), solved[1])
            handed = split(_terms, 2, record, target, solved[1].rows, step.imputation.residuals, None, 1.0)
            terms, leaving = split(_hand_on, 2, rows, terms, leaving, *handed)

        observe(WeightedStep(index + 1, step, arriving, solved[0], carried, censoring, targets))
        scores, arriving, parts = split(_move_on, 3, rows, scores, arriving, step.v, terms, leaving)
        sums: _Sums = total(lambda part: part, parts)
        reached.append(sums.arriving_v)
        corrections.append(sums.terms)
        debiasing.append(np.sum([found.debiasing for found in solved], 0) * (debias and not step.correction))
        chance += sum(found.debiasing_variance for found in solved)
        if index + 1 < len(steps) and steps[index + 1].bridge.regression is not step.bridge.regression:
            for done in step.fits:
                done.regression.rows.release(inf)
        if timeline.horizon == inf and sums.arriving.max() < TOLERANCE * episodes:
            break
    else:
        if timeline.horizon == inf:
            raise diverged(settings.discount)

    totals = debias * np.transpose(corrections) - np.diff(np.transpose(reached), append=0)
    # Debiasing adds noise, so it is kept in proportion to how far it stands out from chance.
    chance *= np.array(_DOUBT)[:, None]
    dropped = chance / (np.sum(debiasing, 0) ** 2 + chance + 1e-300)
    totals -= np.einsum("kp,tkp->pt", dropped, debiasing)
    return apportion(totals, earnings, settings.discount) / episodes, scores


def _start(v: Floats, episodes: Sequence[object]) -> tuple[Floats, Floats]:
    arriving = np.zeros_like(v)
    arriving[:, : len(episodes)] = 1
    return v[:, : len(episodes)], arriving


def _target(
    part: Transitions, chances: Floats, arriving: Floats, scores: Floats, counts: Ints, extras: int
) -> Target:
    # Policies tend to change where an action's effect does, so the weights balance the policy too.
    rarity, taken = counts.sum() / np.maximum(counts, 1), at_logged_action(chances, part)
    masses, past = chances * arriving, arriving[:, : part.known]
    instruments = np.array([taken * rarity[part.rows.action[: part.known]], past, past * taken][:extras])
    wanted = rarity @ np.vecdot(masses, chances)
    so_far = scores[:, part.episodes][:, : part.known]
    return Target(masses, instruments.reshape(extras, *taken.shape), wanted, so_far)


def _plain_target(masses: Floats, known: int) -> Target:
    policies = masses.shape[1]
    return Target(masses, np.empty((0, policies, known)), np.zeros(policies), np.zeros((policies, known)))


def _target_at_every_action(part: Transitions, arriving: Floats, used: Floats) -> Target:
    """The second bridge equation has the policy in its response, so v adds up all actions alike."""
    return _plain_target(used[:, :, None] * arriving, part.known)


def _target_at_cut_off(part: Transitions, record: Sample, leaving: Floats, actions: int) -> Target:
    lost = np.concatenate([np.zeros((len(leaving), record.known)), leaving[:, part.rows.censored]], 1)
    return _plain_target(action_flags(record.rows, actions)[:, None] * lost, record.known)


def _terms(
    part: Sample, target: Target, found: Weighted, residuals: Floats, chances: Floats | None, discount: float
) -> tuple[Floats, Floats]:
    """Each row's part of its episode's score, and the weight that it passes on."""
    weights, leverage, _ = found
    # Leaving each row out of its own fit removes a bias that would otherwise add up over the steps.
    left_out = (weights - at_logged_action(target.masses, part)) * (leverage / (1 - leverage))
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
