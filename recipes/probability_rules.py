"""How do marginals and conditionals come out of a joint table, and the joint out of a network?"""

import bayeswork as bw

bw.use_utf8()

# The same network is bw.example("probability-rules").network.
net = bw.Network(
    [
        bw.Node("V1", ["1", "2", "3"], [0.2, 0.3, 0.5]),
        bw.Node(
            "V2", ["1", "2", "3"], {"1": [0.6, 0.3, 0.1], "2": [0.2, 0.5, 0.3], "3": [0.1, 0.2, 0.7]}, parents=["V1"]
        ),
        bw.Node(
            "V3",
            ["1", "2", "3"],
            {
                ("1", "1"): [0.7, 0.2, 0.1],
                ("1", "2"): [0.5, 0.3, 0.2],
                ("1", "3"): [0.3, 0.3, 0.4],
                ("2", "1"): [0.4, 0.4, 0.2],
                ("2", "2"): [0.2, 0.6, 0.2],
                ("2", "3"): [0.1, 0.5, 0.4],
                ("3", "1"): [0.3, 0.1, 0.6],
                ("3", "2"): [0.2, 0.3, 0.5],
                ("3", "3"): [0.1, 0.1, 0.8],
            },
            parents=["V1", "V2"],
        ),
    ]
)

print(__doc__, end="\n\n")
print(f"Three variables of three states make {len(net.query(net.variables))} atomic events.", end="\n\n")
print(net.explain("V1", given={"V3": 2}, method="enumeration"), end="\n\n")

collider = bw.example("ternary-semantics").network
factors = ["P(X1=a)", "P(X2=b)", "P(X3=c | X1=a, X2=b)"]
print("In the network X1 → X3 ← X2, an entry of the joint is a product of one entry from each table:")
print(" × ".join(factors), "=", " × ".join(f"{collider.ask(factor):g}" for factor in factors))
print(f"P(X1=a, X2=b, X3=c) = {collider.ask('P(X1=a, X2=b, X3=c)'):g}", end="\n\n")
print("The slides give these rules without numbers, so the tables here are ours, for illustration.")

questions = {
    "How many atomic events are there?": {"ask": "joint_parameters + 1", "slide": 27},
    "How likely is V3 to be 2?": {"ask": "P(V3=2)"},
    "Given that, how likely is V1 to be 1?": {"ask": "P(V1=1 | V3=2)"},
}
entry = {"How likely are X1=a, X2=b and X3=c together?": {"ask": "P(X1=a, X2=b, X3=c)"}}
print(
    bw.example("probability-rules").compare(questions, models={"default": "V1 to V3, our tables"})
    + bw.example("ternary-semantics").compare(entry, models={"default": "X1 to X3, our tables"})
)
