"""Identification of causal effects: the back-door and front-door criteria, and the ID algorithm's test.

An effect is given only if the graph is known to be causal, no confounder was coarsened by automatic binning, and the
answer does not depend on a hidden variable's CPTs. pgmpy supplies only d-separation, since its searches try every
subset or path, and its minimal back-door set can contain a mediator.
"""

from collections.abc import Collection, Iterable

import networkx as nx
import numpy as np

from bayeswork.core.errors import BayesworkError, ModelError
from bayeswork.core.labels import Name
from bayeswork.core.pgmpy_api import DAG
from bayeswork.network.model import Edge, Model, find_reachable


def get_hidden_variables(model: Model) -> set[int]:
    return set(model.positions(model.provenance.hidden))


def find_back_door_set(
    model: Model, treatment: int, outcome: int, hidden: Collection[int], given: Collection[int] = ()
) -> list[int] | None:
    """Return a minimal set of observed variables that meets Pearl's back-door criterion, or None.

    It meets the criterion together with the `given` variables, none of which may descend from the treatment.
    """
    graph = _cut_outgoing(model, [treatment])
    candidates = set(model.parents[treatment])
    if not candidates.isdisjoint(hidden):
        # If any set meets the criterion, so does the set of all observed ancestors that the treatment cannot affect.
        candidates = model.ancestors([treatment, outcome, *given]) - model.descendants([treatment])
    candidates = candidates.difference(hidden, given, [treatment, outcome])
    if outcome in _find_d_connected(graph, treatment, candidates.union(given)):
        return None
    for variable in sorted(candidates, reverse=True):
        if outcome not in _find_d_connected(graph, treatment, candidates.union(given) - {variable}):
            candidates.remove(variable)
    return sorted(candidates)


def find_front_door_set(model: Model, treatment: int, outcome: int, hidden: Collection[int]) -> list[int] | None:
    """Return a set of observed mediators that meets Pearl's front-door criterion, or None."""
    confounded = _find_d_connected(_cut_outgoing(model, [treatment]), treatment, [])
    on_paths = model.descendants([treatment]) & model.ancestors([outcome])
    mediators = on_paths.difference(hidden, confounded, [treatment, outcome])
    # The treatment must block every back-door path from a mediator to the outcome.
    while unblocked := mediators & _find_d_connected(_cut_outgoing(model, mediators), outcome, [treatment]):
        mediators -= unblocked
    if not mediators or nx.has_path(_cut_outgoing(model, mediators), treatment, outcome):
        return None
    return sorted(mediators)


def find_adjustment_set(model: Model, treatment: int, outcome: int) -> list[int]:
    """Return a minimal back-door adjustment set, or raise an error that says why there is none."""
    if treatment == outcome:
        raise BayesworkError(f"{model.names[treatment]} cannot be both the treatment and the outcome")
    _check_provenance(model, treatment, {outcome})
    hidden, cause, effect = get_hidden_variables(model), model.names[treatment], model.names[outcome]
    if latent := hidden & {treatment, outcome}:
        raise ModelError(f"No case observed {model.format_names(latent)}, so no adjustment can be made: measure it")
    if (adjustment := find_back_door_set(model, treatment, outcome, hidden)) is not None:
        return adjustment
    if treatment not in model.ancestors([outcome]):
        raise ModelError(
            f"No set blocks the back-door paths, but {cause} has no effect on {effect}: no path leads there"
        )
    message = (
        f"No set of observed variables blocks the back-door paths from {cause} to {effect}, "
        f"which run through the hidden {model.format_names(hidden.intersection(model.parents[treatment]))}"
    )
    if mediators := find_front_door_set(model, treatment, outcome, hidden):
        names = model.format_names(mediators)
        raise ModelError(
            f"{message}. A question with do({cause}=...) is answered by the front-door formula, through {names}"
        )
    raise ModelError(f"{message}. Measure that, or randomise {cause}")


def check_intervention(model: Model, forced: Iterable[int]) -> None:
    """Raise ModelError unless every query after an intervention on these variables is identified."""
    hidden = get_hidden_variables(model)
    for variable in forced:
        _check_provenance(model, variable, range(len(model.nodes)))
        if confounders := hidden.intersection(model.families[variable]):
            raise ModelError(
                f"{_describe_confounding(model, [variable], confounders)}. "
                "A question with do(...) is still answered if its answer does not depend on this"
            )


