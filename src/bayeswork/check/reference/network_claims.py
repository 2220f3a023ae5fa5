"""What pgmpy says of a claims file's own parts of a model: its data, its EM steps and the text's derivation."""

import itertools
import math
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from bayeswork.check.models import ClaimedModel
from bayeswork.check.network_claims import is_independent_in_joint
from bayeswork.check.reference import network
from bayeswork.check.reference.cpds import PgmpySpelling, certain_cpd, fitted_cpds, network_of, typed_cpds
from bayeswork.check.reference.network import NetworkReference, entry
from bayeswork.core.pgmpy_api import DAG, TabularCPD, VariableElimination, get_state_counts
from bayeswork.kinds import row_counts
from bayeswork.kinds.evaluator import Evaluator, Method, Questions, UnansweredError
from bayeswork.kinds.specification import Specification
from bayeswork.network.nodes import Node
from bayeswork.notation.syntax import Call, Relation, Separation, list_variables

_MOST_QUERIES = 20_000  # at a millisecond or two each
_MOST_COMPLETIONS = 4096


class ClaimsReference(NetworkReference):
    def __init__(self, spec: ClaimedModel):
        super().__init__(spec.influence_diagram.nodes, self._cpds)
        self.spec = spec

    def _cpds(self) -> list[TabularCPD]:
        spec, spelling = self.spec, PgmpySpelling(self.spec.fitted_network.nodes)
        if spec.schema == "learnt network":
            return fitted_cpds(spelling, self._cases, spec.weights, spec.settings.smoothing)
        cpds = typed_cpds(PgmpySpelling(spec.typed_network.nodes), spec.network_keys)
        for _ in range(spec.settings.steps):
            cpds = fitted_cpds(spelling, *self._completed(cpds), smoothing=0)
        return cpds

    @cached_property
    def graph(self) -> DAG:
        """In a new order, a variable's parents are the earlier ones from which the rest do not separate it."""
        if "joint" in self.spec.network_keys:
            raise UnansweredError("A joint table's graph is our own finding")
        typed = PgmpySpelling(self.spec.fitted_network.nodes).graph()
        if self.spec.settings.order is None:
            return typed
        graph = DAG()
        for name in self.spelling.names(self.spec.settings.order):
            earlier = set(graph)
            graph.add_node(name)
            graph.add_edges_from([(u, name) for u in earlier if typed.is_dconnected(u, name, list(earlier - {u}))])
        return graph

    def answer_independence(self, question: Separation) -> bool:
        if "joint" in self.spec.network_keys:
            return is_independent_in_joint(Evaluator(QUESTIONS, self), question)
        return super().answer_independence(question)

    @cached_property
    def _cases(self) -> pd.DataFrame:
        return self.spelling.cases(self.spec.data)

    def _distinct_cases(self, queries_each: int) -> list[tuple[dict[str, int], float]]:
        """The findings of each different row, with the weight of all such rows."""
        names = list(self._cases.columns)
        totals = pd.Series(self.spec.weights, self._cases.index).groupby(
            [self._cases[name] for name in names], dropna=False
        )
        if len(totals) * queries_each > _MOST_QUERIES:
            raise UnansweredError("pgmpy would take minutes over these rows")
        distinct = []
        for codes, weights in totals:
            findings = {name: int(code) for name, code in zip(names, codes, strict=True) if not math.isnan(code)}
            if weights.sum():
                distinct.append((findings, float(weights.sum())))
        return distinct

    def _completed(self, cpds: list[TabularCPD]) -> tuple[pd.DataFrame, np.ndarray]:
        """EM's expectation: each way to complete each row, weighted by its probability under the tables."""
        inference, rows, weights = VariableElimination(network_of(cpds)), [], []
        for findings, weight in self._distinct_cases(self.spec.settings.steps):
            missing = [name for name in self.spelling.nodes if name not in findings]
            if math.prod(map(self.spelling.size, missing)) > _MOST_COMPLETIONS:
                raise UnansweredError("A row can be completed in too many ways")
            posterior = inference.query(missing, findings, show_progress=False) if missing else None
            for codes in itertools.product(*(range(self.spelling.size(name)) for name in missing)):
                filled = dict(zip(missing, codes, strict=True))
                rows.append(findings | filled)
                weights.append(weight * entry(posterior, filled) if missing else weight)
        return pd.DataFrame(rows), np.array(weights)

    def answer_loglik(self, call: Call) -> float:
        total = 0.0
        for findings, weight in self._distinct_cases(len(self._cases.columns)):
            events = [
                Relation(name, "=", str(self.spelling.nodes[name].states[code])) for name, code in findings.items()
            ]
            total += weight * self.log_probability(Call("probability", events=tuple(events)))
        return total

    def answer_count(self, call: Call) -> float:
        return _counted(self.spelling, self.spec, call)

    def answer_product(self, call: Call) -> float:
        [name] = self.spelling.names(str(call.index))
        return entry(self._eliminated[call.function, name], self.spelling.codes(call.event))

    def answer_cluster(self, call: Call) -> float:
        codes = self.spelling.codes(call.event)
        clusters, _ = self._propagated[int(str(call.index))]
        return entry(next(table for table in clusters if set(table.variables) == codes.keys()), codes)

    def answer_separator(self, call: Call) -> float:
        _, separator = self._propagated[int(str(call.index))]
        return entry(separator, self.spelling.codes(call.event))

    @cached_property
    def _eliminated(self) -> dict[tuple[str, str], Any]:
        """The product, and the sum, that eliminating each variable of the working's order makes."""
        self.require_own_graph()
        working, names = self.spec.derivation, self.spelling.names
        order, given = names(working.order), self.spelling.codes(working.given)
        in_view = [*names(working.target), *order]
        needed = self.network.get_ancestors([*in_view, *given])
        factors = [self.network.get_cpds(name).to_factor() for name in self.spelling.nodes if name in needed]
        for name, code in given.items():
            if name in in_view:
                factors.append(self._indicator(name, code))
            else:
                factors = [f.reduce([(name, code)], inplace=False) if name in f.variables else f for f in factors]
        made: dict[tuple[str, str], Any] = {}
        for name in order:
            made["product", name] = math.prod(factor for factor in factors if name in factor.variables)
            made["sum", name] = made["product", name].marginalize([name], inplace=False)
            factors = [factor for factor in factors if name not in factor.variables] + [made["sum", name]]
        return made

    @cached_property
    def _propagated(self) -> list[tuple[list[Any], Any]]:
        """The clusters' tables and the separator just crossed: at the start, then after each message."""
        self.require_own_graph()
        working, names = self.spec.derivation, self.spelling.names
        given = self.spelling.codes(working.given)
        clusters: list[Any] = []
        for cluster in working.clusters:
            owners = names(cluster.tables)
            factors = [self.network.get_cpds(name).to_factor() for name in owners]
            factors += [self._indicator(name, given[name]) for name in owners if name in given]
            ones = [self._indicator(name, 0).identity_factor() for name in names(cluster.variables)]
            clusters.append(math.prod([*ones, *factors]))
        history: list[tuple[list[Any], Any]] = [(list(clusters), None)]
        separators: dict[frozenset[int], Any] = {}
        for pair in working.messages:
            sender, receiver = (clusters[number - 1] for number in pair)
            new = sender.copy()
            # One at a time: pgmpy orders a product's axes by hash, which would vary a joint sum's last digit.
            for name in sorted(set(sender.variables) - set(receiver.variables)):
                new.marginalize([name])
            old = separators.get(frozenset(pair), new.identity_factor())
            clusters[pair[1] - 1], separators[frozenset(pair)] = receiver * (new / old), new
            history.append((list(clusters), new))
        return history

    def _indicator(self, name: str, code: int) -> Any:
        return certain_cpd(self.spelling, name, code).to_factor()


