"""Reading and writing a network in the format that the file's suffix names."""

import gzip
from collections.abc import Callable, Iterable
from os import PathLike
from pathlib import Path

from bayeswork.io import network_toml
from bayeswork.io.atomic import as_bytes, write_atomically
from bayeswork.io.content import check_size, is_gzipped, read_bytes
from bayeswork.io.formats import bif, hugin, xdsl, xmlbif
from bayeswork.model.errors import FormatError
from bayeswork.model.labels import listed
from bayeswork.model.model import Model
from bayeswork.model.nodes import Node

_READERS: dict[str, Callable[[bytes], Iterable[Node]]] = {
    ".toml": network_toml.read,
    ".bif": bif.read,
    ".net": hugin.read,
    ".xdsl": xdsl.read,
    ".xml": xmlbif.read,
    ".xmlbif": xmlbif.read,
    ".bifxml": xmlbif.read,
}
_WRITERS: dict[str, Callable[[Model], Iterable[str]]] = {
    ".toml": network_toml.write,
    ".bif": bif.write,
    ".net": hugin.write,
    ".xdsl": xdsl.write,
}


def read_nodes(path: str | PathLike[str]) -> list[Node]:
    """The file's nodes, not yet checked as a network."""
    read = _READERS[_suffix(path, _READERS, "reads TOML, BIF, NET, XDSL and XMLBIF")]
    try:
        nodes = list(read(read_bytes(path)))
    except FormatError as error:
        raise FormatError(error.message, path, error.line) from None
    if not nodes:
        raise FormatError("the file declares no variables", path)
    return nodes


def write_network(model: Model, path: str | PathLike[str]) -> None:
    """Write the whole network or, if the format cannot hold it, nothing."""
    write = _WRITERS[_suffix(path, _WRITERS, "writes TOML, BIF, NET and XDSL")]
    data = bytearray()
    try:
        for line in write(model):
            data += as_bytes(line + "\n", path)
            check_size(len(data), path)  # what is saved must open again
    except FormatError as error:
        raise FormatError(error.message, path) from None
    write_atomically(path, gzip.compress(data, compresslevel=6, mtime=0) if is_gzipped(path) else bytes(data))


def _suffix(path: str | PathLike[str], known: Iterable[str], ability: str) -> str:
    suffix = Path(Path(path).stem if is_gzipped(path) else path).suffix.lower()
    if suffix not in known:
        endings = f"{listed(known)}, with or without .gz"
        raise FormatError(f"bayeswork {ability} networks in files whose names end in {endings}", path)
    return suffix
