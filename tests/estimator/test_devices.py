"""The PyTorch path, run on the CPU's tensors, against NumPy."""

import sys

import numpy as np
import polars as pl
import pytest
from estimator_logs import METHODS, TARGET, evaluate, read, simulated

import bridgeval as bv
from bridgeval.estimator import blocks

torch = pytest.importorskip("torch")

LOG = simulated("curved", 2500, 2)
CASES = [
    *({"method": method} for method in METHODS),
    {"bridge_space": "matern"},
    {"bridge_space": "polynomial", "instrument_space": "gaussian"},
    {"bridge_space": lambda rows: np.hstack([rows, rows**2])},
    {"stationary": True},
]


def assert_agree(found, expected):
    assert found.value == pytest.approx(expected.value, rel=1e-6)
    assert found.stderr == pytest.approx(expected.stderr, rel=1e-5)
    np.testing.assert_allclose(found.bridges[0].q(LOG.head(9)), expected.bridges[0].q(LOG.head(9)), atol=1e-4)


@pytest.mark.parametrize("options", CASES, ids=lambda options: "-".join(options))
def test_tensors_give_numpys_answer(options, monkeypatch):
    expected, products = evaluate(LOG, **options), []
    to_numpy = blocks.to_numpy
    monkeypatch.setattr(blocks, "to_numpy", lambda array: products.append(array) or to_numpy(array))
    assert_agree(evaluate(LOG, device="torch", **options), expected)
    assert {(type(array), array.dtype) for array in products} == {(torch.Tensor, torch.float64)}


def test_censoring_parts_and_a_policy_that_reads_the_proxy():
    table = LOG.filter((pl.col("step") == 0) | (pl.col("episode") % 5 > 0))
    episodes, policy = read(table, short_episodes="censored", part_rows=2000), bv.Policy.from_rule("w0 > s0")
    assert_agree(bv.evaluate(episodes, policy, device="torch"), bv.evaluate(episodes, policy))


def test_an_absent_card_is_refused():
    with pytest.raises(bv.SettingsError, match=r"no device 'cuda:99'.*leave the device out"):
        evaluate(LOG, device="cuda:99")


def test_without_pytorch_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(bv.SettingsError, match="gpu extra"):
        bv.evaluate(read(LOG), TARGET, device="cuda")
