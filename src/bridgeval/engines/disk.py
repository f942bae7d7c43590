"""Holding parts in temporary files, so that only the part in use takes memory."""

import mmap
import os
import pickle
import weakref
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from copy import deepcopy
from functools import reduce
from io import BytesIO
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import numpy as np
import polars as pl

from ..core.errors import FileError
from ..core.parallel import each
from ..core.shards import Calls, Engine, add

_Value = TypeVar("_Value")

_ALIGNMENT = 64
# Parts with less data than this have too few blocks of rows to occupy the cores, so they run side by side.
_SMALL_BYTES = 2**23


class DiskEngine(Engine):
    """Keeps each value in a file of a private folder, for as long as its handle lives."""

    def __init__(self, scratch: str | os.PathLike[str] | None = None) -> None:
        self._folder, self._numbers = private_folder(scratch), count()
        weakref.finalize(self, self._folder.cleanup)

    def apply(self, function: Callable[..., Any], calls: Calls) -> list[Any]:
        return list(_run(function, calls, self._store))

    def gather(self, function: Callable[..., _Value], calls: Calls) -> Iterable[_Value]:
        return _run(function, calls, deepcopy)  # a view would keep its whole file open

    def total(self, function: Callable[..., _Value], calls: Calls) -> _Value:
        result: _Value = reduce(add, _run(function, calls, lambda value: value))
        return result

    def split(self, function: Callable[..., Sequence[Any]], counts: Sequence[int], calls: Calls) -> Calls:
        return list(_run(function, calls, lambda values: [self._store(value) for value in values]))

    def _store(self, value: Any) -> "_Stored":
        try:
            return _Stored(value, Path(self._folder.name, str(next(self._numbers))))
        except OSError as error:
            raise _no_room(self._folder.name, error) from error


def private_folder(scratch: str | os.PathLike[str] | None) -> TemporaryDirectory[str]:
    """A temporary folder on disk that only its owner can read."""
    if scratch is None and "TMPDIR" not in os.environ and os.path.isdir("/var/tmp"):
        scratch = "/var/tmp"  # many systems keep /tmp in memory
    parent = None if scratch is None else os.path.abspath(os.path.expanduser(scratch))
    try:
        return TemporaryDirectory(prefix="bridgeval-", dir=parent, ignore_cleanup_errors=True)
    except OSError as error:
        raise _no_room(parent, error) from error


def _run(function: Callable[..., Any], calls: Calls, finish: Callable[[Any], Any]) -> Iterable[Any]:
    def run(call: Sequence[Any]) -> Any:
        return finish(function(*(held.load() if isinstance(held, _Stored) else held for held in call)))

    sizes = (sum(held.size for held in call if isinstance(held, _Stored)) for call in calls)
    return each(run, calls) if all(size < _SMALL_BYTES for size in sizes) else map(run, calls)


def _no_room(folder: object, error: OSError) -> FileError:
    return FileError(
        f"Cannot keep temporary files in {folder or 'the temporary folder'}: {error.strerror or error}. "
        "Set scratch to a folder with room for four times the uncompressed log."
    )


class _Stored:
    """A pickle whose arrays follow it in the file, where they are mapped into memory and not read."""

    def __init__(self, value: Any, path: Path) -> None:
        self._path = path
        weakref.finalize(self, _remove, path).atexit = False  # on exit the whole folder goes
        stream, buffers = BytesIO(), list[pickle.PickleBuffer]()
        _Pickler(stream, protocol=5, buffer_callback=buffers.append).dump(value)
        self._spans = []
        with path.open("wb") as file:
            for data in (stream.getbuffer(), *(buffer.raw() for buffer in buffers)):
                file.write(bytes(-file.tell() % _ALIGNMENT))
                self._spans.append(slice(file.tell(), file.tell() + data.nbytes))
                file.write(data)
            self.size = file.tell()

    def load(self) -> Any:
        with self._path.open("rb") as file:
            mapped = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        head, *buffers = (mapped[span] for span in self._spans)
        return pickle.loads(head, buffers=buffers)


def _remove(path: Path) -> None:
    with suppress(OSError):  # Windows keeps a file that is still mapped
        path.unlink()


class _Pickler(pickle.Pickler):
    """Turns into plain buffers the arrays and columns that would otherwise be copied on every load."""

    def reducer_override(self, value: Any) -> Any:
        if type(value) is np.ndarray and not value.flags.forc:
            return value.copy(order="K").__reduce_ex__(5)
        if isinstance(value, pl.DataFrame):
            return pl.DataFrame, (value.get_columns(),)
        if isinstance(value, pl.Series) and value.dtype in (pl.Float64, pl.Int64) and not value.has_nulls():
            return pl.Series, (value.name, value.to_numpy())
        return NotImplemented