def check_identified(model: Model, targets: Iterable[int], forced: Iterable[int], observed: Iterable[int]) -> None:
    """Raise ModelError unless P(targets | do(forced), observed) is identified.

    `observed` variables have hard evidence. Any others that the evidence bears on belong among the targets.
    """
    forced = set(forced)
    observed = set(observed) - forced
    targets = set(targets) - forced - observed
    for variable in sorted(forced):
        _check_provenance(model, variable, targets | observed)
    if model.provenance.hidden:
        _check_confounding(model, targets, forced, observed)


def _check_provenance(model: Model, treatment: int, outcomes: Iterable[int]) -> None:
    """Refuse an effect that would rest on edges, bins or filler rows that serve only to describe the data."""
    if treatment in model.decisions:  # the user added it, and typed all that it affects
        return
    provenance, name = model.provenance, model.names[treatment]
    refusal = f"This network cannot give the effect of forcing {name}"
    estimate = f"Estimate it from the data with bw.effect(data, {name!r}, outcome, adjust=[...])"
    if provenance.noncausal:
        raise ModelError(
            f"{refusal}: its graph was chosen to fit the data, and an edge that was left out, or whose direction was "
            f"left open, can hide a confounder. {estimate}. Or, if you know the causal graph, give it as "
            "learn(data, edges)"
        )
    if edge := next((edge for edge in provenance.unsettled if name in edge), None):
        raise ModelError(
            f"{refusal}: the edge {edge[0]} → {edge[1]} is unsettled, so it need not run from cause to effect. "
            f"{estimate}. Or, if you know the causal graph, type it or give it as learn(data, edges)"
        )
    if padded := _find_padded_effects(model, treatment, outcomes):
        raise ModelError(
            f"{refusal}: it may produce parent states that are otherwise impossible, for which the file gave "
            f"{model.format_names(padded)} only a row of zeros. Fill in those rows"
        )
    if confounders := _find_binned_confounders(model, treatment, outcomes):
        bins = ", ".join(f"{confounder!r}: cuts" for confounder in model.get_names(confounders))
        raise ModelError(
            f"{refusal}: `learn` cut {model.format_names(confounders)} into bins, and a confounder still confounds "
            f"within a bin. {estimate}, which keeps numbers as numbers. Or, if you trust bin edges of your own, "
            f"learn with bins={{{bins}}}; a column with few values can instead be named in `categorical`"
        )


def _find_padded_effects(model: Model, treatment: int, outcomes: Iterable[int]) -> list[int]:
    """Return the variables on the way to an outcome whose filler rows the intervention may make reachable.

    It makes nothing possible that was not, unless it overrides a zero in the treatment's own CPT.
    """
    if not (model.provenance.padded and model.has_cpts) or model.cpts[treatment].all():
        return []
    on_paths = (model.descendants([treatment]) & model.ancestors(outcomes)) - {treatment}
    padded = sorted(on_paths.intersection(model.positions(model.provenance.padded)))
    return [v for v in padded if (np.ptp(model.cpts[v], axis=-1) == 0).any()]  # unless the rows were since replaced


def _find_binned_confounders(model: Model, treatment: int, outcomes: Iterable[int]) -> list[int]:
    """Return the automatically binned causes of an affected outcome that cause the treatment or share a cause with it.

    A mediator is no confounder, and nor is a variable that bears on the outcomes only through the treatment.
    """
    if not model.provenance.binned:
        return []
    affected = model.descendants([treatment])
    parents = [() if variable == treatment else family for variable, family in enumerate(model.parents)]
    other_causes = find_reachable(parents, affected.intersection(outcomes)) - affected
    associated = model.descendants(model.ancestors([treatment]))
    return sorted(other_causes.intersection(associated, model.positions(model.provenance.binned)))


def list_masked_effects(old: Model, new: Model, replaced: Collection[Name]) -> list[Edge]:
    """Return the edges out of each variable whose binned confounders an edit has hidden, by dropping an edge.

    The CPTs that were not `replaced` were learnt with those confounders at work, so they are still biased.
    """
    if not old.provenance.binned or set(old.edges) <= set(new.edges):
        return []
    kept = set(range(len(old.names))).difference(map(old.variables.find, replaced))
    edges = []
    for treatment, name in enumerate(old.names):
        if (variable := new.variables.find(name)) is None or not _find_binned_confounders(old, treatment, kept):
            continue
        if not _find_binned_confounders(new, variable, range(len(new.names))):
            edges += [(new.names[variable], child) for child in new.get_names(new.children[variable])]
    return edges


