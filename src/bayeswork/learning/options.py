"""From `learn`'s options for a search to the graph that it finds, by name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from bayeswork.core.codes import BLANK
from bayeswork.core.errors import BayesworkError, ModelError, TooLargeError, check_count
from bayeswork.core.labels import Labels, Name, Names, listed
from bayeswork.learning.cpdag import Arc, Constraints, Edges, Tiers
from bayeswork.learning.dataset import Coded, TrainingTable
from bayeswork.learning.discrete_structure import TableFinder
from bayeswork.learning.scores import SCORES, ScoreName
from bayeswork.learning.structure import Finder, Rows, consensus
from bayeswork.network.model import Provenance
from bayeswork.network.nodes import Node

METHODS = Labels(["hill-climbing", "tree", "tan", "pc", "ges"], "a structure search")
_MOST_COLUMNS = 1000


class Searched(NamedTuple):
    arcs: list[Arc]
    provenance: Provenance
    why_empty: str | None


@dataclass(frozen=True)
class SearchOptions:
    """The options of `learn` that only a search uses."""

    required: Edges | None
    forbidden: Edges | None
    tiers: Tiers | None
    max_parents: int | None
    score: ScoreName | None
    resamples: int | None

    def check_unused(self) -> None:
        options = {field.name: getattr(self, field.name) for field in fields(self)}
        given = [name for name, value in options.items() if value is not None and not _is_empty(value)]
        if given:
            raise BayesworkError(f"Options that steer a search ({listed(given)}) cannot go with a given structure")

    def check(self, method: str, cases: TrainingTable, target: Name | None) -> None:
        """Refuse what can be refused before the table is read."""
        if cases.hidden or cases.parts.lazy:
            raise BayesworkError("A search needs a table in memory and no hidden variables: give the structure")
        if (n_columns := len(cases.columns)) > _MOST_COLUMNS:
            raise TooLargeError(
                f"A search compares every pair of columns, so it takes at most {_MOST_COLUMNS:,}, not {n_columns:,}"
            )
        if method == "tan" and target is None:
            raise BayesworkError('structure="tan" needs a target, the column to predict')
        if self.score is not None and method not in ("hill-climbing", "ges"):
            raise BayesworkError(f'Only the default search and "ges" use a score, not "{method}"')
        if self.resamples is not None:
            check_count(self.resamples, "resamples", least=0)

    def search(
        self,
        method: str,
        nodes: Sequence[Node],
        rows: Coded,
        target: Name | None,
        random: np.random.Generator,
        progress: Callable[[str], object],
    ) -> Searched:
        """The graph for these rows. Variables are taken by name and rows by value, so neither's order matters."""
        if empty := [nodes[variable].name for variable, codes in rows.columns.items() if (codes == BLANK).all()]:
            raise ModelError(f"There are no values for {listed(empty)}, so a search cannot place that")
        order = sorted(range(len(nodes)), key=lambda variable: str(nodes[variable].name))
        names, sizes = [nodes[v].name for v in order], [len(nodes[v].states) for v in order]
        rows = Coded({place: rows.columns[v] for place, v in enumerate(order)}, rows.weights).distinct()
        score = SCORES.match("blend" if self.score is None else self.score)
        predicted = None if target is None else Names(names, "a column").position(target)
        finder = TableFinder(method, names, self.constraints(names), score, random, sizes, predicted)
        return self.run(finder, rows, order, progress)

    def constraints(self, names: Sequence[Name]) -> Constraints:
        return Constraints.read(names, self.required, self.forbidden, self.tiers, self.max_parents)

    def run(
        self, finder: Finder[Rows], rows: Rows, order: Sequence[int], progress: Callable[[str], object]
    ) -> Searched:
        """One search, or the consensus of several. `order` has the network's position for each of the finder's."""
        names = finder.names
        progress("Searching")
        if self.resamples:
            graphs = finder.resampled(rows, self.resamples, progress)
            found, strengths = consensus(graphs, names, finder.constraints)
        else:
            found, strengths = finder.find(rows), []
        why_empty = None
        if not found.arcs and strengths:
            first, second, strength, _ = strengths[0]
            why_empty = f"none is in over half of the resamples. {first} and {second} are joined in {strength:.0%}"
        elif not found.arcs:
            why_empty = finder.why_empty(rows)
        # Into each child in turn, as a network lists its edges.
        arcs = sorted(found.arcs, key=lambda arc: (order[arc[1]], order[arc[0]]))
        unsettled = [(names[parent], names[child]) for parent, child in arcs if (parent, child) in found.unsettled]
        provenance = Provenance(unsettled, strengths=strengths)
        return Searched([(order[parent], order[child]) for parent, child in arcs], provenance, why_empty)


def _is_empty(value: object) -> bool:
    return isinstance(value, list | tuple | set) and not value
