"""How many numbers does a network need, against the full joint table?"""

import math

from pgmpy.models import DiscreteBayesianNetwork

import bayeswork as bw

bw.use_utf8()

# Counting needs the graph and the states, and no tables.
YES_NO = ["yes", "no"]
net = bw.Network(
    [
        bw.Node("a", YES_NO),
        bw.Node("b", YES_NO),
        bw.Node("c", YES_NO, parents=["a", "f"]),
        bw.Node("d", YES_NO, parents=["c"]),
        bw.Node("e", YES_NO, parents=["d"]),
        bw.Node("f", YES_NO),
        bw.Node("g", YES_NO, parents=["b", "f"]),
    ]
)

print(__doc__)
for network in (net, bw.example("eleven-variables").network):
    print(f"\nWith {len(network.variables)} binary variables:")
    for variable in network.variables:
        parents = network.parents(variable)
        table = f"P({variable} | {', '.join(parents)})" if parents else f"P({variable})"
        print(f"  {table} needs {2 ** len(parents)}")
    print(f"  {network.n_parameters} in all, against {network.ask('joint_parameters')} for the joint table.")

print("\nThe saving comes from independence. With the seven variables:")
for statement in net.independencies():
    print(f"  {statement}")


def count_in_pgmpy(network):
    """Count the free entries of the CPTs, and of the joint, in a pgmpy network with this graph and random tables."""
    model = DiscreteBayesianNetwork(network.edges)
    model.get_random_cpds(n_states=2, inplace=True)
    in_cpts = sum(cpd.get_values()[1:].size for cpd in model.get_cpds())
    return in_cpts, math.prod(model.get_cardinality().values()) - 1


in_cpts, in_joint = count_in_pgmpy(net)
seven = {
    "How many numbers does the network of seven need?": {"ask": "parameters", "pgmpy": in_cpts},
    "How many does its joint table need?": {"ask": "joint_parameters", "pgmpy": in_joint},
}
in_cpts, in_joint = count_in_pgmpy(bw.example("eleven-variables").network)
eleven = {
    "How many numbers does the network of eleven need?": {"claim": "parameters", "pgmpy": in_cpts},
    "How many does its joint table need?": {"claim": "parameters-full", "pgmpy": in_joint},
}
print(
    bw.example("seven-node-dag").compare(seven, models={"default": "seven variables, taken as binary"})
    + bw.example("eleven-variables").compare(eleven, models={"default": "eleven binary variables"})
)
