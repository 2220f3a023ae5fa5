"""Questions about a network, answered by plain pgmpy. Our engine and our tables play no part.

Questions about decisions, answered by walking the whole decision tree with pgmpy's probabilities.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from bayeswork.check.reference.cpds import PgmpySpelling, certain_cpd, cpd, fitting_outcome, network_of, typed_cpds
from bayeswork.core.labels import Labels, Name, State
from bayeswork.core.numbers import as_number
from bayeswork.core.pgmpy_api import DAG, DiscreteBayesianNetwork, TabularCPD, VariableElimination
from bayeswork.kinds.evaluator import Evaluator, Method, Questions, UnansweredError
from bayeswork.network.nodes import AnyNode, Decision, Node, Rules, Utility
from bayeswork.network.questions import condition_on_choice
from bayeswork.notation.arithmetic import ORDERINGS
from bayeswork.notation.syntax import AllOf, Call, Event, Not, Relation, Separation

_MOST_COMBINATIONS = 2**22


Findings = Mapping[str, int]

_MOST_QUERIES = 10_000  # at a millisecond or two each


class NetworkReference:
    """`nodes` give the names and the graph. `tables` makes pgmpy's tables, by default from the nodes as typed."""

    def __init__(self, nodes: Iterable[AnyNode], tables: Callable[[], list[TabularCPD]] | None = None):
        nodes = list(nodes)
        self.spelling = PgmpySpelling(nodes)
        self.utilities = [node for node in nodes if isinstance(node, Utility)]
        self._tables = tables or (lambda: typed_cpds(self.spelling, {}))

    def find_states(self, name: str) -> Labels | None:
        position = self.spelling.variables.find(name)
        return None if position is None else self.spelling.states[self.spelling.variables.labels[position]]

    @cached_property
    def network(self) -> DiscreteBayesianNetwork:
        """Its variables are the names as text, and its states are positions."""
        return network_of(self._tables())

    @cached_property
    def graph(self) -> DAG:
        return self.spelling.graph()

    def require_own_graph(self) -> None:
        """A reordered network is the same distribution on another graph, with other tables."""
        if set(self.network.edges) != set(self.graph.edges):
            raise UnansweredError("pgmpy does not have this network's own tables")

    def _posed(self, call: Call) -> "_Posed":
        if call.forced:
            self.require_own_graph()
        return _Posed(self.spelling, self.network, call)

    def distribution(self, names: Sequence[Name], given: Mapping[Any, Any]) -> pd.Series:
        """The joint distribution of some variables, given `{name: state}`."""
        conditions = tuple(Relation(str(name), "=", str(state)) for name, state in given.items())
        return self.answer_distribution(Call("distribution", tuple(map(str, names)), conditions=conditions))

    def answer_distribution(self, call: Call) -> pd.Series:
        names, posed = self.spelling.names(call.targets), self._posed(call)
        if math.prod(map(self.spelling.size, names)) > _MOST_COMBINATIONS:
            raise UnansweredError("pgmpy would list too many combinations")
        levels = [pd.Index(self.spelling.nodes[name].states, dtype=object, name=name) for name in names]
        index = pd.MultiIndex.from_product(levels) if len(levels) > 1 else levels[0]
        return pd.Series(posed.posterior(names, posed.findings).ravel(), index)

    def answer_probability(self, call: Call) -> float:
        return math.prod(self._posed(call).chain(call.events))

    def log_probability(self, call: Call) -> float:
        return float(np.log(self._posed(call).chain(call.events)).sum())

    def answer_odds(self, call: Call) -> float:
        posed = self._posed(call)
        against, chance = posed.posterior([posed.truth_of(AllOf(call.events))], posed.findings)
        return float(chance / against)

    def answer_best(self, call: Call) -> State | tuple[State, ...]:
        return self.answer_distribution(call).idxmax()

    def answer_weight(self, call: Call) -> float:
        self.require_own_graph()
        findings = self.spelling.codes(call.given)
        sample = self.spelling.codes(call.event) | findings
        tables = map(self.network.get_cpds, findings)
        return math.prod(entry(table.to_factor(), {name: sample[name] for name in table.variables}) for table in tables)

    def _trails(self, graph: DAG, sources: Iterable[Name], observed: Iterable[Name]) -> set[str]:
        trails = graph.active_trail_nodes(self.spelling.names(sources), self.spelling.names(observed))
        return set().union(*trails.values())

    def answer_independence(self, question: Separation) -> bool:
        return self._trails(self.graph, question.x, question.given).isdisjoint(self.spelling.names(question.y))

    def answer_reachable(self, call: Call) -> list[str]:
        return sorted(self._trails(self.graph, call.targets, call.observed) - set(self.spelling.names(call.targets)))

    def answer_blanket(self, call: Call) -> list[str]:
        return self.graph.get_markov_blanket(self.spelling.names(call.targets)[0])

    def answer_backdoor(self, call: Call) -> list[str]:
        """One of the sets that serve. `is_also_right` judges any other."""
        return self.graph.get_parents(self.spelling.names(call.targets)[0])

    def answer_parameters(self, call: Call) -> int:
        sizes, graph = self._sizes(), self.graph
        chance = [name for name, node in self.spelling.nodes.items() if not isinstance(node, Decision)]
        return sum((sizes[name] - 1) * math.prod(map(sizes.__getitem__, graph.get_parents(name))) for name in chance)

    def answer_joint_parameters(self, call: Call) -> int:
        return math.prod(self._sizes().values()) - 1

    def _sizes(self) -> dict[str, int]:
        """How many states each variable has in pgmpy's tables."""
        if any(isinstance(node, Node) and node.table is None for node in self.spelling.nodes.values()):
            raise UnansweredError("pgmpy has no tables to count in")
        sizes = self.network.get_cardinality()
        return {name: int(sizes[name]) for name in self.spelling.nodes}

    def is_also_right(self, call: Call, names: Sequence[str]) -> bool:
        """The back-door criterion."""
        treatment, outcome = self.spelling.names(call.targets)
        graph = self.graph.copy()
        graph.remove_edges_from(list(graph.out_edges(treatment)))
        is_upstream = nx.descendants(self.graph, treatment).isdisjoint(self.spelling.names(names))
        return is_upstream and outcome not in self._trails(graph, [treatment], names)

    def is_decision(self, name: str) -> bool:
        return isinstance(self.spelling.nodes[self.spelling.variables.match(name)], Decision)

    def answer_meu(self, call: Call) -> float:
        return self._best(call, {})

    def answer_vpi(self, call: Call) -> float:
        *seen, decision = self.spelling.names(call.targets)
        return self._best(call, {decision: seen}) - self._best(call, {})

    def _best(self, call: Call, shown: Mapping[str, list[str]]) -> float:
        posed = self._posed(condition_on_choice(call, self.is_decision))
        turns = [name for name in self._turns(shown) if name not in posed.findings]
        if math.prod(map(self.spelling.size, turns)) * len(self.utilities) > _MOST_QUERIES:
            raise UnansweredError("pgmpy would take minutes over this decision tree")

        def branch(findings: Findings, later: Sequence[str]) -> float:
            if not later:
                return sum(expected(utility, findings) for utility in self.utilities)
            name, codes = later[0], range(self.spelling.size(later[0]))
            if self.is_decision(name):
                return max(branch({**findings, name: code}, later[1:]) for code in codes)
            chances = posed.posterior([name], findings)
            return sum(chances[code] * branch({**findings, name: code}, later[1:]) for code in codes if chances[code])

        def expected(utility: Utility, findings: Findings) -> float:
            unknown = [name for name in self.spelling.names(utility.parents) if name not in findings]
            chances = posed.posterior(unknown, findings) if unknown else np.ones(())
            return sum(
                chance * self._typed_value(utility, {**findings, **dict(zip(unknown, codes, strict=True))})
                for codes, chance in np.ndenumerate(chances)
            )

        return float(branch(posed.findings, turns))

    def _turns(self, shown: Mapping[str, list[str]]) -> list[str]:
        """What is seen and what is decided, from the tree's root to its leaves."""
        sources = {name: self.spelling.names(node.parents) for name, node in self.spelling.nodes.items()}
        turns = []
        for name in filter(self.is_decision, nx.topological_sort(nx.DiGraph(sources).reverse())):
            turns += [*sources[name], *shown.get(name, []), name]
        return list(dict.fromkeys(turns))

    def _typed_value(self, utility: Utility, world: Findings) -> float:
        parents, table = self.spelling.names(utility.parents), utility.table
        codes = tuple(world[parent] for parent in parents)
        if isinstance(table, Rules):
            entry = fitting_outcome(self.spelling, table, world)
        elif isinstance(table, Mapping):
            entry = self.spelling.by_codes(parents, table)[codes]
        else:
            entry = np.asarray(table)[codes]
        return float(as_number(entry, str(utility.name)))


