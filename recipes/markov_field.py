"""Four friends sit round a table, and each tends to order what the neighbours do. How likely is tea all round?"""

import math

import bayeswork as bw

bw.use_utf8()

# A factor gives each pair of orders a weight. Weights are not probabilities: only their ratios matter.
ALIKE = [[3, 1], [1, 3]]
field = bw.MarkovNetwork(
    dict.fromkeys(["Ann", "Bo", "Cy", "Di"], ("tea", "coffee")),
    [
        bw.Factor("Ann", [2, 1]),  # Ann likes tea
        bw.Factor(["Ann", "Bo"], ALIKE),
        bw.Factor(["Bo", "Cy"], ALIKE),
        bw.Factor(["Cy", "Di"], ALIKE),
        bw.Factor(["Di", "Ann"], [[1, 2], [2, 1]]),  # Di likes to differ from Ann
    ],
)
all_tea = dict.fromkeys(field.variables, "tea")

print(__doc__, end="\n\n")
print("The lecture gives the formula p(x) = (1/Z) Π φ without numbers, so this example is ours.")
print("The weights of a Markov field do not sum to 1. Their sum is Z, the partition function.", end="\n\n")
print(field.explain("Z", method="enumeration"), end="\n\n")
print(f"Tea all round weighs 2 × 3 × 3 × 3 × 1 = 54, so its probability is 54 ÷ Z = {field.probability(all_tea):.4f}.")
print("Observing a variable cuts the paths through it:")
for question in ["Ann _|_ Cy | Bo", "Ann _|_ Cy | Bo, Di"]:
    print(f"  {question} is {str(field.ask(question)).lower()}")
print("Elimination finds a marginal without listing every assignment.", end="\n\n")
print(field.explain("Cy", brief=True))

model = field.to_pgmpy()
z = model.get_partition_function()
weights = math.prod(model.get_factors())
cy = weights.marginalize(["Ann", "Bo", "Di"], inplace=False)
answers = {
    "What is Z?": (field.ask("Z"), z),
    "How likely is tea all round?": (field.probability(all_tea), weights.get_value(**all_tea) / z),
    "How likely is Cy to order tea?": (field.ask("P(Cy=tea)"), cy.get_value(Cy="tea") / z),
}
rows = {text: {"model": "our four friends", "bayeswork": a, "pgmpy": b} for text, (a, b) in answers.items()}
print(bw.example("graphical-model-forms").compare(rows))
