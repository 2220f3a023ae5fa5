"""How many numbers does a network need, against the full joint table?"""

import bayeswork as bw

print(__doc__)
for name in ("seven-node-dag", "eleven-variables"):
    net = bw.example(name).network
    print(f"\n{bw.example(name).title}")
    for variable in net.variables:
        parents = net.parents(variable)
        print(f"  P({variable}{' | ' * bool(parents)}{', '.join(parents)}) needs {2 ** len(parents)}")
    print(
        f"  {net.n_parameters} in all, against {net.ask('joint_parameters')} for the joint of these binary variables."
    )

print("\nThe saving comes from independence. In the seven-node network:")
for statement in bw.example("seven-node-dag").network.independencies():
    print(f"  {statement}")
print(bw.example("eleven-variables").check())
