"""A Parquet file, or a folder of them, as one table that can be read a chunk of rows at a time."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from ..core.errors import FileError
from ..core.writing import protect_log
from ..tables.dtypes import CommonTypes, Types
from .arrow import parquet_types
from .cells import type_columns
from .marks import Marks, MissingMarks
from .sources import local_path

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_WINDOWS_FILES = ("thumbs.db", "desktop.ini")


@dataclass(frozen=True)
class _Span:
    path: Path
    start: int
    rows: int
    constants: Mapping[str, Any]
    """The columns that the folders' names give, as in `site=north/`."""

    def read(self, names: Sequence[str], common: CommonTypes) -> pl.DataFrame:
        with _reading(self.path):
            scan = _scan(self.path)
            # By position, as polars takes some names for patterns.
            places = [place for place, name in enumerate(scan.collect_schema()) if name in names]
            stored = scan.slice(self.start, self.rows).select(pl.nth(places)).collect()
            return pl.DataFrame(
                common.convert(stored[name] if name in stored else self._constant(name)) for name in names
            )

    def _constant(self, name: str) -> pl.Series:
        return pl.repeat(self.constants.get(name), self.rows, eager=True).alias(name)


@dataclass(frozen=True)
class Parquet:
    """Rows of Parquet files, not yet read. Like a polars frame, it can be sliced and indexed by names."""

    spans: Sequence[_Span]
    common: CommonTypes
    marks: MissingMarks

    @property
    def schema(self) -> Types:
        return self.common.types

    @classmethod
    def open(cls, path: str | os.PathLike[str], missing_marks: Marks = None) -> "Parquet":
        """Read the files' footers only."""
        root = Path(os.path.abspath(local_path(path)))
        with _reading(root):
            files = _list_files(root) if root.is_dir() else [root]
        if not files:
            raise FileError(f"Cannot read {path}: the folder has no Parquet files. Give the path of a log.")
        constants = _read_folder_names([file.relative_to(root) for file in files])
        spans = []
        schemas: list[Types] = [constants.schema]
        for index, file in enumerate(files):
            with _reading(file):
                file.open("rb").close()  # for the system's own reason, if it cannot be read
                if not is_parquet(file):
                    raise FileError(
                        f"Cannot read {file}: it is not a Parquet file. Convert it, or move it away."
                    )
                schemas.insert(-1, parquet_types(file, _scan(file).collect_schema()))
                rows = _scan(file).select(pl.len()).collect().item()
            spans.append(_Span(file, 0, rows, constants.row(index, named=True) if constants.width else {}))
        protect_log(root)
        common, marks = CommonTypes.of(schemas), MissingMarks.of(missing_marks)
        marks.check_columns(list(common.types))
        return cls(spans, common, marks)

    def __len__(self) -> int:
        return sum(span.rows for span in self.spans)

    def __getitem__(self, names: Sequence[str]) -> pl.DataFrame:
        schema = {name: self.schema[name] for name in names}
        pieces = (span.read(list(schema), self.common) for span in self.spans)
        return pl.DataFrame(map(self.marks.blank, pl.concat([pl.DataFrame(schema=schema), *pieces])))

    def slice(self, start: int, length: int) -> "Parquet":
        spans = []
        for span in self.spans:
            first, last = max(start, 0), min(start + length, span.rows)
            if first < last:
                spans.append(replace(span, start=span.start + first, rows=last - first))
            start -= span.rows
        return replace(self, spans=spans)


def is_parquet(path: Path) -> bool:
    """Whether it is a folder, or a file that starts as Parquet does. Takes nothing out of a pipe."""
    name = os.path.expanduser(path)
    if not (os.path.isfile(name) and os.access(name, os.R_OK)):
        return os.path.isdir(name)
    with open(name, "rb") as file:
        return file.read(4) == b"PAR1"


def _list_files(root: Path) -> list[Path]:
    """In the order of their numbers, part-2 before part-10."""
    if (root / "_delta_log").exists():
        raise FileError(
            f"Cannot read {root}: it is a Delta table, whose folder also holds outdated rows. Export it as "
            "plain Parquet."
        )
    files = []
    for entry in sorted(root.iterdir(), key=lambda entry: _natural_order(entry.name)):
        if not _is_bookkeeping(entry):
            files += _list_files(entry) if entry.is_dir() else [entry]
    return files


def _is_bookkeeping(entry: Path) -> bool:
    """What Spark, macOS and Windows leave in a folder. A column's own name may start with _ or . too."""
    is_partition = "=" in entry.name and entry.is_dir()
    return not is_partition and (entry.name.startswith(("_", ".")) or entry.name.lower() in _WINDOWS_FILES)


def _natural_order(name: str) -> list[str | int]:
    return [int(text) if place % 2 else text for place, text in enumerate(re.split(r"(\d+)", name))]


def _read_folder_names(files: Sequence[Path]) -> pl.DataFrame:
    """A row for each file, typed as a text file's cells are, so that `id=007` and `id=7` stay distinct."""
    folders = ([folder.partition("=") for folder in file.parent.parts if "=" in folder] for file in files)
    pairs = [{unquote(name): unquote(value) for name, _, value in own} for own in folders]
    names = dict.fromkeys(name for own in pairs for name in own)
    texts = pl.DataFrame({name: [own.get(name) for own in pairs] for name in names})
    # The numbering keeps a row whose values are all missing.
    return type_columns(texts.with_row_index("="), [_HIVE_NULL], ".").drop("=")


def _scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


def damaged(path: str | os.PathLike[str], error: Exception) -> FileError:
    cause = str(error).partition("\n")[0]
    return FileError(f"Cannot read {path}: it is damaged or cut short ({cause}). Export it again.")


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except pl.exceptions.PolarsError as error:
        raise damaged(path, error) from error
    except OSError as error:
        raise FileError(
            f"Cannot read {path}: {error.strerror or error}. Check the path; on a cluster, every worker must "
            "see the same one."
        ) from error
