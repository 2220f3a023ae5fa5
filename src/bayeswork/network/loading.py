"""`load`: reading a network of any kind from a file."""

from os import PathLike
from pathlib import Path
from typing import Any

from bayeswork.core.errors import BayesworkError, FormatError, ModelError
from bayeswork.core.files import check_format, read_toml
from bayeswork.core.labels import Labels
from bayeswork.kinds.base import BaseNetwork
from bayeswork.kinds.registry import DISCRETE, NETWORK_KINDS, find_kind
from bayeswork.kinds.specification import Specification
from bayeswork.network.cpts import RowSumError
from bayeswork.network.formats.files import is_toml, read_other_format
from bayeswork.network.formats.toml import FORMAT
from bayeswork.network.network import Network

_KINDS_IN_TOML = Labels(
    [name for name in NETWORK_KINDS if name != DISCRETE], "a kind of network; a discrete network names none"
)


def load(path: str | PathLike[str], *, rescale: bool = False) -> BaseNetwork:
    """Read a network from a file.

    Parameters
    ----------
    path : path
        Its suffix names the format: .toml, .bif, .net, .xdsl, or .xml for XMLBIF. The file may be gzipped.
    rescale : bool
        For another tool's file: divide each row of a CPT by its sum, however far that is from 1.

    Returns
    -------
    Network
        Or the kind of network that a TOML file holds.

    Raises
    ------
    FormatError
        If the file cannot be read. It has the `path` and, where there is one, the `line`.
    ModelError
        If the network in it is not valid.

    Examples
    --------
    >>> import bayeswork as bw
    >>> bw.example("burglary").network.save("burglary.bif")
    >>> bw.load("burglary.bif").parents("Alarm")
    ['Burglary', 'Earthquake']
    """
    try:
        if is_toml(path):
            return read_network(read_toml(path), Path(path).parent)
        return _import_network(path, rescale)
    except FormatError as error:
        raise FormatError(error.message, path, error.line) from None
    except BayesworkError as error:
        raise type(error)(f"{path}: {error}") from None


def read_network(document: dict[str, Any], folder: Path) -> BaseNetwork:
    """Build the network that a parsed TOML document describes, using the reader for its `kind`."""
    check_format(document, FORMAT)
    name = _KINDS_IN_TOML.match(document["kind"]) if "kind" in document else DISCRETE
    return find_kind(name).read(Specification(document, folder))


def _import_network(path: str | PathLike[str], rescale: bool) -> Network:
    nodes, provenance = read_other_format(path, rescale)
    try:
        return Network(nodes, provenance=provenance)
    except RowSumError as error:
        raise ModelError(f"{error}. To rescale such rows, use rescale=True or `bayeswork convert --rescale`") from None
