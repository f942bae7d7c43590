"""The figures of each step, the four ingredients of the paper's Theorem 6.1 among them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import inf

import numpy as np
import polars as pl
from scipy.special import chdtrc, chdtri

from ..core.arrays import Floats
from ..core.devices import CPU
from ..core.linalg import by_unit, pseudo_inverse, second_moments, squares, whitening
from ..episodes.sampling import draw_keys
from ..estimator.backward import FittedStep
from ..estimator.proximal import ProximalDesign
from ..estimator.settings import Settings
from ..estimator.timeline import Timeline
from ..evaluation.fitting import FittedPolicy
from ..inference.variance import WEAKEST_PROXIES
from ..schema.step import Step
from .measures import (
    Variables,
    linear_columns,
    probability_ratios,
    projected_square,
    proxy_functions,
    spare_balance,
)
from .moments import NO_STATISTIC, Statistic, TrialFit
from .sampling import Drawn, draw_step

_SPARE_ROWS, _AMPLE_ROWS = 10, 2000
_MOST_POWERS = 1000

COLUMNS = pl.Schema(
    dict.fromkeys(("step", "rows"), int)
    | dict.fromkeys(("effective_rows", "ratio", "typical_ratio"), float)
    | {"rank": int}
    | dict.fromkeys(("correlation", "correlation_needed", "strength", "rank_p", "ill_posedness"), float)
    | dict.fromkeys(("projected_error", "projected_share", "transition", "transition_product"), float)
    | dict.fromkeys(("growth", "bridge_p", "spare_p"), float)
)


@dataclass
class Measured:
    figures: dict[str, float | None]
    correlations: Floats
    spare_action_proxies: bool
    spare: Statistic
    bridge: Statistic = NO_STATISTIC
    operator: Floats | None = None
    """From an error in the next step's V-bridge to one in this step's, in orthonormal bases."""


@dataclass(frozen=True)
class _Errors:
    """An orthonormal basis of the errors that are followed: linear in the state and W's variates in use."""

    design: ProximalDesign
    to_white: Floats

    @classmethod
    def of(cls, design: ProximalDesign, rows: Step) -> "_Errors":
        return cls(design, whitening(second_moments(cls._linear(design, rows))))

    def __call__(self, rows: Step) -> Floats:
        return self.to_white @ self._linear(self.design, rows)

    @staticmethod
    def _linear(design: ProximalDesign, rows: Step) -> Floats:
        return np.concatenate([np.ones((1, len(rows))), linear_columns(design, rows)])


def measure_steps(
    timeline: Timeline,
    own: FittedPolicy,
    default: FittedPolicy,
    settings: Settings,
    progress: Callable[[int, int], object],
) -> list[Measured]:
    """`default` is the same policy under the default method, whose features describe the log itself."""
    keys, count = draw_keys(timeline.log, settings.seed), 1 if timeline.stationary else len(own.steps)
    measured: list[Measured] = []
    later = None
    for index in reversed(range(count)):
        step, design = own.steps[index], default.steps[index].bridge.regression.design
        assert isinstance(design, ProximalDesign)
        following = default.steps[min(index + 1, count - 1)].bridge.regression.rows.sample
        drawn = draw_step(step, own.place, following, keys)
        if not design.settings.estimator.uses_proxies:  # the log lacks a proxy, so there is no default fit
            drawn = replace(drawn, rows=drawn.visible)
        errors = _Errors.of(design, drawn.rows)
        if timeline.stationary and timeline.horizon > 1:
            later = errors
        measured.append(_measure(step, own.place, design, drawn, (errors, later), settings))
        later = errors
        progress(len(measured), count)
    return measured[::-1]


def _measure(
    step: FittedStep,
    place: int,
    design: ProximalDesign,
    drawn: Drawn,
    errors: tuple[_Errors, _Errors | None],
    settings: Settings,
) -> Measured:
    rows, actions = drawn.rows, len(step.risk_set.counts)
    variables, columns = Variables.of(design, rows, actions), design.columns(rows, CPU, with_regressors=False)
    ratio, typical = probability_ratios(variables.flags, variables.state, drawn.chances.T)
    figures = {"rows": step.risk_set.counts.sum(), "ratio": ratio, "typical_ratio": typical}
    figures |= _strength(design, columns.probes[-1:], drawn.keys)
    has_spare = len(variables.action_proxy) > variables.rank
    found = Measured(figures, design.proxies[0].correlations, has_spare, spare_balance(variables, drawn.keys))

    # Whole units are held out, so that nothing links the two halves.
    held_out = np.unique(drawn.keys, return_inverse=True)[1] % 2 == 1
    order, fitted = np.argsort(held_out, kind="stable"), int(np.count_nonzero(~held_out))
    needed = sum(role.shape[1] for role in (rows.state, rows.reward_proxy, rows.action_proxy)) + actions
    if min(fitted, len(rows) - fitted) < needed + _SPARE_ROWS:
        return found
    here, later = errors
    responses = _response(step, place, drawn)[None]
    if later is not None:
        carried = settings.discount * _carried(later, drawn, variables)
        taken = (drawn.chances.T * variables.flags).sum(0) if step.correction else 1
        responses = np.concatenate([responses, taken * carried])
    shuffled, responses = drawn.visible.take(order), responses[:, order]
    trial = TrialFit.of(shuffled, fitted, responses, actions, settings, slice(1))

    # An action that the fitted half lacks has no bridge to test.
    testable = held_out[order] & (trial.regression.rows.counts > 0)[rows.action[order]]
    functions = proxy_functions(variables)
    found.bridge = trial.test(functions[:, order] * testable, drawn.keys[order])
    instruments = np.concatenate([columns.instruments, variables.action_proxy[variables.rank :]])
    residuals, spread = trial.residuals[0], responses[0].std()
    by_action = (testable & (rows.action[order] == action) for action in range(actions))
    square = sum(projected_square(residuals[own], instruments[:, order[own]]) for own in by_action)
    error = float(np.sqrt(max(square, 0) / max(testable.sum(), 1)))
    share = 0.0 if trial.regression.is_constant else error / spread
    found.figures |= {"projected_error": error, "projected_share": share}

    if later is not None:
        if fitted < _AMPLE_ROWS:  # half of a small log would magnify errors far more than the whole does
            trial = TrialFit.of(shuffled, len(rows), responses, actions, settings, slice(1))
        v = (trial.values[:, 1:] * (1 if step.correction else drawn.chances[order].T[:, None])).sum(0)
        found.operator = here(rows)[:, order] @ v.T / len(rows)
        found.figures["transition"] = float(np.sqrt(np.linalg.norm(second_moments(v), 2)))
    return found


