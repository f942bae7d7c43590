"""Saving a result as an .npz archive: arrays, plus one JSON entry that says how they fit together."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar
from zipfile import BadZipFile, ZipFile
from zlib import error as DamagedStream

import numpy as np

from ..core.errors import FileError
from ..core.writing import atomic_write
from ..policies.policy import Policy
from ..schema.schema import Schema
from .file_format import FORMAT_VERSION, PARTS, RESULT_FIELDS, Fields, upgraded

_Result = TypeVar("_Result")
_STORED_NAMES = {kind: name for name, (kind, _) in PARTS.items()}
_DAMAGE = (
    BadZipFile,
    AttributeError,
    DamagedStream,
    EOFError,
    OSError,
    LookupError,
    RuntimeError,
    TypeError,
    ValueError,
)


def write(result: object, schema: Schema, policy: Policy | None, path: str | os.PathLike[str]) -> None:
    arrays: dict[str, Any] = {}

    def pack_part(item: object, name: str, fields: Fields) -> dict[str, Any]:
        return {"part": name, "fields": {key: pack(getattr(item, own)) for key, own in fields.items()}}

    def pack(item: Any) -> Any:
        if isinstance(item, np.ndarray):
            arrays[name := f"array{len(arrays)}"] = item
            return {"array": name}
        if isinstance(item, np.generic):
            return item.item()
        if isinstance(item, tuple):
            return [pack(part) for part in item]
        if isinstance(item, dict):
            return {"numbers": item}
        if item is None or isinstance(item, str | int | float):
            return item
        if type(item) not in _STORED_NAMES:
            raise FileError(
                "A result fitted with your own feature map cannot be saved, as the map is code. Save "
                "to_dict() as JSON for the figures, or use a built-in kernel."
            )
        name = _STORED_NAMES[type(item)]
        return pack_part(item, name, PARTS[name][1])

    contents = {
        "bridgeval_format": FORMAT_VERSION,
        "schema": schema.to_dict(),
        "policy": policy and policy.to_dict(),
        "result": pack_part(result, "Result", RESULT_FIELDS),
    }
    with atomic_write(path) as draft, draft.open("wb") as file:
        np.savez(file, contents=np.frombuffer(json.dumps(contents).encode(), np.uint8), **arrays)


def read(path: str | os.PathLike[str], build: Callable[..., _Result]) -> _Result:
    """`build` makes the result from its fields."""
    try:
        with Path(path).expanduser().open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            if ZipFile(file).testzip():  # NumPy stops reading before an entry's checksum is due
                raise BadZipFile
            contents = json.loads(archive["contents"].tobytes())
            if (version := contents["bridgeval_format"]) <= FORMAT_VERSION:
                return build(**_result_fields(contents, archive, version))
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise FileError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except _DAMAGE as error:
        raise FileError(
            f"{path} is damaged, or is not a saved bridgeval result. Restore it, or run the evaluation again."
        ) from error
    raise FileError(
        f"{path} has format {version}, and this bridgeval reads up to {FORMAT_VERSION}. Upgrade bridgeval."
    )


def _result_fields(contents: dict[str, Any], archive: Any, version: int) -> dict[str, Any]:
    shared = {
        "schema": Schema.from_dict(contents["schema"]),
        "policy": contents["policy"] and Policy.from_dict(contents["policy"]),
    }

    def unpack_fields(part: dict[str, Any], fields: Fields) -> dict[str, Any]:
        stored = upgraded(part["part"], part["fields"], version)
        return {own: unpack(stored[key]) for key, own in fields.items()}

    def unpack(item: Any) -> Any:
        match item:
            case {"array": name}:
                return archive[name]
            case {"numbers": numbers}:
                return dict(numbers)
            case {"part": name}:
                kind, fields = PARTS[name]
                return kind(**unpack_fields(item, fields), **(shared if name == "Bridge" else {}))
            case list():
                return tuple(map(unpack, item))
        return item

    if contents["result"]["part"] != "Result":
        raise TypeError("the archive holds no result")
    return unpack_fields(contents["result"], RESULT_FIELDS)
