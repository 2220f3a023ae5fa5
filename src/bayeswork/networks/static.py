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
    """A discrete Bayesian network. Its nodes never change, and it can be pickled and shared between threads.

    `given` maps a variable to a state, or to `{state: likelihood}` for soft evidence. An exact answer that
    would need more than `memory_limit` bytes is refused; the limit is also an attribute that can be set.
    """
