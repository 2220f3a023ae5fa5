"""Writing a file so that a failure leaves the old one whole.

The content of a file that may be gzipped, and the limits that every format shares.

Reading a TOML file, and the checks that our own TOML formats share.
"""

import errno
import gzip
import os
import re
import secrets
import shutil
import tomllib
import zlib
from collections.abc import Collection
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from bayeswork.core.errors import FormatError
from bayeswork.core.labels import listed


def write_atomically(path: str | PathLike[str], content: str | bytes) -> None:
    """Replace the file at `path`, or the one it links to, keeping its permissions. Text is written as UTF-8."""
    data = as_bytes(content, path)
    target = Path(path)
    try:
        if target.exists() and not target.is_file():  # a pipe or a device must not be replaced
            target.write_bytes(data)
        else:
            _replace(Path(os.path.realpath(target)), data)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def as_bytes(content: str | bytes, path: str | PathLike[str]) -> bytes:
    """The content as it will be stored at `path`."""
    try:
        return content.encode() if isinstance(content, str) else content
    except UnicodeEncodeError as error:
        raise FormatError(f"{error.object[error.start]!r} cannot be written as UTF-8", path) from None


def _replace(target: Path, data: bytes) -> None:
    exists = target.exists()
    if exists and not os.access(target, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    # Not tempfile, whose files ignore the umask.
    draft = target.with_name(f".bayeswork-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if exists:
                shutil.copymode(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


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


Schema = TypeVar("Schema", bound=msgspec.Struct)

# msgspec's names for types, as someone who types TOML would say them.
_TYPE_NAMES = {
    "str": "text in quotes",
    "bool": "true or false",
    "int": "a whole number",
    "float": "a number",
    "array": "a list in square brackets",
    "object": "a table of keys",
}
_TOO_LONG = "an integer has too many digits"
# tomllib takes time and memory that are quadratic in the parts of a dotted key.
_LONG_KEY = re.compile(rf"""\.(?:[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\.){{{MOST_NESTING}}}""")


def read_toml(path: str | PathLike[str]) -> dict[str, Any]:
    """The file's keys and values, or a FormatError with the line."""
    return parse_toml(read_bytes(path), path)


def parse_toml(data: bytes, path: str | PathLike[str] | None = None) -> dict[str, Any]:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FormatError(NOT_UTF8, path, line) from None
    if key := _LONG_KEY.search(text):
        raise FormatError(TOO_DEEP, path, line_at(text, key.start()))
    try:
        document = tomllib.loads(text)
    except RecursionError:
        raise FormatError(TOO_DEEP, path) from None
    except tomllib.TOMLDecodeError as error:
        cause, _, place = str(error).rpartition(" (at ")
        line = int(found[1]) if (found := re.match(r"line (\d+)", place)) else line_at(text, len(text.rstrip()))
        raise FormatError(f"this is not valid TOML: {cause}", path, line) from None
    except ValueError:  # Python's own limit on the digits of an integer
        raise FormatError(_TOO_LONG, path) from None
    _check_values(document, path)
    return document


def _check_values(document: dict[str, Any], path: str | PathLike[str] | None) -> None:
    level: list[Any] = [document]
    for _ in range(MOST_NESTING):
        if any(type(value) is int and value.bit_length() > 1000 for value in level):  # too large for a float
            raise FormatError(_TOO_LONG, path)
        groups = [group for group in level if isinstance(group, list | dict)]
        level = [value for group in groups for value in (group.values() if isinstance(group, dict) else group)]
    if level:
        raise FormatError(TOO_DEEP, path)


def check_format(document: dict[str, Any], newest: int, path: str | PathLike[str] | None = None) -> None:
    """Refuse a document whose optional `format` number is not one that this release reads."""
    version = document.get("format", 1)
    if type(version) is not int or version < 1:
        raise FormatError(f"format must be a whole number such as {newest}, not {version!r}", path)
    if version > newest:
        raise FormatError(f"this file has format {version}, which is newer than {newest}; upgrade bayeswork", path)


def check_keys(
    table: dict[str, Any], known: Collection[str], place: str, path: str | PathLike[str] | None = None
) -> None:
    """Refuse a key that would otherwise be ignored. `place` names the table, as in "node Rain"."""
    for key in table:
        if key not in known:
            raise FormatError(f"{key!r} is not a key of {place}; choose from {listed(known)}", path)


def checked(table: object, schema: type[Schema], place: str, path: str | PathLike[str] | None = None) -> Schema:
    """The table as a record of the schema, or an error that names the key. `place` is as in "node Rain"."""
    if not isinstance(table, dict):
        raise FormatError(f"{place} must be a table of keys, not {table!r}", path)
    check_keys(table, schema.__struct_encode_fields__, place, path)
    try:
        return msgspec.convert(table, schema)
    except msgspec.ValidationError as error:
        raise FormatError(_reworded(str(error), place), path) from None


def _reworded(message: str, place: str) -> str:
    problem, _, key = message.partition(" - at `$.")
    if key:
        place = f"{key.removesuffix('`')} in {place}"
    if missing := re.fullmatch("Object missing required field `(.*)`", problem):
        return f"{place} needs the key {missing[1]}"
    if mismatch := re.fullmatch("Expected `(.*)`, got `(.*)`", problem):
        wanted = " or ".join(_TYPE_NAMES[name] for name in mismatch[1].split(" | ") if name in _TYPE_NAMES)
        return f"{place} must be {wanted}, not {_TYPE_NAMES.get(mismatch[2], f'a {mismatch[2]}')}"
    return f"{place} is not valid: {problem}"
