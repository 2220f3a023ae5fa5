"""Back-door and front-door sets, by pgmpy's d-separation on graphs with edges cut.

pgmpy's own finders try every subset or every path, and its minimal back-door set can hold a mediator.

Whether the data behind a learnt network can tell what an intervention would do.

Graphs that differ in an unsettled direction, or in what a hidden variable does, may fit the data equally well.
An effect is identified if they all agree on it, and then the network's own graph gives it.
"""

from collections.abc import Collection, Iterable

import networkx as nx

from bayeswork.core.errors import BayesworkError, ModelError
from bayeswork.core.labels import format_list
from bayeswork.core.pgmpy_api import DAG
from bayeswork.network.model import Model


def graph_without(model: Model, cut: Collection[tuple[int, int]]) -> DAG:
    """pgmpy's graph over the variables' positions, without these edges."""
    graph = DAG()
    graph.add_nodes_from(range(len(model.names)))
    graph.add_edges_from([(p, v) for v, parents in enumerate(model.parents) for p in parents if (p, v) not in cut])
    return graph


def joined_to(graph: DAG, source: int, observed: Iterable[int]) -> set[int]:
    """The variables that an active trail joins to the source."""
    return graph.active_trail_nodes([source], list(observed))[source]


def back_door_set(
    model: Model, treatment: int, outcome: int, hidden: Collection[int], given: Collection[int] = ()
) -> list[int] | None:
    """Observed variables that meet Pearl's back-door criterion and of which none can be spared, if there are any.

    They meet it together with the `given` variables, none of which may be an effect of the treatment.
    """
    graph = _without_effects(model, [treatment])
    candidates = set(model.parents[treatment])
    if not candidates.isdisjoint(hidden):
        # If any set will do, so will all the ancestors that may be used.
        candidates = model.ancestors([treatment, outcome, *given]) - model.descendants([treatment])
    candidates = candidates.difference(hidden, given, [treatment, outcome])
    if outcome in joined_to(graph, treatment, candidates.union(given)):
        return None
    for variable in sorted(candidates, reverse=True):
        if outcome not in joined_to(graph, treatment, candidates.union(given) - {variable}):
            candidates.remove(variable)
    return sorted(candidates)


def front_door_set(model: Model, treatment: int, outcome: int, hidden: Collection[int]) -> list[int] | None:
    """Observed variables that meet Pearl's front-door criterion, if there are any."""
    confounded = joined_to(_without_effects(model, [treatment]), treatment, [])
    between = model.descendants([treatment]) & model.ancestors([outcome])
    mediators = between.difference(hidden, confounded, [treatment, outcome])
    while leaking := mediators & joined_to(_without_effects(model, mediators), outcome, [treatment]):
        mediators -= leaking
    if not mediators or nx.has_path(_without_effects(model, mediators), treatment, outcome):
        return None
    return sorted(mediators)


def _without_effects(model: Model, causes: Iterable[int]) -> DAG:
    return graph_without(model, {(cause, child) for cause in causes for child in model.children[cause]})


def check_forceable(model: Model, forced: Iterable[int]) -> None:
    """Refuse an intervention after which some question would not be identified."""
    hidden = hidden_variables(model)
    advice = ". A question with do(...) is still answered if its answer does not depend on this"
    for variable in forced:
        if neighbours := _unsettled_neighbours(model)[variable]:
            raise ModelError(_unsettled_message(model, variable, min(neighbours)) + advice)
        if culprits := hidden.intersection(model.families[variable]):
            raise ModelError(_hidden_message(model, [variable], culprits) + advice)


def check_identified(model: Model, targets: Iterable[int], forced: Iterable[int], observed: Iterable[int]) -> None:
    """Refuse P(targets | do(forced), observed) if it is not identified.

    `observed` variables have one known state. Any others that the evidence bears on belong among the targets.
    """
    forced = set(forced)
    if not forced or not (model.provenance.unsettled or model.provenance.hidden):
        return
    observed = set(observed) - forced
    targets = set(targets) - forced - observed
    _check_directions(model, targets, forced, observed)
    _check_confounding(model, targets, forced, observed)


def adjustment_set(model: Model, treatment: int, outcome: int) -> list[int]:
    """The variables to adjust for by the back-door criterion, or an error that says why none will do."""

    if treatment == outcome:
        raise BayesworkError(f"{model.names[treatment]} cannot be both the treatment and the outcome")
    _check_directions(model, {outcome}, {treatment}, set())
    hidden, cause, effect = hidden_variables(model), model.names[treatment], model.names[outcome]
    if unseen := hidden & {treatment, outcome}:
        raise ModelError(f"No case observed {_names(model, unseen)}, so no adjustment can be made: measure it")
    if (found := back_door_set(model, treatment, outcome, hidden)) is not None:
        return found
    if treatment not in model.ancestors([outcome]):
        raise ModelError(
            f"No set blocks the back-door paths, but {cause} has no effect on {effect}: no path leads there"
        )
    message = (
        f"No set of observed variables blocks the back-door paths from {cause} to {effect}, "
        f"which run through the hidden {_names(model, hidden.intersection(model.parents[treatment]))}"
    )
    if mediators := front_door_set(model, treatment, outcome, hidden):
        raise ModelError(
            f"{message}. A question with do({cause}=...) is answered by the front door, {_names(model, mediators)}"
        )
    raise ModelError(f"{message}. Measure that, or randomise {cause}")


def hidden_variables(model: Model) -> set[int]:
    return set(model.positions(model.provenance.hidden))


