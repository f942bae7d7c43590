"""NumPy's numbers, as options, mean what Python's do."""

import json

import numpy as np
import pytest

import bridgeval as bv

WORLD = bv.simulate.WORLDS["linear"]


def everything(folder, whole, real, flag):
    """Uses each option that takes a number, and gives what was written."""
    folder.mkdir()
    WORLD.table(whole(120), whole(4), whole(127)).write_csv(folder / "log.csv")
    log = bv.Episodes.from_frame(
        bv.read_table(folder / "log.csv", header_row=whole(1)), **WORLD.roles,
        horizon=whole(3), lead_in=whole(1), step_size=whole(1), part_rows=whole(127),
    )  # fmt: skip
    policies = {
        "always": bv.Policy.always(whole(1)),
        "rule": bv.Policy.from_rule("1 if s0 > 0 else 0", epsilon=real(0.1)),
        "sequence": bv.Policy.from_sequence([whole(0), whole(1)]),
    }
    found = bv.compare(
        log, policies, horizon=whole(2), discount=real(0.9), seed=whole(127), stationary=flag(False),
        reward_range=(real(-20.1), whole(20)), landmarks=whole(30), screening=flag(False), penalty=real(0.1),
        instrument_penalty=real(0.1), weight_penalty=real(0.1),
        bridge_space=bv.Polynomial(real(1.1), whole(2)), instrument_space=bv.Matern(real(1.1), real(1.5)),
    )  # fmt: skip
    for result in found.values():
        result.save(folder / "fit.npz")
        assert bv.load(folder / "fit.npz").settings == result.settings
    endless = {"stationary": flag(True), "horizon": real("inf"), "discount": real(0.3), "method": "2sls"}
    checks = bv.diagnose(WORLD.episodes(whole(120), whole(3)), policies["always"], **endless)
    return [(json.dumps(own.to_dict(real(0.9))), own.summary(real(0.9))) for own in (found, checks)]


def test_every_option_takes_them(tmp_path):
    expected = everything(tmp_path / "python", int, float, bool)
    assert everything(tmp_path / "numpy", np.int8, np.float32, np.bool_) == expected


@pytest.mark.parametrize("level", ["0.9", None, np.float32(95)])
def test_a_level_that_is_none_is_refused(level):
    with pytest.raises(bv.SettingsError, match="level must lie between"):
        bv.Estimate(0.0, 1.0, 10.0, (), (-1.0, 1.0)).interval(level)
