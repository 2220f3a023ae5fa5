"""Mary is late. Was it the bus? And if the bus was late, was the train late too?"""

import bayeswork as bw

example = bw.example("mary-late")

print(__doc__, end="\n\n")
net = example.network
print(net.explain("Bus", given={"Mary": "late"}, method="enumeration"), end="\n\n")
for question in ("P(Train=late)", "P(Train=late | Mary=late)", "P(Train=late | Mary=late, Bus=late)"):
    print(f"{question} = {net.ask(question):.2f}")
print("A late bus explains Mary's lateness, so the train looks less guilty.")
print(example.check())
