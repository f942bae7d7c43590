"""A log read in parts must mean what it means in memory, and be refused in the same words."""

import gc
import os
import re

import numpy as np
import polars as pl
import pytest

import bridgeval as bv
from bridgeval.core.shards import Shards, fetch
from bridgeval.ingest.medians import median

EPISODE, STEP = pl.col("episode"), pl.col("step")
UNEVEN = {"short_episodes": "why"}


def contents(log):
    """Everything about each episode's rows, by id and step."""
    frames = [
        part.rows(index).with_columns(
            _id=part.ids.head(len(step)),
            _step=index,
            _censored=step.censored,
            _encoded=np.column_stack([step.state, step.reward_proxy, step.action_proxy, step.action]),
            **({} if part.before is None else part.before.head(len(step)).rename("_{}".format).to_dict()),
        )
        for part in fetch(log.parts)
        for index, step in enumerate(part.steps)
    ]
    return pl.concat(frames).sort("_id", "_step")


def assert_same(parted, whole):
    assert len(parted.parts.handles) > 1
    for name in ("schema", "notes", "horizon"):
        assert getattr(parted, name) == getattr(whole, name)
    assert len(parted) == len(whole)
    assert contents(parted).equals(contents(whole))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"short_episodes": "censored", "horizon": 3},
        {"cluster": "site", "state": ["s0", "ward"]},
        {"state": ["s0", "lab"], "missing": "indicator"},
        {"state": ["s0", "lab"], "missing": "censor"},
        {"state": ["s0", "lab"], "missing": "drop", "horizon": 2},
        {"action_proxy": ["w0[-2:]", "ward[-1]", "action[-1]"]},
        {"action_proxy": "w0[-1]", "baseline": {"w0": "z0"}, "state": ["s0", "s0[-1]"], "lead_in": 0},
        {"episode": None, "step": None, "short_episodes": None},
        {"episode": None, "step": None, "short_episodes": None, "cluster": "episode"},
    ],
    ids=str,
)
def test_parts_hold_what_memory_holds(awkward, roles, options):
    options = roles | UNEVEN | options
    whole = bv.Episodes.from_frame(awkward, **options)
    assert_same(bv.Episodes.from_frame(awkward, **options, part_rows=700), whole)


def test_a_part_may_lack_an_action_or_lose_all_its_rows(plain, roles):
    table = plain.with_columns(
        action=pl.when(EPISODE < 500).then(1).otherwise("action"), w0=pl.when(EPISODE >= 300).then("w0")
    )
    parted = bv.Episodes.from_frame(table, **roles, missing="drop", part_rows=300)
    assert len(parted.parts.handles) < 9
    assert_same(parted, bv.Episodes.from_frame(table, **roles, missing="drop"))


def test_first_steps_keeps_the_censoring_of_short_parts(awkward, roles):
    whole = bv.Episodes.from_frame(awkward, **roles, short_episodes="censored")
    parted = bv.Episodes.from_frame(awkward, **roles, short_episodes="censored", part_rows=500)
    assert min(part.horizon for part in fetch(parted.parts)) < parted.horizon
    for horizon in (2, 3, 4):
        assert_same(parted.first_steps(horizon), whole.first_steps(horizon))


LATE = EPISODE >= 800
SETTLED_BY_ONE_PART = {
    "date order": {"step": pl.format("0{}/0{}/2024", 3 - STEP, STEP + 1).str.replace(
        "^0", pl.when(LATE).then(pl.lit("2")).otherwise(pl.lit("0"))
    )},
    "steps that are not whole": {"step": 2 * STEP + 0.5 * LATE},
    "steps that start elsewhere": {"step": STEP + LATE},
    "text with fractions": {"s1": pl.when(LATE).then(pl.lit("1.5")).otherwise(pl.lit("2"))},
    "levels that look like numbers": {"s1": pl.when(EPISODE < 200).then(pl.lit("1")).otherwise(pl.lit("x"))},
    "flags": {"s1": pl.when(LATE).then(pl.lit("TRUE")).when(EPISODE > 400).then(pl.lit("false"))},
    "text ids": {"episode": pl.format("p{}", EPISODE).cast(pl.Categorical)},
}  # fmt: skip


@pytest.mark.parametrize("case", SETTLED_BY_ONE_PART)
def test_meanings_are_those_of_the_whole_log(plain, roles, case):
    table = plain.with_columns(**SETTLED_BY_ONE_PART[case])
    assert_same(bv.Episodes.from_frame(table, **roles, part_rows=300), bv.Episodes.from_frame(table, **roles))


