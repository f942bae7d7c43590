"""The directions in which the two proxies agree, given the state and the action."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, chdtri

from ..core.arrays import Floats
from ..core.linalg import pseudo_inverse, whitening

_RANK_TEST_LEVEL = 0.002


@dataclass(frozen=True)
class Canonical:
    """Canonical variates of the reward proxy W and of the instruments Z, with the state taken out of both."""

    reward_side: Floats
    """From (state, W) to W's variates, which keep their differences between actions."""
    action_means: Floats
    """Those differences, shaped (variates, actions)."""
    action_side: Floats
    """From (action flags, state, Z) to Z's variates."""
    correlations: Floats
    free_rows: int
    """Rows less fitted coefficients."""
    given: Floats
    """E[xx'] for x = (action flags, state)."""

    @classmethod
    def fit(cls, moments: Floats, rows: int, actions: int, state: int, proxies: int) -> "Canonical":
        """`moments` is E[xx'] for x = (action flags, state, W, Z); the other arguments count columns."""
        given = actions + state
        slopes = moments[given:, :given] @ pseudo_inverse(moments[:given, :given])
        partial = moments[given:, given:] - slopes @ moments[:given, given:]
        w, z = slice(proxies), slice(proxies, None)
        whiten_w, whiten_z = whitening(partial[w, w]), whitening(partial[z, z])
        u, correlations, vt = np.linalg.svd(whiten_w @ partial[w, z] @ whiten_z.T)
        to_w, to_z = u.T @ whiten_w, vt @ whiten_z
        return cls(
            reward_side=np.concatenate([-to_w @ slopes[w, actions:], to_w], 1),
            action_means=to_w @ slopes[w, :actions],
            action_side=np.concatenate([-to_z @ slopes[z], to_z], 1),
            correlations=np.minimum(correlations, 1 - 1e-12),
            free_rows=max(rows - given - len(to_z), 1),
            given=moments[:given, :given],
        )

    @property
    def concentrations(self) -> Floats:
        """Each direction's signal-to-noise ratio: its first-stage F statistic times the instruments."""
        return self.free_rows * self.correlations**2 / (1 - self.correlations**2)

    def rank_test(self, rank: int) -> tuple[float, int]:
        """Cragg and Donald's chi-squared statistic for "at most `rank` directions", and its freedom."""
        freedom = (len(self.reward_side) - rank) * (len(self.action_side) - rank)
        return float(self.concentrations[rank:].sum()), freedom

    def action_test(self, rank: int) -> tuple[float, int]:
        """The same for "the action moves W only along these directions", as it must if Z sees all of U."""
        variates, actions = self.action_means.shape
        flags, state = self.given[:actions], self.given[actions:]
        shares, mean = flags.diagonal(), state[:, :actions].sum(1)
        cross = flags[:, actions:] - np.outer(shares, mean)
        explained = cross @ pseudo_inverse(state[:, actions:] - np.outer(mean, mean)) @ cross.T
        moved = (
            self.action_means @ (np.diag(shares) - np.outer(shares, shares) - explained) @ self.action_means.T
        )
        signal = np.pad(self.correlations**2, (0, variates - len(self.correlations)))
        ratios = np.linalg.eigvalsh((moved + np.diag(signal)) / np.sqrt(np.outer(1 - signal, 1 - signal)))
        statistic = self.free_rows * ratios[: variates - rank].sum() - self.rank_test(rank)[0]
        return float(statistic), (variates - rank) * (int(np.count_nonzero(shares)) - 1)

    def rank(self) -> int:
        """How many directions stand out from noise. The first is always used, if there is one."""
        for rank in range(1, len(self.correlations)):
            statistic, freedom = self.rank_test(rank)
            if chdtrc(freedom, statistic) > _RANK_TEST_LEVEL:
                return rank
        return len(self.correlations)

    def design_effect(self, rank: int, robust: float, rows: int) -> float:
        """By how much the tests above overstate, as they take rows to be independent and equally noisy.

        `robust` is the sum, over independent units, of the squared products of Z's weakest used variate with
        the noise in W's.
        """
        correlation = self.correlations[rank - 1] if rank else 0.0
        return max(float(robust / (rows * (1 - correlation**2))), 1)

    def strength(self, rank: int) -> float:
        """The weakest used direction's F statistic, as if one proxy of each kind had given it."""
        if rank == 0:
            return 0.0
        statistic, freedom = self.rank_test(rank - 1)
        return max(min(float(chdtri(1, chdtrc(freedom, statistic))), statistic - freedom + 1), 0.0)
