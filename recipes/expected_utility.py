"""Which street should you walk along, if each makes ice cream, donuts and music more or less likely?"""

import bayeswork as bw

bw.use_utf8()

chances = {"Bloor": [0.5, 0.4, 0.1], "Queen": [0.2, 0.1, 0.7]}
pleasure = {"ice-cream": 10, "donuts": 5, "music": 20}
net = bw.Network(
    [
        bw.Decision("Street", ["Bloor", "Queen"]),
        bw.Node("Outcome", ["ice-cream", "donuts", "music"], chances, parents=["Street"]),
        bw.Utility("Pleasure", pleasure, parents=["Outcome"]),
    ]
)

print(__doc__, end="\n\n")
print(net.explain("Street"), end="\n\n")
print(f"Choose {net.expected_utility('Street').idxmax()}.")
sweet_tooth = net.replace(bw.Utility("Pleasure", pleasure | {"ice-cream": 40}, parents=["Outcome"]))
print(f"If ice cream were worth 40, choose {sweet_tooth.expected_utility('Street').idxmax()}.")
print("pgmpy has no utilities, so its column weighs the slide's utilities by pgmpy's probabilities.")

questions = {
    "What is the expected utility of Bloor Street?": "eu-bloor",
    "And of Queen Street?": "eu-queen",
    "Which street should you take?": "decision",
}
print(bw.example("expected-utility").compare(questions))
