"""Mary is late. Was it the bus? And if the bus was late, was the train late too?"""

import bayeswork as bw

bw.use_utf8()

example = bw.example("mary-late")

print(__doc__, end="\n\n")
net = example.network
print(net.explain("Bus", given={"Mary": "late"}, method="enumeration"), end="\n\n")
for question in ("P(Train=late)", "P(Train=late | Mary=late)", "P(Train=late | Mary=late, Bus=late)"):
    print(f"{question} = {net.ask(question):.2f}")
print("A late bus explains Mary's lateness, so the train looks less guilty.")
print("The lecture's tables are lost, so the working uses ours, fitted to the three numbers that survive.")

questions = {
    "How often is Mary late?": "mary",
    "Mary is late. How likely is a late bus?": "bus-given-mary",
    "The bus was late. How likely is a late train too?": "train-given-bus-mary",
    "Given Mary, are bus and train independent?": "bus-indep-train-given-mary",
}
print(example.compare(questions, models={"default": "our tables", "printed": "slide's numbers"}))
