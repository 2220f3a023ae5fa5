"""Reading a TOML file, and the checks that our own TOML formats share."""

import re
import tomllib
from collections.abc import Collection
from os import PathLike
from typing import Any, TypeVar

import msgspec

from bayeswork.io.content import MOST_NESTING, NOT_UTF8, TOO_DEEP, line_at, read_bytes
from bayeswork.model.errors import FormatError
from bayeswork.model.labels import listed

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