def entry(factor: Any, codes: Mapping[str, int]) -> float:
    """One entry of a pgmpy factor."""
    return float(factor.reduce(list(codes.items()), inplace=False).values)


class _Posed:
    """A pgmpy network with a call's interventions made, and a child for each event or soft finding in it."""

    def __init__(self, spelling: PgmpySpelling, network: DiscreteBayesianNetwork, call: Call):
        self.spelling, self._network = spelling, network
        self._changed: dict[str, TabularCPD] = {}
        self._inference: VariableElimination | None = None
        self.findings: dict[str, int] = {}
        for name, code in spelling.codes({setting.name: setting.state for setting in call.forced}).items():
            self._added(certain_cpd(spelling, name, code))
        for condition in call.conditions:
            name, code = self._as_finding(condition, self.findings)
            self.findings[name] = code
        for soft in call.soft:
            chances = np.array(soft.likelihoods, dtype=float) / float(max(soft.likelihoods))
            self.findings[self._child(spelling.names(soft.name), chances)] = 1

    def _as_finding(self, event: Event, earlier: Mapping[str, int]) -> tuple[str, int]:
        if isinstance(event, Relation) and event.sign == "=":
            [(name, code)] = self.spelling.codes({event.name: event.state}).items()
            if name not in earlier:
                return name, code
        return self.truth_of(event), 1

    def _child(self, parents: list[str], chances: np.ndarray) -> str:
        """A new variable that is in state 1 with these chances, which have an axis for each parent."""
        name = f"a question's variable {len(self._changed)}"
        sizes = dict(zip(parents, chances.shape, strict=True))
        return self._added(cpd(name, sizes, lambda codes: [1.0 - chances[codes], chances[codes]]))

    def _added(self, table: TabularCPD) -> str:
        self._changed[table.variable] = table
        self._inference = None
        return table.variable

    def truth_of(self, event: Event) -> str:
        """A new variable that is in state 1 exactly when the event holds."""
        if isinstance(event, Relation):
            [name] = self.spelling.names(event.name)
            return self._child([name], np.array(self._allowed(name, event)))
        if isinstance(event, Not):
            return self._child([self.truth_of(event.part)], np.array([1, 0]))
        chances = np.array([[0, 0], [0, 1]] if isinstance(event, AllOf) else [[0, 1], [1, 1]])
        first, *others = map(self.truth_of, event.parts)
        for other in others:
            first = self._child([first, other], chances)
        return first

    def _allowed(self, name: str, relation: Relation) -> list[bool]:
        node = self.spelling.nodes[name]
        if relation.sign in ("=", "!="):
            named = self.spelling.code(name, relation.state)
            return [(code == named) == (relation.sign == "=") for code in range(len(node.states))]
        # A bin is on the same side of a cut as its lower edge.
        lowest = node.states if node.cuts is None else [-math.inf, *node.cuts]
        bound = float(as_number(relation.state, name))
        return [ORDERINGS[relation.sign](float(as_number(value, name)), bound) for value in lowest]

    def posterior(self, names: list[str], findings: Mapping[str, int]) -> np.ndarray:
        """With an axis for each name. pgmpy refuses to be asked about a finding, so it is asked about a copy."""
        asked = [self._copy(name) if name in findings else name for name in names]
        if self._inference is None:
            tables = {table.variable: table for table in self._network.cpds} | self._changed
            self._inference = VariableElimination(network_of(tables.values()) if self._changed else self._network)
        factor = self._inference.query(asked, dict(findings), show_progress=False)
        return factor.values.transpose([factor.variables.index(name) for name in asked])

    def _copy(self, name: str) -> str:
        size = self.spelling.size(name)
        return self._added(cpd(f"a copy of {name}", {name: size}, np.eye(size).__getitem__))

    def chain(self, events: Iterable[Event]) -> list[float]:
        """The terms of the chain rule, since the joint table of a long event would be too large."""
        findings, terms = dict(self.findings), []
        for event in events:
            name, code = self._as_finding(event, findings)
            terms.append(float(self.posterior([name], findings)[code]))
            if terms[-1] == 0:
                break
            findings[name] = code
        return terms


