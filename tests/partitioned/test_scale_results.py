"""The answer must not depend on where a log is held."""

import os
import pickle
import signal
import threading

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest

import bridgeval as bv
from bridgeval.core.shards import gather, total

TARGET = bv.Policy.from_columns({0: "p0", 1: "p1"})


def assert_same_estimate(found, expected):
    assert found.identified == expected.identified
    assert [found.value, found.stderr, *found.interval()] == pytest.approx(
        [expected.value, expected.stderr, *expected.interval()], rel=1e-7
    )


CASES = {
    "censoring, clusters, categories and lags": (
        {
            "short_episodes": "why", "cluster": "site", "state": ["s0", "lab", "ward"],
            "missing": "indicator", "action_proxy": ["z0", "w0[-1]"],
        },
        {"horizon": 2, "discount": 0.9},
    ),
    "stationary": ({"short_episodes": "censored"}, {"stationary": True, "horizon": 2}),
    "parts that stop short": ({"short_episodes": "why"}, {}),
    "single decisions": ({"episode": None, "step": None}, {}),
    "paper": ({"horizon": 1}, {"method": "paper"}),
    "2sls": ({}, {"method": "2sls"}),
    "fqe": ({"horizon": 2}, {"method": "fqe"}),
}  # fmt: skip


@pytest.mark.parametrize(
    ("case", "engine"), [*((case, "disk") for case in CASES), *((case, "dask") for case in list(CASES)[:2])]
)
def test_evaluate_equals_the_result_in_memory(awkward, roles, case, engine, request):
    reading, settings = CASES[case]
    reading = roles | {"short_episodes": "ended"} | reading
    client = request.getfixturevalue("client") if engine == "dask" else None
    parted = bv.Episodes.from_frame(
        awkward, **reading, client=client, part_rows=1300 if client is None else 2500
    )
    found = bv.evaluate(parted, TARGET, **settings)
    expected = bv.evaluate(bv.Episodes.from_frame(awkward, **reading), TARGET, **settings)
    assert_same_estimate(found, expected)
    assert found.notes == expected.notes
    np.testing.assert_allclose(found.contributions, expected.contributions, rtol=1e-7, atol=1e-9)


def test_compare_on_a_dask_frame_with_local_functions(awkward, roles, client):
    threshold = 0.2
    policies = {
        "function": bv.Policy.from_callable(lambda rows: (rows["s0"] > threshold).astype(int)),
        "memory": bv.Policy.from_rule("0 if action[-1] == 1 else 1"),
        "target": TARGET,
    }
    table = awkward.with_columns(site=pl.col("episode") % 3).to_pandas()
    table = table.astype({"site": "category"})
    reading = roles | {"state": ["s0", "site", "ward"], "short_episodes": "ended", "horizon": 2}
    pieces = [table[:10], table[10:10], table[10:3000], table[3000:]]
    frame = dd.from_map(lambda index: pieces[index], range(len(pieces)))
    found = bv.compare(bv.Episodes.from_frame(frame, **reading, client=client), policies)
    expected = bv.compare(bv.Episodes.from_frame(table, **reading), policies)
    for name in policies:
        assert_same_estimate(found[name], expected[name])
    for other in ("memory", "logging policy"):
        assert_same_estimate(found.difference("function", other), expected.difference("function", other))
    with pytest.raises(bv.SettingsError, match="needs a cluster"):
        bv.Episodes.from_frame(frame, **reading)


def test_errors_on_workers_reach_the_user(plain, roles, client):
    log, lock = bv.Episodes.from_frame(plain, **roles, client=client), threading.Lock()
    with pytest.raises(bv.PolicyError, match="may not read 'reward'"):
        bv.evaluate(log, bv.Policy.from_rule("1 if reward > 0 else 0"))
    with pytest.raises(bv.SettingsError, match="cannot be sent"):
        bv.evaluate(log, bv.Policy.from_callable(lambda rows: int(lock.locked())))
    spoiled = plain.with_columns(pl.col("w0").abs() / (pl.col("episode") < 899))
    with pytest.raises(bv.DataError, match="'w0' is inf at episode = 899"):
        bv.Episodes.from_frame(spoiled, **roles, client=client)


def test_a_log_on_a_cluster_says_that_it_cannot_move_to_another_process(plain, roles, client):
    log = bv.Episodes.from_frame(plain, **roles, client=client)
    with pytest.raises(bv.BridgevalError, match="only by the process that read it"):
        bv.evaluate(pickle.loads(pickle.dumps(log)), TARGET)


def test_parts_are_shared_out_and_summed_in_a_tree(plain, roles, client):
    log = bv.Episodes.from_frame(plain, **roles, client=client, part_rows=140)
    homes = gather(lambda part: os.getpid(), log.parts)
    assert sorted(map(homes.count, set(homes))) == [10, 10]
    assert total(lambda part: (len(part), part.ids.to_list()), log.parts) == (900, list(range(900)))


def test_a_worker_killed_midway_changes_nothing(plain, roles, client, tmp_path):
    plain.write_parquet(tmp_path / "log", partition_by="step")
    log = bv.Episodes.from_parquet(tmp_path / "log", **roles, horizon=2, client=client)
    before = gather(lambda part: os.getpid(), log.parts)

    def kill(done, steps):
        if done == steps // 2:
            os.kill(before[0], signal.SIGKILL)

    found = bv.evaluate(log, TARGET, progress=kill)
    assert before[0] not in gather(lambda part: os.getpid(), log.parts)
    assert_same_estimate(found, bv.evaluate(bv.Episodes.from_frame(plain, **roles), TARGET, horizon=2))
    client.wait_for_workers(2)
