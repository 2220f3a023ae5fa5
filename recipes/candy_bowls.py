"""A fruit sweet was drawn from one of two bowls. Which bowl was it?"""

import bayeswork as bw

bw.use_utf8()

# Bowl one holds 30 fruit sweets in 40, and bowl two 20 in 40.
net = bw.Network(
    [
        bw.Node("Bowl", ["one", "two"], [0.5, 0.5]),
        bw.Node("Sweet", ["fruit", "chocolate"], {"one": "30/40", "two": "20/40"}, parents=["Bowl"]),
    ]
)

print(__doc__, end="\n\n")
print(net.explain("Bowl", given={"Sweet": "fruit"}, method="bayes"), end="\n\n")
posterior = bw.bayes(prior={"one": 0.5, "two": 0.5}, likelihood={"one": 0.75, "two": 0.5})
print(f"Without a network, bw.bayes gives bowl one {posterior['one']:g}.")

questions = {
    "How likely is a fruit sweet from bowl one?": "fruit-given-one",
    "How likely is a fruit sweet from a bowl picked at random?": "fruit",
    "How likely is it that the fruit sweet came from bowl one?": "one-given-fruit",
}
print(bw.example("candy-bowls").compare(questions))
