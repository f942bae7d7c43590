"""Reaching a Dask cluster, or starting one. Dask is optional, so it is imported only here, on demand."""

import asyncio
import logging
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from multiprocessing import resource_tracker
from threading import Thread
from typing import TYPE_CHECKING, Any

from ..core.errors import SettingsError
from ..core.signals import FROM_TERMINAL, on_stop
from .scratch import ScratchFolder

if TYPE_CHECKING:
    from .dask import DaskEngine

_GRACE_SECONDS = 1
_CLOSING_SECONDS = 5
_LOCAL_CONFIG: dict[str, Any] = {
    "distributed.scheduler.work-stealing": False,  # it would move rows from worker to worker
    "distributed.nanny.pre-spawn-environ.POLARS_MAX_THREADS": 1,
    # Dask's own value makes glibc hand every block's arrays back to the system, and fault them in again.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    # The credentials do not cover web pages, so none is served.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}


def dask_engine(client: Any) -> "DaskEngine":
    _import_extra()
    from .dask import DaskEngine

    return DaskEngine(client)


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """A client of a running scheduler."""
    distributed = _import_extra()

    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SettingsError(
            f"Cannot reach a Dask scheduler at {address}: {error}. Give its address as tcp://HOST:PORT."
        ) from error
    try:
        yield client
    finally:
        _within_patience(client.close)


@contextmanager
def local_cluster(workers: int, scratch: str | os.PathLike[str] | None = None) -> Iterator[Any]:
    """A client of new worker processes, with a thread each, which answer to that client alone."""
    cores = os.cpu_count() or 1
    if not 1 <= workers <= 4 * cores:
        raise SettingsError(f"Cannot start {workers} workers on {cores} cores. Set workers to about {cores}.")
    distributed = _import_extra()
    _import_extra("cryptography")
    import dask

    with ExitStack() as stack:
        stack.enter_context(dask.config.set(_LOCAL_CONFIG))
        folder = ScratchFolder(scratch)
        stack.callback(folder.remove)
        with _interrupt_postponed():
            cluster = distributed.LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                processes=True,
                host="127.0.0.1",
                security=True,  # temporary credentials, or the machine's other users could run code on it
                dashboard_address=None,
                # Even with no dashboard the scheduler listens for HTTP, by default on a fixed port.
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                local_directory=str(folder.path),
                silence_logs=logging.CRITICAL,
            )
            stack.callback(_close_cluster, cluster)
            client = distributed.Client(cluster, set_as_default=False)
            stack.callback(_within_patience, client.close)
        yield client


def _close_cluster(cluster: Any) -> None:
    def close() -> None:
        cluster.sync(_stop_workers, cluster)
        cluster.close()

    cluster.shutdown_on_close = False  # or Dask would wait for it again on exit
    _within_patience(close)


async def _stop_workers(cluster: Any) -> None:
    """Dask would give a running task seconds to finish, though nobody is left to want its result."""
    closing = (nanny.close(timeout=_GRACE_SECONDS) for nanny in cluster.workers.values())
    await asyncio.gather(*closing, return_exceptions=True)


def _within_patience(close: Callable[[], object]) -> None:
    """Closing can hang or fail, which must not cost the answer. Workers end with this process in any case."""

    def attempt() -> None:
        with suppress(Exception):
            close()

    thread = Thread(target=attempt, daemon=True)
    thread.start()
    thread.join(_CLOSING_SECONDS)


@contextmanager
def _interrupt_postponed() -> Iterator[None]:
    """Ctrl-C waits for the block, as Dask cannot close a half-started cluster, and spares its processes."""
    received: list[int] = []
    with ExitStack() as stack:
        stack.enter_context(on_stop(lambda number, _: received.append(number)))
        if sys.platform != "win32":  # new threads and processes inherit the mask
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, FROM_TERMINAL)
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
            resource_tracker.ensure_running()  # whose start lifts the mask from Ctrl-C
            signal.pthread_sigmask(signal.SIG_BLOCK, FROM_TERMINAL)
        yield
    if received:
        raise KeyboardInterrupt


def _import_extra(module: str = "distributed") -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise SettingsError(f"A cluster needs {module}. Install bridgeval with its dask extra.") from error
