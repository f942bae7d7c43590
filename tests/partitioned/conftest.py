import numpy as np
import polars as pl
import pytest

import bridgeval as bv
from bridgeval.engines.connecting import local_cluster

ROLES = {
    "episode": "episode", "step": "step", "action": "action", "reward": "reward",
    "state": ["s0", "s1"], "reward_proxy": "w0", "action_proxy": "z0",
}  # fmt: skip


@pytest.fixture(scope="session")
def client():
    """Two worker processes on this machine. A killed one is started again."""
    with local_cluster(2) as client:
        yield client


@pytest.fixture(scope="session")
def roles():
    return ROLES


@pytest.fixture(scope="session")
def plain():
    return bv.simulate.WORLDS["linear"].table(900, 3, seed=1)


@pytest.fixture(scope="session")
def awkward():
    """In random order. Early ids lack the longest episodes, a level and missing values; one site is large."""
    table = bv.simulate.WORLDS["linear"].table(1500, 4, seed=2)
    rng, episode, step = np.random.default_rng(0), pl.col("episode"), pl.col("step")
    draw = pl.lit(pl.Series(rng.random(len(table))))
    length = pl.when(episode < 500).then(2 + episode % 2).when(episode % 5 == 0).then(2).otherwise(4)
    return (
        table.with_columns(
            site=pl.when(episode < 500).then(0).otherwise(episode // 7),
            ward=pl.when((episode < 700) | (episode % 2 == 0)).then(pl.lit("b")).otherwise(pl.lit("a")),
            lab=pl.when((episode < 700) | (draw > 0.1)).then(pl.col("s1") ** 3),
            why=(episode % 3).replace_strict({0: "ended"}, default="censored"),
        )
        .filter(step < length)
        .sample(fraction=1, shuffle=True, seed=0)
    )
