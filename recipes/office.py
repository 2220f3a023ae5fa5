"""David or the cleaner may have left the office unlocked. How often is it, by passing messages in a cluster tree?"""

import bayeswork as bw

bw.use_utf8()

# With two states, a row needs only the probability of the first.
net = bw.Network(
    [
        bw.Node("David", ["in", "out"], 0.05),
        bw.Node("Cleaner", ["unlocked", "locked"], 0.1),
        bw.Node(
            "Office",
            ["locked", "unlocked"],
            {("in", "unlocked"): 0.1, ("in", "locked"): 0.2, ("out", "unlocked"): 0.01, ("out", "locked"): 0.99},
            parents=["David", "Cleaner"],
        ),
        bw.Node("Computer", ["on", "off"], {"in": 0.8, "out": 0.01}, parents=["David"]),
    ]
)

print(__doc__, end="\n\n")
print(net.explain("Office", method="junction-tree"), end="\n\n")
computer_on = net.probability({"Computer": "on"}, given={"Office": "unlocked"})
print(f"If the office is unlocked, the computer is on with probability {computer_on:.4f}.")
print("The tables are worked out from the slide's clusters. Which state of the computer is on is our reading.")

questions = {
    "How often is the office unlocked?": "unlocked",
    "How often is it locked?": "locked",
    "How likely are all three: David in, cleaner not locking, office locked?": "final1-in-unlocked-locked",
    "If it is unlocked, how likely is the computer to be on?": "computer-on-given-unlocked",
}
print(bw.example("office").compare(questions))
