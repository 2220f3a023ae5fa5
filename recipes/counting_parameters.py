"""How many numbers does a network need, against the full joint table?"""

import bayeswork as bw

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
print(bw.example("seven-node-dag").check())
print(bw.example("eleven-variables").check())
