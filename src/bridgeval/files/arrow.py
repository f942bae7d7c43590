"""Feather files, and the order of categories in them and in Parquet files, which polars leaves out."""

from collections.abc import Iterable
from importlib import import_module
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path
from typing import Any

import polars as pl

from ..tables.dtypes import CommonTypes, Types, recast


def read_feather(data: bytes) -> pl.DataFrame:
    frame = pl.read_ipc(data)
    if not _may_have_order(frame.schema):
        return frame
    file = import_module("pyarrow.ipc").open_file(data)
    batches = map(file.get_batch, range(file.num_record_batches))
    return _retyped(frame, _orders(_ordered_names(file.schema, frame.schema), batches))


def read_parquet(data: bytes) -> pl.DataFrame:
    frame = pl.read_parquet(data)
    return _retyped(frame, parquet_types(data, frame.schema))


def _retyped(frame: pl.DataFrame, types: Types) -> pl.DataFrame:
    return pl.DataFrame(recast(column, types.get(column.name, column.dtype)) for column in frame)


def parquet_types(source: Path | bytes, types: Types) -> Types:
    """The types that polars found, with an Enum for each ordered category."""
    if not _may_have_order(types):
        return types
    with import_module("pyarrow.parquet").ParquetFile(
        BytesIO(source) if isinstance(source, bytes) else source
    ) as file:
        names = _ordered_names(file.schema_arrow, types)
        return {**types, **_orders(names, file.iter_batches(columns=names) if names else ())}


def _may_have_order(types: Types) -> bool:
    # pyarrow comes with the formats extra. Without it the categories are unordered, and no order is assumed.
    return any(dtype == pl.Categorical for dtype in types.values()) and find_spec("pyarrow") is not None


def _ordered_names(fields: Any, types: Types) -> list[str]:
    ordered = (field.name for field in fields if getattr(field.type, "ordered", False))
    return [name for name in ordered if types[name] == pl.Categorical]


def _orders(names: list[str], batches: Iterable[Any]) -> Types:
    found = [{name: pl.Enum(batch[name].dictionary.to_pylist()) for name in names} for batch in batches]
    return CommonTypes.of(found).types
