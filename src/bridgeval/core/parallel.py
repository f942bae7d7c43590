"""Cutting rows into blocks, and working through the blocks on all cores."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import reduce
from itertools import pairwise
from math import ceil
from typing import TypeVar

import numpy as np

from .blas import borrow_blas_threads, limit_blas_in_this_thread
from .shards import add

BLOCK_ROWS = 2048

_Item = TypeVar("_Item")
_Value = TypeVar("_Value")
_pool: ContextVar[ThreadPoolExecutor | None] = ContextVar("pool", default=None)


def row_blocks(rows: int, size: int | None = None) -> list[slice]:
    """Slices of nearly equal size that cover the rows."""
    count = max(ceil(rows / (size or BLOCK_ROWS)), 1)
    edges = [rows * index // count for index in range(count + 1)]
    return [slice(start, stop) for start, stop in pairwise(edges)]


def each(function: Callable[[_Item], _Value], items: Sequence[_Item]) -> Iterator[_Value]:
    """Map in order, so that sums do not depend on the number of threads."""
    pool = _pool.get()
    return map(function, items) if pool is None or len(items) < 2 else pool.map(function, items)


def summed(parts: Iterable[_Value]) -> _Value:
    result: _Value = reduce(add, parts)
    return result


@contextmanager
def on_all_cores() -> Iterator[None]:
    """Give BLAS's threads to whole blocks instead: inside small products they gain nothing."""
    # Once glibc has freed a block this large, it reuses memory for smaller ones instead of faulting in fresh
    # pages for every temporary array. The block is never touched, so it costs nothing.
    np.empty(30 * 2**20, np.uint8)
    # Weights can overflow on a hopeless log, which the result then reports as not identified.
    with borrow_blas_threads() as threads, np.errstate(all="ignore"):
        pool = ThreadPoolExecutor(threads, initializer=_start_thread)
        token = _pool.set(pool if threads > 1 else None)
        try:
            yield
        finally:
            _pool.reset(token)
            pool.shutdown(cancel_futures=True)


def _start_thread() -> None:
    np.seterr(all="ignore")
    limit_blas_in_this_thread()
