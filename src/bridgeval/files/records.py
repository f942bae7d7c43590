"""Reading JSON records, one to a line or in one array."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress

import polars as pl

from ..core.errors import FileError


def holds_records(text: bytes) -> bool:
    """True also with a stray line above them, so that the error names that line."""
    return re.match(rb'\s*(\[\s*)?\{|.*\n(\[\s*)?\{\s*"[^"\n]+" *:', text) is not None


def read_records(text: bytes) -> pl.DataFrame:
    """A column for every key of any record. A column that mixes types comes back as text."""
    frame = _read_array(text) if re.match(rb"\s*\[", text) else _read_lines(text)
    if frame.height == 1 and all(dtype.is_nested() for dtype in frame.dtypes):
        raise FileError(
            "it holds one JSON object of whole columns. Write one object for each row, as pandas does with "
            "orient='records'."
        )
    return frame


def _read_lines(text: bytes) -> pl.DataFrame:
    with suppress(pl.exceptions.PolarsError):
        # Types from the first records are three times as quick. A later value of another type raises,
        # and a later key shows in the count.
        frame = pl.read_ndjson(text)
        if text.count(b'":') == frame.height * frame.width:
            return frame
    try:
        return pl.read_ndjson(text, infer_schema_length=None)
    except pl.exceptions.PolarsError:
        # Python's parser is slower, but takes the NaN that Python writes, and can name a faulty line.
        records = [_record(line, number) for number, line in enumerate(text.splitlines(), 1) if line.strip()]
        return _as_frame(records)


def _read_array(text: bytes) -> pl.DataFrame:
    with suppress(pl.exceptions.PolarsError):
        return pl.read_json(text, infer_schema_length=None)
    try:
        records = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise FileError(f"it is not valid JSON ({error}). Mend that place.") from error
    if not all(isinstance(record, dict) for record in records):
        raise FileError("its array holds other things than objects. Write one object for each row.")
    return _as_frame(records)


def _as_frame(records: Sequence[dict[str, object]]) -> pl.DataFrame:
    """Lists and objects become text, which shares a column with any other value."""
    flat = (
        {key: json.dumps(value) if isinstance(value, list | dict) else value for key, value in record.items()}
        for record in records
    )
    return pl.from_dicts(flat, infer_schema_length=None, strict=False)


def _record(line: bytes, number: int) -> dict[str, object]:
    with suppress(ValueError):
        if isinstance(record := json.loads(line), dict):
            return record
    raise FileError(f"line {number} is not one whole JSON object: {line.decode()[:80]!r}. Mend or delete it.")
