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
