import numpy as np
import polars as pl
import pytest

import bridgeval as bv


@pytest.fixture(scope="module")
def log():
    """Forty patients for days 0 to 2, with gaps in `lactate` and `ward`."""
    rng = np.random.default_rng(0)
    columns = {
        "patient": np.repeat(np.arange(40), 3),
        "day": np.tile(np.arange(3), 40),
        "dose": rng.choice(["high", "low", "none"], 120),
        "bp": rng.normal(70, 10, 120),
        "heart rate": rng.integers(0, 6, 120),
        "lactate": np.where(rng.random(120) < 0.2, np.nan, rng.uniform(0, 4, 120)),
        "ward": rng.choice(np.array(["icu", "er", "general", None]), 120).tolist(),
        "grade": rng.integers(1, 4, 120),
        "smoker": rng.random(120) < 0.5,
        "previous": rng.choice(["low", "none"], 120),
        **{name: rng.random(120) for name in ("lab", "note", "outcome", "p_high")},
    }
    return pl.DataFrame(columns, nan_to_null=True).with_columns(p_low=1 - pl.col("p_high"))


@pytest.fixture(scope="module")
def read():
    roles = {
        "episode": "patient", "step": "day", "action": "dose", "reward": "outcome",
        "state": ["bp", "heart rate", "lactate", "ward", "grade", "smoker", "previous"],
        "reward_proxy": "lab", "action_proxy": "note", "categorical": "grade", "missing": "indicator",
    }  # fmt: skip
    return lambda frame, **options: bv.Episodes.from_frame(frame, **(roles | options))


@pytest.fixture(scope="module")
def episodes(log, read):
    return read(log.reverse())


@pytest.fixture(scope="module")
def apply(episodes):
    """A policy's probabilities of high, low and none, in the order of the log's rows."""
    return lambda policy: np.stack(policy.probabilities(episodes), axis=1).reshape(-1, 3)
