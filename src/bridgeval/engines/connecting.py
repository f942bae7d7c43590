"""Reaching a Dask cluster, or starting one. Dask is optional, so it is imported only here, on demand."""

import asyncio
import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from multiprocessing import resource_tracker
from signal import SIGINT
from typing import TYPE_CHECKING, Any

from ..core.errors import SettingsError
from .disk import private_folder

if TYPE_CHECKING:
    from .dask import DaskEngine

_GRACE_SECONDS = 1


def dask_engine(client: Any) -> "DaskEngine":
    _import_dask()
    from .dask import DaskEngine

    return DaskEngine(client)


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """A client of a running scheduler."""
    distributed = _import_dask()

    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SettingsError(
            f"Cannot reach a Dask scheduler at {address}: {error}. Give its address as tcp://HOST:PORT."
        ) from error
    with client:
        yield client


@contextmanager
def local_cluster(workers: int, scratch: str | os.PathLike[str] | None = None) -> Iterator[Any]:
    """A client of new worker processes, with a thread each, which only this machine can reach."""
    cores = os.cpu_count() or 1
    if not 1 <= workers <= 4 * cores:
        raise SettingsError(f"Cannot start {workers} workers on {cores} cores. Set workers to about {cores}.")
    distributed = _import_dask()
    import dask

    settings = {
        "distributed.scheduler.work-stealing": False,  # it would move rows from worker to worker
        "distributed.nanny.pre-spawn-environ.POLARS_MAX_THREADS": 1,
        # Dask's own value makes glibc hand every block's arrays back to the system, and fault them in again.
        "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    }
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(settings))
        folder = stack.enter_context(private_folder(scratch))
        with _interrupt_postponed():
            cluster = distributed.LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                processes=True,
                host="127.0.0.1",
                dashboard_address=None,
                # Even with no dashboard the scheduler serves a few pages, by default on a fixed port.
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                local_directory=folder,
                silence_logs=logging.CRITICAL,
            )
            stack.enter_context(cluster)
            stack.callback(cluster.sync, _stop_workers, cluster)
            client = stack.enter_context(distributed.Client(cluster, set_as_default=False))
        yield client


async def _stop_workers(cluster: Any) -> None:
    """Dask would give a running task seconds to finish, though nobody is left to want its result."""
    closing = (nanny.close(timeout=_GRACE_SECONDS) for nanny in cluster.workers.values())
    await asyncio.gather(*closing, return_exceptions=True)


@contextmanager
def _interrupt_postponed() -> Iterator[None]:
    """Ctrl-C waits for the block, as Dask cannot close a half-started cluster, and spares its processes."""
    pressed: list[int] = []
    with ExitStack() as stack:
        stack.callback(signal.signal, SIGINT, signal.signal(SIGINT, lambda number, _: pressed.append(number)))
        if sys.platform != "win32":  # new threads and processes inherit the mask
            resource_tracker.ensure_running()  # whose own start would lift it
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, {SIGINT})
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        yield
    if pressed:
        raise KeyboardInterrupt


def _import_dask() -> Any:
    try:
        return import_module("distributed")
    except ImportError as error:
        raise SettingsError("A cluster needs Dask. Install bridgeval with its dask extra.") from error
