"""Choosing the options of a network's decisions."""

from typing import TYPE_CHECKING

from bayeswork.networks.core import NetworkCore

if TYPE_CHECKING:
    pass


class Deciding(NetworkCore):
    """One group of the methods of `Network`."""
