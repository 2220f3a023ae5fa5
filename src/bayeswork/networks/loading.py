"""Opening a saved network of any kind."""

from os import PathLike
from typing import TYPE_CHECKING

from bayeswork.model.errors import BayesworkError, FormatError
from bayeswork.networks.static import Network

if TYPE_CHECKING:
    pass


def load(path: str | PathLike[str]) -> Network:
    """Read a network from a TOML, BIF, NET, XDSL or XMLBIF file, which may be gzipped."""
    from bayeswork.io.network_files import read_nodes

    try:
        return Network(read_nodes(path))
    except FormatError:
        raise
    except BayesworkError as error:
        raise type(error)(f"{path}: {error}") from None