def _strength(design: ProximalDesign, products: Floats, keys: Floats) -> dict[str, float | None]:
    canonical, rank = design.proxies
    if not rank:
        return {}
    correlation, (statistic, freedom) = float(canonical.correlations[rank - 1]), canonical.rank_test(rank - 1)
    robust = squares(by_unit(products, np.unique(keys, return_inverse=True)[1]))[0]
    discounted = canonical.design_effect(rank, robust, len(keys))
    needed = chdtri(freedom, chdtrc(1, min(WEAKEST_PROXIES * discounted, 1000)))
    return {
        "rank": rank,
        "correlation": correlation,
        "correlation_needed": np.sqrt(needed / (needed + canonical.free_rows)),
        "strength": canonical.strength(rank) / discounted,
        "rank_p": chdtrc(freedom, statistic),
        "ill_posedness": 1 / max(correlation, 1e-12),
    }


def _response(step: FittedStep, place: int, drawn: Drawn) -> Floats:
    """R + discount v_(t+1), as the fit had it: its residual plus its q."""
    rows, fit = drawn.visible, step.bridge
    q = fit.coefficients[:, None, :, place] @ fit.regression.design.bridge(rows.state, rows.reward_proxy)
    result: Floats = drawn.residuals + q[rows.action, 0, np.arange(len(rows))]
    return result


def _carried(errors: _Errors, drawn: Drawn, variables: Variables) -> Floats:
    """Each error at the next row: 0 after an ending, and its linear prediction after a cut-off."""
    values, cut_off = np.zeros((len(errors.to_white), len(drawn.rows))), drawn.rows.censored
    values[:, drawn.went_on] = errors(drawn.following)
    if cut_off.any() and drawn.went_on.any():
        reward = (drawn.rows.reward - drawn.rows.reward.mean()) / (drawn.rows.reward.std() or 1)
        record = np.vstack([*variables[:4], reward])
        known = record[:, drawn.went_on]
        slopes = values[:, drawn.went_on] @ known.T @ pseudo_inverse(second_moments(known)) / known.shape[1]
        values[:, cut_off] = slopes @ record[:, cut_off]
    return values


def tabulate(
    measured: Sequence[Measured], effective_rows: Sequence[float], timeline: Timeline
) -> pl.DataFrame:
    """A row for each step, or for a stationary fit one row with the worst over its steps."""
    rows = [
        step.figures | {"bridge_p": step.bridge.p_value, "spare_p": step.spare.p_value} for step in measured
    ]
    if timeline.stationary:
        repeats = int(min(timeline.horizon - 1, _MOST_POWERS))
        products, growths = _compounded([*measured] * repeats)
        product = products[-1] if products and timeline.horizon < inf else None
        rows[0] |= {"effective_rows": min(effective_rows), "transition_product": product}
        rows[0] |= {"growth": max(growths, default=None)}
    else:
        for row, product, growth in zip(rows, *_compounded(measured), strict=False):
            row |= {"transition_product": product, "growth": growth}
        for number, (row, effective) in enumerate(zip(rows, effective_rows, strict=True), start=1):
            row |= {"step": number, "effective_rows": effective}
    return pl.DataFrame(rows, COLUMNS)


def _compounded(measured: Sequence[Measured]) -> tuple[list[float], list[float]]:
    """The running product of the steps' worst factors, and the worst factor of their composition."""
    products, growths, composed, product = [], [], None, 1.0
    for step in measured:
        if step.operator is None or not 1e-100 < product < 1e100:
            break
        composed = step.operator if composed is None else composed @ step.operator
        products.append(product := product * (step.figures["transition"] or 0))
        growths.append(float(np.linalg.norm(composed, 2)))
    return products, growths
