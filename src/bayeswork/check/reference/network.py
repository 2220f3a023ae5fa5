"""The reference implementation of discrete networks, in plain pgmpy. Our engine and our CPTs play no part.

Probabilities come from pgmpy's variable elimination, and expected utilities from expectimax over the whole decision
tree. `ClaimsReference` adds what only a claims file specifies: data, steps of EM, and a document's derivation.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, TypeAlias

import networkx as nx
import numpy as np
import pandas as pd

from bayeswork.check.models import ClaimedModel
from bayeswork.check.network_claims import is_independent_in_joint
from bayeswork.check.reference.cpds import (
    NameMatcher,
    answer_moment,
    build_cpd,
    build_network,
    build_point_mass,
    find_outcome,
    fit_cpds,
    read_cpds,
)
from bayeswork.core.labels import Name, State
from bayeswork.core.numbers import as_number
from bayeswork.core.pgmpy_api import DAG, DiscreteBayesianNetwork, TabularCPD, VariableElimination, get_state_counts
from bayeswork.kinds import row_counts
from bayeswork.kinds.evaluator import Evaluator, Method, Questions, UnansweredError
from bayeswork.kinds.specification import Specification
from bayeswork.network.nodes import AnyNode, Decision, Node, Rules, Utility
from bayeswork.network.questions import condition_on_choice
from bayeswork.notation.arithmetic import ORDERINGS
from bayeswork.notation.syntax import MOMENTS, AllOf, Call, Event, Not, Relation, Separation, list_variables

Evidence: TypeAlias = Mapping[str, int]

# Beyond these limits the reference gives no answer. Higher ones cross-check more claims, but cost memory and time:
# a query takes a millisecond or two.
_MAX_DECISION_QUERIES = 10_000
_MAX_DATA_QUERIES = 20_000
_MAX_COMPLETIONS = 4096  # of one case's missing values


class _AugmentedNetwork:
    """A pgmpy network with a call's interventions applied, and an auxiliary child for each event or soft evidence."""

    def __init__(self, matcher: NameMatcher, network: DiscreteBayesianNetwork, call: Call):
        self.matcher, self._network = matcher, network
        self._new_cpds: dict[str, TabularCPD] = {}
        self._inference: VariableElimination | None = None
        self.evidence: dict[str, int] = {}
        for name, code in matcher.encode_assignment({forced.name: forced.state for forced in call.forced}).items():
            self._set_cpd(build_point_mass(matcher, name, code))
        for condition in call.conditions:
            name, code = self._to_observation(condition, self.evidence)
            self.evidence[name] = code
        for soft in call.soft:
            likelihoods = np.array(soft.likelihoods, dtype=float) / float(max(soft.likelihoods))
            self.evidence[self._add_child(matcher.match(soft.name), likelihoods)] = 1

    def query(self, names: list[str], evidence: Evidence) -> np.ndarray:
        """Return the posterior, with an axis for each name. pgmpy refuses an observed target, so it gets a copy."""
        targets = [self._add_copy(name) if name in evidence else name for name in names]
        if self._inference is None:
            cpds = {cpd.variable: cpd for cpd in self._network.cpds} | self._new_cpds
            self._inference = VariableElimination(build_network(cpds.values()) if self._new_cpds else self._network)
        factor = self._inference.query(targets, dict(evidence), show_progress=False)
        return factor.values.transpose([factor.variables.index(name) for name in targets])

    def apply_chain_rule(self, events: Iterable[Event]) -> list[float]:
        """Return P(event | those before it) for each event, since the joint table of many would be too large."""
        evidence, terms = dict(self.evidence), []
        for event in events:
            name, code = self._to_observation(event, evidence)
            terms.append(float(self.query([name], evidence)[code]))
            if terms[-1] == 0:
                break
            evidence[name] = code
        return terms

    def add_indicator(self, event: Event) -> str:
        """Add a variable that is in state 1 exactly when the event holds, and return its name."""
        if isinstance(event, Relation):
            [name] = self.matcher.match(event.name)
            return self._add_child([name], np.array(self._mask_states(name, event)))
        if isinstance(event, Not):
            return self._add_child([self.add_indicator(event.part)], np.array([1, 0]))
        truth_table = np.array([[0, 0], [0, 1]] if isinstance(event, AllOf) else [[0, 1], [1, 1]])
        indicator, *others = map(self.add_indicator, event.parts)
        for other in others:
            indicator = self._add_child([indicator, other], truth_table)
        return indicator

    def _to_observation(self, event: Event, evidence: Evidence) -> tuple[str, int]:
        if isinstance(event, Relation) and event.sign == "=":
            [(name, code)] = self.matcher.encode_assignment({event.name: event.state}).items()
            if name not in evidence:
                return name, code
        return self.add_indicator(event), 1

    def _mask_states(self, name: str, relation: Relation) -> list[bool]:
        node = self.matcher.nodes[name]
        if relation.sign in ("=", "!="):
            named = self.matcher.encode(name, relation.state)
            return [(code == named) == (relation.sign == "=") for code in range(len(node.states))]
        values = node.states if node.cuts is None else [-math.inf, *node.cuts]  # a bin compares as its lower edge
        bound = float(as_number(relation.state, name))
        return [ORDERINGS[relation.sign](float(as_number(value, name)), bound) for value in values]

    def _add_child(self, parents: list[str], p_true: np.ndarray) -> str:
        """Add a binary variable. `p_true` is the probability of its state 1, with an axis for each parent."""
        name = f"a question's variable {len(self._new_cpds)}"
        sizes = dict(zip(parents, p_true.shape, strict=True))
        return self._set_cpd(build_cpd(name, sizes, lambda codes: [1.0 - p_true[codes], p_true[codes]]))

    def _add_copy(self, name: str) -> str:
        size = self.matcher.count_states(name)
        return self._set_cpd(build_cpd(f"a copy of {name}", {name: size}, np.eye(size).__getitem__))

    def _set_cpd(self, cpd: TabularCPD) -> str:
        self._new_cpds[cpd.variable] = cpd
        self._inference = None
        return cpd.variable


