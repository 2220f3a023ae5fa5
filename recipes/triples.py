"""When does evidence pass along a chain, through a common cause, and through a common effect?"""

import bayeswork as bw

example = bw.example("triples")

print(__doc__)
for model in ("fire", "project", "ball-game"):
    net = example.model(model)
    [middle] = [variable for variable in net.variables if all(variable in edge for edge in net.edges)]
    ends = [variable for variable in net.variables if variable != middle]
    for given in ([], [middle]):
        print(f"\n{net.explain_independence(*ends, given=given)}")
print(example.check())