def count_in_data(spec: Specification, call: Call) -> float:
    """Count with pgmpy the rows of a data set that has no network."""
    names = dict.fromkeys(list_variables(*call.events))
    nodes = [Node(name, map(str, row_counts.list_values(spec, name).labels)) for name in names]
    return _counted(PgmpySpelling(nodes), spec, call)


def _counted(spelling: PgmpySpelling, spec: Specification, call: Call) -> float:
    if not call.events or not call.is_plain:
        raise UnansweredError("pgmpy counts only combinations of states")
    codes = spelling.codes(call.event)
    name, *others = codes
    states = {name: list(range(spelling.size(name))) for name in codes}
    counts = get_state_counts(spelling.cases(spec.data), states, name, others, spec.weights).loc[codes[name]]
    return float(counts.loc[tuple(map(codes.get, others))] if others else counts.item())


QUESTIONS: Questions[Any] = replace(
    network.QUESTIONS,
    methods={
        **network.QUESTIONS.methods,
        "independence": Method(ClaimsReference.answer_independence),
        "count": Method(ClaimsReference.answer_count),
        "loglik": Method(ClaimsReference.answer_loglik),
        "product": Method(ClaimsReference.answer_product),
        "sum": Method(ClaimsReference.answer_product),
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


def make_reference(spec: ClaimedModel) -> Evaluator[ClaimsReference]:
    return Evaluator(QUESTIONS, ClaimsReference(spec))


def make_data_reference(spec: ClaimedModel) -> Evaluator[Specification]:
    return Evaluator(_DATA_QUESTIONS, spec)
