"""A saved result comes back identical, and a bad file gets a clear error."""

import json
import pickle
import zipfile
from datetime import date

import numpy as np
import polars as pl
import pytest
from estimator_logs import ALWAYS, METHODS, decisions, evaluate, read, simulated

import bridgeval as bv

LOG = simulated("curved", 400, 2).with_columns(pl.col("s0").exp(), s2=pl.format("é{}", pl.col("episode") % 3))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.result"


@pytest.fixture(scope="module")
def result():
    return evaluate(decisions(200), ALWAYS["one"])


@pytest.fixture
def saved(result, path):
    result.save(path)
    return path


def assert_identical(loaded, original, rows):
    assert loaded.summary() == original.summary()
    assert loaded.to_dict(0.8) == original.to_dict(0.8)
    assert loaded.settings == original.settings
    np.testing.assert_array_equal(loaded.scores, original.scores)
    for back, bridge in zip(loaded.bridges, original.bridges, strict=True):
        np.testing.assert_array_equal(back.q(rows), bridge.q(rows))
        np.testing.assert_array_equal(back.v(rows), bridge.v(rows))


def rewrite(path, change):
    """Let `change` edit the JSON entry and the arrays, in an archive that stays well formed."""
    with np.load(path) as archive:
        arrays = dict(archive)
    contents = json.loads(arrays.pop("contents").tobytes())
    change(contents, arrays)
    with path.open("wb") as file:
        np.savez(file, contents=np.frombuffer(json.dumps(contents).encode(), np.uint8), **arrays)


@pytest.mark.parametrize(
    "options",
    [
        *({"method": method} for method in METHODS),
        {"bridge_space": bv.Matern(2.0, 1.5), "instrument_space": "polynomial", "seed": np.int64(3)},
        {"bridge_space": "linear", "discount": 0.9, "reward_range": (-np.inf, 500)},
        {"method": "paper", "bridge_space": "linear", "landmarks": "all"},
    ],
    ids=str,
)
def test_round_trip(path, options):
    original = evaluate(LOG, **options)
    original.save(path)
    assert list(path.parent.iterdir()) == [path]
    assert_identical(bv.load(path), original, LOG)
    bv.load(path).save(path)
    assert_identical(bv.load(path), original, LOG)


@pytest.mark.parametrize("labels", [("low", "high"), (False, True), (0.5, 1.0), (date.min, date.max)])
def test_round_trip_keeps_action_labels(path, labels):
    table = decisions(200).with_columns(pl.col("action").replace_strict(dict(enumerate(labels))))
    original = evaluate(table, bv.Policy.always(labels[1]).with_epsilon(0.1))
    original.save(path)
    assert_identical(bv.load(path), original, table)
    np.testing.assert_array_equal(*(r.bridges[0].q(table, labels[0]) for r in (bv.load(path), original)))


def test_round_trip_keeps_obstacles_and_notes(path):
    table = decisions(300).with_columns(z0=0, s1=pl.when(pl.col("s1") < 1).then("s1"))
    original = bv.evaluate(read(table, missing="indicator"), bv.Policy.from_rule("1 if s0 > 0 else 0"))
    assert original.obstacles
    assert original.notes
    original.save(path)
    assert_identical(bv.load(path), original, table)


def test_a_function_policy_is_passed_again(path):
    policy = bv.Policy.from_callable(lambda rows: (rows["s1"] > 0).astype(int))
    original = evaluate(LOG, policy)
    original.save(path)
    bridge = bv.load(path).bridges[1]
    np.testing.assert_array_equal(bridge.v(LOG, policy), original.bridges[1].v(LOG))
    with pytest.raises(bv.PolicyError, match=r"v\(frame, policy\)"):
        bridge.v(LOG)


@pytest.mark.parametrize("role", ["bridge_space", "instrument_space"])
def test_a_feature_map_is_refused_and_the_old_file_kept(saved, role):
    before = saved.read_bytes()
    with pytest.raises(bv.FileError, match="your own feature map"):
        evaluate(LOG, **{role: np.tanh}).save(saved)
    assert saved.read_bytes() == before


