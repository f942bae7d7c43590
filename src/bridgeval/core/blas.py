"""Taking BLAS's threads for work of our own, and giving them back, while calls may overlap."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from threading import Lock

from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _count_threads() -> int:
    if counts := [library["num_threads"] for library in _libraries().info()]:
        return int(min(counts))
    # Some libraries cannot be asked, such as Apple's Accelerate.
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    return max(int(wanted), 1) if wanted.isdecimal() else os.cpu_count() or 1


class _Loan:
    """The first borrower limits BLAS to one thread, and the last one to finish lifts the limit."""

    def __init__(self) -> None:
        self._lock, self._borrowers = Lock(), 0

    @contextmanager
    def borrow(self) -> Iterator[int]:
        with self._lock:
            if not self._borrowers:
                self._threads = _count_threads()
                # threadpoolctl lets only the thread that set a limit lift it, so one is kept for that.
                self._keeper = ThreadPoolExecutor(1)
                self._limit = self._keeper.submit(_libraries().limit, limits=1).result()
            self._borrowers += 1
        try:
            with _libraries().limit(limits=1):  # for libraries that keep a limit for each thread, as MKL does
                yield self._threads
        finally:
            with self._lock:
                self._borrowers -= 1
                if not self._borrowers:
                    with self._keeper:
                        self._keeper.submit(self._limit.restore_original_limits).result()


borrow_blas_threads = _Loan().borrow
"""Limit BLAS to one thread during the block, and yield the number that it had."""


def limit_blas_in_this_thread() -> None:
    """For a thread that starts and ends within a loan."""
    _libraries().limit(limits=1)
