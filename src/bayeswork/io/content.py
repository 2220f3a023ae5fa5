"""The content of a file that may be gzipped, and the limits that every format shares."""

import gzip
import zlib
from os import PathLike
from pathlib import Path

from bayeswork.model.errors import FormatError

MOST_BYTES = 100_000_000
MOST_NESTING = 64
TOO_DEEP = f"this is nested more than {MOST_NESTING} levels deep"
NOT_UTF8 = "this is not UTF-8 text; save the file as UTF-8"


def is_gzipped(path: str | PathLike[str]) -> bool:
    return Path(path).suffix.lower() == ".gz"


def read_bytes(path: str | PathLike[str]) -> bytes:
    """The file's bytes, decompressed if its name ends in .gz."""
    try:
        with gzip.open(path) if is_gzipped(path) else Path(path).open("rb") as file:
            data = file.read(MOST_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise FormatError(f"this is not a sound gzip file: {error}", path) from None
    check_size(len(data), path)
    return data


def check_size(n_bytes: int, path: str | PathLike[str]) -> None:
    if n_bytes > MOST_BYTES:
        raise FormatError(f"the content is larger than the limit of {MOST_BYTES // 1_000_000} MB", path)


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1