def test_a_failed_write_keeps_the_old_file(saved, result, monkeypatch):
    def fill_disk(file, **arrays):
        file.write(b"PK")
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(np, "savez", fill_disk)
    with pytest.raises(bv.FileError, match="No space left"):
        result.save(saved)
    assert list(saved.parent.iterdir()) == [saved]
    assert saved.read_bytes() == before


def test_bad_paths(result, tmp_path):
    for path in (tmp_path, tmp_path / "absent" / "fit"):
        with pytest.raises(bv.FileError, match="Cannot write"):
            result.save(path)
        with pytest.raises(bv.FileError, match="Cannot read"):
            bv.load(path)


def test_nothing_is_pickled_or_unpickled(saved, monkeypatch):
    with np.load(saved, allow_pickle=False) as archive:
        assert {array.dtype.kind for array in archive.values()} <= set("biuf")
    rewrite(saved, lambda _, arrays: arrays.update(array0=np.array([{}], object)))
    monkeypatch.setattr(pickle, "load", lambda *_, **__: pytest.fail("unpickled"))
    with pytest.raises(bv.FileError, match="damaged"):
        bv.load(saved)


def test_truncated_files(saved):
    whole = saved.read_bytes()
    for size in np.linspace(0, len(whole) - 1, 40, dtype=int):
        saved.write_bytes(whole[:size])
        with pytest.raises(bv.FileError, match="damaged"):
            bv.load(saved)


def test_a_flipped_bit_is_refused_unless_it_changes_nothing(path):
    # Arrays longer than one read of the archive are the ones whose checksum a reader can miss.
    table = decisions(1200)
    original = evaluate(table, ALWAYS["one"])
    original.save(path)
    whole, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    shape = whole.index(b"(1200,)")
    flips = [(shape + 2, 1), *zip(rng.integers(len(whole), size=200), rng.integers(8, size=200), strict=True)]
    for place, bit in flips:
        damaged = bytearray(whole)
        damaged[place] ^= 1 << bit
        path.write_bytes(damaged)
        try:
            loaded = bv.load(path)
        except bv.FileError:
            refused += 1
        else:
            assert_identical(loaded, original, table.head(5))
    assert refused > 150


def test_foreign_files(path):
    def other_archive(file):
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr("contents", "chapter 1")

    for write in (
        lambda file: file.write(b"value,stderr\n1,2\n"),
        lambda file: pickle.dump({"value": 1}, file),
        lambda file: np.save(file, np.ones(3)),
        lambda file: np.savez(file, weights=np.ones(3)),
        lambda file: np.savez(file, contents=np.frombuffer(b"[1]", np.uint8)),
        other_archive,
    ):
        with path.open("wb") as file:
            write(file)
        with pytest.raises(bv.FileError, match="not a saved bridgeval result"):
            bv.load(path)


@pytest.mark.parametrize(
    "change",
    [
        lambda contents, _: contents["result"].update(part="Path"),
        lambda contents, _: contents["result"]["fields"].pop("value"),
        lambda contents, _: contents.update(result=1),
        lambda contents, _: contents.update(schema=[]),
        lambda contents, _: contents.update(policy={"kind": "oracle"}),
        lambda _, arrays: arrays.pop("array1"),
    ],
    ids=["unknown part", "missing field", "no result", "no schema", "unknown policy", "missing array"],
)
def test_well_formed_archive_with_wrong_contents(saved, change):
    rewrite(saved, change)
    with pytest.raises(bv.FileError, match="damaged"):
        bv.load(saved)


def test_newer_format(saved):
    rewrite(saved, lambda contents, _: contents.update(bridgeval_format=99, result=None))
    with pytest.raises(bv.FileError, match=r"format 99.*Upgrade"):
        bv.load(saved)
