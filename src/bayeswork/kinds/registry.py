"""Opening a saved network of any kind."""

from os import PathLike
from typing import Any, TypeAlias

from bayeswork.core.errors import BayesworkError, FormatError, ModelError
from bayeswork.core.files import check_format, checked, read_toml
from bayeswork.core.labels import Labels
from bayeswork.gaussian.formats import read_gaussian
from bayeswork.gaussian.network import GaussianNetwork
from bayeswork.network.cpts import RowSumError
from bayeswork.network.formats import files, toml
from bayeswork.network.network import Network
from bayeswork.temporal.network import TemporalNetwork
from bayeswork.temporal.slices import read_temporal

AnyNetwork: TypeAlias = Network | GaussianNetwork | TemporalNetwork

_KINDS = Labels(["gaussian", "temporal"], "a kind of network; a discrete network names none")


def load(path: str | PathLike[str], *, rescale: bool = False) -> AnyNetwork:
    """Read a network from a file.

    Parameters
    ----------
    path : path
        Its suffix names the format: .toml, .bif, .net, .xdsl, or .xml for XMLBIF. The file may be gzipped.
    rescale : bool
        For another tool's file: divide each row of a table by its sum, however far that is from 1.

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
        if files.is_toml(path):
            return from_document(read_toml(path))
        return _from_other_tool(path, rescale)
    except FormatError as error:
        raise FormatError(error.message, path, error.line) from None
    except BayesworkError as error:
        raise type(error)(f"{path}: {error}") from None


def from_document(document: dict[str, Any]) -> AnyNetwork:
    """The network that the keys of a TOML file describe."""
    check_format(document, toml.FORMAT)
    kind = _KINDS.match(document["kind"]) if "kind" in document else None
    if kind == "gaussian":
        gaussians, provenance = read_gaussian(document)
        return GaussianNetwork(gaussians, provenance=provenance)
    if kind == "temporal":
        return TemporalNetwork(*read_temporal(document))
    keys = checked(document, toml.NetworkKeys, "a network file")
    nodes = toml.read_nodes(keys.nodes)
    if keys.joint is not None:
        return Network.from_joint(toml.read_joint(keys.joint)).replace(*nodes)
    if not nodes:
        raise FormatError("the file declares no variables")
    return Network(nodes, provenance=toml.read_provenance(keys.provenance))


def _from_other_tool(path: str | PathLike[str], rescale: bool) -> Network:
    nodes, provenance = files.read_other_format(path, rescale)
    try:
        return Network(nodes, provenance=provenance)
    except RowSumError as error:
        raise ModelError(f"{error}. To rescale such rows, use rescale=True or `bayeswork convert --rescale`") from None
