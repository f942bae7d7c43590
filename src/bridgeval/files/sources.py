"""The bytes of a log: from a file or standard input, and out of any archive."""

import bz2
import gzip
import lzma
import os
import re
import sys
import zlib
from io import BytesIO
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from ..core.errors import FileError
from ..tables.labels import listing

DAMAGE = (gzip.BadGzipFile, EOFError, zlib.error, lzma.LZMAError)
"""What unpacking raises on a file that is damaged or cut short."""

# Twice is enough for a zip archive of a gzipped file, and no archive can hold itself forever.
_MOST_WRAPPINGS = 2
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}


def local_path(path: str | os.PathLike[str]) -> Path:
    found = Path(os.path.expanduser(path))
    # As a Path, s3://bucket has one slash, and a study file's folder may stand before it.
    scheme = re.search(r"(?:^|/)([a-z][a-z0-9+]+):/", found.as_posix())
    if scheme and not os.path.exists(found):
        raise FileError(
            f"Cannot read from {scheme[1]}:// addresses, only from files. Download the log, or read it in "
            "Python with polars or Dask and pass the table to Episodes.from_frame."
        )
    return found


def read_bytes(path: Path) -> bytes:
    """`-` is standard input."""
    data = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
    for _ in range(_MOST_WRAPPINGS):
        if data.startswith(b"\x1f\x8b"):
            data = gzip.decompress(data)
        elif data.startswith(b"\xfd7zXZ"):
            data = lzma.decompress(data)
        elif re.match(rb"BZh\d1AY&SY", data):
            data = _from_bz2(data)
        elif data.startswith(b"PK\x03\x04"):
            data = _from_zip(data)
    return data


def _from_bz2(data: bytes) -> bytes:
    try:
        return bz2.decompress(data)
    except (OSError, ValueError) as error:
        raise EOFError(error) from error


def _from_zip(data: bytes) -> bytes:
    """Its one file. A workbook is a zip archive too, and stays whole."""
    try:
        with ZipFile(BytesIO(data)) as archive:
            if _WORKBOOK_PARTS & set(archive.namelist()):
                return data
            names = [
                name for name in archive.namelist() if not re.search(r"/$|(^|/)(\.[^./]|__MACOSX/)", name)
            ]
            if len(names) != 1:
                raise FileError(
                    f"the archive holds {listing(names) or 'no file'}. Unpack it, and name the log."
                )
            return archive.read(names[0])
    except (BadZipFile, RuntimeError) as error:  # the latter for a password or a rare compression
        raise FileError(
            f"it is not a workbook or zip archive that can be opened ({error}). Unpack it, or save it again."
        ) from error
