"""Small networks over the states n and y, for cases worked by hand."""

import itertools

import bayeswork as bw


def binary(name, chances_of_y, parents=()):
    """A node from P(y) for each combination of its parents' states, the last parent changing fastest."""
    if not parents:
        return bw.Node(name, ["n", "y"], [1 - chances_of_y, chances_of_y])
    keys = itertools.product("ny", repeat=len(parents))
    return bw.Node(name, ["n", "y"], {key: [1 - p, p] for key, p in zip(keys, chances_of_y, strict=True)}, parents)


def chain(b=(0.2, 0.9)):
    """A → B → C."""
    return bw.Network([binary("A", 0.3), binary("B", b, ["A"]), binary("C", [0.1, 0.7], ["B"])])


def star(children, chances_of_y):
    """A uniform Y with children X0, X1, ..."""
    return bw.Network([binary("Y", 0.5), *(binary(f"X{n}", chances_of_y, ["Y"]) for n in range(children))])


def grid(side, chances_of_y=(0.2, 0.4, 0.6, 0.9)):
    """A square in which each node depends on those above and to the left: too wide for exact answers."""
    nodes = []
    for row, column in itertools.product(range(side), repeat=2):
        parents = [f"{r},{c}" for r, c in ((row - 1, column), (row, column - 1)) if min(r, c) >= 0]
        nodes.append(binary(f"{row},{column}", chances_of_y[: 2 ** len(parents)] if parents else 0.5, parents))
    return bw.Network(nodes)
