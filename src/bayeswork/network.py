"""The network that users hold. Its methods read their arguments and delegate."""

from collections.abc import Iterable, Sequence
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayeswork.errors import BayesworkError, FormatError
from bayeswork.evidence import Evidence, Given, read_event, read_evidence
from bayeswork.inference import analysis, estimation, graph, sampling
from bayeswork.inference import cases as by_row
from bayeswork.inference.engine import DEFAULT_MEMORY_LIMIT, Engine
from bayeswork.labels import Labels, Name, State, listed
from bayeswork.model import Model
from bayeswork.nodes import Node
from bayeswork.partitions import map_rows

if TYPE_CHECKING:
    from bayeswork.drawing import Picture
    from bayeswork.working import Working

Variables = Name | Iterable[Name]

_ENGINES = Labels(["bayeswork", "pgmpy"], "an engine")


class Network:
    """A discrete Bayesian network. Its nodes never change, and it can be pickled and shared between threads.

    `given` maps a variable to a state, or to `{state: likelihood}` for soft evidence. An exact answer that
    would need more than `memory_limit` bytes is refused; the limit is also an attribute that can be set.
    """

    def __init__(self, nodes: Iterable[Node], *, memory_limit: float = DEFAULT_MEMORY_LIMIT):
        self._model = Model(nodes)
        self._engine = Engine(self._model)
        self.memory_limit = memory_limit

    def __repr__(self) -> str:
        return f"<Network of {len(self.nodes)} variables and {len(self.edges)} edges: {listed(self.variables)}>"

    def _evidence(self, given: Given) -> Evidence:
        return read_evidence(self._model, given)

    @property
    def memory_limit(self) -> float:
        """The most bytes that one answer may need."""
        return self._engine.memory_limit

    @memory_limit.setter
    def memory_limit(self, limit: float) -> None:
        if not (isinstance(limit, int | float | np.integer) and limit > 0):
            raise BayesworkError(f"memory_limit is a number of bytes, such as 8e9, not {limit!r}")
        self._engine.memory_limit = limit

    # The model

    @property
    def nodes(self) -> list[Node]:
        """The nodes as they were given, from which to build a changed network."""
        return list(self._model.nodes)

    @property
    def variables(self) -> list[Name]:
        """The names, in the order given."""
        return list(self._model.names)

    @property
    def edges(self) -> list[tuple[Name, Name]]:
        """Each (parent, child)."""
        return [(parent, child) for child in self._model.names for parent in self.parents(child)]

    @property
    def n_parameters(self) -> int:
        """The number of table entries that can be chosen freely."""
        return graph.n_parameters(self._model)

    def states(self, variable: Name) -> list[State]:
        """The variable's states, in the order given."""
        return list(self._model.nodes[self._model.variables.position(variable)].states)

    def parents(self, variable: Name) -> list[Name]:
        """The variable's parents, in the order given."""
        return [self._model.names[p] for p in self._model.parents[self._model.variables.position(variable)]]

    def table(self, variable: Name) -> pd.DataFrame:
        """The variable's table: a row for each combination of its parents' states, a column for each state."""
        model, position = self._model, self._model.variables.position(variable)
        rows = model.index(model.parents[position]) if model.parents[position] else None
        entries = model.tables[position].reshape(-1, model.sizes[position])
        return pd.DataFrame(entries, rows, model.index([position]), copy=True)

    # Conversions

    @classmethod
    def from_pgmpy(cls, model: Any) -> "Network":
        """A network with the graph and tables of a pgmpy `DiscreteBayesianNetwork`."""
        from bayeswork.inference import library

        return cls(library.from_pgmpy(model))

    def to_pgmpy(self) -> Any:
        """A new pgmpy `DiscreteBayesianNetwork`; changing it leaves this network alone."""
        from bayeswork.inference import library

        return library.to_pgmpy(self._model)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the network in the format that the suffix names: .toml, .bif, .net or .xdsl."""
        from bayeswork.files.networks import write_network

        write_network(self._model, path)

    # The graph

    def independent(self, x: Variables, y: Variables, given: Variables = ()) -> bool:
        """Whether the graph guarantees that `x` and `y` are independent once `given` are observed."""
        return graph.independent(self._model, x, y, given)

    def markov_blanket(self, variable: Name) -> list[Name]:
        """The variable's parents, children and children's other parents."""
        return graph.markov_blanket(self._model, self._model.variables.position(variable))

    def independencies(self) -> list[graph.Independence]:
        """The local Markov statements: each variable, its non-descendants, and its parents."""
        return graph.local_independencies(self._model)

    def reorder(self, order: Sequence[Name]) -> "Network":
        """The same distribution, built by adding the variables in another order."""
        return Network(graph.reordered(self._engine, order), memory_limit=self.memory_limit)

    def do(self, forced: Given) -> "Network":
        """The network after an intervention that forces `{variable: state}`."""
        nodes = graph.intervened(
            self._model, {} if forced is None or not len(forced) else read_event(self._model, forced)
        )
        return Network(nodes, memory_limit=self.memory_limit)

    # Exact answers

    def query(self, target: Variables, given: Given = None, *, engine: str = "bayeswork") -> pd.Series:
        """The distribution of a variable, or the joint of a list. `engine="pgmpy"` hands the call to pgmpy."""
        targets, evidence = self._model.targets(target), self._evidence(given)
        if _ENGINES.match(engine) == "pgmpy":
            from bayeswork.inference import library

            posterior = library.guarded_posterior(self._engine, targets, evidence)
        else:
            posterior = self._engine.posterior(targets, evidence)
        return self._model.distribution(targets, posterior)

    def marginals(self, given: Given = None) -> pd.Series:
        """The distribution of every variable, by (variable, state)."""
        beliefs = np.concatenate(self._engine.marginals(self._evidence(given)))
        return pd.Series(beliefs, self._model.all_states.view(), name="probability", copy=False)

    def probability(self, event: Given, given: Given = None) -> float:
        """The probability that each variable of `{variable: state}` has its state."""
        return self._engine.probability(read_event(self._model, event), self._evidence(given))

    def ask(self, question: str) -> Any:
        """Answer a question in the claims notation, such as "P(Rain=yes | Late=yes)" or "A _|_ B | C"."""
        from bayeswork.inference.asking import ask

        return ask(self._engine, question)

    def most_likely(self, given: Given = None, variables: Variables | None = None) -> dict[Name, State]:
        """The most probable states of `variables` together, by default of all that are unobserved."""
        model, evidence = self._model, self._evidence(given)
        unobserved = tuple(variable for variable in range(len(model.nodes)) if variable not in evidence.hard)
        codes = self._engine.most_likely(unobserved if variables is None else model.positions(variables), evidence)
        return {model.names[variable]: model.nodes[variable].states[code] for variable, code in codes.items()}

    def next_test(self, target: Variables, given: Given = None) -> pd.Series:
        """The bits of information about the target that observing each other variable would give, best first."""
        return analysis.next_test(self._engine, self._model.targets(target), self._evidence(given))

    def influence(self, target: Variables, given: Given) -> pd.DataFrame:
        """The target's distribution without each finding, the finding that matters most first."""
        return analysis.influence(self._engine, self._model.targets(target), self._evidence(given))

    def sensitivity(self, event: Given, given: Given = None) -> pd.DataFrame:
        """The derivative of the event's probability by every table entry, the steepest first."""
        return analysis.sensitivity(self._engine, read_event(self._model, event), self._evidence(given))

    # Tables of cases: a blank is unobserved, and results keep the rows' order and index

    def predict_proba(self, cases: pd.DataFrame, target: Variables) -> pd.DataFrame:
        """The target's distribution for each row. Its own column, and unrelated ones, are ignored."""
        return map_rows(partial(by_row.predict_proba, self._engine, target), cases)

    def predict(self, cases: pd.DataFrame, target: Name) -> pd.Series:
        """The target's most probable state for each row."""
        return map_rows(partial(by_row.predict, self._engine, target), cases)

    def impute(self, cases: pd.DataFrame) -> pd.DataFrame:
        """A copy in which each row's blanks hold their most probable states together."""
        return map_rows(partial(by_row.impute, self._engine), cases)

    def log_likelihood(self, cases: pd.DataFrame) -> pd.Series:
        """The natural logarithm of each row's probability."""
        return map_rows(partial(by_row.log_likelihood, self._engine), cases)

    # Sampling

    def sample(self, n: int, given: Given = None, seed: Any = None) -> pd.DataFrame:
        """`n` independent cases from the posterior, as a categorical column per variable."""
        return sampling.sample(self._engine, n, self._evidence(given), seed)

    def estimate(
        self,
        target: Variables,
        given: Given = None,
        method: str = "likelihood-weighting",
        samples: int = 10_000,
        seed: Any = None,
    ) -> pd.DataFrame:
        """The target's `probability` and its `stderr` by "likelihood-weighting", "rejection" or "gibbs"."""
        targets, evidence = self._model.targets(target), self._evidence(given)
        return estimation.estimate(self._engine, targets, evidence, method, samples, seed)

    # Showing the work

    def explain(
        self,
        target: Variables,
        given: Given = None,
        method: str = "elimination",
        order: Sequence[Name] | None = None,
        exact: bool = False,
        *,
        clusters: Any = None,
        messages: Any = None,
    ) -> "Working":
        """The worked solution of `query`, by "elimination", "enumeration", "bayes" or "junction-tree".

        A variable named in `order` is eliminated in view, even if barren or observed. `clusters` and
        `messages` make the junction tree follow a text's own. `exact` works in fractions.
        """
        from bayeswork.explaining import explain

        targets, evidence = self._model.targets(target), self._evidence(given)
        return explain(self._engine, targets, evidence, method, order, exact, clusters, messages)

    def explain_independence(self, x: Variables, y: Variables, given: Variables = ()) -> "Working":
        """Bayes ball for `independent`: an open path, or what blocks each one."""
        from bayeswork.explaining import explain_independence

        return explain_independence(self._model, *graph.three_sets(self._model, x, y, given))

    def draw(self, given: Given = None) -> "Picture":
        """The graph with a belief bar per state. It shows in a notebook, and `.save(path)` writes it."""
        from bayeswork.drawing import draw_network

        evidence = self._evidence(given)
        beliefs = self._engine.marginals(evidence) if self._model.has_tables else None
        return draw_network(self._model, evidence, beliefs)


def load(path: str | PathLike[str]) -> Network:
    """Read a network from a TOML, BIF, NET, XDSL or XMLBIF file, which may be gzipped."""
    from bayeswork.files.networks import read_nodes

    try:
        return Network(read_nodes(path))
    except FormatError:
        raise
    except BayesworkError as error:
        raise type(error)(f"{path}: {error}") from None