QUESTIONS = Questions(
    "pgmpy",
    {
        "probability": Method(NetworkReference.answer_probability),
        "distribution": Method(NetworkReference.answer_distribution),
        "odds": Method(NetworkReference.answer_odds),
        "best": Method(NetworkReference.answer_best),
        "weight": Method(NetworkReference.answer_weight),
        "independence": Method(NetworkReference.answer_independence),
        "reachable": Method(NetworkReference.answer_reachable),
        "blanket": Method(NetworkReference.answer_blanket),
        "backdoor": Method(NetworkReference.answer_backdoor),
        "parameters": Method(NetworkReference.answer_parameters),
        "joint_parameters": Method(NetworkReference.answer_joint_parameters),
        "meu": Method(NetworkReference.answer_meu),
        "utility": Method(NetworkReference.answer_meu),
        "vpi": Method(NetworkReference.answer_vpi),
    },
    NetworkReference.find_states,
    log_probability=NetworkReference.log_probability,
    is_also_right=NetworkReference.is_also_right,
)


def make_reference(
    nodes: Iterable[AnyNode], tables: Callable[[], list[TabularCPD]] | None = None
) -> Evaluator[NetworkReference]:
    """Return an evaluator that answers in plain pgmpy. The parameters are those of `NetworkReference`."""
    return Evaluator(QUESTIONS, NetworkReference(nodes, tables))