FAULTS = {
    "short episodes": (lambda t: t.filter(~LATE | (STEP < 2)), {}),
    "horizon": (lambda t: t, {"horizon": 4}),
    "missing values": (lambda t: t.with_columns(w0=pl.when(EPISODE % 400 != 399).then("w0")), {}),
    "missing id": (lambda t: t.with_columns(episode=pl.when(EPISODE % 400 != 399).then(EPISODE)), {}),
    "missing step": (lambda t: t.with_columns(step=pl.when(EPISODE % 400 != 399).then(STEP)), {}),
    "far repeat": (lambda t: pl.concat([t, t.head(1)]), {}),
    "gap": (lambda t: t.with_columns(STEP * (1 + LATE)), {}),
    "one cluster": (lambda t: t.with_columns(site=1), {"cluster": "site"}),
    "row number": (
        lambda t: t.with_columns(pl.col("reward") / (EPISODE != 850)),
        {"episode": None, "step": None},
    ),
    "stray word": (lambda t: t.with_columns(s0=pl.when(LATE).then(pl.lit("?")).otherwise("s0")), {}),
    "levels": (lambda t: t.with_columns(s0=EPISODE // 5), {"categorical": "s0"}),
    "actions": (lambda t: t.with_columns(action=EPISODE // 10), {}),
    "no rows": (lambda t: t.clear(), {}),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_faults_are_reported_as_in_memory(plain, roles, fault):
    spoil, options = FAULTS[fault]
    with pytest.raises(bv.BridgevalError) as whole:
        bv.Episodes.from_frame(spoil(plain), **roles | options)
    with pytest.raises(whole.type, match=f"^{re.escape(str(whole.value))}$"):
        bv.Episodes.from_frame(spoil(plain), **roles | options, part_rows=300)


def test_ids_that_restart_in_each_cluster_are_refused(plain, roles):
    table = plain.with_columns(site=EPISODE // 300, episode=EPISODE % 300)
    with pytest.raises(bv.DataError, match="changes within an episode, at episode = 0"):
        bv.Episodes.from_frame(table, **roles, cluster="site", part_rows=300)


@pytest.mark.parametrize("size", [0, 1, 2, 7, 1000, 30_000, 30_001])
def test_medians_are_exact(size):
    rng = np.random.default_rng(size)
    columns = [rng.standard_cauchy(size), rng.integers(-2, 2, size) * 1.0, -rng.random(size) * 1e-300]
    for column in [*columns, np.sort(columns[0])]:
        parts = Shards(np.split(column, [size // 7, size // 2]))
        assert median(parts) == (np.median(column) if size else 0)


def test_temporary_files_are_private_and_go_with_the_log(plain, roles, tmp_path):
    log = bv.Episodes.from_frame(plain, **roles, part_rows=1000, scratch=tmp_path)
    (folder,) = tmp_path.iterdir()
    assert folder.stat().st_mode & 0o077 == 0
    assert len(list(folder.iterdir())) == len(log.parts.handles) == 3
    del log
    gc.collect()
    assert not list(tmp_path.iterdir())
    with pytest.raises(bv.FileError, match="Set scratch"):
        bv.Episodes.from_frame(plain, **roles, part_rows=1000, scratch=tmp_path / "absent")


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"action": pl.col("reward")}, {}, "at most 50"),
        ({"episode": 0, "step": pl.int_range(pl.len())}, {}, "limit of 10,000"),
        ({f"x{i}": False for i in range(999)}, {"state": [f"x{i}" for i in range(999)]}, "limit is 1,000"),
        ({}, {"state": "absent"}, "no column"),
        ({}, {"missing": "guess"}, "missing cannot be"),
    ],
)
def test_limits_are_refused_before_the_pass(plain, roles, monkeypatch, change, options, message):
    monkeypatch.delattr("bridgeval.partitioned.loading.regroup")
    with pytest.raises(bv.BridgevalError, match=message):
        bv.Episodes.from_frame(
            pl.concat([plain] * 4).with_columns(**change), **roles | options, part_rows=3000
        )


@pytest.fixture
def folder(plain, tmp_path):
    plain.write_parquet(tmp_path / "log", partition_by=["step", "action"])
    for file in (tmp_path / "log").rglob("*.parquet"):
        pl.read_parquet(file).drop("step", "action", strict=False).write_parquet(file)
    (tmp_path / "log" / "_SUCCESS").touch()
    return tmp_path / "log"


def test_hive_folder_with_each_episode_in_several_files(plain, roles, folder):
    parted = bv.Episodes.from_parquet(folder, **roles, part_rows=500)
    whole = bv.read_table(folder)
    assert whole.select(plain.columns).sort("episode", "step").equals(plain)
    assert_same(parted, bv.Episodes.from_frame(whole, **roles))


def test_files_count_in_the_order_of_their_numbers_and_may_differ_in_type(tmp_path):
    pieces = {
        "id=7/part-2": {"x": [1], "y": [float("nan")]},
        "id=7/part-10": {"y": ["a"], "x": [2.5]},
        "id=a%20[1]/part": {"x": [3]},
        "id=007/part": {"x": [0]},
        "id=__HIVE_DEFAULT_PARTITION__/part": {"x": [4]},
    }
    for name, columns in pieces.items():
        pl.DataFrame(columns).write_parquet(tmp_path / name, mkdir=True)
    assert set(bv.read_table(tmp_path).rows()) == {
        (0, None, "007"), (1, None, "7"), (2.5, "a", "7"), (3, None, "a [1]"), (4, None, None),
    }  # fmt: skip
    assert bv.read_table(tmp_path / "id=7")["x"].to_list() == [1, 2.5]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("more.csv", b"a,b\n1,2\n", "more.csv: it is not a Parquet file"),
        ("cut.parquet", b"PAR1 and no more", "cut.parquet: it is damaged"),
        ("_delta_log", b"", "Delta table"),
    ],
)
def test_a_folder_is_never_read_in_part(roles, folder, name, content, message):
    (folder / name).write_bytes(content)
    with pytest.raises(bv.FileError, match=message):
        bv.Episodes.from_parquet(folder, **roles)


def test_a_shuffle_of_many_pieces_needs_few_open_files(awkward, roles):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    spare = len(os.listdir("/dev/fd")) + os.cpu_count() + 8
    resource.setrlimit(resource.RLIMIT_NOFILE, (spare, limits[1]))
    try:
        assert len(bv.Episodes.from_frame(awkward, **roles, **UNEVEN, part_rows=150)) == 1500
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
