import numpy as np
import polars as pl
import pytest
from scipy import stats

import bridgeval as bv
from bridgeval.core.shards import fetch
from bridgeval.episodes.sampling import draw_episodes, draw_keys

ROLES = {"action": "a", "reward": "r", "state": ["s", "ward"], "reward_proxy": "w", "action_proxy": "z"}
PANEL = ROLES | {"episode": "id", "step": "t"}


def decisions(count=1200, discrete=False):
    rng = np.random.default_rng(0)
    numbers = {name: rng.integers(0, 2, count) if discrete else rng.normal(size=count) for name in "swzr"}
    labels = {"a": rng.choice(["x", "y"], count), "ward": rng.choice(["er", "icu", "other"], count)}
    return pl.DataFrame(numbers | labels | {"tag": np.arange(count), "site": rng.integers(0, 40, count)})


def panel():
    table = decisions().with_columns(id=pl.col("tag") // 3, t=pl.col("tag") % 3, site=pl.col("tag") // 30)
    return table.filter(pl.col("t") <= pl.col("id") % 4)


def keys_by_tag(log, seed=0):
    """The episode's, the cluster's and the first row's key, in the order of the rows' tags."""
    parts = zip(fetch(log.parts), fetch(draw_keys(log, seed)), strict=True)
    found = np.hstack([[p.rows(0)["tag"], k.episode, k.unit, k.of_rows(slice(None), 0)] for p, k in parts])
    return found[1:, found[0].argsort()]


def disguised(table):
    """The same log in another order, with other units and names, a constant and a copy."""
    return table.sample(fraction=1, shuffle=True, seed=1).with_columns(
        s=1e4 - 37.1 * pl.col("s"),
        r=1e-7 * pl.col("r") + 1e-6,
        a=pl.col("a").replace({"x": "z"}),
        copy=pl.col("w"),
        constant=0.1,
    )


DISGUISED = {"state": ["ward", "constant", "s"], "reward_proxy": ["w", "copy"]}


@pytest.mark.parametrize("part_rows", [None, 250])
@pytest.mark.parametrize("cluster", [None, "site"])
@pytest.mark.parametrize(("table", "roles"), [(decisions(), ROLES), (panel(), PANEL)])
def test_keys_ignore_order_units_and_parts(table, roles, cluster, part_rows):
    plain = bv.Episodes.from_frame(table, **roles, cluster=cluster, short_episodes="ended")
    other = bv.Episodes.from_frame(
        disguised(table), **roles | DISGUISED, cluster=cluster, short_episodes="ended", part_rows=part_rows
    )
    np.testing.assert_array_equal(keys_by_tag(other), keys_by_tag(plain))


@pytest.mark.parametrize("cluster", [None, "site"])
def test_identical_rows_get_different_keys_and_only_change_places(cluster):
    table = decisions(discrete=True)
    kinds = table.select(pl.struct(*"swzra", "ward", cluster or pl.lit(0)).rank("dense")).to_series()
    plain = keys_by_tag(bv.Episodes.from_frame(table, **ROLES, cluster=cluster))[0]
    other = bv.Episodes.from_frame(disguised(table), **ROLES | DISGUISED, cluster=cluster, part_rows=250)
    assert len(set(plain)) == len(table)
    assert set(zip(kinds, keys_by_tag(other)[0], strict=True)) == set(zip(kinds, plain, strict=True))


def test_a_wide_table_without_ids_can_be_reordered():
    wide = decisions().with_columns(a_1="a", a_2="a", r_1="r", r_2="z", s_1="s", s_2="w").drop(*"ars")
    logs = [bv.Episodes.from_wide(t, action="a", reward="r", state="s") for t in (wide, wide.reverse())]
    plain, other = (fetch(draw_keys(log, 0))[0].episode for log in logs)
    np.testing.assert_array_equal(other[::-1], plain)


@pytest.mark.parametrize("ids", [None, pl.col("tag"), pl.format("a-long-patient-number-{}", "tag")])
def test_keys_are_uniform_and_unrelated(ids):
    table = decisions().with_columns(id=ids)
    log = bv.Episodes.from_frame(table, **ROLES, episode=None if ids is None else "id")
    (own, _, rows), (reseeded, *_) = keys_by_tag(log), keys_by_tag(log, seed=1)
    assert min(stats.kstest(keys, "uniform").pvalue for keys in (own, rows, reseeded)) > 0.001
    others = [rows, reseeded, np.roll(own, 1), table["r"], table["r"].abs()]
    assert np.abs(np.corrcoef([own, *others])[0, 1:]).max() < 0.1


@pytest.mark.parametrize("dtype", [pl.String, pl.Float64, pl.UInt16])
def test_the_type_of_the_ids_does_not_matter(dtype):
    tables = decisions().with_columns(id="tag"), decisions().with_columns(id=pl.col("tag").cast(dtype))
    np.testing.assert_array_equal(
        *(keys_by_tag(bv.Episodes.from_frame(table, **ROLES, episode="id")) for table in tables)
    )


@pytest.mark.parametrize("state", ["s", ["s", "site"]])
def test_a_cluster_has_one_key(state):
    table = decisions().with_columns(site=pl.format("site {}", pl.col("site") ** 5))
    log = bv.Episodes.from_frame(table, **ROLES | {"state": state}, cluster="site", part_rows=250)
    units = keys_by_tag(log)[1]
    assert len(set(units)) == len(set(zip(table["site"], units, strict=True))) == 40


def test_a_sample_holds_the_logs_own_episodes():
    roles = PANEL | {"cluster": "site", "short_episodes": "ended"}
    sample = draw_episodes(bv.Episodes.from_frame(panel(), **roles, part_rows=300), 100, seed=0)
    expected = bv.Episodes.from_frame(panel().filter(pl.col("id").is_in(sample.ids.to_list())), **roles)
    assert 70 < len(sample) < 130
    np.testing.assert_array_equal(sample.clusters, expected.clusters)
    for step in range(3):
        assert sample.rows(step).equals(expected.rows(step).select(sample.rows(step).columns))
    assert 0.35 < fetch(draw_keys(sample, 0))[0].episode.mean() < 0.65
