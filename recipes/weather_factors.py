"""What kinds of factor are there, and what does each sum to?"""

import bayeswork as bw

example = bw.example("weather-factors")

print(__doc__, end="\n\n")
net = example.network
joint, family = net.query(["Temperature", "Weather"]), net.table("Weather")
factors = {
    "The joint P(Temperature, Weather)": joint,
    "The selected joint P(cold, Weather)": joint["cold"],
    "One conditional, P(Weather | cold)": net.query("Weather", given={"Temperature": "cold"}),
    "A family of conditionals, P(Weather | Temperature)": family,
    "One column of the family, P(rain | Temperature)": family["rain"],
}
for title, factor in factors.items():
    print(f"{title} sums to {factor.to_numpy().sum():g}:\n{factor.to_string()}\n")
print(example.check())
