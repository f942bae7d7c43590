"""Pure functions from a step's columns to its figures. Rows are along the last axis."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from ..core.arrays import Floats
from ..core.linalg import Span, centred, second_moments, squares, whitening
from ..estimator.proximal import ProximalDesign
from ..features.basis import action_flags
from ..schema.step import Step
from .moments import NO_STATISTIC, Statistic, chi_squared


class Variables(NamedTuple):
    """Rows in the estimator's own terms. The proxies' variates come in order of strength."""

    flags: Floats
    state: Floats
    """The scaled columns, then the nonlinear terms that the estimator found."""
    reward_proxy: Floats
    action_proxy: Floats
    rank: int
    """How many variates of each kind are in use. The others are spare."""

    @classmethod
    def of(cls, design: ProximalDesign, rows: Step, actions: int) -> "Variables":
        state = design.bridge.state(rows.state)
        w, z, *_ = design.first_stage(design.bridge, rows, state)
        return cls(action_flags(rows, actions), state.unpenalised, w, z, design.first_stage.rank)

    @property
    def beyond_state(self) -> Span:
        rows = self.flags.shape[1]
        return Span(np.full((1, rows), rows**-0.5)).including(self.state)


def linear_columns(design: ProximalDesign, rows: Step) -> Floats:
    """The state, and W's variates in use."""
    state = design.bridge.state(rows.state)
    variates = design.bridge.to_variates @ design.bridge.with_proxy(state, rows.reward_proxy)
    return np.concatenate([state.scaled, variates])


def probability_ratios(flags: Floats, state: Floats, chances: Floats) -> tuple[float, float]:
    """The 99th percentile over states of max_a pi / pi_b, and the ratio's root mean square in the log."""
    taken = flags.any(1)
    logging = _logging_probabilities(flags[taken], state)
    ratios = chances[taken] / np.maximum(logging, 1e-12)
    return float(np.quantile(ratios.max(0), 0.99)), float(np.sqrt((chances[taken] * ratios).sum(0).mean()))


def _logging_probabilities(flags: Floats, state: Floats) -> Floats:
    """A multinomial logit, shrunk by as much as chance explains of the state's link with the action."""
    shares, rows = flags.mean(1, keepdims=True), flags.shape[1]
    white = whitening(second_moments(centred(state))) @ centred(state)
    freedom = len(white) * (len(flags) - 1)
    signal = squares(((flags @ white.T) / np.sqrt(rows * shares)).ravel()) - freedom
    if not freedom or signal < 1e-6:
        return np.asarray(shares.repeat(rows, 1))
    x = np.concatenate([np.ones((1, rows)), white])
    ridge = np.append(0, np.full(len(white), freedom / signal / len(flags)))

    def loss(flat: Floats) -> tuple[float, Floats]:
        slopes = flat.reshape(len(flags), -1)
        fitted = softmax(np.log(shares) + slopes @ x, 0)
        misfit = -np.log((fitted * flags).sum(0) + 1e-300).mean() + (ridge * slopes**2).sum() / 2
        return misfit, ((fitted - flags) @ x.T / rows + ridge * slopes).ravel()

    found = minimize(loss, np.zeros(len(flags) * len(x)), jac=True, method="L-BFGS-B", tol=1e-5)
    result: Floats = softmax(np.log(shares) + found.x.reshape(len(flags), -1) @ x, 0)
    return result


def proxy_functions(variables: Variables) -> Floats:
    """Functions of the action proxy that the state and the action do not predict.

    Leaving those two out keeps a small misfit of the reward's shape from counting against the proxies.
    """
    flags, z = variables.flags, variables.action_proxy
    bends = z[: variables.rank] ** 2 / (1 + z[: variables.rank] ** 2 / 4)
    commonest = centred(flags[flags.sum(1).argmax()])
    span = variables.beyond_state.including(flags)
    return span.residual(np.concatenate([z, bends, commonest * z]))


def projected_square(residuals: Floats, instruments: Floats) -> float:
    """The sum over rows of E[r | instruments]^2, without the part that each row's noise adds."""
    if not len(residuals):
        return 0.0
    basis = whitening(instruments @ instruments.T / len(residuals)) @ instruments / np.sqrt(len(residuals))
    return float(squares(basis @ residuals) - squares(basis.T) @ residuals**2)


def spare_balance(variables: Variables, keys: Floats) -> Statistic:
    """Whether the action seems to move the spare variates of W, once those in use are allowed for.

    It is proximal two-stage least squares with these as the reward, where the true effect is zero.
    """
    flags, _, w, z, rank = variables
    contrasts = flags[flags.any(1)][1:]
    if not rank or len(w) == rank or not len(contrasts):
        return NO_STATISTIC
    contrasts, w, z = map(variables.beyond_state.residual, (contrasts, w, z[:rank]))
    instruments = np.concatenate([contrasts, z])
    influence = np.linalg.pinv(instruments @ np.concatenate([contrasts, w[:rank]]).T) @ instruments
    unexplained = w[rank:] - w[rank:] @ influence[len(contrasts) :].T @ w[:rank]
    return chi_squared((influence[: len(contrasts), None] * unexplained).reshape(-1, len(keys)), keys)
