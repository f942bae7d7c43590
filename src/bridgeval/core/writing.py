"""Writing a file so that it appears whole or not at all, keeps its access, and never replaces a log."""

import ctypes
import os
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex

from .errors import FileError
from .places import lies_in, resolve

# A frame does not remember its file, so the process does.
_logs: set[Path] = set()
_outputs: set[Path] = set()


def protect_log(path: str | os.PathLike[str]) -> None:
    """From now on, refuse to write over this file or into this folder, unless it is an output of ours."""
    if (log := resolve(path)) not in _outputs:
        _logs.add(log)


def check_output(path: str | os.PathLike[str]) -> Path:
    """Refuse a path that must not or cannot be written. Gives the file that it leads to."""
    target = resolve(path)  # a symbolic link is written through, and not replaced
    for log in _logs.copy():
        if os.path.exists(log) and lies_in(target, log):
            relation = "inside the folder of" if log.is_dir() else "the file of"
            raise FileError(f"Cannot write {path}: it is {relation} a log that was read. Give another path.")
    with _explained(path):
        if not target.parent.is_dir():
            raise FileError(f"Cannot write {path}: there is no folder {target.parent}. Create it first.")
        if not os.access(target.parent, os.W_OK):
            raise FileError(f"Cannot write {path}: its folder is read-only. Give another path.")
        if target.exists():
            if not target.is_file():
                raise FileError(f"Cannot write {path}: it is a folder or a device. Give the name of a file.")
            # An administrator may write to any file, so the mode is asked too.
            if not (os.access(target, os.W_OK) and target.stat().st_mode & 0o222):
                raise FileError(f"Cannot write {path}: it is read-only. Allow writing, or give another path.")
    return target


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty file with the same suffix, which replaces `path` if the block succeeds."""
    target = check_output(path)
    # Beside the target, it is on the same file system, and inherits the access that the folder gives.
    draft = target.with_name(f".writing-{token_hex(8)}{Path(path).suffix}")
    with _explained(path):
        try:
            draft.touch(0o600 if target.exists() else 0o666, exist_ok=False)
            yield draft
            if target.exists():
                _replace_keeping_access(draft, target)
            else:
                draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    _logs.discard(target)
    _outputs.add(target)


def _replace_keeping_access(draft: Path, target: Path) -> None:
    if sys.platform == "win32":
        # Unlike a rename, this keeps the target's access list.
        if not ctypes.windll.kernel32.ReplaceFileW(str(target), str(draft), None, 0, None, None):
            raise ctypes.WinError()
    else:
        old = target.stat()
        for owner, group in (-1, old.st_gid), (old.st_uid, -1):
            with suppress(OSError):  # it takes a member of the group, and an administrator
                os.chown(draft, owner, group)
        with suppress(OSError):  # some file systems have no modes; on any other, the draft stays private
            shutil.copystat(target, draft)  # on Linux, with the access list
            os.utime(draft)
            if draft.stat().st_gid != old.st_gid:  # the old group's rights are not for another
                draft.chmod(stat.S_IMODE(old.st_mode) & ~stat.S_IRWXG)
        draft.replace(target)


@contextmanager
def _explained(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FileError(
            f"Cannot write {path}: {error.strerror or error}. Check that its folder is writable and has room."
        ) from error
