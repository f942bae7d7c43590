"""Holding parts on the workers of a Dask cluster.

Every value is the result of a task and none is scattered, so the scheduler can recompute what a worker loses.
"""

import os
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import cache, partial, reduce
from importlib import import_module
from itertools import groupby, islice
from operator import getitem, itemgetter
from typing import Any, Self, TypeVar
from uuid import uuid4

import cloudpickle  # type: ignore[import-untyped]
import numpy as np
import polars as pl
from dask.sizeof import sizeof
from distributed import Client, Future, KilledWorker
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from ..core.errors import BridgevalError, SettingsError
from ..core.process import ignoring_warnings
from ..core.shards import Calls, Engine, add

_Value = TypeVar("_Value")

_FAN_IN = 8
_PATIENCE_SECONDS = 60
_GONE = "The Dask cluster that held the log was closed, restarted or lost. Connect and read the log again."


class DaskEngine(Engine):
    def __init__(self, client: Any) -> None:
        if not isinstance(client, Client) or client.status != "running":
            raise SettingsError(f"client must be an open distributed.Client, not {client!r}.")
        self._connection, self._process = client, os.getpid()
        try:
            self._client.wait_for_workers(1, timeout=_PATIENCE_SECONDS)
        except TimeoutError:
            raise SettingsError("The Dask cluster has no workers. Start some, and try again.") from None

    def __getstate__(self) -> dict[str, Any]:
        return {"_process": None}  # a connection cannot be pickled, and the copy says so when it is used

    def __deepcopy__(self, _: object) -> Self:
        return self

    @property
    def _client(self) -> Any:
        if self._process != os.getpid():
            raise BridgevalError(
                "A log on a Dask cluster can be used only by the process that read it. Read it again in this "
                "one, run the calls in threads, or give all the policies to compare."
            )
        return self._connection

    def slots(self) -> int:
        return int(sum(self._client.nthreads().values()))

    def partitions(self, frame: Any) -> list[Any]:
        """Handles of a Dask DataFrame's pandas frames."""
        return self._finish(self._client.compute(frame.to_delayed()))

    def apply(self, function: Callable[..., Any], calls: Calls) -> list[Any]:
        return self._finish(self._submit(function, calls))

    def spread(self, function: Callable[..., Any], calls: Calls) -> list[Any]:
        # Neighbouring parts share a worker, so that the first level of a sum stays on it.
        slots = [worker for worker, count in sorted(self._client.nthreads().items()) for _ in range(count)]
        homes = [slots[index * len(slots) // len(calls)] if slots else None for index in range(len(calls))]
        futures = []
        for home, group in groupby(zip(homes, calls, strict=True), key=itemgetter(0)):
            futures += self._submit(
                function, [call for _, call in group], workers=home, allow_other_workers=bool(home)
            )
        return self._finish(futures)

    def gather(self, function: Callable[..., _Value], calls: Calls) -> Iterable[_Value]:
        return self._fetch(self._submit(function, calls))

    def total(self, function: Callable[..., _Value], calls: Calls) -> _Value:
        # The tree's shape depends on the number of parts alone, and so does the rounding.
        futures = self._submit(function, calls)
        while len(futures) > _FAN_IN:
            branches = [futures[start : start + _FAN_IN] for start in range(0, len(futures), _FAN_IN)]
            futures = self._submit(_sum, branches)
        result: _Value = _sum(*self._fetch(futures))
        return result

    def split(self, function: Callable[..., Sequence[Any]], counts: Sequence[int], calls: Calls) -> Calls:
        wholes = zip(self._submit(function, calls), counts, strict=True)
        picking = [(whole, index) for whole, count in wholes for index in range(count)]
        futures = self._submit(getitem, picking, groups=[index for _, index in picking])
        picks = iter(self._finish(futures))
        return [list(islice(picks, count)) for count in counts]

    def _submit(
        self, function: Callable[..., Any], calls: Calls, groups: Sequence[int] = (), **placement: Any
    ) -> list[Any]:
        """A group must have one call for a part: Dask moves the inputs of a group that outnumbers them."""
        if self._client.status != "running":
            raise BridgevalError(_GONE)
        try:
            run = partial(_run, cloudpickle.dumps(function))
        except (TypeError, pickle.PicklingError) as error:
            raise SettingsError(
                f"A policy or feature map cannot be sent to the workers: {error}. Keep open files, "
                "connections and locks out of it."
            ) from error
        # Dask expects tasks of the same name to take the same time.
        unbound = getattr(function, "function", function)
        name = getattr(unbound, "__name__", "").strip("_<>").replace("_", "")
        stem = f"bridgeval-{name}-{uuid4().hex}"
        arguments = [[item if isinstance(item, Future) else _Held(item) for item in call] for call in calls]
        keys = [(f"{stem}-{group}", index) for index, group in enumerate(groups or [0] * len(calls))]
        with ignoring_warnings("Sending large graph"):  # its advice is to scatter
            return list(self._client.map(run, arguments, key=keys, pure=False, **placement))

    def _finish(self, futures: list[Any]) -> list[Any]:
        """Wait, and raise the error of the first part that has one, as a single machine would."""
        with self._watching(futures):
            for future in futures:
                if future.status != "finished" and (future.exception() or future.cancelled()):
                    future.result()
        return futures

    def _fetch(self, futures: list[Any]) -> list[Any]:
        with self._watching(futures):
            return [held.value for held in self._client.gather(self._finish(futures))]

    @contextmanager
    def _watching(self, futures: list[Any]) -> Iterator[None]:
        try:
            yield
        except KilledWorker as error:
            raise BridgevalError(
                "Several workers died on the same part of the log, most likely for lack of memory. Give them "
                "more, or set part_rows lower."
            ) from error
        except CancelledError as error:
            raise BridgevalError(_GONE) from error
        except (KeyboardInterrupt, BridgevalError):
            self._client.cancel(futures)  # a notebook keeps them alive in its traceback
            raise


class _Held:
    """A value that Dask does not look into, but whose size it knows when it places tasks or spills."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __sizeof__(self) -> int:
        return _size(self.value)


def _size(value: Any) -> int:
    if isinstance(value, pl.Series | pl.DataFrame):
        return int(value.estimated_size())
    if isinstance(value, list | tuple | Mapping):
        return sum(map(_size, value.values() if isinstance(value, Mapping) else value))
    return _size(vars(value)) if type(value).__module__.startswith("bridgeval") else int(sizeof(value))


def _run(function: bytes, arguments: Sequence[Any]) -> _Held:
    _use_one_blas_thread()
    # Weights can overflow on a hopeless log, which the result then reports as not identified.
    with np.errstate(all="ignore"):
        values = (item.value if isinstance(item, _Held) else item for item in arguments)
        return _Held(pickle.loads(function)(*values))


def _sum(*values: Any) -> Any:
    return reduce(add, values)


@cache
def _use_one_blas_thread() -> None:
    """The worker's own threads fill its cores. Never undone, as the limit is shared by all of them."""
    import_module("scipy.linalg")  # which brings a second BLAS
    threadpool_limits(1, "blas")
