"""The network that users hold."""

from bayeswork.networks.asking import Asking
from bayeswork.networks.causes import Causes
from bayeswork.networks.confidence import Confidence
from bayeswork.networks.deciding import Deciding
from bayeswork.networks.graph_questions import GraphQuestions
from bayeswork.networks.queries import Queries
from bayeswork.networks.reasons import Reasons
from bayeswork.networks.scoring import Scoring
from bayeswork.networks.showing import Showing
from bayeswork.networks.updating import Updating


class Network(GraphQuestions, Queries, Asking, Reasons, Scoring, Causes, Confidence, Deciding, Updating, Showing):
    """A discrete Bayesian network, with or without decisions. It never changes, and threads can share it.

    Parameters
    ----------
    nodes : list of Node, Decision and Utility
        In any order.
    memory_limit : float
        The most bytes that one exact answer may need.
    provenance : optional
        The record of how the graph was found, as `learn` and `load` supply it.

    Raises
    ------
    ModelError
        For an unknown parent, a cycle, or a table with a row that is missing or does not sum to 1.
    TooLargeError
        For a table of over 40 parents or 50 million entries.

    Examples
    --------
    >>> import bayeswork as bw
    >>> rain = bw.Node("Rain", ["yes", "no"], 0.1)
    >>> traffic = bw.Node("Traffic", ["yes", "no"], {"yes": 0.8, "no": 0.1}, parents=["Rain"])
    >>> round(bw.Network([rain, traffic]).ask("P(Rain=yes | Traffic=yes)"), 3)
    0.471
    """
