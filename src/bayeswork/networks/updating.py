"""A network's tables after more cases."""

from typing import TYPE_CHECKING

from bayeswork.networks.core import NetworkCore

if TYPE_CHECKING:
    pass


class Updating(NetworkCore):
    """One group of the methods of `Network`."""
