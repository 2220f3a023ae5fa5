"""John calls to say that your alarm is ringing, but Mary does not. Is there a burglar?"""

import warnings

import bayeswork as bw

with warnings.catch_warnings(action="ignore"):  # pgmpy imports modules that it has deprecated
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.inference import VariableElimination
    from pgmpy.models import DiscreteBayesianNetwork

bw.use_utf8()

YES_NO = ["yes", "no"]

# The network in bayeswork. With two states, a row needs only the probability of the first.
net = bw.Network(
    [
        bw.Node("Burglary", YES_NO, 0.001),
        bw.Node("Earthquake", YES_NO, 0.002),
        bw.Node(
            "Alarm",
            YES_NO,
            {("yes", "yes"): 0.95, ("yes", "no"): 0.94, ("no", "yes"): 0.29, ("no", "no"): 0.001},
            parents=["Burglary", "Earthquake"],
        ),
        bw.Node("JohnCalls", YES_NO, {"yes": 0.9, "no": 0.05}, parents=["Alarm"]),
        bw.Node("MaryCalls", YES_NO, {"yes": 0.7, "no": 0.01}, parents=["Alarm"]),
    ]
)

# The same in plain pgmpy. A CPT has a row for each state, and a column for each combination of the parents' states.
model = DiscreteBayesianNetwork(
    [("Burglary", "Alarm"), ("Earthquake", "Alarm"), ("Alarm", "JohnCalls"), ("Alarm", "MaryCalls")]
)
states = dict.fromkeys(model.nodes, YES_NO)
model.add_cpds(
    TabularCPD("Burglary", 2, [[0.001], [0.999]], state_names=states),
    TabularCPD("Earthquake", 2, [[0.002], [0.998]], state_names=states),
    TabularCPD(
        "Alarm", 2, [[0.95, 0.94, 0.29, 0.001], [0.05, 0.06, 0.71, 0.999]], ["Burglary", "Earthquake"], [2, 2], states
    ),
    TabularCPD("JohnCalls", 2, [[0.9, 0.05], [0.1, 0.95]], ["Alarm"], [2], states),
    TabularCPD("MaryCalls", 2, [[0.7, 0.01], [0.3, 0.99]], ["Alarm"], [2], states),
)

print(__doc__, end="\n\n")
calls = {"JohnCalls": "yes", "MaryCalls": "no"}
print(net.explain("Burglary", given=calls), end="\n\n")

print("The same, as it goes on the board:", end="\n\n")
print(net.explain("Burglary", given=calls, brief=True), end="\n\n")

ours = net.probability({"Burglary": "yes"}, given=calls)
plain = VariableElimination(model).query(["Burglary"], calls, show_progress=False).get_value(Burglary="yes")
print(f"Built in bayeswork:   {ours:.6f}")
print(f"Built in plain pgmpy: {plain:.6f}", end="\n\n")

print("An earthquake explains the alarm away:")
for question in ("P(Burglary=yes | Alarm=yes)", "P(Burglary=yes | Alarm=yes, Earthquake=yes)"):
    print(f"  {question} = {net.ask(question):.4f}")
print("The slide gives the second to nine places, but cuts it off there instead of rounding up.")

questions = {
    "How likely is a burglary if only John calls?": "b-given-j-not-m",
    "How likely is a burglary if the alarm rings?": "b-given-a",
    "And if there was an earthquake too?": "b-given-a-e",
    "How likely is Mary to call?": "p-m",
    "Are the two calls independent, given the alarm?": "j-indep-m-given-a",
}
print(bw.example("burglary").compare(questions))
