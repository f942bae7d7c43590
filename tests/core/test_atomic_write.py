import os
from unittest.mock import Mock

import pytest

import bridgeval as bv
from bridgeval.core.writing import atomic_write


def test_success_replaces_the_file(tmp_path):
    path = tmp_path / "out.txt"
    path.write_text("old")
    with atomic_write(path) as draft:
        draft.write_text("new")
        assert path.read_text() == "old"
    assert path.read_text() == "new"
    assert list(tmp_path.iterdir()) == [path]


def test_an_interruption_leaves_nothing(tmp_path):
    def write():
        with atomic_write(tmp_path / "out.txt") as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["absent/out.txt", "."])
def test_an_unusable_path_is_a_file_error(tmp_path, name):
    with pytest.raises(bv.FileError, match="Cannot write"), atomic_write(tmp_path / name):
        pass


def write(path, text="new"):
    with atomic_write(path) as draft:
        draft.write_text(text)
        return draft.stat().st_mode & 0o777


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666])
def test_a_rewritten_file_keeps_its_mode_and_its_draft_is_private(tmp_path, mode):
    (path := tmp_path / "out.txt").touch()
    path.chmod(mode)
    os.utime(path, (0, 0))
    (link := tmp_path / "link.txt").symlink_to(path)
    assert write(link) == 0o600
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", mode)
    assert path.stat().st_mtime > 0


def test_a_new_file_is_made_in_its_folder_as_any_other_is(tmp_path):
    (tmp_path / "usual.txt").touch()
    with atomic_write(tmp_path / "out.txt") as draft:
        assert draft.parent == tmp_path  # on Windows, that decides who may read it
    assert (tmp_path / "out.txt").stat().st_mode == (tmp_path / "usual.txt").stat().st_mode


@pytest.mark.skipif(os.geteuid() != 0, reason="only an administrator can give a file away")
@pytest.mark.parametrize(("allowed", "expected"), [(True, (12, 34, 0o660)), (False, (0, 0, 0o600))])
def test_a_groups_rights_stay_with_that_group(tmp_path, monkeypatch, allowed, expected):
    (path := tmp_path / "out.txt").touch()
    path.chmod(0o660)
    os.chown(path, 12, 34)
    if not allowed:
        monkeypatch.setattr(os, "chown", Mock(side_effect=PermissionError))
    write(path)
    assert (path.stat().st_uid, path.stat().st_gid, path.stat().st_mode & 0o777) == expected


def test_a_read_only_file_is_not_replaced(tmp_path):
    (path := tmp_path / "out.txt").write_text("old")
    path.chmod(0o444)
    with pytest.raises(bv.FileError, match="read-only"):
        write(path)
    assert path.read_text() == "old"


def test_the_library_never_writes_over_a_log_that_it_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    world = bv.simulate.WORLDS["linear"]
    world.table(300, 2).write_csv("log.csv")
    world.table(300, 2).write_parquet("folder", partition_by="step")
    log = bv.Episodes.from_parquet("folder", **world.roles)
    result = bv.evaluate(log, world.policy, method="2sls")
    with pytest.raises(bv.FileError, match="inside the folder of a log"):
        result.save("folder/step=0/fit.npz")
    table = bv.read_table("log.csv")
    for output in (result.to_csv, result.to_json, lambda path: bv.write_report(path, log, world.policy)):
        with pytest.raises(bv.FileError, match="the file of a log"):
            output(tmp_path / "log.csv")
    assert bv.read_table("log.csv").equals(table)

    for _ in range(2):  # an output that is read back is no log
        result.to_csv("answer.csv")
        assert bv.read_table("answer.csv")["value"][0] == pytest.approx(result.value)
