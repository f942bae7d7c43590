"""Verdicts on the estimate as a whole."""

from collections.abc import Iterable, Mapping

import polars as pl
from scipy.special import stdtr

from ..core.text import brief, p_value
from ..estimator.methods import Method
from ..results.estimate import Estimate
from ..results.result import Result
from ..results.summary import decimals
from ..results.wording import describe, is_quoted
from ..tables.labels import listing
from .finding import LEVEL, NOTHING, Finding, Refits, Status, unavailable
from .refits import FACTORS

_NO_ANSWER = "This log cannot tell the value, so there is no estimate to examine."
_SEE_CAUSE = "Deal with the cause given at the top."
_USE_DEFAULT = "Use the default method."


def influence(result: Result, influential: pl.DataFrame) -> Finding:
    if not result.settings.estimator.has_interval:
        return unavailable(
            "influence", "The published method has no standard error to judge by.", _USE_DEFAULT
        )
    if not result.identified:
        return unavailable("influence", _NO_ANSWER, _SEE_CAUSE)
    shift, named = influential["shift"][0], "episode" in influential.columns  # a report leaves out the ids
    ids = influential["episode"][:3].to_list() if named else []
    figure, direction = _in_stderrs(shift, result), "raise" if shift > 0 else "lower"
    episode = f"episode, {str(ids[0])!r}," if named else "episode"
    verdict = (
        f"Leaving out the most influential {episode} would {direction} the estimate by about "
        f"{brief(abs(shift))}, or {figure:.2f} standard errors."
    )
    if figure < 0.5:
        return Finding("influence", "fine", figure, verdict, NOTHING)
    records = listing(map(str, ids)) if named else "the episodes that diagnose names"
    advice = f"Check the records of {records}. Do not drop correct ones."
    return Finding("influence", "caution", figure, verdict, advice)


def confounding(gap: Estimate | None, method: Method, failure: str | None) -> Finding:
    if gap is None:
        return unavailable("confounding", f"It takes both proximal and fqe. {failure}")
    if not gap.identified:
        why = f"This log cannot tell the value by both proximal and fqe. {gap.obstacles[0].cause}"
        return unavailable("confounding", why, "Do not fall back on fqe: it assumes the confounding away.")
    low, high = gap.interval()
    figure = f"Proximal less fqe, with its paired 95% interval, is {describe(gap, 0.95)}"
    if low <= 0 <= high:
        advice = "Keep to proximal, unless both ends of this interval are too small to matter."
        return Finding("confounding", "fine", gap.value, f"No confounding is evident. {figure}.", advice)
    verdict = f"Ignoring the hidden state would {'under' if low > 0 else 'over'}state the value. {figure}."
    if not method.uses_proxies:
        return Finding("confounding", "problem", gap.value, verdict, _USE_DEFAULT)
    advice = "That much of the answer rests on the proxies, so be ready to defend them."
    return Finding("confounding", "fine", gap.value, verdict, advice)


def regularisation(refits: Refits, result: Result) -> Finding:
    name, first = "regularisation", refits.baseline
    if result.settings.estimator.is_linear:
        return unavailable(name, "Two-stage least squares has no penalty.")
    if not is_quoted(result):
        return unavailable(name, _NO_ANSWER, _SEE_CAUSE)
    if not refits.path:
        return unavailable(name, f"A sample of {refits.episodes:,} episodes cannot tell the value.")
    opening = f"With penalties from 1/16 to 16 times those tuned{_on_sample(refits, result)}, the estimate"
    if not result.settings.estimator.has_interval:
        return _spread(name, opening, refits.path.values())
    # A refit that is itself uncertain may stray further without contradicting the answer.
    known = [found for found in refits.path.values() if found.identified]
    figure = max(min(_in_stderrs(one.value - first.value, by) for by in (one, first)) for one in known)
    low, high = _ends(known)
    places = decimals(first.stderr)
    verdict = (
        f"{opening} runs from {low:,.{places}f} to {high:,.{places}f}, "
        f"a move of at most {figure:.2f} standard errors."
    )
    if len(known) < len(FACTORS):
        verdict += " With some of those penalties the log gives no answer."
    if figure < 1:
        return Finding(name, "fine", figure, verdict, NOTHING)
    advice = "The tuning matters here. Report the range, and log more episodes or find stronger proxies."
    return Finding(name, "caution", figure, verdict, advice)


