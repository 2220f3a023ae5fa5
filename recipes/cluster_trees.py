"""How does a network become a tree of clusters, and what do the messages between them achieve?"""

import numpy as np

import bayeswork as bw

bw.use_utf8()

print(__doc__, end="\n\n")
print(bw.example("cluster-tree-five").network.explain("E", method="junction-tree"), end="\n\n")

print("With two clusters, and the first message sent from the one that lacks P(A):", end="\n\n")
net = bw.example("cluster-tree-three").network
print(net.explain("C", method="junction-tree", clusters=[["B", "A"], ["C", "A"]], messages=[(2, 1), (1, 2)]))
print("\nThe slide says that the two agree after that first message. It changes nothing; the message back is needed.")
print("The lecture's tables are lost, so these are ours, for illustration.")

# After the first message, each cluster is summed down to A.
model = net.to_pgmpy()
a, b, c = (model.get_cpds(variable).to_factor() for variable in "ABC")
agreement = {
    "slide": True,
    "bayeswork": np.allclose(net.query(["A", "B"]).groupby("A").sum(), net.table("C").sum(axis=1)),
    "pgmpy": (a * b).marginalize(["B"], inplace=False) == c.marginalize(["C"], inplace=False),
    "note": "slide is wrong",
}
five = {"How likely is E to be e1?": {"ask": "P(E=e1)"}}
three = {"How likely is C to be c1?": {"ask": "P(C=c1)"}, "Do the clusters agree after the first message?": agreement}
print(
    bw.example("cluster-tree-five").compare(five, models={"default": "five variables, our tables"})
    + bw.example("cluster-tree-three").compare(three, models={"default": "three variables, our tables"})
)
