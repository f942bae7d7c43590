"""The search finds the regions that a response has, and hardly any in noise."""

import numpy as np
import pytest

from bridgeval.core.linalg import Span
from bridgeval.features.regions.search import find_regions

SHAPES = {
    "cut-off": lambda x: x[0] > 0.83,
    "band": lambda x: abs(x[1] - 0.2) < 0.5,
    "three criteria": lambda x: (x[0] > 0.1) & (x[1] < 0.3) & (x[5] > 0),
    "two of three": lambda x: 1 * (x[0] > 0.4) + (x[1] < 0) + (x[2] > -0.2) >= 2,
    "slanted": lambda x: x[0] - 0.7 * x[1] + 0.5 * x[2] > 0.4,
    "disc": lambda x: (x[0] - 0.3) ** 2 + x[1] ** 2 < 1.4,
    "either, not both": lambda x: (x[0] > 0.1) ^ (x[3] > -0.1),
    "parity": lambda x: (x[0] > 0) ^ (x[1] > 0) ^ (x[2] > 0),
}


def columns(rng, rows):
    x = rng.normal(size=(6, rows))
    x[5] = np.sign(x[5] - 0.3)
    return x


def linear(x):
    return Span(np.full((1, x.shape[1]), x.shape[1] ** -0.5)).including(x)


def search(x, response, units=None):
    return find_regions(x, len(x), linear(x), response[None], units)


@pytest.mark.parametrize("rows", [2500, 8000])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_shape_is_recovered_on_new_rows(shape, rows):
    rng = np.random.default_rng(0)
    x, fresh = columns(rng, rows), columns(rng, 20_000)
    regions = search(x, 2 * SHAPES[shape](x) + 0.5 * x[4] + rng.normal(size=rows))
    truth = 1.0 * SHAPES[shape](fresh)[None]
    left = linear(fresh).including(regions(fresh)).residual(truth)
    assert linear(fresh).residual(truth).var() > 0.3 * truth.var()
    assert left.var() < 2 / np.sqrt(rows) * truth.var()


@pytest.mark.parametrize("noise", ["normal", "rare jumps", "shared within units"])
def test_noise_gives_few_regions(noise):
    found = 0
    for seed in range(20):
        rng, units = np.random.default_rng(seed), None
        x, response = columns(rng, 900), rng.normal(size=900)
        if noise == "rare jumps":
            response = 1.0 * (rng.random(900) < 0.02)
        if noise == "shared within units":
            units = np.arange(900) // 30
            x, response = x[:, units], response[units] + 0.3 * response
        found += len(search(x, response, units)) > 0
    assert found <= 4


@pytest.mark.parametrize("shape", SHAPES)
def test_signs_and_orders_change_nothing(shape):
    rng = np.random.default_rng(1)
    x = columns(rng, 1500)
    response, order = 2 * SHAPES[shape](x) + rng.normal(size=1500), rng.permutation(1500)
    turned = (x * rng.choice([-1, 1], (6, 1)))[::-1]
    np.testing.assert_allclose(
        search(turned[:, order], -response[order])(turned), search(x, response)(x), atol=1e-5
    )