def _meets_rule_2(model: Model, variable: int, targets: set[int], forced: set[int], observed: set[int]) -> bool:
    """Test rule 2 of the do-calculus: to force a variable is to observe it, if no back-door path leads to a target."""
    cut = {(variable, child) for child in model.children[variable]}
    cut |= {(parent, other) for other in forced for parent in model.parents[other]}
    return targets.isdisjoint(_find_d_connected(_cut_edges(model, cut), variable, forced | observed))


def _check_confounding(model: Model, targets: set[int], forced: set[int], observed: set[int]) -> None:
    """Apply the test of Shpitser and Pearl's IDC algorithm. Every effect with a back-door or front-door set passes."""
    hidden = get_hidden_variables(model)
    treatments = forced & model.ancestors(targets | observed)
    confounders = {member for variable in treatments for member in model.families[variable] if member in hidden}
    if not confounders or not targets:
        return
    if hidden.isdisjoint(targets | treatments | observed):
        for variable in sorted(observed):
            if _meets_rule_2(model, variable, targets, forced, observed - {variable}):
                forced, observed = forced | {variable}, observed - {variable}
        if _LatentProjection(model, hidden).is_identified(targets | observed, forced):
            return
    raise ModelError(_describe_confounding(model, treatments, confounders))


class _LatentProjection:
    """The graph of the observed variables, with a bidirected edge between any two that share a hidden cause."""

    def __init__(self, model: Model, hidden: set[int]):
        self._parents: dict[int, set[int]] = {}
        hidden_causes: dict[int, set[int]] = {}
        for variable in model.order:
            parents = set(model.parents[variable])
            hidden_parents = parents & hidden
            self._parents[variable] = (parents - hidden).union(*(self._parents[parent] for parent in hidden_parents))
            hidden_causes[variable] = hidden_parents.union(*(hidden_causes[parent] for parent in hidden_parents))
        self._observed = set(model.order) - hidden
        self._bidirected = {
            variable: {other for other in self._observed if hidden_causes[variable] & hidden_causes[other]}
            for variable in self._observed
        }

    def is_identified(self, targets: set[int], forced: set[int]) -> bool:
        """Apply Tian and Pearl's test to each c-component of the targets' ancestors under the intervention.

        The graph is restricted alternately to the component's ancestors and its c-component, and must shrink to it.
        """
        ancestors = _find_closure(targets, self._parents, self._observed - forced)
        for variable in ancestors:
            component, subgraph = _find_closure({variable}, self._bidirected, ancestors), self._observed
            while subgraph != component:
                smaller = _find_closure(component, self._bidirected, _find_closure(component, self._parents, subgraph))
                if smaller == subgraph:
                    return False
                subgraph = smaller
        return True


def _find_closure(sources: set[int], neighbours: dict[int, set[int]], within: set[int]) -> set[int]:
    """Return the sources and every variable that can be reached from them without leaving `within`."""
    visited, frontier = set(sources), sources
    while frontier := within.intersection(other for variable in frontier for other in neighbours[variable]) - visited:
        visited |= frontier
    return visited


def _cut_edges(model: Model, cut: Collection[tuple[int, int]]) -> DAG:
    graph = DAG()
    graph.add_nodes_from(range(len(model.names)))
    graph.add_edges_from([(p, v) for v, parents in enumerate(model.parents) for p in parents if (p, v) not in cut])
    return graph


def _cut_outgoing(model: Model, variables: Iterable[int]) -> DAG:
    return _cut_edges(model, {(variable, child) for variable in variables for child in model.children[variable]})


def _find_d_connected(graph: DAG, source: int, observed: Iterable[int]) -> set[int]:
    return graph.active_trail_nodes([source], list(observed))[source]


def _describe_confounding(model: Model, forced: Iterable[int], confounders: Iterable[int]) -> str:
    names, hidden = model.format_names(forced), model.format_names(confounders)
    return (
        f"The effect of forcing {names} depends on the hidden {hidden}, which no case observed. To identify it, "
        f"measure {hidden} or a mediator of the whole effect, or learn from an experiment that randomises {names}"
    )
