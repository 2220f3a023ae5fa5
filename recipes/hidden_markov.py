"""From your office you see no weather, only whether a colleague brings an umbrella. On which days did it rain?"""

import warnings

import pandas as pd

import bayeswork as bw

with warnings.catch_warnings(action="ignore"):  # pgmpy imports modules that it has deprecated
    from pgmpy.inference import VariableElimination

bw.use_utf8()

# The transition says how the hidden state moves, and the emission what each state shows.
weather = bw.TemporalNetwork(
    [
        bw.Node("Rain", ["yes", "no"], {"yes": 0.7, "no": 0.3}, parents=[bw.Previous("Rain")]),
        bw.Node("Umbrella", ["yes", "no"], {"yes": 0.9, "no": 0.2}, parents=["Rain"]),
    ],
    start=[bw.Node("Rain", table=0.5)],
)
days = pd.DataFrame({"Umbrella": ["yes", "yes", "no"]}, index=[1, 2, 3])

print(__doc__, end="\n\n")
print("The lecture names hidden Markov models without numbers, so this example is ours, after Russell and Norvig.\n")
print(weather.explain(days, "Rain", method="forward"), end="\n\n")

filtered, smoothed = weather.filter(days, "Rain")["yes"], weather.smooth(days, "Rain")["yes"]
path = weather.most_likely(days)["Rain"]
print("Filtering gives P(rain) from the days so far. Smoothing adds hindsight: a dry day 3 casts doubt on day 2.")
print(days.assign(filtered=filtered, smoothed=smoothed).round(4), end="\n\n")
print("Viterbi's algorithm finds the best whole story, by keeping the best path where the forward algorithm adds up.\n")
print(weather.explain(days, "Rain", method="viterbi"), end="\n\n")
print("Unrolled, the model is an ordinary Bayesian network, from which pgmpy answers.")

unrolled = VariableElimination(weather.unroll(3).to_pgmpy())
seen = [(f"Umbrella[{day}]", umbrella) for day, umbrella in days["Umbrella"].items()]
rain = ["Rain[1]", "Rain[2]", "Rain[3]"]
best = unrolled.map_query(rain, dict(seen), show_progress=False)
then, now = (unrolled.query(["Rain[2]"], dict(seen[:day])).values[0] for day in (2, 3))
answers = {
    "On day 2, how likely is it to be raining?": (filtered[2], then),
    "On day 3, how likely is it to have rained on day 2?": (smoothed[2], now),
    "What is the most probable path?": (", ".join(path), ", ".join(best[name] for name in rain)),
}
rows = {text: {"model": "the umbrella", "bayeswork": a, "pgmpy": b} for text, (a, b) in answers.items()}
print(bw.example("graphical-model-forms").compare(rows))
