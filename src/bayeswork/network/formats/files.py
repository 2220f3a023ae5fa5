"""Reading and writing a network in the format that the file's suffix names."""

import gzip
from collections.abc import Callable, Iterable
from os import PathLike
from pathlib import Path

import numpy as np

from bayeswork.core.errors import FormatError
from bayeswork.core.files import as_bytes, check_size, is_gzipped, read_bytes, write_atomically
from bayeswork.core.labels import listed
from bayeswork.network.formats import bif, hugin, toml, xdsl, xmlbif
from bayeswork.network.formats.declarations import Contents
from bayeswork.network.model import Model
from bayeswork.network.nodes import AnyNode, Node

_READERS: dict[str, Callable[[bytes], Contents]] = {
    ".bif": bif.read,
    ".net": hugin.read,
    ".xdsl": xdsl.read,
    ".xml": xmlbif.read,
    ".xmlbif": xmlbif.read,
    ".bifxml": xmlbif.read,
}
_WRITERS: dict[str, Callable[[Model], Iterable[str]]] = {
    ".toml": toml.write,
    ".bif": bif.write,
    ".net": hugin.write,
    ".xdsl": xdsl.write,
}


def is_toml(path: str | PathLike[str]) -> bool:
    return _suffix(path) == ".toml"


def read_other_format(path: str | PathLike[str], rescale: bool) -> Contents:
    """What another tool's file holds. `rescale` divides each row of a table by its sum."""
    if _suffix(path) not in _READERS:
        raise _unknown_suffix(path, [".toml", *_READERS], "reads TOML, BIF, NET, XDSL and XMLBIF")
    found = _READERS[_suffix(path)](read_bytes(path))
    return found._replace(nodes=list(map(_rescaled, found.nodes))) if rescale else found


def write_network(model: Model, path: str | PathLike[str]) -> None:
    """Write the whole network or, if the format cannot hold it, nothing."""
    if _suffix(path) not in _WRITERS:
        raise _unknown_suffix(path, _WRITERS, "writes TOML, BIF, NET and XDSL")
    write_lines(_WRITERS[_suffix(path)](model), path)


def write_lines(lines: Iterable[str], path: str | PathLike[str]) -> None:
    """Write a network's lines, atomically, and gzipped if the name ends in .gz."""
    data = bytearray()
    try:
        for line in lines:
            data += as_bytes(line + "\n", path)
            check_size(len(data), path)  # what is saved must open again
    except FormatError as error:
        raise FormatError(error.message, path) from None
    write_atomically(path, gzip.compress(data, compresslevel=6, mtime=0) if is_gzipped(path) else bytes(data))


def _rescaled(node: AnyNode) -> AnyNode:
    if not isinstance(node, Node):
        return node
    sums = node.table.sum(axis=-1, keepdims=True)
    return node.changed(table=node.table / np.where(sums > 0, sums, 1))


def _suffix(path: str | PathLike[str]) -> str:
    return Path(Path(path).stem if is_gzipped(path) else path).suffix.lower()


def _unknown_suffix(path: str | PathLike[str], known: Iterable[str], ability: str) -> FormatError:
    endings = f"{listed(known)}, with or without .gz"
    return FormatError(f"bayeswork {ability} networks in files whose names end in {endings}", path)
