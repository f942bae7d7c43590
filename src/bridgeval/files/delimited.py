"""Splitting delimited text into columns: which separator, which header, and rows of the right length."""

import csv
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, islice
from threading import Lock

import polars as pl

from ..core.errors import FileError, SettingsError
from .cells import is_measurement, type_columns
from .headers import HEAD_ROWS, find_header, name_columns

_LIMIT_LOCK = Lock()


@dataclass(frozen=True)
class _Layout:
    separator: str
    lines_above: int
    """Lines before the first row of data, the header's included."""
    names: list[str]
    sample: list[list[str]]
    """The first rows of data."""


def read_delimited(
    text: bytes, separator: str | None, header_row: int | None, marks: Sequence[str], decimal: str | None
) -> pl.DataFrame:
    """The named and typed columns of UTF-8 text."""
    with _cells_of_any_length():
        layout = _find_layout(text, separator, header_row)
    # Parsing the columns that can only be measurements at once spares most of a large file a second pass.
    # Among decimal commas polars would read a thousands point as a decimal one, so any point rules that out.
    mark = decimal or ("." if b"." in text else ",")
    measured = set() if mark == "," and b"." in text else _measurements(layout, mark)
    body = _split_quickly(text, layout, measured, mark, marks)
    if body is None:
        with _cells_of_any_length():
            body = _split_carefully(text, layout)
    return type_columns(
        name_columns(body, layout.names),
        marks,
        decimal,
        seen={mark} if measured else set(),
        semicolons=layout.separator == ";",
    )


@contextmanager
def _cells_of_any_length() -> Iterator[None]:
    """The csv module's limit holds for the whole process, so it is put back, by one thread at a time."""
    with _LIMIT_LOCK:
        limit = csv.field_size_limit(2**31 - 1)
        try:
            yield
        finally:
            csv.field_size_limit(limit)


def _records(text: bytes, separator: str, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    """Each row's cells, with the number of the line on which it ends."""
    lines = io.TextIOWrapper(io.BytesIO(text), encoding="utf-8", newline="")
    source = map(str.strip, lines) if separator == " " else lines
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 0
    try:
        for cells in reader:
            line = reader.line_num
            yield line, cells
    except csv.Error as error:
        raise FileError(
            f"a quotation mark in line {line + 1} is not closed at the end of its cell. Mend that line."
        ) from error


def _find_separator(text: bytes) -> str:
    """The candidate that cuts the most rows into equally many cells, or a space if none cuts any."""

    def agreement(separator: str) -> int:
        widths: Counter[int] = Counter()
        with suppress(FileError):
            widths.update(len(cells) for _, cells in islice(_records(text, separator), HEAD_ROWS))
        return max((count for width, count in widths.items() if width > 1), default=0)

    # The comma comes last, to lose ties: it also occurs inside numbers and names.
    best = max("\t;|,", key=agreement)
    return best if agreement(best) else " "


def _find_layout(text: bytes, separator: str | None, header_row: int | None) -> _Layout:
    separator = "\t" if separator in ("tab", r"\t") else separator or _find_separator(text)
    if len(separator.encode()) != 1 or separator in '"\r\n':
        raise SettingsError(f"`separator` must be one character, such as ';' or 'tab', not {separator!r}.")
    head = list(islice(_records(text, separator), (header_row or 0) + HEAD_ROWS))
    header = header_row - 1 if header_row else find_header([cells for _, cells in head])
    sample = [cells for _, cells in head[header + 1 :] if any(cells)]
    if not sample:
        raise FileError("it has no rows below the header. Export the log again, or check `header_row`.")
    lines_above, names = head[header]
    if all(len(cells) == len(names) + 1 for cells in sample):
        if not any(cells[-1].strip() for cells in sample):
            names = [*names, ""]
        elif len({cells[0] for cells in sample}) == len(sample):
            names = ["", *names]  # R's write.table gives its row names no heading.
    return _Layout(separator, lines_above, names, sample)


def _measurements(layout: _Layout, mark: str) -> set[int]:
    columns = zip(*layout.sample, strict=False)
    return {index for index, cells in enumerate(columns) if is_measurement(cells, mark)}


def _split_quickly(
    text: bytes, layout: _Layout, measured: set[int], mark: str, marks: Sequence[str]
) -> pl.DataFrame | None:
    """Split with polars, or return None where it would fail or misread."""
    if layout.separator == " ":
        return None
    # polars tries each mark on each cell. One that first occurs later is still found, in the text.
    early = {"NA", *chain.from_iterable(layout.sample)}
    try:
        body = pl.read_csv(
            text,
            has_header=False,
            separator=layout.separator,
            skip_lines=layout.lines_above,
            schema={str(i): pl.Float64 if i in measured else pl.String for i in range(len(layout.names))},
            null_values=[mark for mark in marks if mark in early],
            decimal_comma=mark == "," and bool(measured),
        )
    except pl.exceptions.PolarsError:
        return _split_quickly(text, layout, set(), mark, marks) if measured else None
    quotes_kept = any(column.str.contains('^ +"').any() for column in body.select(pl.col(pl.String)))
    return None if body.is_empty() or quotes_kept or _has_short_rows(text, layout, body) else body


def _has_short_rows(text: bytes, layout: _Layout, body: pl.DataFrame) -> bool:
    """polars pads a short row with nulls, which hides that its cells may have shifted. Counting shows it."""
    if body.width == 1 or not body[:, -1].has_nulls():
        return False
    start = sum(map(len, islice(io.BytesIO(text), layout.lines_above)))
    separators = text.count(layout.separator.encode(), start)
    for column in body.select(pl.col(pl.String)):
        separators -= int(column.str.count_matches(layout.separator, literal=True).sum())
    full_rows, left_over = divmod(separators, body.width - 1)
    return bool(left_over or full_rows < body.select(pl.any_horizontal(pl.all().is_not_null()).sum()).item())


def _split_carefully(text: bytes, layout: _Layout) -> pl.DataFrame:
    """Split row by row, which is slower but takes untidy spacing and can name a faulty line."""
    rows, width, separator = [], len(layout.names), layout.separator
    for line, cells in _records(text, separator, strict=True):
        if line <= layout.lines_above or not "".join(cells).strip():
            continue
        if len(cells) < width or "".join(cells[width:]).strip():
            raise FileError(
                f"the header has {width} cells but line {line} has {len(cells)}: "
                f"{separator.join(cells)[:80]!r}. Mend or delete that line; a cell that contains "
                f"{separator!r} needs quotation marks. If the layout was misjudged, "
                "set `separator` or `header_row`."
            )
        rows.append(cells[:width])
    return pl.DataFrame(rows, schema=dict.fromkeys(map(str, range(width)), pl.String), orient="row")
