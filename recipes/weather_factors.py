"""What kinds of factor are there, and what does each sum to?"""

import bayeswork as bw

bw.use_utf8()

example = bw.example("weather-factors")

print(__doc__)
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
    print(f"\n{title} sums to {factor.to_numpy().sum():g}:\n{factor.to_string()}")

questions = {
    "How likely are cold and sun together?": "cold-sun",
    "How likely is sun when it is cold?": "sun-given-cold",
    "What does one conditional, P(Weather | cold), sum to?": {
        "ask": "P(Weather=sun | Temperature=cold) + P(Weather=rain | Temperature=cold)",
        "slide": 1,
    },
    "What does the column P(rain | Temperature) sum to?": {
        "ask": "P(Weather=rain | Temperature=hot) + P(Weather=rain | Temperature=cold)",
        "slide": "who knows!",
    },
}
print(example.compare(questions))
