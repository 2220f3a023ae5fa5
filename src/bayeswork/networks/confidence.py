"""How sure a learnt network's answers are."""

from typing import TYPE_CHECKING

from bayeswork.networks.core import NetworkCore

if TYPE_CHECKING:
    pass


class Confidence(NetworkCore):
    """One group of the methods of `Network`."""
