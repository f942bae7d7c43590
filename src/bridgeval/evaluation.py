"""The entry points: from episodes and policies to results."""

from collections.abc import Callable, Mapping, Sequence
from itertools import count
from typing import TypeAlias, Unpack

import numpy as np

from .arrays import Floats
from .data.episodes import Episodes
from .errors import DataError, PolicyError
from .estimation.backward import FittedStep, fit_backward
from .estimation.forward import Observer, run_forward
from .estimation.identification import Audit, Obstacle, by_cluster
from .estimation.weights import Weights
from .linalg import centred
from .parallel import on_all_cores
from .policies.policy import Policy
from .requirements import check_log, check_support
from .results.bridges import Bridge
from .results.comparison import Comparison
from .results.estimate import UNLIMITED
from .results.result import Result
from .results.uncertainty import Uncertainty
from .settings import Options, Settings

Progress: TypeAlias = Callable[[int, int], object]

_NO_INTERVAL = Obstacle(
    "The published estimator comes without an interval, and its shrinkage can put it far from the truth.",
    "Use the default method for an answer to act on.",
)


def evaluate(
    episodes: Episodes,
    policy: Policy,
    *,
    horizon: int | None = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Result:
    """Estimate the mean discounted return that `policy` would earn.

    Args:
        horizon: Evaluate the first steps only.
        progress: Called with (done, total) as the work goes on.
        method: "proximal" (the default), "paper", "2sls" or "fqe".
        discount: The weight of each step's reward relative to the step before.
        seed: Moves the choice of landmarks and samples.
        reward_range: Bounds on one step's reward, which limit the interval.

    The other options override the tuning, and the API page of the docs describes them.
    """
    return compare(episodes, {"policy": policy}, horizon=horizon, progress=progress, **options)["policy"]


def compare(
    episodes: Episodes,
    policies: Mapping[str, Policy],
    *,
    horizon: int | None = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Comparison:
    """Evaluate named policies on one log, for paired differences. The options are those of `evaluate`."""
    return run(episodes, policies, Settings.of(options), horizon=horizon, progress=progress)


def run(
    episodes: Episodes,
    policies: Mapping[str, Policy],
    settings: Settings,
    *,
    horizon: int | None = None,
    progress: Progress | None = None,
    observer: Observer | None = None,
) -> Comparison:
    if not isinstance(episodes, Episodes):
        raise DataError(f"Expected Episodes, not {type(episodes).__name__}. Use Episodes.from_frame first.")
    if not isinstance(policies, Mapping) or not policies:
        raise PolicyError("compare takes a dict of named policies, like {'new': policy, 'old': other}.")
    for policy in policies.values():
        if not isinstance(policy, Policy):
            raise PolicyError(
                f"Expected a Policy, not {type(policy).__name__}. Make one with Policy.always, ..."
            )
    if horizon is not None:
        episodes = episodes.first_steps(horizon)
    check_log(episodes, settings)
    probabilities = [policy.probabilities(episodes) for policy in policies.values()]
    check_support(
        episodes, {p.description: own for p, own in zip(policies.values(), probabilities, strict=True)}
    )

    # The published tuning looks at the policy's own responses, so there each policy has a fit to itself.
    batches = [[own] for own in probabilities] if settings.method == "paper" else [probabilities]
    done, work = count(1), 2 * episodes.horizon * len(batches)

    def advance() -> None:
        if progress is not None:
            progress(next(done), work)

    def observe(step: FittedStep, arriving: Floats, weights: Weights) -> None:
        if observer is not None:
            observer(step, arriving, weights)
        advance()

    fits, passes = [], []
    audit = Audit(episodes.schema, settings.method, episodes.clusters, len(episodes), len(policies))
    with on_all_cores():
        for batch in batches:
            by_step = [np.stack([own.T for own in step], 1) for step in zip(*batch, strict=True)]
            fitted = fit_backward(episodes.steps, by_step, settings, advance)
            passes.append(run_forward(fitted, settings, audit, observe))
            fits += [(fitted, place) for place in range(len(batch))]
        scores = np.concatenate([found.scores for found in passes])
        contributions = np.concatenate([found.contributions for found in passes])
        values = contributions.sum(1)
        uncertainty = Uncertainty(
            values,
            by_cluster(centred(scores), episodes.clusters) / len(episodes),
            scores.mean(1) - values,
            audit.covariance,
            tuple(
                (_NO_INTERVAL,) if settings.method == "paper" else tuple(found) for found in audit.obstacles
            ),
        )

    limits, logged, results = _limits(episodes, settings), _logged_value(episodes, settings), {}
    for index, (name, policy) in enumerate(policies.items()):
        results[name] = Result(
            **vars(uncertainty.estimate({index: 1.0}, limits)),
            policy=policy.description,
            settings=settings,
            contributions=contributions[index],
            bridges=_bridges(episodes, policy, settings, *fits[index]),
            scores=scores[index],
            logged_value=logged,
            notes=episodes.notes,
        )
    return Comparison(results, uncertainty)


def _bridges(
    episodes: Episodes, policy: Policy, settings: Settings, fitted: Sequence[FittedStep], place: int
) -> tuple[Bridge, ...]:
    bridges = []
    for index, step in enumerate(fitted):
        coefficients: Floats = step.regression.coefficients[:, :, place].copy()
        coefficients[np.bincount(step.rows.action, minlength=len(coefficients)) == 0] = np.nan
        basis = step.regression.design.bridge
        bridges.append(Bridge(index, basis, coefficients, episodes.schema, settings.method != "fqe", policy))
    return tuple(bridges)


def _limits(episodes: Episodes, settings: Settings) -> tuple[float, float]:
    if settings.reward_range is None:
        return UNLIMITED
    low, high = settings.reward_range
    steps = sum(settings.discount**index for index in range(episodes.horizon))
    cut_off = sum(int(step.censored.sum()) for step in episodes.steps)
    if len(episodes.steps[-1]) + cut_off < len(episodes):  # episodes can end, after as little as one step
        return min(low, low * steps), max(high, high * steps)
    return low * steps, high * steps


def _logged_value(episodes: Episodes, settings: Settings) -> float | None:
    if any(step.censored.any() for step in episodes.steps):
        return None
    totals = (settings.discount**index * step.reward.sum() for index, step in enumerate(episodes.steps))
    return float(sum(totals) / len(episodes))
