"""Holding parts in temporary files, so that only the part in use takes memory.

A log can be pickled for another process of this machine. The copy borrows the files, and never removes them.
"""

import os
import pickle
import weakref
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from copy import deepcopy
from functools import reduce
from pathlib import Path
from typing import Any, Self, TypeVar
from uuid import uuid4

from ..core.errors import BridgevalError, FileError
from ..core.parallel import each
from ..core.shards import Calls, Engine, add
from .scratch import ScratchFolder, no_room

_Value = TypeVar("_Value")

# Parts with less data than this have too few blocks of rows to occupy the cores, so they run side by side.
_SMALL_BYTES = 2**23
# The processes that have made an engine. Only a fork inherits this, and so finds another process in it.
_makers: set[int] = set()


class DiskEngine(Engine):
    """Keeps each value in a file of a private folder, for as long as its handle lives."""

    def __init__(self, scratch: str | os.PathLike[str] | None = None) -> None:
        _makers.add(os.getpid())
        self._owned = ScratchFolder(scratch)
        self._folder = self._owned.path

    def __getstate__(self) -> dict[str, Any]:
        return {"_folder": self._folder}

    def __deepcopy__(self, _: object) -> Self:
        return self

    def apply(self, function: Callable[..., Any], calls: Calls) -> list[Any]:
        return list(_run(function, calls, self._store))

    def gather(self, function: Callable[..., _Value], calls: Calls) -> Iterable[_Value]:
        return _run(function, calls, deepcopy)  # a view would keep its whole part in memory

    def total(self, function: Callable[..., _Value], calls: Calls) -> _Value:
        result: _Value = reduce(add, _run(function, calls, lambda value: value))
        return result

    def split(self, function: Callable[..., Sequence[Any]], counts: Sequence[int], calls: Calls) -> Calls:
        return list(_run(function, calls, lambda values: [self._store(value) for value in values]))

    def _store(self, value: Any) -> "_Stored":
        try:
            return _Stored(value, self._folder / uuid4().hex)  # other processes may write here too
        except OSError as error:
            raise no_room(self._folder, error) from error


def _run(function: Callable[..., Any], calls: Calls, finish: Callable[[Any], Any]) -> Iterable[Any]:
    if _makers - {os.getpid()}:
        raise BridgevalError(
            "A log in parts cannot be used in a forked process, where polars would hang. Use joblib, "
            'threads, or multiprocessing.get_context("spawn").'
        )

    def run(call: Sequence[Any]) -> Any:
        arguments = [held.load() if isinstance(held, _Stored) else held for held in call]
        return finish(function(*arguments))

    sizes = (sum(held.size for held in call if isinstance(held, _Stored)) for call in calls)
    return each(run, calls) if all(size < _SMALL_BYTES for size in sizes) else map(run, calls)


class _Stored:
    """A value that is pickled in a file."""

    def __init__(self, value: Any, path: Path) -> None:
        self._path = path
        weakref.finalize(self, _remove, path, os.getpid()).atexit = False  # on exit the whole folder goes
        with path.open("wb") as file:
            pickle.dump(value, file, protocol=5)
            self.size = file.tell()

    def __deepcopy__(self, _: object) -> Self:
        return self

    def load(self) -> Any:
        try:
            with self._path.open("rb") as file:
                return pickle.load(file)
        except FileNotFoundError as error:
            raise FileError(
                f"This log's temporary files in {self._path.parent} are gone. They last only while the "
                "process that read the log keeps it. Read the log again."
            ) from error


def _remove(path: Path, owner: int) -> None:
    if os.getpid() == owner:  # a fork inherits the finalizer, but not the file
        with suppress(OSError):
            path.unlink()
