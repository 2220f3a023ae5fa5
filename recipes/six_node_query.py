"""Five of a network's six variables are observed. What is the posterior of the sixth?"""

import bayeswork as bw

bw.use_utf8()

YES_NO = ["yes", "no"]
# With two states, a row needs only the probability of the first.
net = bw.Network(
    [
        bw.Node("A", YES_NO, 0.9),
        bw.Node("B", YES_NO, 0.2),
        bw.Node(
            "C",
            YES_NO,
            {("yes", "yes"): 0.1, ("yes", "no"): 0.8, ("no", "yes"): 0.7, ("no", "no"): 0.4},
            parents=["A", "B"],
        ),
        bw.Node("D", YES_NO, {"yes": 0.1, "no": 0.8}, parents=["B"]),
        bw.Node("E", YES_NO, {"yes": 0.7, "no": 0.2}, parents=["C"]),
        bw.Node("F", YES_NO, {"yes": 0.2, "no": 0.9}, parents=["C"]),
    ]
)

print(__doc__, end="\n\n")
given = {"A": "yes", "B": "yes", "D": "no", "E": "no", "F": "no"}
print(net.explain("C", given, method="enumeration"))

questions = {
    "How likely are the five observations together with C?": "joint-c",
    "And together with not C?": "joint-not-c",
    "Given the five, how likely is C?": "posterior",
}
print(bw.example("six-node-query").compare(questions))
