"""NumPy arrays, shaped (episode, step, column) or with one episode's rows after another's."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..core.arrays import Ints
from ..core.errors import DataError
from ..schema.lags import Lag, read_lags
from ..tables.labels import as_names, listing
from .roles import FEATURES

ColumnNames: TypeAlias = Sequence[str] | Mapping[str, Sequence[str]] | None


def from_padded(
    arrays: ArrayLike | Mapping[str, ArrayLike],
    columns: ColumnNames,
    lengths: ArrayLike | None,
    options: Mapping[str, Any],
) -> dict[str, Any]:
    """The arguments of `Episodes.from_frame` for arrays whose first axes are episode and step."""
    if isinstance(arrays, Mapping):
        named = {str(name): as_array(array) for name, array in arrays.items()}
    else:
        named = {"column": as_array(arrays)}
        if named["column"].ndim != 3 or columns is None:
            raise DataError(
                f"A single array must be shaped (episode, step, column), here {named['column'].shape}, and "
                "come with columns, the names along its last axis. Or pass a dict of named arrays."
            )
    shapes = {array.shape[:2] for array in named.values() if array.ndim > 1}
    if len(shapes) != 1 or len({array.shape[:1] for array in named.values()}) != 1:
        raise DataError(
            "The arrays must agree on their first axes, (episode, step), but have shapes "
            f"{listing((name, array.shape) for name, array in named.items())}. If observations have one "
            "more step than actions, leave out the last."
        )
    count, horizon = shapes.pop()
    sizes = np.full(count, horizon) if lengths is None else np.asarray(lengths)
    if lengths is not None and (sizes.shape != (count,) or not np.isin(sizes, range(1, horizon + 1)).all()):
        raise DataError(f"lengths must hold {count:,} whole numbers from 1 to {horizon}, one per episode.")
    sizes = sizes.astype(np.intp)
    logged = np.arange(horizon) < sizes[:, None]

    def concatenate(array: NDArray[Any]) -> NDArray[Any]:
        if array.ndim == 1:  # one value per episode
            return np.repeat(array, sizes)
        return array.reshape(count * horizon, *array.shape[2:]) if lengths is None else array[logged]

    return from_concatenated(
        {name: concatenate(array) for name, array in named.items()}, sizes, columns, options
    )


def as_array(array: Any) -> NDArray[Any]:
    """Keeps any mask, also those of a list of arrays."""
    masked = isinstance(array, list | tuple) and any(map(np.ma.isMaskedArray, array))
    try:
        return np.ma.asarray(array) if masked or np.ma.isMaskedArray(array) else np.asarray(array)
    except ValueError:
        raise DataError("The episodes differ in length. Pad the arrays, and pass lengths.") from None


def from_concatenated(
    arrays: Mapping[str, NDArray[Any]], lengths: Ints, columns: ColumnNames, options: Mapping[str, Any]
) -> dict[str, Any]:
    """The same for arrays that hold one episode after another along their first axis.

    An array with more axes becomes several columns, and a role that names it gets them all. A plain list
    of `columns` names those of the first such array.
    """
    matrices = [name for name, array in arrays.items() if array.ndim > 1]
    if not isinstance(columns, Mapping):
        columns = {} if columns is None else {(matrices or list(arrays))[0]: columns}
    if unknown := set(columns) - set(arrays):
        raise DataError(f"columns names {listing(unknown)}, but the arrays are {listing(arrays)}.")
    starts = lengths.cumsum() - lengths
    frame: dict[str, NDArray[Any]] = {}
    groups = {}
    for name, array in arrays.items():
        width = int(np.prod(array.shape[1:]))
        default = [name] if width == 1 else [f"{name}_{i}" for i in range(width)]
        groups[name] = as_names(columns.get(name, default))
        if len(groups[name]) != width:
            raise DataError(f"{name!r} has {width} columns, but {len(groups[name])} names. Give one each.")
        for column, values in zip(groups[name], array.reshape(len(array), width).T, strict=True):
            if column in frame:
                raise DataError(f"Two columns are named {column!r}. Rename one.")
            frame[column] = values
    frame.setdefault("episode", np.repeat(np.arange(len(lengths)), lengths))
    frame.setdefault("step", np.arange(1, lengths.sum() + 1) - np.repeat(starts, lengths))
    roles = {
        role: [
            Lag(column, steps).name
            for name in as_names(options.get(role))
            for source, steps in read_lags(name, [*groups, *frame])
            for column in groups.get(source, [source])
        ]
        for role in (*FEATURES, "categorical", "as_is")
    }
    return {"episode": "episode", "step": "step", **options, **roles, "frame": frame}
