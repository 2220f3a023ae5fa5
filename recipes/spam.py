"""Is this message spam? The lecture's rule beside Graham's filter and the default one.

python spam.py              a few short messages, written for illustration
python spam.py TABLE        a tab-separated file with the columns label (ham or spam) and text
python spam.py HAM SPAM     two mboxes, Maildirs or folders of .eml files
"""

import re
import sys
from collections import Counter

import pandas as pd
from sklearn.naive_bayes import BernoulliNB

import bayeswork as bw

bw.use_utf8()

paths = sys.argv[1:] or [bw.example("spam").folder / "messages.tsv"]
if len(paths) == 1:
    # Messages hold stray quotation marks, so the file is read without quoting.
    messages = pd.read_csv(paths[0], sep="\t", quoting=3, keep_default_na=False, dtype=str, index_col=False)
    messages.columns = messages.columns.str.strip().str.lower()
    messages["label"] = messages["label"].str.strip().str.lower()
else:
    boxes = zip(["ham", "spam"], map(bw.SpamFilter.read_mail, paths), strict=True)
    messages = pd.DataFrame([{"label": label, "text": raw} for label, box in boxes for _, raw in box])
test = messages.iloc[::3]
train = messages.drop(test.index)

net = bw.Network(
    [
        bw.Node("Mail", ["spam", "ham"], 0.5),
        bw.Node("Prince", ["present", "absent"], {"spam": 200 / 4000, "ham": 2 / 4000}, parents=["Mail"]),
    ]
)
print("'prince' is in 200 of 4,000 spam messages and 2 of 4,000 others. Is a message with it spam?", end="\n\n")
print(net.explain("P(Mail=spam | Prince=present)", method="bayes", brief=True), end="\n\n")
print("The slide sets this up and leaves it unanswered. One word is not enough, so a filter combines many.\n")

filters = {method: bw.SpamFilter(method=method) for method in ("graham", "robinson")}
for spam_filter in filters.values():
    spam_filter.train(train["text"], train["label"])
print(filters["robinson"].explain(test["text"].iloc[-1]), end="\n\n")


def words(text):
    return set(re.findall(r"[a-z0-9'$-]+", (text.decode("latin-1") if isinstance(text, bytes) else text).lower()))


sizes = train["label"].value_counts()
seen = Counter((label, word) for label, text in zip(train["label"], train["text"], strict=True) for word in words(text))


def lecture_values(text):
    """The lecture's rule: a word missing from one class gets 1% there."""
    return [
        bw.word_probability(seen["spam", word] / sizes["spam"], seen["ham", word] / sizes["ham"], unseen=0.01)
        for word in words(text)
    ]


values = test["text"].map(lecture_values)
called = {
    "1% rule, 15 highest": values.map(lambda each: bw.graham(sorted(each)[-15:])) > 0.9,
    "1% rule, 15 farthest": values.map(bw.graham) > 0.9,
}
for method, spam_filter in filters.items():
    called[method] = pd.Series(spam_filter.scores(test["text"]), test.index) > spam_filter.threshold
is_spam = test["label"] == "spam"
print(f"Trained on {len(train)} messages and tried on {len(test)} others:")
for name, verdicts in called.items():
    caught, alarms = verdicts[is_spam].sum(), verdicts[~is_spam].sum()
    print(f"  {name:<22}caught {caught} of {is_spam.sum()} spam; {alarms} false alarms in {(~is_spam).sum()} ham")

floored = bw.word_probability(0, 2 / 4000)
print(f"""
The slide reports 99.5% caught with no false alarm, which its rule cannot reach on real mail (docs/performance.md):
the floor of 1% gives P(spam | word) = {floored:.2f} to a word that is in 2 of 4,000 wanted messages and in no spam.""")

# Graham's formula is naive Bayes with an even prior. The counts for "meeting" are ours.
in_spam, in_ham = [200 / 4000, 40 / 4000], [2 / 4000, 400 / 4000]
plain = BernoulliNB(alpha=0, binarize=None).fit([in_ham, in_spam], ["ham", "spam"])
questions = {
    "What share of spam has 'prince'?": "frequency-spam",
    "How likely is a message with it to be spam?": "spam-given-prince",
    "And with 'meeting' too, if that is in 1% of spam and 10% of ham?": {
        "model": "two words",
        "bayeswork": bw.graham(map(bw.word_probability, in_spam, in_ham)),
        "scikit-learn": plain.predict_proba([[1, 1]])[0, 1],
    },
    "What share of the test spam is caught? (The slide's figure is for other mail.)": {
        "model": "1% rule",
        "slide": 0.995,
        "bayeswork": called["1% rule, 15 highest"][is_spam].mean(),
        "scikit-learn": "no such method",
    },
}
print(bw.example("spam").compare(questions, models={"default": "one word"}))
