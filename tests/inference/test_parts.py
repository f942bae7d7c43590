"""Single parts of the variance, and single obstacles, against their formulas."""

import numpy as np
import pytest
from estimator_logs import decisions, read

from bridgeval.features.sample import Sample
from bridgeval.inference import obstacles, variance
from bridgeval.inference.cells import CellSums


def test_post_stratification_against_a_loop():
    rng, rows = np.random.default_rng(0), read(decisions(60)).steps[0]
    masses, (weights, residuals) = rng.random((2, 1, 60)), rng.normal(size=(2, 1, 50))
    cells = (rows.state[:, 0] > 0).astype(np.intp)
    cells[55:] = 2  # rows that were not fitted, so their cell is empty
    sums = CellSums.of(
        Sample(rows, 50, None, np.zeros(60)), lambda _: cells[None], 3, masses, weights, residuals
    )
    bias = spread = 0
    for action, cell in np.ndindex(2, 3):
        own = ((rows.action == action) & (cells == cell))[:50]
        imbalance = masses[action, 0, cells == cell].sum() - weights[0, own].sum()
        bias += imbalance * residuals[0, own].sum() / max(own.sum(), 1)
        spread += imbalance**2 * 1.7 / max(own.sum(), 1)
    found = variance.post_stratification(sums, np.array([1.7]), with_empty=True)
    assert (found[0].item(), found[1].item()) == pytest.approx((bias, spread))


def test_errors_of_a_stationary_process_add_up_in_full():
    steps = [np.array([[4.0]])] * 3
    assert variance.imbalance(steps, stationary=True).item() == pytest.approx(36)
    assert 12 < variance.imbalance(steps, stationary=False).item() < 36


@pytest.mark.parametrize(
    ("value", "stderr", "is_wild"), [(-9.6, 0.5, True), (0.2, 3, True), (-1.1, 0.2, False), (0.9, 0.6, False)]
)
def test_a_fit_far_outside_the_possible_returns_is_no_answer(value, stderr, is_wild):
    assert len([*obstacles.beyond_returns(value, stderr, -1, 1)]) == is_wild
