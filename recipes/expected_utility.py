"""Which street should you walk along, if each makes ice cream, donuts and music more or less likely?"""

import bayeswork as bw

outcomes = {
    "Bloor": {"ice cream": 0.5, "donuts": 0.4, "music": 0.1},
    "Queen": {"ice cream": 0.2, "donuts": 0.1, "music": 0.7},
}
utility = {"ice cream": 10, "donuts": 5, "music": 20}
expected = bw.expected_utility(outcomes, utility)

print(__doc__, end="\n\n")
for street, chances in outcomes.items():
    terms = " + ".join(f"{chance} × {utility[outcome]}" for outcome, chance in chances.items())
    print(f"{street}: {terms} = {expected[street]:g}")
print(f"Choose {expected.idxmax()}.")
print(f"If ice cream were worth 40, choose {bw.expected_utility(outcomes, utility | {'ice cream': 40}).idxmax()}.")
print(bw.example("expected-utility").check())
