"""Questions written as text."""

from typing import TYPE_CHECKING, Any

from bayeswork.networks.core import NetworkCore

if TYPE_CHECKING:
    pass


class Asking(NetworkCore):
    """One group of the methods of `Network`."""

    def ask(self, question: str) -> Any:
        """Answer a question in the claims notation, such as "P(Rain=yes | Late=yes)" or "A _|_ B | C"."""
        from bayeswork.inference.answers import ask

        return ask(self._engine, question)
