"""A coin is fair, or else bent to show heads four times in five. It shows head, head, tail. Which is it?"""

import warnings

import bayeswork as bw

with warnings.catch_warnings(action="ignore"):  # pgmpy imports modules that it has deprecated
    from pgmpy.inference import VariableElimination

bw.use_utf8()

print(__doc__, end="\n\n")
print("The lecture shows plates without numbers, so this example is ours. p is the chance of a head.")
print("A plate stands for several variables with one table: here Toss[1] to Toss[4], independent given p.\n")

chance = bw.Node("p", [0.5, 0.8], [0.5, 0.5])
net = bw.Network([chance, bw.Node("Toss", ["head", "tail"], {0.5: 0.5, 0.8: 0.8}, parents=["p"], repeats=4)])
tosses = {"Toss[1]": "head", "Toss[2]": "head", "Toss[3]": "tail"}
print(net.explain("p", tosses, method="enumeration"), end="\n\n")

counted = bw.Network([chance, bw.Node("Heads", range(4), bw.Binomial(3, "p"))])
print("The order of the tosses does not matter, so we may count the heads instead. Their table is binomial:")
print(counted.table("Heads"), end="\n\n")
print("Two heads come in 3 orders. That triples both likelihoods, so the posterior is the same.")

next_head, mean = net.query("Toss[4]", tosses)["head"], counted.ask("E[p | Heads=2]")
print(f"The chance of a head next is the mean of p under that posterior: E[p | Heads=2] = {mean:.4f}.")

by_toss, by_count = VariableElimination(net.to_pgmpy()), VariableElimination(counted.to_pgmpy())
answers = {
    "Is it bent, by the tosses?": (net.query("p", tosses)[0.8], by_toss.query(["p"], tosses).values[1]),
    "And by the count?": (counted.ask("P(p=0.8 | Heads=2)"), by_count.query(["p"], {"Heads": 2}).values[1]),
    "How likely is a head next?": (next_head, by_toss.query(["Toss[4]"], tosses).values[0]),
}
rows = {text: {"model": "our coin", "bayeswork": a, "pgmpy": b} for text, (a, b) in answers.items()}
print(bw.example("graphical-model-forms").compare(rows))
