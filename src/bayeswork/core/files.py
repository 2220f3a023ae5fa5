"""File input and output: atomic writes, size-limited reads of plain or gzipped files, and validated TOML."""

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
from typing import Any, TypeAlias, TypeVar

import msgspec

from bayeswork.core.errors import FormatError
from bayeswork.core.labels import format_list

FilePath: TypeAlias = str | PathLike[str]
Schema = TypeVar("Schema", bound=msgspec.Struct)

MAX_FILE_BYTES = 100_000_000  # after decompression; more admits larger models, but lets a small .gz file fill memory
MAX_NESTING = 64  # deeper than any model needs, and well within Python's recursion limit
TOO_DEEP = f"this is nested more than {MAX_NESTING} levels deep"
NOT_UTF8 = "this is not UTF-8 text; save the file as UTF-8"

# msgspec's names for types, in the words of someone who writes TOML by hand.
_TYPE_NAMES = {
    "str": "text in quotes",
    "bool": "true or false",
    "int": "a whole number",
    "float": "a number",
    "array": "a list in square brackets",
    "object": "a table of keys",
}
_TOO_MANY_DIGITS = "an integer has too many digits"
# tomllib's time and memory are quadratic in the number of parts of a dotted key.
_DEEP_KEY = re.compile(rf"""\.(?:[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\.){{{MAX_NESTING}}}""")


def write_atomically(path: FilePath, content: str | bytes) -> None:
    """Write a file so that a failure leaves the old one intact.

    Symbolic links are followed and permissions are preserved. Text is written as UTF-8.
    """
    data = as_bytes(content, path)
    target = Path(path)
    try:
        if target.exists() and not target.is_file():  # a pipe or a device must not be replaced
            target.write_bytes(data)
        else:
            _replace_file(Path(os.path.realpath(target)), data)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def as_bytes(content: str | bytes, path: FilePath) -> bytes:
    """Encode text as UTF-8. `path` is only for the error message."""
    try:
        return content.encode() if isinstance(content, str) else content
    except UnicodeEncodeError as error:
        raise FormatError(f"{error.object[error.start]!r} cannot be written as UTF-8", path) from None


def _replace_file(target: Path, data: bytes) -> None:
    exists = target.exists()
    if exists and not os.access(target, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    # The tempfile module's files would ignore the umask.
    temporary = target.with_name(f".bayeswork-{secrets.token_hex(8)}.tmp")
    try:
        with temporary.open("xb") as file:
            if exists:
                shutil.copymode(target, temporary)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def is_gzipped(path: FilePath) -> bool:
    return Path(path).suffix.lower() == ".gz"


def read_bytes(path: FilePath) -> bytes:
    """Return the file's bytes, decompressed if its name ends in .gz."""
    try:
        with gzip.open(path) if is_gzipped(path) else Path(path).open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise FormatError(f"this is not a valid gzip file: {error}", path) from None
    check_size(len(data), path)
    return data


def check_size(n_bytes: int, path: FilePath) -> None:
    if n_bytes > MAX_FILE_BYTES:
        raise FormatError(f"the content is larger than the limit of {MAX_FILE_BYTES // 1_000_000} MB", path)


def find_line_number(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def read_toml(path: FilePath) -> dict[str, Any]:
    return parse_toml(read_bytes(path), path)


def parse_toml(data: bytes, path: FilePath | None = None) -> dict[str, Any]:
    """Parse TOML. A syntax error is raised as a FormatError with its line number."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FormatError(NOT_UTF8, path, line) from None
    if key := _DEEP_KEY.search(text):
        raise FormatError(TOO_DEEP, path, find_line_number(text, key.start()))
    try:
        document = tomllib.loads(text)
    except RecursionError:
        raise FormatError(TOO_DEEP, path) from None
    except tomllib.TOMLDecodeError as error:
        cause, _, place = str(error).rpartition(" (at ")
        match = re.match(r"line (\d+)", place)
        line = int(match[1]) if match else find_line_number(text, len(text.rstrip()))
        raise FormatError(f"this is not valid TOML: {cause}", path, line) from None
    except ValueError:  # Python's own limit on the digits of an integer
        raise FormatError(_TOO_MANY_DIGITS, path) from None
    _check_limits(document, path)
    return document


def _check_limits(document: dict[str, Any], path: FilePath | None) -> None:
    """Reject excessive nesting and huge integers, searching breadth first."""
    level: list[Any] = [document]
    for _ in range(MAX_NESTING):
        if any(type(value) is int and value.bit_length() > 1000 for value in level):  # floats end at 2**1024
            raise FormatError(_TOO_MANY_DIGITS, path)
        nested = [value for value in level if isinstance(value, list | dict)]
        level = [value for group in nested for value in (group.values() if isinstance(group, dict) else group)]
    if level:
        raise FormatError(TOO_DEEP, path)


def check_format(document: dict[str, Any], newest: int, path: FilePath | None = None) -> None:
    """Reject a document whose optional `format` version is invalid or later than `newest`."""
    version = document.get("format", 1)
    if type(version) is not int or version < 1:
        raise FormatError(f"format must be a whole number such as {newest}, not {version!r}", path)
    if version > newest:
        raise FormatError(f"this file has format {version}, which is newer than {newest}; upgrade bayeswork", path)


def check_keys(table: dict[str, Any], known: Collection[str], place: str, path: FilePath | None = None) -> None:
    """Reject unknown keys, which would otherwise be ignored. `place` names the TOML table, as in "node Rain"."""
    for key in table:
        if key not in known:
            raise FormatError(f"{key!r} is not a key of {place}; choose from {format_list(known)}", path)


def validate_toml_table(table: object, schema: type[Schema], place: str, path: FilePath | None = None) -> Schema:
    """Convert a TOML table to the schema, or raise a FormatError that names the invalid key and its `place`."""
    if not isinstance(table, dict):
        raise FormatError(f"{place} must be a table of keys, not {table!r}", path)
    check_keys(table, schema.__struct_encode_fields__, place, path)
    try:
        return msgspec.convert(table, schema)
    except msgspec.ValidationError as error:
        raise FormatError(_reword_validation_error(str(error), place), path) from None


def _reword_validation_error(message: str, place: str) -> str:
    problem, _, key = message.partition(" - at `$.")
    if key:
        place = f"{key.removesuffix('`')} in {place}"
    if missing := re.fullmatch("Object missing required field `(.*)`", problem):
        return f"{place} needs the key {missing[1]}"
    if mismatch := re.fullmatch("Expected `(.*)`, got `(.*)`", problem):
        expected = " or ".join(_TYPE_NAMES[name] for name in mismatch[1].split(" | ") if name in _TYPE_NAMES)
        return f"{place} must be {expected}, not {_TYPE_NAMES.get(mismatch[2], f'a {mismatch[2]}')}"
    return f"{place} is not valid: {problem}"
