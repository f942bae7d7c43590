"""A private folder for a log's rows, which is removed however the process ends."""

import os
import shutil
import subprocess
import sys
import weakref
from pathlib import Path
from tempfile import mkdtemp

from ..core.errors import FileError

# A closed terminal or a kill runs none of Python's cleanup, and a library must leave the program's signals
# alone. So a second process waits for its standard input to close, as it does when this one ends.
_CLEANER = """
import os, signal, sys
signal.signal(signal.SIGTERM, signal.SIG_IGN)  # job schedulers send it to all of a job's processes
import shutil
os.read(0, 1)
shutil.rmtree(sys.argv[1], ignore_errors=True)
"""


class ScratchFolder:
    """Only its owner can read it. It lasts until `remove`, or until nothing refers to this object."""

    def __init__(self, scratch: str | os.PathLike[str] | None) -> None:
        if scratch is None and "TMPDIR" not in os.environ and os.path.isdir("/var/tmp"):
            scratch = "/var/tmp"  # many systems keep /tmp in memory
        parent = None if scratch is None else os.path.abspath(os.path.expanduser(scratch))
        try:
            self.path = Path(mkdtemp(prefix="bridgeval-", dir=parent))
        except OSError as error:
            raise no_room(parent, error) from error
        cleaner = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _CLEANER, self.path],
            stdin=subprocess.PIPE,
            # Away from the terminal, on POSIX and on Windows, so that it outlives it.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self.remove = weakref.finalize(self, _remove, self.path, cleaner, os.getpid())


def _remove(folder: Path, cleaner: "subprocess.Popen[bytes]", owner: int) -> None:
    if os.getpid() == owner:  # a fork inherits the finalizer, but not the folder
        shutil.rmtree(folder, ignore_errors=True)
        with cleaner:
            cleaner.kill()


def no_room(folder: object, error: OSError) -> FileError:
    return FileError(
        f"Cannot keep temporary files in {folder or 'the temporary folder'}: {error.strerror or error}. "
        "Set scratch to a folder with room for four times the uncompressed log."
    )
