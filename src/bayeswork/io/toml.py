"""Reading a TOML file, and the checks that our own TOML formats share."""

import re
import tomllib
from collections.abc import Collection
from os import PathLike
from typing import Any

from bayeswork.io.content import MOST_NESTING, NOT_UTF8, TOO_DEEP, line_at, read_bytes
from bayeswork.model.errors import FormatError
from bayeswork.model.labels import listed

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
