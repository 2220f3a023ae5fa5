"""The day is overcast, mild, of normal humidity and calm. Will there be tennis?"""

import pandas as pd

import bayeswork as bw

data = pd.DataFrame(
    [
        ["sunny", "hot", "high", "false", "no"],
        ["sunny", "hot", "high", "true", "no"],
        ["overcast", "hot", "high", "false", "yes"],
        ["rain", "mild", "high", "false", "yes"],
        ["rain", "cool", "normal", "false", "yes"],
        ["rain", "cool", "normal", "true", "no"],
        ["overcast", "cool", "normal", "true", "yes"],
        ["sunny", "mild", "high", "false", "no"],
        ["sunny", "cool", "normal", "false", "yes"],
        ["rain", "mild", "normal", "false", "yes"],
        ["sunny", "mild", "normal", "true", "yes"],
        ["overcast", "mild", "high", "true", "yes"],
        ["overcast", "hot", "normal", "false", "yes"],
        ["rain", "mild", "high", "true", "no"],
    ],
    columns=["Outlook", "Temperature", "Humidity", "Windy", "Play"],
)

print(__doc__, end="\n\n")
days, played = data.drop(columns="Play"), data["Play"]
today = {"Outlook": "overcast", "Temperature": "mild", "Humidity": "normal", "Windy": "false"}

print("No overcast day went without tennis, so plain counts rule that out:", end="\n\n")
print(bw.NaiveBayes(smoothing=0).fit(days, played).explain(today, exact=True), end="\n\n")
print("The lecture adds one to every count, those of the classes too:", end="\n\n")
print(bw.NaiveBayes(smoothing=1, smooth_prior=True).fit(days, played).explain(today))
print(bw.example("play-tennis").check())
