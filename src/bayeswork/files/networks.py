"""Reading and writing a network in the format that the file's suffix names."""

import gzip
from collections.abc import Callable, Iterable
from os import PathLike
from pathlib import Path

from bayeswork.errors import FormatError
from bayeswork.files import network_toml
from bayeswork.files.atomic import as_bytes, write_atomically
from bayeswork.files.content import check_size, is_gzipped, read_bytes
from bayeswork.labels import listed
from bayeswork.model import Model
from bayeswork.nodes import Node

_READERS: dict[str, Callable[[bytes], Iterable[Node]]] = {".toml": network_toml.read}
_WRITERS: dict[str, Callable[[Model], Iterable[str]]] = {".toml": network_toml.write}


def read_nodes(path: str | PathLike[str]) -> list[Node]:
    """The file's nodes, not yet checked as a network."""
    read = _READERS[_suffix(path, _READERS, "reads")]
    try:
        nodes = list(read(read_bytes(path)))
    except FormatError as error:
        raise FormatError(error.message, path, error.line) from None
    if not nodes:
        raise FormatError("the file declares no variables", path)
    return nodes


def write_network(model: Model, path: str | PathLike[str]) -> None:
    """Write the whole network or, if the format cannot hold it, nothing."""
    write = _WRITERS[_suffix(path, _WRITERS, "writes")]
    try:
        data = as_bytes("\n".join(write(model)) + "\n", path)
    except FormatError as error:
        raise FormatError(error.message, path) from None
    check_size(data, path)  # what is saved must open again
    write_atomically(path, gzip.compress(data, mtime=0) if is_gzipped(path) else data)


def _suffix(path: str | PathLike[str], known: Iterable[str], verb: str) -> str:
    suffix = Path(Path(path).stem if is_gzipped(path) else path).suffix.lower()
    if suffix not in known:
        raise FormatError(f"bayeswork {verb} networks in files ending {listed(known)}, with or without .gz", path)
    return suffix
