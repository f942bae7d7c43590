"""Verdicts on the figures of the steps. Each judges the worst step."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from ..core.text import brief, cell, p_value
from ..estimator.methods import Method
from ..inference.variance import WEAKEST_PROXIES
from ..results.result import Result
from .finding import LEVEL, NOTHING, Finding, Status, unavailable
from .moments import overall_p_value
from .steps import Measured

_FEW_ROWS = "There are too few rows or independent units to fit one half and test on the other."
_CLOSER = "Evaluate a policy nearer to the logged one, or log more episodes that follow this one."
_BETTER = "Add proxies that measure the hidden state more closely, or log more episodes."
# The estimator's own refusals, for the checks that look at the same thing.
_KINDS = {"overlap": ("overlap",), "proxy_strength": ("weak proxies", "copied proxies")}


def judge(
    steps: pl.DataFrame, measured: Sequence[Measured], result: Result, no_proxies: str | None
) -> Iterator[Finding]:
    """`no_proxies` is why the default method could not be fitted, if so."""
    yield _unless_refused(_overlap(steps), result)
    weighing = [_projected_error(steps), _transition(steps), _effective_sample(steps)]
    if no_proxies is not None or steps["rank"].is_null().all():
        why = "One kind of proxy is missing, or never varies given the state and the action."
        for name in ("proxy_strength", "ill_posedness", "bridge_equation", "spare_proxies"):
            yield unavailable(name, no_proxies or why, "Name proxies of both kinds.")
        yield from weighing
        return
    yield from (strength := _unless_refused(_strength(steps), result), _ill_posedness(steps))
    for finding in (*weighing, _bridge(steps, measured, result.settings.estimator), _spare(steps, measured)):
        is_hollow = finding.status == "fine" and strength.status == "problem"
        why = "With proxies this weak, the figure would look fine whatever the truth."
        yield unavailable(finding.name, why, _BETTER) if is_hollow else finding


def _unless_refused(finding: Finding, result: Result) -> Finding:
    """The estimator reads every row and each action apart, so it can find what one figure a step misses."""
    for obstacle in result.obstacles if finding.status != "problem" else ():
        if obstacle.kind in _KINDS[finding.name]:
            return replace(finding, status="problem", verdict=obstacle.cause, next_step=obstacle.remedy)
    return finding


def _worst(steps: pl.DataFrame, column: str, *, highest: bool) -> tuple[dict[str, Any], str]:
    """The row, and where it is in words. Empty if the column has no value."""
    place = steps[column].arg_max() if highest else steps[column].arg_min()
    if place is None:
        return {}, ""
    return steps.row(place, named=True), f" at step {place + 1}" * (len(steps) > 1)


def _grade(figure: float, caution: float, problem: float = float("inf")) -> Status:
    return "problem" if figure >= problem else "caution" if figure >= caution else "fine"


def _strength(steps: pl.DataFrame) -> Finding:
    row, where = _worst(steps.with_columns(pl.col("strength").fill_null(0)), "strength", highest=False)
    if row["rank"] is None:
        verdict = f"One kind of proxy never varies{where}, given the state and the action."
        return Finding("proxy_strength", "problem", 0.0, verdict, _BETTER)
    status = _grade(-row["strength"], -4 * WEAKEST_PROXIES, -WEAKEST_PROXIES)
    opening = {
        "problem": "The proxies cannot be told from noise",
        "caution": "The proxies are weak, which widens the interval",
        "fine": "The proxies clearly share a signal",
    }[status]
    verdict = (
        f"{opening}. Given state and action, their weakest correlation in use is "
        f"{row['correlation']:.2f}{where} (F = {brief(row['strength'])}; "
        f"{p_value(row['rank_p'])} for a rank below {row['rank']})."
    )
    enough = f"Ask whether the hidden state has more dimensions than they share ({steps['rank'].max()!s})."
    return Finding(
        "proxy_strength", status, row["strength"], verdict, enough if status == "fine" else _BETTER
    )


def _ill_posedness(steps: pl.DataFrame) -> Finding:
    row, where = _worst(steps, "ill_posedness", highest=True)
    figure = row["ill_posedness"]
    status = _grade(figure, 6)
    verdict = (
        f"An error in the bridge{where} can be {brief(figure)} times as large as the part that the data show."
    )
    if len(steps) > 1:
        verdict += f" Over the steps, these factors add up to {brief(float(steps['ill_posedness'].sum()))}."
    return Finding("ill_posedness", status, figure, verdict, NOTHING if status == "fine" else _BETTER)


def _overlap(steps: pl.DataFrame) -> Finding:
    row, where = _worst(steps, "ratio", highest=True)
    status = _grade(row["ratio"], 20, 200)
    ratio = f"over {brief(row['ratio'])} times as often as the log"
    verdict = f"In 99% of states, the policy takes no action {ratio}."
    if status != "fine":
        verdict = f"In 1% of states{where}, the policy takes an action {ratio}, so the estimate extrapolates."
    return Finding("overlap", status, row["ratio"], verdict, NOTHING if status == "fine" else _CLOSER)


def _projected_error(steps: pl.DataFrame) -> Finding:
    row, where = _worst(steps, "projected_share", highest=True)
    if not row:
        return unavailable("projected_error", _FEW_ROWS, "Log more episodes.")
    status = _grade(row["projected_share"], 0.5)
    verdict = (
        f"On held-out rows the bridge misses its equation by {brief(row['projected_error'])}{where}, "
        f"which is {row['projected_share']:.0%} of the spread of the reward to come."
    )
    if not row["projected_share"]:
        verdict = "On held-out rows the bridge misses its equation by too little to tell from noise."
    advice = "Log more episodes, drop state columns that cannot matter, or try another bridge_space."
    return Finding(
        "projected_error", status, row["projected_share"], verdict, NOTHING if status == "fine" else advice
    )


def _transition(steps: pl.DataFrame) -> Finding:
    row, _ = _worst(steps, "growth", highest=True)
    if not row:
        lone = len(steps) == 1 and steps["projected_share"].is_not_null().all()
        return unavailable("transition", "There is only one step." if lone else _FEW_ROWS)
    status, (step, where) = _grade(row["growth"], 5), _worst(steps, "transition", highest=True)
    verdict = (
        f"An error grows by a factor of at most {row['growth']:.3g} on its way back to the first step. "
        f"The largest factor of a single step is {step['transition']:.3g}{where}."
    )
    if highest := _worst(steps, "transition_product", highest=True)[0]:
        product = cell(round(highest["transition_product"], 2))
        verdict += f" The paper's bound multiplies the worst factors of all steps, and reaches {product}."
    advice = "Shorten the horizon, lower the discount, or evaluate a policy nearer to the logged one."
    return Finding("transition", status, row["growth"], verdict, NOTHING if status == "fine" else advice)


def _effective_sample(steps: pl.DataFrame) -> Finding:
    row, where = _worst(steps, "effective_rows", highest=False)
    figure = row["effective_rows"]
    status = _grade(-figure, -30, -5)
    # Weights can be negative, so that they cancel.
    worth = f"{brief(figure)} equally weighted ones" if figure >= 1 else "less than a single one"
    verdict = f"Once weighted, the {row['rows']:,} rows{where} are worth {worth}."
    advice = (
        "Few rows carry the answer. Use stronger proxies, a shorter horizon or a policy nearer to the log's."
    )
    return Finding("effective_sample", status, figure, verdict, NOTHING if status == "fine" else advice)


def _bridge(steps: pl.DataFrame, measured: Sequence[Measured], method: Method) -> Finding:
    p = overall_p_value([step.bridge for step in measured])
    if p is None:
        varied = steps["projected_share"].is_null().all()
        return unavailable("bridge_equation", _FEW_ROWS if varied else "The rewards never vary.")
    if p < LEVEL:
        where = _worst(steps, "bridge_p", highest=False)[1]
        verdict = (
            f"The action proxies predict the held-out residuals ({p_value(p)}{where and ', most' + where}). "
        )
        if method.uses_proxies and method.is_self_tuned:
            verdict += "One of them may affect what follows, or the reward proxies miss some hidden state."
            advice = "Move any action proxy that could act on the reward to the state, or add reward proxies."
        else:
            verdict += f"So method {method.name!r} does not fit this log, or a proxy breaks its assumptions."
            advice = "Repeat with the default method."
        return Finding("bridge_equation", _grade(-p, -LEVEL, -LEVEL / 5), p, verdict, advice)
    verdict = f"Not refuted ({p_value(p)}). This test can refute the proxies, and never confirm them. "
    if any(step.spare_action_proxies for step in measured):
        verdict += (
            "It cannot see a fault that all action proxies share alike, nor hidden state that none measures."
        )
        return Finding(
            "bridge_equation", "fine", p, verdict, "Argue for the proxies from how the data arose."
        )
    verdict += "With no action proxy to spare, it is nearly blind to one that affects the reward."
    return Finding("bridge_equation", "fine", p, verdict, "Add an action proxy from another source.")


def _spare(steps: pl.DataFrame, measured: Sequence[Measured]) -> Finding:
    p = overall_p_value([step.spare for step in measured])
    if p is None:
        why = "No reward proxy is spare, so nothing can show whether one drives the action."
        return unavailable("spare_proxies", why, "Add a reward proxy from another source.")
    if p >= LEVEL:
        verdict = f"The action is unrelated to the spare part of the reward proxies ({p_value(p)})."
        return Finding("spare_proxies", "fine", p, verdict, NOTHING)
    where = _worst(steps, "spare_p", highest=False)[1]
    verdict = (
        f"The spare part of the reward proxies differs by action ({p_value(p)}{where and ', most' + where}). "
        "One may drive the action or be moved by it, or the action proxies miss some hidden state."
    )
    advice = "Move any reward proxy that the decision-maker saw to the state, or add action proxies."
    return Finding("spare_proxies", _grade(-p, -LEVEL, -LEVEL / 5), p, verdict, advice)
