"""Reading and writing a network in the format that the file's suffix names."""

import gzip
from collections.abc import Callable, Iterable
from os import PathLike
from pathlib import Path

from bayeswork.core.errors import FormatError
from bayeswork.core.files import as_bytes, check_size, is_gzipped, read_bytes, write_atomically
from bayeswork.core.labels import format_list
from bayeswork.network.formats import bif, hugin, toml, xdsl
from bayeswork.network.formats.importing import NetworkContents
from bayeswork.network.model import Model

_READERS: dict[str, Callable[[bytes], NetworkContents]] = {
    ".bif": bif.read,
    ".net": hugin.read,
    ".xdsl": xdsl.read,
    ".xml": bif.read_xml,
    ".xmlbif": bif.read_xml,
    ".bifxml": bif.read_xml,
}
_WRITERS: dict[str, Callable[[Model], Iterable[str]]] = {
    ".toml": toml.write,
    ".bif": bif.write,
    ".net": hugin.write,
    ".xdsl": xdsl.write,
}


def is_toml(path: str | PathLike[str]) -> bool:
    return _get_suffix(path) == ".toml"


def read_other_format(path: str | PathLike[str]) -> NetworkContents:
    """Read a network from a file in any format but TOML."""
    if _get_suffix(path) not in _READERS:
        raise _unknown_suffix_error(path, [".toml", *_READERS], "reads TOML, BIF, NET, XDSL and XMLBIF")
    return _READERS[_get_suffix(path)](read_bytes(path))


def write_network(model: Model, path: str | PathLike[str]) -> None:
    """Write a network. If the format cannot represent all of it, raise FormatError and write nothing."""
    if _get_suffix(path) not in _WRITERS:
        raise _unknown_suffix_error(path, _WRITERS, "writes TOML, BIF, NET and XDSL")
    write_lines(_WRITERS[_get_suffix(path)](model), path)


def write_lines(lines: Iterable[str], path: str | PathLike[str]) -> None:
    """Write lines to a file atomically, gzipped if its name ends in .gz."""
    data = bytearray()
    try:
        for line in lines:
            data += as_bytes(line + "\n", path)
            check_size(len(data), path)  # never save a file too large to load
    except FormatError as error:
        raise FormatError(error.message, path) from None
    write_atomically(path, gzip.compress(data, compresslevel=6, mtime=0) if is_gzipped(path) else bytes(data))


def _get_suffix(path: str | PathLike[str]) -> str:
    """Return the file's suffix in lower case, ignoring a final .gz."""
    return Path(Path(path).stem if is_gzipped(path) else path).suffix.lower()


def _unknown_suffix_error(path: str | PathLike[str], suffixes: Iterable[str], supported: str) -> FormatError:
    endings = f"{format_list(suffixes)}, with or without .gz"
    return FormatError(f"bayeswork {supported} networks in files whose names end in {endings}", path)
