"""How does a network become a tree of clusters, and what do the messages between them achieve?"""

import bayeswork as bw

print(__doc__, end="\n\n")
print(bw.example("cluster-tree-five").network.explain("E", method="junction-tree"), end="\n\n")

print("With two clusters, and the first message sent from the one that lacks P(A):", end="\n\n")
net = bw.example("cluster-tree-three").network
print(net.explain("C", method="junction-tree", clusters=[["B", "A"], ["C", "A"]], messages=[(2, 1), (1, 2)]))
print("\nThe slide says that the two agree after that first message. It changes nothing; the message back is needed.")
print("The lecture's tables are lost, so these are ours, for illustration.")