def _check_directions(model: Model, targets: set[int], forced: set[int], observed: set[int]) -> None:
    """Perković's criterion: no path that may be causal leaves a forced variable by an unsettled edge.

    Findings may block such paths, so that forcing a lone variable comes to the same as seeing it.
    """
    if not model.provenance.unsettled or not targets:
        return
    unsettled = _unsettled_neighbours(model)
    for variable in sorted(forced):
        for neighbour in sorted(unsettled[variable] - forced):
            if _possible_effects(model, unsettled, (variable, neighbour), forced).isdisjoint(targets | observed):
                continue
            unblocked = _possible_effects(model, unsettled, (variable, neighbour), forced | observed) & targets
            if unblocked or len(forced) > 1 or not _acts_as_finding(model, variable, targets, set(), observed):
                raise ModelError(_unsettled_message(model, variable, neighbour))


def _unsettled_neighbours(model: Model) -> list[set[int]]:
    neighbours: list[set[int]] = [set() for _ in model.names]
    for parent, child in map(model.positions, model.provenance.unsettled):
        neighbours[parent].add(child)
        neighbours[child].add(parent)
    return neighbours


def _possible_effects(model: Model, unsettled: list[set[int]], edge: tuple[int, int], avoided: set[int]) -> set[int]:
    """Where paths that start with the edge could lead, if the unsettled edges were turned to suit."""
    cause, first = edge
    barred = avoided | (set(model.parents[cause]) - unsettled[cause])
    steps = [] if first in barred else [(first, first)]
    taken = set(steps)
    for previous, current in steps:
        for following in unsettled[current].union(model.children[current]) - barred:
            # A step to a settled parent of the variable before would close a cycle.
            closes_cycle = following in model.parents[previous] and following not in unsettled[previous]
            if following != previous and not closes_cycle and (current, following) not in taken:
                taken.add((current, following))
                steps.append((current, following))
    return {current for _, current in steps}


def _acts_as_finding(model: Model, variable: int, targets: set[int], forced: set[int], observed: set[int]) -> bool:
    """The do-calculus' second rule: no back-door path joins the variable to the targets.

    An unsettled edge might be a back door, whichever way it is drawn.
    """

    cut = {(variable, child) for child in set(model.children[variable]) - _unsettled_neighbours(model)[variable]}
    cut |= {(parent, other) for other in forced for parent in model.parents[other]}
    return targets.isdisjoint(joined_to(graph_without(model, cut), variable, forced | observed))


def _check_confounding(model: Model, targets: set[int], forced: set[int], observed: set[int]) -> None:
    """Shpitser and Pearl's test, which passes every effect that has a back-door or front-door set."""
    hidden = hidden_variables(model)
    acting = forced & model.ancestors(targets | observed)
    culprits = {member for variable in acting for member in model.families[variable] if member in hidden}
    if not culprits or not targets:
        return
    if hidden.isdisjoint(targets | acting | observed):
        fixed, seen = set(forced), set(observed)
        for variable in sorted(observed):
            if _acts_as_finding(model, variable, targets, fixed, seen - {variable}):
                fixed.add(variable)
                seen.remove(variable)
        if _Projection(model, hidden).identifies(targets | seen, fixed):
            return
    raise ModelError(_hidden_message(model, acting, culprits))


class _Projection:
    """The graph of the observed variables, in which those that share a hidden cause are confounded."""

    def __init__(self, model: Model, hidden: set[int]):
        self._parents: dict[int, set[int]] = {}
        hidden_causes: dict[int, set[int]] = {}
        for variable in model.order:
            parents = set(model.parents[variable])
            unseen = parents & hidden
            self._parents[variable] = (parents - hidden).union(*(self._parents[parent] for parent in unseen))
            hidden_causes[variable] = unseen.union(*(hidden_causes[parent] for parent in unseen))
        self._observed = set(model.order) - hidden
        self._confounded = {
            variable: {other for other in self._observed if hidden_causes[variable] & hidden_causes[other]}
            for variable in self._observed
        }

    def identifies(self, targets: set[int], forced: set[int]) -> bool:
        """Tian and Pearl's test: each confounded group of the targets' causes can be parted from all else."""
        causes = _spread(targets, self._parents, self._observed - forced)
        for variable in causes:
            group, around = _spread({variable}, self._confounded, causes), self._observed
            while around != group:
                narrower = _spread(group, self._confounded, _spread(group, self._parents, around))
                if narrower == around:
                    return False
                around = narrower
        return True


def _spread(start: set[int], links: dict[int, set[int]], within: set[int]) -> set[int]:
    """The start and all that the links lead to without leaving `within`."""
    found, newest = set(start), start
    while newest := within.intersection(other for variable in newest for other in links[variable]) - found:
        found |= newest
    return found


def _unsettled_message(model: Model, variable: int, neighbour: int) -> str:
    forced, other = model.names[variable], model.names[neighbour]
    message = (
        f"The effect of forcing {forced} depends on whether {forced} → {other} or {other} → {forced}, which the data "
        "did not settle"
    )
    if others := _unsettled_neighbours(model)[variable] - {neighbour}:
        message += f" (nor its direction with {_names(model, others)})"
    return (
        f"{message}. Learn again with tiers or required, such as tiers={[other, forced]} if {other} comes first, "
        "or give all the edges"
    )


def _hidden_message(model: Model, forced: Iterable[int], culprits: Iterable[int]) -> str:
    names, hidden = _names(model, forced), _names(model, culprits)
    return (
        f"The effect of forcing {names} depends on the hidden {hidden}, which no case observed. To settle it, measure "
        f"{hidden} or a variable that carries the whole effect, or learn from an experiment that randomises {names}"
    )


def _names(model: Model, variables: Iterable[int]) -> str:
    return format_list(model.names[variable] for variable in sorted(variables))
