"""Is a Bayesian network also a Markov random field, and a factor graph?"""

import math

from pgmpy.models import FactorGraph

import bayeswork as bw

bw.use_utf8()

# The same network is bw.example("graphical-model-forms").network.
YES_NO = ["yes", "no"]
# With two states, a row needs only the probability of the first.
net = bw.Network(
    [
        bw.Node("Storm", YES_NO, 0.2),
        bw.Node("WornRoof", YES_NO, 0.3),
        bw.Node(
            "Leak",
            YES_NO,
            {("yes", "yes"): 0.9, ("yes", "no"): 0.3, ("no", "yes"): 0.1, ("no", "no"): 0.01},
            parents=["Storm", "WornRoof"],
        ),
        bw.Node("Stain", YES_NO, {"yes": 0.8, "no": 0.05}, parents=["Leak"]),
    ]
)

model = net.to_pgmpy()
field = model.to_markov_model()

factors = [cpd.to_factor() for cpd in model.get_cpds()]
factor_graph = FactorGraph()
factor_graph.add_edges_from((variable, factor) for factor in factors for variable in factor.variables)
factor_graph.add_factors(*factors)

print(__doc__, end="\n\n")
print("Network:     ", ", ".join(f"{parent} → {child}" for parent, child in net.edges))
print("Markov field:", ", ".join(sorted(" – ".join(sorted(edge)) for edge in field.edges)))
print("Factor graph:", " × ".join(f"φ({', '.join(factor.variables)})" for factor in factors), end="\n\n")
print("The tables serve as the factors, and their product already sums to 1:")
z_field, z_graph = field.get_partition_function(), factor_graph.get_partition_function()
print(f"Z = {z_field:g} for the field, Z = {z_graph:g} for the graph.")
print("The most probable state:", net.most_likely(), end="\n\n")
print("The slides give the three formulas without numbers, so this network is ours, for illustration.")

total = net.query(net.variables).sum()
leak = math.prod(field.get_factors()).marginalize(["Storm", "WornRoof", "Stain"], inplace=False).get_value(Leak="yes")
questions = {
    "What does the product of the field's factors sum to?": {
        "model": "our Markov field",
        "bayeswork": total,
        "pgmpy": z_field,
    },
    "And that of the factor graph's?": {"model": "our factor graph", "bayeswork": total, "pgmpy": z_graph},
    "How likely is a leak?": {
        "model": "our Markov field",
        "bayeswork": net.ask("P(Leak=yes)"),
        "pgmpy": leak / z_field,
    },
}
print("bayeswork answers from the network, and pgmpy from the form that is named.")
print(bw.example("graphical-model-forms").compare(questions))
