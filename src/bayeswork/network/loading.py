"""`load`: reading a network of any kind from a file."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from bayeswork.core.errors import BayesworkError, FormatError, ModelError
from bayeswork.core.files import check_format, read_toml
from bayeswork.core.labels import Labels
from bayeswork.kinds.base import BaseNetwork
from bayeswork.kinds.registry import DISCRETE, NETWORK_KINDS, find_kind
from bayeswork.kinds.specification import Specification
from bayeswork.network.formats.exporting import rescale_rows
from bayeswork.network.formats.files import is_toml, read_other_format
from bayeswork.network.formats.importing import NetworkContents
from bayeswork.network.formats.toml import FORMAT
from bayeswork.network.network import Network
from bayeswork.network.nodes import Decision, Node

_RESCALE_ADVICE = ". To divide each row by its sum, use rescale=True or `bayeswork convert --rescale`"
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
        Divide each row of a CPT by its sum, as percentages and coarse rounding need.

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
        return _read_file(path, rescale)
    except FormatError as error:
        raise FormatError(error.message, path, error.line) from None
    except BayesworkError as error:
        advice = _RESCALE_ADVICE if isinstance(error, ModelError) and not rescale and _opens_rescaled(path) else ""
        raise type(error)(f"{path}: {error}{advice}") from None


def _opens_rescaled(path: str | PathLike[str]) -> bool:
    try:
        _read_file(path, rescale=True)
    except BayesworkError:
        return False
    return True


def _read_file(path: str | PathLike[str], rescale: bool) -> BaseNetwork:
    if not is_toml(path):
        return _import_network(read_other_format(path), rescale)
    document = read_toml(path)
    if rescale and isinstance(sections := document.get("nodes"), dict):
        for section in sections.values():
            _rescale_section(section)
    return read_network(document, Path(path).parent)


def _rescale_section(section: Any) -> None:
    """Divide the whole rows of a TOML node by their sums, in place. What is malformed is left for the reader."""
    match section:
        case {"states": list(states), "table": list(table)} if len(states) > 1:
            parents = section.get("parents")
            n_parents = len(parents) if isinstance(parents, list) else 0
            for row in table if n_parents else [table]:
                entries = row[n_parents:] if isinstance(row, list) else []
                if len(entries) == len(states) and all(isinstance(entry, int | float) for entry in entries):
                    row[n_parents:] = rescale_rows(np.array(entries, dtype=float)).tolist()


def read_network(document: dict[str, Any], folder: Path) -> BaseNetwork:
    """Build the network that a parsed TOML document describes, using the reader for its `kind`."""
    check_format(document, FORMAT)
    name = _KINDS_IN_TOML.match(document["kind"]) if "kind" in document else DISCRETE
    return find_kind(name).read(Specification(document, folder))


def _import_network(contents: NetworkContents, rescale: bool) -> Network:
    """Build a network in which a row of zeros becomes uniform, provided that its parents' states cannot occur."""
    nodes, zero_rows = [], {}
    for node in contents.nodes:
        if isinstance(node, Node):
            table = rescale_rows(node.table) if rescale else node.table
            if node.parents and not (has_mass := table.any(axis=-1, keepdims=True)).all():
                table, zero_rows[node] = np.where(has_mass, table, 1 / len(node.states)), ~has_mass.ravel()
            node = node if table is node.table else node.changed(table=table, counts=node.counts)
        nodes.append(node)
    padded = [*contents.provenance.padded, *(node.name for node in zero_rows)]
    network = Network(nodes, provenance=contents.provenance._replace(padded=list(dict.fromkeys(padded))))
    if zero_rows:
        _check_impossible(network, zero_rows)
    return network


def _check_impossible(network: Network, zero_rows: dict[Node, np.ndarray]) -> None:
    """Reject a row of zeros that some policy can reach. Uniformly random decisions reach every such row."""
    nodes = [node for node in network.nodes if isinstance(node, Node)]
    decisions = [node for node in network.nodes if isinstance(node, Decision)]
    nodes += [Node(node.name, node.states, np.full(len(node.states), 1 / len(node.states))) for node in decisions]
    at_random = Network(nodes)
    for node, is_zero in zero_rows.items():
        joint = at_random.query(list(node.parents))
        if len(reached := joint.index[is_zero & (joint > 0)]):
            given = ", ".join(f"{parent}={reached.get_level_values(parent)[0]}" for parent in node.parents)
            raise ModelError(
                f"{node.name} given {given} is a row of zeros, but those states can occur; fill in the row"
            )
