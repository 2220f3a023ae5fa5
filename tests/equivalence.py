"""Markov equivalence by brute force: every way to direct a graph's edges that keeps its colliders."""

import itertools

import networkx as nx


def equivalent_graphs(edges):
    def colliders(graph):
        pairs = itertools.permutations(graph, 2)
        return {(a, b, c) for (a, b), (c, d) in pairs if b == d and (a, c) not in graph and (c, a) not in graph}

    for graph in itertools.product(*([edge, edge[::-1]] for edge in edges)):
        if colliders(graph) == colliders(edges) and nx.is_directed_acyclic_graph(nx.DiGraph(graph)):
            yield graph