class NetworkReference:
    """A network or influence diagram in pgmpy. `nodes` give the names and the graph, and by default the CPDs too."""

    def __init__(self, nodes: Iterable[AnyNode], make_cpds: Callable[[], list[TabularCPD]] | None = None):
        nodes = list(nodes)
        self.matcher = NameMatcher(nodes)
        self.utilities = [node for node in nodes if isinstance(node, Utility)]
        self._make_cpds = make_cpds or partial(read_cpds, self.matcher, {})

    @cached_property
    def network(self) -> DiscreteBayesianNetwork:
        return build_network(self._make_cpds())

    @cached_property
    def graph(self) -> DAG:
        return self.matcher.build_graph()

    def _require_same_graph(self) -> None:
        """Refuse a question about the CPTs of a reordered network, since pgmpy holds those of the original."""
        if set(self.network.edges) != set(self.graph.edges):
            raise UnansweredError("pgmpy does not have this network's own CPTs")

    def _augment(self, call: Call) -> _AugmentedNetwork:
        if call.forced:
            self._require_same_graph()
        return _AugmentedNetwork(self.matcher, self.network, call)

    # Probabilities

    def query(self, names: Sequence[Name], given: Mapping[Any, Any]) -> pd.Series:
        """Return the joint distribution of some variables, given `{name: state}`."""
        conditions = tuple(Relation(str(name), "=", str(state)) for name, state in given.items())
        return self.answer_distribution(Call("distribution", tuple(map(str, names)), conditions=conditions))

    def answer_distribution(self, call: Call) -> pd.Series:
        names, network = self.matcher.match(call.targets), self._augment(call)
        index = self.matcher.build_index(names)
        return pd.Series(network.query(names, network.evidence).ravel(), index)

    def answer_probability(self, call: Call) -> float:
        return math.prod(self._augment(call).apply_chain_rule(call.events))

    def log_probability(self, call: Call) -> float:
        return float(np.log(self._augment(call).apply_chain_rule(call.events)).sum())

    def answer_odds(self, call: Call) -> float:
        network = self._augment(call)
        p_false, p_true = network.query([network.add_indicator(AllOf(call.events))], network.evidence)
        return float(p_true / p_false)

    def answer_best(self, call: Call) -> State | tuple[State, ...]:
        return self.answer_distribution(call).idxmax()

    def answer_weight(self, call: Call) -> float:
        """Return a sample's weight in likelihood weighting: Π P(e | parents(e)) over the evidence."""
        self._require_same_graph()
        evidence = self.matcher.encode_assignment(call.given)
        sample = self.matcher.encode_assignment(call.event) | evidence
        cpds = map(self.network.get_cpds, evidence)
        return math.prod(_get_entry(cpd.to_factor(), {name: sample[name] for name in cpd.variables}) for cpd in cpds)

    # The graph

    def _find_reachable(self, graph: DAG, sources: Iterable[Name], observed: Iterable[Name]) -> set[str]:
        trails = graph.active_trail_nodes(self.matcher.match(sources), self.matcher.match(observed))
        return set().union(*trails.values())

    def answer_independence(self, term: Separation) -> bool:
        return self._find_reachable(self.graph, term.x, term.given).isdisjoint(self.matcher.match(term.y))

    def answer_reachable(self, call: Call) -> list[str]:
        reachable = self._find_reachable(self.graph, call.targets, call.observed)
        return sorted(reachable.difference(self.matcher.match(call.targets)))

    def answer_blanket(self, call: Call) -> list[str]:
        return self.graph.get_markov_blanket(self.matcher.match(call.targets)[0])

    def answer_backdoor(self, call: Call) -> list[str]:
        """Return the treatment's parents, which are one adjustment set among several."""
        return self.graph.get_parents(self.matcher.match(call.targets)[0])

    def meets_backdoor_criterion(self, call: Call, names: Sequence[str]) -> bool:
        treatment, outcome = self.matcher.match(call.targets)
        graph = self.graph.copy()
        graph.remove_edges_from(list(graph.out_edges(treatment)))
        has_no_descendant = nx.descendants(self.graph, treatment).isdisjoint(self.matcher.match(names))
        return has_no_descendant and outcome not in self._find_reachable(graph, [treatment], names)

    def answer_parameters(self, call: Call) -> int:
        sizes, graph = self._get_cardinalities(), self.graph
        chance_nodes = {name: node for name, node in self.matcher.nodes.items() if not isinstance(node, Decision)}
        names = {node.name: name for name, node in chance_nodes.items()}.values()  # the copies of a plate share a CPT
        return sum((sizes[name] - 1) * math.prod(map(sizes.__getitem__, graph.get_parents(name))) for name in names)

    def answer_joint_parameters(self, call: Call) -> int:
        return math.prod(self._get_cardinalities().values()) - 1

    def _get_cardinalities(self) -> dict[str, int]:
        if any(isinstance(node, Node) and node.table is None for node in self.matcher.nodes.values()):
            raise UnansweredError("pgmpy has no CPTs to count in")
        sizes = self.network.get_cardinality()
        return {name: int(sizes[name]) for name in self.matcher.nodes}

    # Decisions

    def answer_meu(self, call: Call) -> float:
        return self._compute_meu(call, {})

    def answer_vpi(self, call: Call) -> float:
        *observed, decision = self.matcher.match(call.targets)
        return self._compute_meu(call, {decision: observed}) - self._compute_meu(call, {})

    def _is_decision(self, name: str) -> bool:
        return isinstance(self.matcher.nodes[self.matcher.variables.match(name)], Decision)

    def _compute_meu(self, call: Call, extra_parents: Mapping[str, list[str]]) -> float:
        """Return the maximum expected utility, if each decision also observes its `extra_parents`."""
        network = self._augment(condition_on_choice(call, self._is_decision))
        levels = [name for name in self._list_tree_levels(extra_parents) if name not in network.evidence]
        if self.matcher.count_states(*levels) * len(self.utilities) > _MAX_DECISION_QUERIES:
            raise UnansweredError("pgmpy would take minutes over this decision tree")

        def expectimax(evidence: Evidence, levels: Sequence[str]) -> float:
            if not levels:
                return sum(average_utility(utility, evidence) for utility in self.utilities)
            name, *later = levels
            if self._is_decision(name):
                codes = range(self.matcher.count_states(name))
                return max(expectimax({**evidence, name: code}, later) for code in codes)
            posterior = network.query([name], evidence)
            return sum(p * expectimax({**evidence, name: code}, later) for code, p in enumerate(posterior) if p)

        def average_utility(utility: Utility, evidence: Evidence) -> float:
            hidden = [name for name in self.matcher.match(utility.parents) if name not in evidence]
            posterior = network.query(hidden, evidence) if hidden else np.ones(())
            return sum(
                p * self._read_utility(utility, {**evidence, **dict(zip(hidden, codes, strict=True))})
                for codes, p in np.ndenumerate(posterior)
            )

        return float(expectimax(network.evidence, levels))

    def _list_tree_levels(self, extra_parents: Mapping[str, list[str]]) -> list[str]:
        """List the variables of the decision tree from its root: each decision comes after what it observes."""
        parents = {name: self.matcher.match_parents(name, node.parents) for name, node in self.matcher.nodes.items()}
        levels = []
        for name in filter(self._is_decision, nx.topological_sort(nx.DiGraph(parents).reverse())):
            levels += [*parents[name], *extra_parents.get(name, []), name]
        return list(dict.fromkeys(levels))

    def _read_utility(self, utility: Utility, assignment: Mapping[str, int]) -> float:
        parents, table = self.matcher.match(utility.parents), utility.table
        codes = tuple(assignment[parent] for parent in parents)
        if isinstance(table, Rules):
            entry = find_outcome(self.matcher, table, assignment, self.matcher.match)
        elif isinstance(table, Mapping):
            entry = self.matcher.encode_keys(parents, table)[codes]
        else:
            entry = np.asarray(table)[codes]
        return float(as_number(entry, str(utility.name)))


