"""Writing to the terminal. A user's text is never read as markup or as a control sequence."""

import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from typing import TextIO

from rich.cells import cell_len

from ..core.text import printable
from .options import ColumnOptions, FileOptions, SettingOptions

_QUIET_SECONDS = 1.0

_NAMES = [option.name for group in (ColumnOptions, FileOptions, SettingOptions) for option in fields(group)]
_ANY, _COMPOUND = "|".join(_NAMES), "|".join(name for name in _NAMES if "_" in name)
_KEYWORD = re.compile(
    rf"""(?<!\w)'[^'\n]*' | "[^"\n]*"          # the user's own text, matched so that it stays as it is
    | `({_ANY})=?` | (?<=\b[Ss]et\ )({_ANY})\b | \b({_ANY})=(?:True\b)?
    | (?<![\w./\\-])({_COMPOUND})\b(?!\.\w|\ =)  # with an underscore, it is no English word
    """,
    re.VERBOSE,
)


def show(text: str, stream: TextIO | None = None) -> None:
    """Print an answer to standard output."""
    stream = stream or sys.stdout
    encoding = stream.encoding or "utf-8"
    encodable = printable(text).encode(encoding, "backslashreplace").decode(encoding)
    print(encodable, file=stream, flush=True)


def tell(text: str) -> None:
    """Print a note or an error to standard error."""
    show(text, sys.stderr)


def name_flags(message: str) -> str:
    """Respell the keyword arguments that a message of the library recommends as flags."""

    def respell(found: re.Match[str]) -> str:
        if found.lastindex is None:
            return found[0]
        flag = "--" + found[found.lastindex].replace("_", "-")
        return f"{flag} " if found[0].endswith("=") else flag

    return _KEYWORD.sub(respell, message)


def align(rows: Iterable[Sequence[object]]) -> list[str]:
    """The lines of a table. Unlike a rich table, it never shortens a cell to fit the terminal."""
    cells = [[str(cell).replace("\n", " ") for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    padded = (
        (cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        for row in cells
    )
    return ["  ".join(row).rstrip() for row in padded]


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None]]:
    """Yield a `progress(done, total)` that draws on a terminal's standard error once the work proves long."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    bar = Progress(console=console, transient=True, redirect_stdout=False)
    task = bar.add_task("Fitting", total=None)
    start = time.monotonic()

    def progress(done: int, total: int) -> None:
        bar.update(task, completed=done, total=total)
        if console.is_terminal and done < total and time.monotonic() - start > _QUIET_SECONDS:
            bar.start()

    try:
        yield progress
    finally:
        if bar.live.is_started:
            bar.stop()
