"""The day is overcast, mild, of normal humidity and calm. Will there be tennis?"""

import pandas as pd
from sklearn.naive_bayes import CategoricalNB
from sklearn.preprocessing import OrdinalEncoder

import bayeswork as bw

bw.use_utf8()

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
ours = bw.NaiveBayes(smoothing=1, smooth_prior=True).fit(days, played)
print(ours.explain(today), end="\n\n")

# The same in plain scikit-learn, which takes numbers for categories and does not smooth the prior itself.
encoder = OrdinalEncoder().fit(days)
class_counts = played.value_counts().sort_index().to_numpy() + 1
plain = CategoricalNB(alpha=1, class_prior=class_counts / class_counts.sum()).fit(encoder.transform(days), played)

case = pd.DataFrame([today])
print("The probability of tennis:")
print(f"  Built in bayeswork:          {ours.predict_proba(case)[0, 1]:.6f}")
print(f"  Built in plain scikit-learn: {plain.predict_proba(encoder.transform(case))[0, 1]:.6f}")
print("The slide's table of days is lost. These are Quinlan's, which give every frequency that it prints.")

questions = {
    "Will there be tennis?": "decision",
    "How likely is it?": {
        "ask": "P(Play=yes | Outlook=overcast, Temperature=mild, Humidity=normal, Windy=false)",
        "model": "laplace",
    },
    "How likely are such a day and tennis?": "score-yes",
    "And such a day and no tennis?": "score-no",
    "How likely is such a day, given no tennis?": "likelihood-no",
}
print(bw.example("play-tennis").compare(questions, models={"default": "plain counts", "laplace": "add one"}))
