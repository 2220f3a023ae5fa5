"""How likely is a weak student to take a hard course and get an A, a high score and a letter?"""

import bayeswork as bw

bw.use_utf8()

example = bw.example("student")

print(__doc__, end="\n\n")
net = example.network
case = {"Difficulty": "hard", "Intelligence": "low", "Grade": "A", "Score": "high", "Letter": "yes"}
print("The joint probability is the product of one entry from each table:")
for variable, state in case.items():
    parents = {parent: case[parent] for parent in net.parents(variable)}
    print(f"  {variable}={state}: {net.probability({variable: state}, given=parents):g}")
print(f"  Product: {net.probability(case):g}")
print("The slide takes its last factor from the column for no letter.")
print("Its tables of Grade and Letter are lost, so those are from Koller and Friedman's textbook.")

questions = {
    "How likely is all this: weak student, hard course, an A, high score, letter?": "joint-first",
    "How likely is a letter after an A, in that product?": "l1-given-g1-first",
    "How likely is all this: strong student, easy course, an A, high score, letter?": "joint-second",
    "How many numbers does the network need?": "parameters",
}
print(example.compare(questions))
