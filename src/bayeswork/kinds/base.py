"""State codes."""

from functools import cached_property
from typing import TYPE_CHECKING

from bayeswork.kinds.evaluator import Answerer, Value

if TYPE_CHECKING:
    from bayeswork.kinds.evaluator import Tutor


class Askable:
    """Any kind of network that answers questions. It supplies an answerer, and a tutor for the working."""

    @cached_property
    def _answerer(self) -> Answerer:
        raise NotImplementedError

    def _tutor(self) -> "Tutor":
        from bayeswork.kinds.evaluator import Tutor

        return Tutor(self._answerer)

    def ask(self, question: str) -> Value:
        """Answer a question written as a textbook writes it.

        Parameters
        ----------
        question : str
            Such as "P(Rain=yes | Late=yes)", "1 - P(Rain=yes or Late=yes)" or "A _|_ B | C". It is parsed and
            never evaluated. docs/questions.md lists every form.

        Returns
        -------
        float, int, bool, state, tuple, list or pandas.Series
            A number, a truth, the best state or states, a list of variables, or a distribution.

        Raises
        ------
        BayesworkError
            If the question cannot be read, names what the network lacks, or gives impossible evidence.

        Examples
        --------
        >>> import bayeswork as bw
        >>> net = bw.example("traffic").network
        >>> round(net.ask("P(Late=yes | Rain) - P(Late=yes | not Rain)"), 3)
        0.14
        >>> net.ask("Rain _|_ Late | Traffic")
        True
        """
        return self._answerer.ask(question)


def tutor_of(network: Askable) -> "Tutor":
    """What works out questions on any kind of network. Its `answerer` answers them."""
    return network._tutor()
