"""Changing settings that the whole process shares, while calls may overlap in several threads."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

SETTINGS_LOCK = RLock()
"""Held from a change until it is undone. Otherwise one thread would "restore" what another had set."""


@contextmanager
def ignoring_warnings(message: str = "") -> Iterator[None]:
    """Hide the warnings whose start matches this pattern. For short blocks, as threads take turns."""
    with SETTINGS_LOCK, warnings.catch_warnings():
        warnings.filterwarnings("ignore", message)
        yield