def leave_one_out(refits: Refits, result: Result) -> Finding:
    name, sample = "leave_one_proxy_out", _on_sample(refits, result)
    if not result.settings.estimator.uses_proxies:
        return unavailable(name, "Method 'fqe' uses no proxies.", _USE_DEFAULT)
    if not refits.without:
        why = "Each proxy is the only one of its kind, or the policy needs it."
        return unavailable(name, why, "Add a second proxy of either kind.")
    if not result.settings.estimator.has_interval:
        return _spread(name, f"Without one proxy at a time{sample}, the estimate", refits.without.values())
    usable = [proxy for proxy, found in refits.without.items() if found.identified]
    if not refits.baseline.identified:
        if result.identified:
            return unavailable(name, f"A sample of {refits.episodes:,} episodes cannot tell the value.")
        if not usable:
            return unavailable(
                name, "This log cannot tell the value, with or without any one proxy.", _SEE_CAUSE
            )
        verdict = f"The log gives an answer only without one of {listing(usable)}{sample}."
        advice = "Leaving a proxy out can hide a fault as well as remove it. Decide from how the data arose."
        return Finding(name, "caution", float(len(usable)), verdict, advice)
    needed = [proxy for proxy in refits.without if proxy not in usable]
    if not usable:
        return unavailable(name, f"Without any one proxy{sample}, the log cannot tell the value.")
    chances = {proxy: _two_sided(refits.shifts[proxy], refits.baseline) for proxy in usable}
    worst = min(chances, key=chances.__getitem__)
    p = min(len(chances) * chances[worst], 1)
    verdict = (
        f"The clearest change comes without {worst!r}{sample}: {describe(refits.shifts[worst], 0.95)}. "
        f"Allowing for {len(chances)} such look{'s' * (len(chances) > 1)}, {p_value(p)}."
    )
    if needed:
        verdict += f" Without {listing(needed)} the log cannot tell."
    if p >= LEVEL:
        return Finding(name, "fine", p, verdict, NOTHING)
    advice = f"Either {worst!r} measures hidden state that the others miss, or one of its kind is invalid."
    return Finding(name, "caution", p, verdict, f"{advice} Review them.")


def drift(chances: Mapping[str, float] | None, stationary: bool) -> Finding:
    if chances is None:
        why = "The proxies are too weak to tell a changing process from a changing hidden state."
        return unavailable("drift", why, "Find stronger proxies.")
    if not chances:
        return unavailable("drift", "The rewards never vary.")
    p = min(len(chances) * min(chances.values()), 1)
    if p >= LEVEL:
        verdict = f"The {_joined(chances)} show no trend over the steps ({p_value(p)})."
        advice = "If nothing else should change over time, stationary=True would pool the steps."
        return Finding("drift", "fine", p, verdict, NOTHING if stationary else advice)
    changing = _joined(part for part in chances if len(chances) * chances[part] < LEVEL)
    verdict = f"The {changing} change over the steps ({p_value(p)})."
    if not stationary:
        return Finding(
            "drift",
            "fine",
            p,
            f"{verdict} Fitting each step by itself allows for that.",
            "Do not pool the steps.",
        )
    status: Status = "problem" if p < LEVEL / 5 else "caution"
    advice = "Fit each step by itself, or add what changes over time to the state."
    return Finding("drift", status, p, f"{verdict} A stationary fit assumes that they do not.", advice)


def _joined(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def _on_sample(refits: Refits, result: Result) -> str:
    return f" on a sample of {refits.episodes:,} episodes" * (refits.episodes < result.episodes)


def _in_stderrs(shift: float, estimate: Estimate) -> float:
    """Rounding error does not count, as when rewards are constant."""
    return abs(shift) / (estimate.stderr + 1e-6 * abs(estimate.value) + 1e-300)


def _two_sided(shift: Estimate, baseline: Estimate) -> float:
    """Shifts far below the estimate's own noise are no evidence, however precisely they are known."""
    noise = max(shift.stderr, 0.1 * baseline.stderr, 1e-6 * abs(baseline.value), 1e-300)
    return float(2 * stdtr(shift.degrees_of_freedom, -abs(shift.value) / noise))


def _ends(estimates: Iterable[Estimate]) -> tuple[float, float]:
    values = [found.value for found in estimates]
    return min(values), max(values)


def _spread(name: str, opening: str, estimates: Iterable[Estimate]) -> Finding:
    low, high = _ends(estimates)
    verdict = (
        f"{opening} runs from {low:.4g} to {high:.4g}. The published method has no interval to judge that by."
    )
    return Finding(name, "caution", high - low, verdict, _USE_DEFAULT)
