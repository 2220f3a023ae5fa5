"""Who wrote the 12 disputed Federalist papers, Hamilton or Madison?

python federalist.py            the word counts that come with bayeswork
python federalist.py PAPERS     a CSV file with the columns number, author and text
"""

import math
import sys

import pandas as pd

import bayeswork as bw

papers = pd.read_csv(
    sys.argv[1] if sys.argv[1:] else bw.example("federalist").folder / "counts.csv", index_col="number"
)
texts = papers.get("text", papers)  # Authorship takes texts, or a table of their word counts
known, disputed = papers["author"].isin(["Hamilton", "Madison"]), papers["author"] == "disputed"

models, log_odds = {}, pd.DataFrame()
for words in ("markers", "function"):
    models[words] = bw.Authorship(words).fit(texts[known], papers["author"][known])
    log_odds[words] = models[words].log_odds(texts[disputed])["Madison"]

print(f"Who wrote the {disputed.sum()} disputed papers? Natural log odds for Madison, under two word lists:\n")
print(log_odds.round(2), end="\n\n")

weakest = log_odds["markers"].idxmin()
print(f"No. {weakest} is the closest call. With the marker words:\n")
print(models["markers"].explain(texts.loc[weakest]), end="\n\n")

print("The lecture gives all 12 to Madison, with No. 55 the weakest at odds of 240 to 1.")
for words, model in models.items():
    odds = log_odds[words]
    print(
        f"The {len(model.words_)} words of the list {words!r} give him {(odds > 0).sum()}; "
        f"the weakest is No. {odds.idxmin()}, at {math.exp(odds.min()):.2g} to 1."
    )
print("So the verdict depends on the word list. The 240 is from Mosteller and Wallace's own model, which this is not.")