class ClaimsReference(NetworkReference):
    """A network as a claims file specifies it, which pgmpy learns, reorders and derives by itself."""

    def __init__(self, spec: ClaimedModel):
        super().__init__(spec.influence_diagram.nodes, self._build_cpds)
        self.spec = spec

    def _build_cpds(self) -> list[TabularCPD]:
        spec, matcher = self.spec, NameMatcher(self.spec.fitted_network.nodes)
        if spec.schema == "learnt network":
            return fit_cpds(matcher, self._cases, spec.weights, spec.settings.smoothing)
        cpds = read_cpds(NameMatcher(spec.declared_network.nodes), spec.network_keys)
        for _ in range(spec.settings.steps):
            cpds = fit_cpds(matcher, *self._complete_cases(cpds), smoothing=0)
        return cpds

    @cached_property
    def graph(self) -> DAG:
        """The minimal I-map in the model's `order`: a parent is a predecessor that the others do not d-separate."""
        if "joint" in self.spec.network_keys:
            raise UnansweredError("Only bayeswork derives a graph from a joint table")
        dag = NameMatcher(self.spec.fitted_network.nodes).build_graph()
        if self.spec.settings.order is None:
            return dag
        graph = DAG()
        for name in self.matcher.match(self.spec.settings.order):
            earlier = set(graph)
            graph.add_node(name)
            graph.add_edges_from([(u, name) for u in earlier if dag.is_dconnected(u, name, list(earlier - {u}))])
        return graph

    def answer_independence(self, term: Separation) -> bool:
        if "joint" in self.spec.network_keys:
            return is_independent_in_joint(Evaluator(_CLAIMS_QUESTIONS, self), term)
        return super().answer_independence(term)

    # The data set

    @cached_property
    def _cases(self) -> pd.DataFrame:
        return self.matcher.encode_data(self.spec.data)

    def _group_cases(self, queries_per_case: int) -> list[tuple[dict[str, int], float]]:
        """Return the observed values of each distinct case, with its total weight."""
        names, weights = list(self._cases.columns), pd.Series(self.spec.weights, self._cases.index)
        groups = weights.groupby([self._cases[name] for name in names], dropna=False)
        if len(groups) * queries_per_case > _MAX_DATA_QUERIES:
            raise UnansweredError("pgmpy would take minutes over these rows")
        cases = []
        for codes, group in groups:
            evidence = {name: int(code) for name, code in zip(names, codes, strict=True) if not math.isnan(code)}
            if group.sum():
                cases.append((evidence, float(group.sum())))
        return cases

    def _complete_cases(self, cpds: list[TabularCPD]) -> tuple[pd.DataFrame, np.ndarray]:
        """Run the E-step: list every completion of each case, weighted by its posterior probability."""
        inference, rows, weights = VariableElimination(build_network(cpds)), [], []
        for evidence, weight in self._group_cases(self.spec.settings.steps):
            missing = [name for name in self.matcher.nodes if name not in evidence]
            if self.matcher.count_states(*missing) > _MAX_COMPLETIONS:
                raise UnansweredError("A row can be completed in too many ways")
            posterior = inference.query(missing, evidence, show_progress=False) if missing else None
            for codes in itertools.product(*(range(self.matcher.count_states(name)) for name in missing)):
                completion = dict(zip(missing, codes, strict=True))
                rows.append(evidence | completion)
                weights.append(weight * _get_entry(posterior, completion) if missing else weight)
        return pd.DataFrame(rows), np.array(weights)

    def answer_loglik(self, call: Call) -> float:
        total, nodes = 0.0, self.matcher.nodes
        for evidence, weight in self._group_cases(len(self._cases.columns)):
            events = tuple(Relation(name, "=", str(nodes[name].states[code])) for name, code in evidence.items())
            total += weight * self.log_probability(Call("probability", events=events))
        return total

    def answer_count(self, call: Call) -> float:
        return _count_cases(self.matcher, self.spec, call)

    # The document's derivation

    def answer_product_or_sum(self, call: Call) -> float:
        [name] = self.matcher.match(str(call.index))
        return _get_entry(self._elimination_factors[call.function, name], self.matcher.encode_assignment(call.event))

    def answer_cluster(self, call: Call) -> float:
        codes = self.matcher.encode_assignment(call.event)
        clusters, _ = self._hugin_potentials[int(str(call.index))]
        return _get_entry(next(factor for factor in clusters if set(factor.variables) == codes.keys()), codes)

    def answer_separator(self, call: Call) -> float:
        _, separator = self._hugin_potentials[int(str(call.index))]
        return _get_entry(separator, self.matcher.encode_assignment(call.event))

    @cached_property
    def _elimination_factors(self) -> dict[tuple[str, str], Any]:
        """The "product" and the "sum" made by eliminating each variable, in the derivation's order."""
        self._require_same_graph()
        derivation, match = self.spec.derivation, self.matcher.match
        order, evidence = match(derivation.order), self.matcher.encode_assignment(derivation.given)
        unreduced = [*match(derivation.target), *order]
        ancestors = self.network.get_ancestors([*unreduced, *evidence])
        factors = [self.network.get_cpds(name).to_factor() for name in self.matcher.nodes if name in ancestors]
        for name, code in evidence.items():
            if name in unreduced:
                factors.append(self._build_indicator(name, code))
            else:
                factors = [f.reduce([(name, code)], inplace=False) if name in f.variables else f for f in factors]
        steps: dict[tuple[str, str], Any] = {}
        for name in order:
            steps["product", name] = math.prod(factor for factor in factors if name in factor.variables)
            steps["sum", name] = steps["product", name].marginalize([name], inplace=False)
            factors = [factor for factor in factors if name not in factor.variables] + [steps["sum", name]]
        return steps

    @cached_property
    def _hugin_potentials(self) -> list[tuple[list[Any], Any]]:
        """The clusters and the last separator in Hugin propagation, at the start and after each message."""
        self._require_same_graph()
        derivation, match = self.spec.derivation, self.matcher.match
        evidence = self.matcher.encode_assignment(derivation.given)
        clusters: list[Any] = []
        for cluster in derivation.clusters:
            assigned = match(cluster.tables)
            factors = [self.network.get_cpds(name).to_factor() for name in assigned]
            factors += [self._build_indicator(name, evidence[name]) for name in assigned if name in evidence]
            ones = [self._build_indicator(name, 0).identity_factor() for name in match(cluster.variables)]
            clusters.append(math.prod([*ones, *factors]))
        history: list[tuple[list[Any], Any]] = [(list(clusters), None)]
        separators: dict[frozenset[int], Any] = {}
        for pair in derivation.messages:
            sender, receiver = (clusters[number - 1] for number in pair)
            new = sender.copy()
            # One at a time: pgmpy orders a product's axes by hash, which would vary a joint sum's last digit.
            for name in sorted(set(sender.variables) - set(receiver.variables)):
                new.marginalize([name])
            old = separators.get(frozenset(pair), new.identity_factor())
            clusters[pair[1] - 1], separators[frozenset(pair)] = receiver * (new / old), new
            history.append((list(clusters), new))
        return history

    def _build_indicator(self, name: str, code: int) -> Any:
        return build_point_mass(self.matcher, name, code).to_factor()


