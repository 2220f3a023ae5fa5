"""Seeded random networks, and answers by enumeration that share no code with the product."""

import itertools
import math
import random

import bayeswork as bw

STATE_SETS = [
    ["yes", "no"],
    [True, False],
    [1, 0],
    [2, 0, 1],
    ["晴", "阴", "雨"],
    ["low", "mid", "high", "top"],
]


def random_nodes(seed, size=6, zeros=0.2, most_parents=3):
    """Shuffled nodes with zeros, disconnected parts and states of every type; tables are dicts of rows."""
    rng = random.Random(seed)
    nodes = []
    for number in range(size):
        states = rng.choice(STATE_SETS)
        parents = rng.sample(nodes, rng.randint(0, min(most_parents, number)))
        rows = {}
        for key in itertools.product(*(parent.states for parent in parents)):
            weights = [0 if rng.random() < zeros else rng.uniform(0.05, 1) for _ in states]
            weights[rng.randrange(len(states))] += 0.1
            rows[key] = [weight / sum(weights) for weight in weights]
        table = rows if parents else rows[()]
        nodes.append(bw.Node(f"V{number}", states, table, parents=[parent.name for parent in parents]))
    rng.shuffle(nodes)
    return nodes


def random_findings(nodes, seed, count):
    """States for some of the nodes, chosen without regard to whether they can occur together."""
    rng = random.Random(seed)
    return {node.name: rng.choice(node.states) for node in rng.sample(nodes, count)}


def worlds(nodes):
    """Every assignment of `random_nodes`, with its probability."""
    names = [node.name for node in nodes]
    assignments = [dict(zip(names, row, strict=True)) for row in itertools.product(*(n.states for n in nodes))]
    return [(world, math.prod(_entry(node, world) for node in nodes)) for world in assignments]


def _entry(node, world):
    row = node.table[tuple(world[parent] for parent in node.parents)] if node.parents else node.table
    return row[node.states.index(world[node.name])]


def mass(joint, *findings):
    """The probability, among `worlds`, of all the findings. A finding may be {state: likelihood}."""
    pairs = [pair for finding in findings for pair in finding.items()]
    return sum(
        p * math.prod(v[world[name]] if isinstance(v, dict) else world[name] == v for name, v in pairs)
        for world, p in joint
    )
