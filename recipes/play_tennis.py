"""The day is overcast, mild, of normal humidity and calm. Will there be tennis?"""

import bayeswork as bw

example = bw.example("play-tennis")

print(__doc__, end="\n\n")
days, played = example.data.drop(columns="Play"), example.data["Play"]
today = {"Outlook": "overcast", "Temperature": "mild", "Humidity": "normal", "Windy": "false"}

print("No overcast day went without tennis, so plain counts rule that out:", end="\n\n")
print(bw.NaiveBayes(smoothing=0).fit(days, played).explain(today, exact=True), end="\n\n")
print("The lecture adds one to every count, those of the classes too:", end="\n\n")
print(bw.NaiveBayes(smoothing=1, smooth_prior=True).fit(days, played).explain(today))
print(example.check())
