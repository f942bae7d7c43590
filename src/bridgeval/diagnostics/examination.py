"""The entry point: fit, measure, refit, and judge."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from ..core.arrays import Floats
from ..core.errors import BridgevalError
from ..core.linalg import squares
from ..core.parallel import on_all_cores
from ..core.shards import gather, total
from ..episodes.episodes import Episodes
from ..episodes.log import Log
from ..episodes.sampling import draw_episodes
from ..estimator.forward import WeightedStep
from ..estimator.methods import FQE, PROXIMAL, MethodName
from ..estimator.settings import Settings
from ..estimator.timeline import Transitions
from ..estimator.weights import Weighted
from ..evaluation.api import check_arguments, conclude
from ..evaluation.fitting import Fitted, FittedPolicy, Progress, fit
from ..policies.policy import Policy
from ..results.ranking import in_order
from . import step_verdicts, verdicts
from .drift import drift_p_values
from .finding import TITLES, Diagnostics, Finding, unavailable
from .refits import paired_difference, refit
from .steps import measure_steps, tabulate

# Refits of a larger log use a sample of this many rows, or of this many episodes if that is more.
_REFIT_ROWS, _REFIT_EPISODES = 50_000, 5000
_INFLUENTIAL = 10
_STAGES, _TICKS = 4, 100


def diagnose(
    episodes: Log,
    policy: Policy,
    *,
    horizon: float | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Diagnostics:
    """Evaluate `policy`, and check what the answer rests on. The options are those of `evaluate`."""
    return examine(episodes, {"policy": policy}, None, Settings.of(options), horizon, progress)


def examine(
    episodes: Log,
    policies: Mapping[str, Policy],
    name: str | None,
    settings: Settings,
    horizon: float | None,
    progress: Progress | None,
    more_methods: Sequence[MethodName] = (),
) -> Diagnostics:
    """Fit all the policies, and diagnose the one with this name, or else the one that ranks first."""
    check_arguments(episodes, policies)
    weighed, failures = [], {}

    def stage(number: int) -> Callable[[int, int], object]:
        return lambda done, work: (
            progress and progress(number * _TICKS + _TICKS * done // work, _STAGES * _TICKS)
        )

    def observe(weighted: WeightedStep) -> None:
        step, weights = weighted.fitted, weighted.weights
        chances = step.probabilities if step.correction else None
        sums, sizes = total(_weight_sums, step.risk_set.transitions, weights.rows, chances)
        weighed.append((step, np.nan_to_num(sums**2 / sizes, posinf=0)))

    chosen = fit(
        episodes, [*policies.values()], settings, horizon=horizon, progress=stage(0), observer=observe
    )
    comparisons = {str(settings.method): (comparison := conclude(chosen, list(policies), settings))}
    if name is None:
        name = in_order(comparison)[0]
    place = list(policies).index(name)
    fits, timeline, own = {settings.method: chosen}, chosen.timeline, chosen.policies[place]
    methods: list[MethodName] = [PROXIMAL.name, FQE.name, *more_methods]
    for method in methods:
        if method not in fits:
            untuned = _untuned(settings, method)
            try:
                fits[method] = fit(episodes, [*policies.values()], untuned, horizon=horizon)
                comparisons[method] = conclude(fits[method], list(policies), untuned)
            except BridgevalError as error:
                failures[method] = str(error)
    default = (fits.get(PROXIMAL.name) or fits.get(FQE.name) or chosen).policies[place]
    with on_all_cores():
        measured = measure_steps(timeline, own, default, settings, stage(1))
        steps = {id(step) for step in own.steps}
        table = tabulate(
            measured, [sizes[own.place] for step, sizes in weighed if id(step) in steps], timeline
        )

    result, confounding = comparison[name], None
    if PROXIMAL.name in fits and FQE.name in fits:
        confounding = paired_difference(
            chosen, fits[PROXIMAL.name].policies[place], fits[FQE.name].policies[place]
        )
    influential = _influential(chosen, own).head(_INFLUENTIAL if result.identified else 0)
    findings = [
        *step_verdicts.judge(table, measured, result, failures.get(PROXIMAL.name)),
        verdicts.influence(result, influential),
        verdicts.confounding(
            confounding, settings.estimator, failures.get(PROXIMAL.name) or failures.get(FQE.name)
        ),
    ]

    log = episodes.first_steps(timeline.log.horizon) if timeline.log.horizon < episodes.horizon else episodes
    sample = draw_episodes(log, max(_REFIT_ROWS // log.horizon, _REFIT_EPISODES), settings.seed)
    alone = replace(chosen, policies=[own], valuations=[own.valuation], order=[0]) if sample is log else None
    refits = None
    try:
        refits = refit(sample, policies[name], settings, horizon, alone, stage(2))
        findings += [verdicts.regularisation(refits, result), verdicts.leave_one_out(refits, result)]
    except BridgevalError as error:
        why = f"A sample of {len(sample):,} episodes is too small to refit: {error}"
        findings += [unavailable(check, why) for check in ("regularisation", "leave_one_proxy_out")]
    findings.append(_drift(sample, _untuned(settings, PROXIMAL.name if PROXIMAL.name in fits else FQE.name)))
    stage(3)(1, 1)

    findings.sort(key=lambda finding: list(TITLES).index(finding.name))
    correlations = tuple(step.correlations for step in measured)
    return Diagnostics(
        name, comparisons, tuple(findings), table, correlations, influential, confounding, refits
    )


def _untuned(settings: Settings, method: MethodName) -> Settings:
    shared = ("discount", "seed", "reward_range", "stationary", "device")
    return Settings(method, **{name: getattr(settings, name) for name in shared})


def _weight_sums(part: Transitions, found: Weighted, chances: Floats | None) -> tuple[Floats, Floats]:
    weights = found.on_outcomes(part, chances)
    return weights.sum(1), squares(weights)


def _influential(fitted: Fitted, own: FittedPolicy) -> pl.DataFrame:
    log, scores = fitted.timeline.log, own.valuation.scores
    with np.errstate(all="ignore"):
        mean = total(np.sum, scores) / len(log)
        found = pl.concat(gather(_furthest, log.parts, scores, mean), how="vertical_relaxed")
    found = found.with_columns(pl.col("shift") / (len(log) - 1))
    return found.sort(-pl.col("shift").abs(), "episode")


def _furthest(part: Episodes, scores: Floats, mean: float) -> pl.DataFrame:
    frame = pl.DataFrame({"episode": part.ids, "shift": mean - scores[0]})
    return frame.top_k(_INFLUENTIAL, by=pl.col("shift").abs())


def _drift(sample: Episodes, settings: Settings) -> Finding:
    if sample.horizon == 1:
        return unavailable("drift", "The log has only one step.")
    with on_all_cores():
        return verdicts.drift(drift_p_values(sample, settings), settings.stationary)
