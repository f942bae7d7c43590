"""The backward recursion, from the last step to the first."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..data.step import Step
from ..linalg import centred, squares
from ..settings import Settings
from .blocks import Blocks
from .design import Design
from .equations import Equations
from .paper import PaperDesign
from .proximal import ProximalDesign

REFERENCES = 2
"""Tuning looks at the best and the worst action at every step, never at the policies under evaluation.

So all policies share features and factorisations, and none's value depends on its company.
"""

# Features are kept for the forward pass on logs up to this many rows, and computed again on larger ones.
_MOST_KEPT_ROWS = 150_000


@dataclass(frozen=True)
class Regression:
    """One fitted equation. Row-sized arrays are shaped (policies, rows)."""

    design: Design
    blocks: Blocks
    equations: Equations
    coefficients: Floats
    """Shaped (actions, features, policies)."""
    residuals: Floats
    is_constant: bool
    """Whether the response never varied, which leaves nothing to identify."""


@dataclass(frozen=True)
class Imputation:
    """The next step's value for episodes that were cut off, regressed on everything this step recorded."""

    regression: Regression
    censored: Blocks


@dataclass(frozen=True)
class FittedStep:
    rows: Step
    probabilities: Floats
    """Shaped (actions, policies, rows)."""
    regression: Regression
    imputation: Imputation | None
    q: Floats
    """At the logged action."""
    v: Floats


def fit_backward(
    steps: Sequence[Step], probabilities: Sequence[Floats], settings: Settings, advance: Callable[[], None]
) -> list[FittedStep]:
    """Solve E[q_t - R_t - discount v_(t+1) | Z, S, A] = 0 for t = T, ..., 1, for all policies at once."""
    actions, policies, _ = probabilities[0].shape
    keep = sum(map(len, steps)) <= _MOST_KEPT_ROWS
    fitted, following = [], np.empty((policies + REFERENCES, 0))
    for rows, chances in zip(reversed(steps), reversed(probabilities), strict=True):
        future = np.zeros((len(following), len(rows)))  # an episode that has ended earns nothing more
        future[:, : following.shape[1]] = following
        imputation = None
        if rows.censored.any():
            imputation, future[:, rows.censored] = _impute(rows, following, actions, settings, keep)
        visible = _without_proxies(rows, rows.state) if settings.method == "fqe" else rows
        regression, values, _ = _regress(
            visible, rows.reward + settings.discount * future, actions, settings, keep
        )
        v = (chances * values[:, :policies]).sum(0)
        fitted.append(FittedStep(rows, chances, regression, imputation, _logged(values, rows)[:policies], v))
        following = np.concatenate([v, values[:, -2:-1].max(0), values[:, -1:].min(0)])
        advance()
    return fitted[::-1]


def _regress(
    rows: Step, responses: Floats, actions: int, settings: Settings, keep: bool
) -> tuple[Regression, Floats, Floats]:
    """Fit all responses; also return every action's values at the rows, and all the coefficients."""
    count = len(responses)
    deviations = centred(responses[-REFERENCES:])
    spread = np.sqrt(squares(deviations).mean() / len(rows))
    is_constant = not spread > 1e-9 * np.abs(responses[-REFERENCES:]).max()
    references = np.zeros_like(deviations) if is_constant else deviations / spread
    design: Design
    if settings.method == "paper":
        design = PaperDesign.choose(rows, responses[0], actions, settings)
    else:
        design = ProximalDesign.choose(rows, references, actions, settings)
    blocks = Blocks(rows, actions, design.columns, keep=keep)
    moments = blocks.moments(np.concatenate([responses, references]))
    equations = design.equations(moments, slice(count, None))
    coefficients = equations.coefficients(moments.psi_y[:, :, :count])
    values = blocks.predict(coefficients)
    residuals = (responses - _logged(values, rows))[:-REFERENCES]
    regression = Regression(
        design, blocks, equations, coefficients[:, :, :-REFERENCES], residuals, is_constant
    )
    return regression, values, coefficients


def _impute(
    rows: Step, following: Floats, actions: int, settings: Settings, keep: bool
) -> tuple[Imputation, Floats]:
    record = np.column_stack([rows.state, rows.reward_proxy, rows.action_proxy, rows.reward])
    rows = _without_proxies(rows, record)
    went_on, cut_off = rows.take(slice(following.shape[1])), rows.take(np.flatnonzero(rows.censored))
    regression, _, coefficients = _regress(
        went_on, following, actions, Settings("fqe", seed=settings.seed), keep
    )
    censored = Blocks(cut_off, actions, regression.design.columns, keep=keep)
    return Imputation(regression, censored), _logged(censored.predict(coefficients), cut_off)


def _without_proxies(rows: Step, state: Floats) -> Step:
    return replace(rows, state=state, reward_proxy=state[:, :0], action_proxy=state[:, :0])


def _logged(values: Floats, rows: Step) -> Floats:
    return values[rows.action, :, np.arange(len(rows))].T