def _get_entry(factor: Any, codes: Mapping[str, int]) -> float:
    return float(factor.reduce(list(codes.items()), inplace=False).values)


def count_in_data(spec: Specification, call: Call) -> float:
    """Count the matching cases of a data set that has no network."""
    names = dict.fromkeys(list_variables(*call.events))
    nodes = [Node(name, map(str, row_counts.list_values(spec, name).labels)) for name in names]
    return _count_cases(NameMatcher(nodes), spec, call)


def _count_cases(matcher: NameMatcher, spec: Specification, call: Call) -> float:
    if not call.events or not call.is_plain:
        raise UnansweredError("pgmpy counts only combinations of states")
    codes = matcher.encode_assignment(call.event)
    name, *others = codes
    states = {name: list(range(matcher.count_states(name))) for name in codes}
    counts = get_state_counts(matcher.encode_data(spec.data), states, name, others, spec.weights).loc[codes[name]]
    return float(counts.loc[tuple(map(codes.get, others))] if others else counts.item())


_QUESTIONS: Questions[Any] = Questions(
    "pgmpy",
    {
        "probability": Method(NetworkReference.answer_probability),
        "distribution": Method(NetworkReference.answer_distribution),
        "odds": Method(NetworkReference.answer_odds),
        "best": Method(NetworkReference.answer_best),
        **dict.fromkeys(MOMENTS, Method(answer_moment)),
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
    lambda reference, name: reference.matcher.find_states(name),
    log_probability=NetworkReference.log_probability,
    is_also_right=NetworkReference.meets_backdoor_criterion,
)
_CLAIMS_QUESTIONS = replace(
    _QUESTIONS,
    methods={
        **_QUESTIONS.methods,
        "independence": Method(ClaimsReference.answer_independence),
        "count": Method(ClaimsReference.answer_count),
        "loglik": Method(ClaimsReference.answer_loglik),
        "product": Method(ClaimsReference.answer_product_or_sum),
        "sum": Method(ClaimsReference.answer_product_or_sum),
        "cluster": Method(ClaimsReference.answer_cluster),
        "separator": Method(ClaimsReference.answer_separator),
    },
)
_DATA_QUESTIONS = replace(
    row_counts.QUESTIONS,
    methods={
        "count": Method(count_in_data),
        "probability": Method(partial(row_counts.answer_frequency, count_in_data)),
    },
)


def make_evaluator(nodes: Iterable[AnyNode], make_cpds: Callable[[], list[TabularCPD]] | None = None) -> Evaluator[Any]:
    return Evaluator(_QUESTIONS, NetworkReference(nodes, make_cpds))


def make_reference(spec: ClaimedModel) -> Evaluator[ClaimsReference]:
    return Evaluator(_CLAIMS_QUESTIONS, ClaimsReference(spec))


def make_data_reference(spec: ClaimedModel) -> Evaluator[Specification]:
    return Evaluator(_DATA_QUESTIONS, spec)
