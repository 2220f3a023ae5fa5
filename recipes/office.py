"""David or the cleaner may have left the office unlocked. How often is it, by passing messages in a cluster tree?"""

import bayeswork as bw

example = bw.example("office")

print(__doc__, end="\n\n")
net = example.network
print(net.explain("Office", method="junction-tree"), end="\n\n")
computer_on = net.probability({"Computer": "on"}, given={"Office": "unlocked"})
print(f"If the office is unlocked, the computer is on with probability {computer_on:.4f}.")
print(example.check())
