"""Files that release b52f734 saved, one for each method and set-up, open with the figures it gave."""

import json
from pathlib import Path

import numpy as np
import pytest

import bridgeval as bv

FOLDER = Path(__file__).with_name("format1")
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


def assert_as_released(result, name):
    expected, figures = EXPECTED[name], result.to_dict()
    for key, value in expected["figures"].items():
        assert figures[key] == (pytest.approx(value) if key == "interval" else value), key
    for option, value in expected["settings"].items():
        assert repr(getattr(result.settings, option)) == value
    if expected["scores"] is None:
        assert result.scores is None
    else:
        assert [len(result.scores), result.scores.std()] == pytest.approx(expected["scores"])
    policy = bv.Policy.from_rule("1 if s0 > 0 else 0") if name == "function" else None
    for bridge, q, v in zip(result.bridges, expected["q"], expected["v"], strict=True):
        np.testing.assert_allclose(bridge.q(expected["rows"]), q, rtol=1e-7)
        np.testing.assert_allclose(bridge.v(expected["rows"], policy), v, rtol=1e-7)
    assert result.policy in result.summary()


@pytest.mark.parametrize("name", EXPECTED)
def test_a_released_file_opens_whole_and_can_be_saved_again(name, tmp_path):
    result = bv.load(FOLDER / f"{name}.npz")
    assert_as_released(result, name)
    result.save(tmp_path / "again.npz")
    assert_as_released(bv.load(tmp_path / "again.npz"), name)
