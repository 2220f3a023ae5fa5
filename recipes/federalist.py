"""Who wrote the 12 disputed Federalist papers, Hamilton or Madison?

python federalist.py            the word counts that come with bayeswork
python federalist.py PAPERS     a CSV file with the columns number, author and text
"""

import math
import sys

import pandas as pd
from sklearn.naive_bayes import MultinomialNB

import bayeswork as bw

bw.use_utf8()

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

questions = {}
for words, model in models.items():
    counts = model.count(texts)
    plain = MultinomialNB().fit(counts[known], papers["author"][known])
    hamilton, madison = plain.predict_joint_log_proba(counts[disputed]).T
    row = {"model": f"{words} list", "note": "stand-in model"}
    n_words = len(model.words_)
    questions[f"With {n_words} words, how many papers go to Madison?"] = row | {
        "slide": 12,
        "bayeswork": (log_odds[words] > 0).sum(),
        "scikit-learn": (madison > hamilton).sum(),
    }
    questions[f"With {n_words} words, what are his lowest odds, to 1?"] = row | {
        "slide": 240,
        "bayeswork": math.exp(log_odds[words].min()),
        "scikit-learn": math.exp(min(madison - hamilton)),
    }
print(bw.example("federalist").compare(questions))
