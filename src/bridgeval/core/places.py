"""Telling whether two paths lead to the same file, despite `~`, links and letter case."""

import os
import sys
from collections.abc import Hashable
from pathlib import Path


def resolve(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def lies_in(output: Path, source: Path) -> bool:
    """Whether `output` is `source`, or, if that is a folder, is inside it or inside anything it links to."""
    target = resolve(output)
    return not _contents(resolve(source)).isdisjoint(map(_identity, [target, *target.parents]))


def _contents(source: Path) -> set[Hashable]:
    found, waiting = set[Hashable](), [source]
    while waiting:
        path = waiting.pop()
        if (identity := _identity(path)) not in found:  # links can form a loop
            found.add(identity)
            if os.path.isdir(path) and os.access(path, os.R_OK):
                waiting += path.iterdir()
    return found


def _identity(path: Path) -> Hashable:
    """The file's number on its device. Its name stands in if it is not there yet, or has no number."""
    if os.path.exists(path) and (status := path.stat()).st_ino:
        return status.st_dev, status.st_ino
    name = os.path.realpath(path)
    return name.casefold() if sys.platform in ("darwin", "win32") else name
