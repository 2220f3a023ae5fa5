"""Five of a network's six variables are observed. What is the posterior of the sixth?"""

import bayeswork as bw

example = bw.example("six-node-query")

print(__doc__, end="\n\n")
given = {"A": "yes", "B": "yes", "D": "no", "E": "no", "F": "no"}
print(example.network.explain("C", given, method="enumeration"))
print(example.check())
