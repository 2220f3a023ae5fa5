"""Questions about decisions, answered by walking the whole decision tree with pgmpy's probabilities."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence

import networkx as nx
import numpy as np

from bayeswork.claims.library.pgmpy_answers import PgmpyOpinion
from bayeswork.claims.library.pgmpy_tables import fitting_outcome
from bayeswork.model.nodes import AnyNode, Decision, Utility
from bayeswork.model.numbers import as_number
from bayeswork.model.table_kinds import Rules
from bayeswork.pgmpy_adapter import TabularCPD
from bayeswork.questions.answerer import UnansweredError
from bayeswork.questions.choices import chosen
from bayeswork.questions.syntax import Call

Findings = Mapping[str, int]

_MOST_QUERIES = 10_000  # at a millisecond or two each


class DecisionOpinion(PgmpyOpinion):
    def __init__(self, nodes: Iterable[AnyNode], tables: Callable[[], list[TabularCPD]] | None = None):
        nodes = list(nodes)
        super().__init__(nodes, tables)
        self.utilities = [node for node in nodes if isinstance(node, Utility)]

    def is_decision(self, name: str) -> bool:
        return isinstance(self.spelling.nodes[self.spelling.variables.match(name)], Decision)

    def answer_meu(self, call: Call) -> float:
        return self._best(call, {})

    answer_utility = answer_meu

    def answer_vpi(self, call: Call) -> float:
        *seen, decision = self.spelling.names(call.targets)
        return self._best(call, {decision: seen}) - self._best(call, {})

    def _best(self, call: Call, shown: Mapping[str, list[str]]) -> float:
        posed = self._posed(chosen(call, self.is_decision))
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
