import numpy as np
import polars as pl
import pytest

import bridgeval as bv

ROLES = {
    "episode": "patient", "step": "day", "action": "dose", "reward": "outcome",
    "state": ["bp", "ward"], "reward_proxy": "lab", "action_proxy": "note",
}  # fmt: skip


@pytest.fixture
def log():
    """Six patients for days 0 to 2; patient i on day t is row 3 i + t."""
    rng = np.random.default_rng(0)
    numbers = {name: rng.normal(size=18).round(3) for name in ("bp", "lab", "note", "outcome")}
    keys = {"patient": np.repeat(np.arange(6), 3), "day": np.tile(np.arange(3), 6)}
    labels = {"dose": ["low", "high"] * 9, "ward": ["icu", "icu", "er", "general", "er", "icu"] * 3}
    return pl.DataFrame(keys | labels | numbers)


@pytest.fixture
def roles():
    return dict(ROLES)


@pytest.fixture
def read():
    return lambda frame, **options: bv.Episodes.from_frame(frame, **(ROLES | options))


@pytest.fixture
def same():
    def compare(first, second):
        fields = ("state", "reward_proxy", "action_proxy", "action", "reward", "censored")
        pairs = zip(first.steps, second.steps, strict=True)
        return all(np.array_equal(getattr(a, name), getattr(b, name)) for a, b in pairs for name in fields)

    return compare


@pytest.fixture
def put():
    def replace_cells(frame, column, rows, value):
        series = frame[column].cast(pl.String) if isinstance(value, str) else frame[column].clone()
        return frame.with_columns(series.scatter(rows, value))

    return replace_cells
