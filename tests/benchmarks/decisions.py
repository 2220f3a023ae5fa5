"""Solving influence diagrams, beside pyAgrum's ShaferShenoyLIMIDInference.

    python tests/benchmarks/decisions.py

Each size has several random diagrams. Both sides start from a built diagram, keep nothing between solutions, and
end with the best expected utility and every decision's policy. Neither forgets what an earlier decision saw.

The answers must be equal, unless ours is higher and pyAgrum's own evaluation of our policies confirms it. The last
column counts those diagrams.
"""

import timing  # isort: skip

import random
from typing import NamedTuple

import numpy as np
import pyagrum as gum

import bayeswork as bw

SIZES = [(10, 1), (10, 2), (10, 3), (20, 2), (30, 3), (50, 3), (50, 5), (100, 1), (100, 3), (100, 5)]
DIAGRAMS = 7
TOLERANCE = 1e-9
REACH = 6  # a node's parents are among this many nodes before it


def random_diagram(seed, n_nodes, n_decisions):
    """Chance nodes with decisions spread evenly among them, and a utility for each decision and the last node."""
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    n_variables = n_nodes - n_decisions - 1
    places = [(turn + 1) * n_variables // (n_decisions + 1) for turn in range(n_decisions)]
    nodes, decisions = [], []
    for place in range(n_variables):
        states, near = [f"s{n}" for n in range(rng.randint(2, 3))], nodes[-REACH:]
        parents = rng.sample(near, min(len(near), rng.randint(1, 2)))
        if place in places:
            seen = dict.fromkeys(node.name for node in [*decisions[-1:], *parents])
            decisions.append(bw.Decision(f"D{place}", states, list(seen)))
            nodes.append(decisions[-1])
            continue
        if place - 1 in places and nodes[-1] not in parents:
            parents.append(nodes[-1])
        table = numbers.dirichlet(np.ones(len(states)), [len(parent.states) for parent in parents])
        nodes.append(bw.Node(f"V{place}", states, table, [parent.name for parent in parents]))
    families = [[nodes[place], rng.choice(nodes[place + 1 : place + REACH])] for place in places]
    for number, parents in enumerate([*families, nodes[-2:]]):
        values = numbers.uniform(-100, 100, [len(parent.states) for parent in parents])
        nodes.append(bw.Utility(f"U{number}", values, [parent.name for parent in parents]))
    return nodes


def add_table(graph, node, table_of):
    for parent in reversed(node.parents):  # pyAgrum's first variable changes fastest
        graph.addArc(parent, node.name)
    if table_of:
        table_of(node.name).fillWith(node.table.ravel().tolist())


def in_pyagrum(nodes):
    diagram = gum.InfluenceDiagram()
    for node in nodes:
        if isinstance(node, bw.Utility):
            diagram.addUtilityNode(gum.LabelizedVariable(node.name, "", 1))
            add_table(diagram, node, diagram.utility)
        elif isinstance(node, bw.Decision):
            diagram.addDecisionNode(gum.LabelizedVariable(node.name, "", list(node.states)))
            add_table(diagram, node, None)
        else:
            diagram.addChanceNode(gum.LabelizedVariable(node.name, "", list(node.states)))
            add_table(diagram, node, diagram.cpt)
    return diagram


def worth_in_pyagrum(nodes):
    """The expected utility of a network with no open decisions, by pyAgrum's inference for Bayesian networks."""
    variables = [node for node in nodes if isinstance(node, bw.Node)]
    network = gum.BayesNet()
    for node in variables:
        network.add(gum.LabelizedVariable(node.name, "", list(node.states)))
        add_table(network, node, network.cpt)
    inference, total = gum.VariableElimination(network), 0
    for node in nodes:
        if isinstance(node, bw.Utility):
            inference.addJointTarget(set(node.parents))
            chances = inference.jointPosterior(set(node.parents)).reorganize(list(reversed(node.parents)))
            total += (chances.toarray() * node.table).sum()
    return total


class Comparison(NamedTuple):
    ours: float  # seconds
    theirs: float
    is_better: bool


def compare(nodes):
    net, diagram = bw.Network(nodes), in_pyagrum(nodes)
    decisions = [node.name for node in nodes if isinstance(node, bw.Decision)]

    def ours():
        strategy = net.solve()
        return strategy.utility, [strategy.policy(name) for name in decisions]

    def theirs():
        inference = gum.ShaferShenoyLIMIDInference(diagram)
        inference.addNoForgettingAssumption(decisions)
        inference.makeInference()
        return inference.MEU()["mean"], [inference.optimalDecision(name) for name in decisions]

    our_time, (our_utility, _) = timing.best_time(ours)
    their_time, (their_utility, _) = timing.best_time(theirs)
    is_better = our_utility > their_utility + TOLERANCE
    confirmed = worth_in_pyagrum(net.solve().network.nodes) if is_better else their_utility
    assert abs(our_utility - confirmed) < TOLERANCE, (our_utility, their_utility, confirmed)
    return Comparison(our_time, their_time, is_better)


if __name__ == "__main__":
    headings = ["Nodes", "Decisions", "bayeswork, ms", "pyAgrum, ms", "Median ratio", "Lowest ratio", "Better policy"]
    timing.print_row(*headings)
    timing.print_row(*["---"] * len(headings))
    for n_nodes, n_decisions in SIZES:
        ours, theirs, better = np.transpose([compare(random_diagram(s, n_nodes, n_decisions)) for s in range(DIAGRAMS)])
        medians, ratios = [1000 * np.median(ours), 1000 * np.median(theirs)], theirs / ours
        timing.print_row(n_nodes, n_decisions, *medians, np.median(ratios), ratios.min(), int(better.sum()))
