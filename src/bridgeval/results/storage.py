"""Saving a result as an .npz archive: arrays, plus one JSON entry that says how they fit together."""

import json
import os
from dataclasses import fields
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile
from zlib import error as DamagedStream

import numpy as np

from ..core.errors import FileError
from ..core.writing import atomic_write
from ..estimator.paper import PaperBasis, RobustFeatures
from ..estimator.settings import Settings
from ..features.basis import BridgeBasis, StateBasis
from ..features.custom import CustomFeatures
from ..features.kernels import Gaussian, Linear, Matern, Nystrom, Polynomial
from ..features.scaling import Scaling
from ..features.terms import Terms
from ..inference.identification import Obstacle
from ..policies.policy import Policy
from ..schema.schema import Schema
from .bridges import Bridge, Expression
from .result import Result

FORMAT_VERSION = 1

# Loading builds these classes and no others. Their names and fields are the format.
_PARTS: dict[str, Any] = {
    part.__name__: part
    for part in (
        *(Result, Obstacle, Settings, Bridge, Expression, BridgeBasis, StateBasis, Scaling, Terms, Nystrom),
        *(PaperBasis, RobustFeatures, Gaussian, Matern, Polynomial, Linear),
    )
}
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
_SHARED = ("schema", "policy")


def save(result: Result, path: str | os.PathLike[str]) -> None:
    arrays: dict[str, Any] = {}

    def pack(item: Any) -> Any:
        if isinstance(item, np.ndarray):
            arrays[name := f"array{len(arrays)}"] = item
            return {"array": name}
        if isinstance(item, np.generic):
            return item.item()
        if isinstance(item, tuple):
            return [pack(part) for part in item]
        if item is None or isinstance(item, str | int | float):
            return item
        if isinstance(item, CustomFeatures) or _PARTS.get(type(item).__name__) is not type(item):
            raise FileError(
                "A result fitted with your own feature map cannot be saved, as the map is code. Save "
                "to_dict() as JSON for the figures, or use a built-in kernel."
            )
        names = [
            part.name for part in fields(item) if not (isinstance(item, Bridge) and part.name in _SHARED)
        ]
        return {"part": type(item).__name__, "fields": {name: pack(getattr(item, name)) for name in names}}

    first = result.bridges[0]
    contents = {
        "bridgeval_format": FORMAT_VERSION,
        "schema": first.schema.to_dict(),
        "policy": first.policy and first.policy.to_dict(),
        "result": pack(result),
    }
    with atomic_write(path) as draft, draft.open("wb") as file:
        np.savez(file, contents=np.frombuffer(json.dumps(contents).encode(), np.uint8), **arrays)


def load(path: str | os.PathLike[str]) -> Result:
    """Read a result that `Result.save` wrote. Nothing in the file is run as code."""
    try:
        with Path(path).expanduser().open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            if ZipFile(file).testzip():  # NumPy stops reading before an entry's checksum is due
                raise BadZipFile
            contents = json.loads(archive["contents"].tobytes())
            if (version := contents["bridgeval_format"]) <= FORMAT_VERSION:
                return _unpack_result(contents, archive)
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise FileError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except _DAMAGE as error:
        raise FileError(
            f"{path} is damaged, or is not a saved bridgeval result. Restore it, or run the evaluation again."
        ) from error
    raise FileError(
        f"{path} has format {version}, and this bridgeval reads up to {FORMAT_VERSION}. Upgrade bridgeval."
    )


def _unpack_result(contents: dict[str, Any], archive: Any) -> Result:
    shared = {
        "schema": Schema.from_dict(contents["schema"]),
        "policy": contents["policy"] and Policy.from_dict(contents["policy"]),
    }

    def unpack(item: Any) -> Any:
        match item:
            case {"array": name}:
                return archive[name]
            case {"part": name, "fields": parts}:
                values = {key: unpack(part) for key, part in dict(parts).items()}
                return _PARTS[name](**values, **(shared if name == "Bridge" else {}))
            case list():
                return tuple(map(unpack, item))
        return item

    result = unpack(contents["result"])
    if not isinstance(result, Result):
        raise TypeError("the archive holds no result")
    return result
