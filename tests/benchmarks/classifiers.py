"""The classifiers beside scikit-learn at its best.

    python tests/benchmarks/classifiers.py FOLDER [--work NAME...]

FOLDER holds bnlearn/alarm.bif.gz, tables/TABLE.csv and sms/{train,test}.tsv. A ratio is the peer's time over ours,
for a fit and `predict_proba` together, and every answer is compared with the peer's.
"""

import timing  # isort: skip

import argparse
import csv
import statistics
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import bayeswork as bw
from bayeswork.text.words import normalise_text


def compare(work, peer, ours, theirs, note=""):
    (our_time, answer), (their_time, expected) = timing.best_time(ours), timing.best_time(theirs)
    np.testing.assert_allclose(answer, expected, atol=1e-9)
    timing.print_row(work, peer, our_time, their_time, their_time / our_time, note)


def fit_and_predict(model, X, y, cases):
    return model.fit(X, y).predict_proba(cases)


def with_factorize(X, y):
    """One CategoricalNB on pandas' codes. The cases are coded afresh, as new ones would have to be."""
    training, cases = np.empty(X.shape, int, order="F"), np.empty(X.shape, int, order="F")
    for place, (_, column) in enumerate(X.items()):
        training[:, place], values = pd.factorize(column)
        codes, found = pd.factorize(column)
        cases[:, place] = values.get_indexer(found)[codes]
    return fit_and_predict(CategoricalNB(), training, pd.factorize(y, sort=True)[0], cases)


def naive_bayes(folder):
    cases = bw.load(folder / "bnlearn" / "alarm.bif.gz").sample(500_000, seed=0).astype(str)
    for rows in (1000, 20_000, 500_000):
        X, y = cases.drop(columns="BP")[:rows], cases["BP"][:rows]
        ours, theirs = partial(fit_and_predict, bw.NaiveBayes(), X, y, X), partial(with_factorize, X, y)
        compare(f"NaiveBayes, {rows:,} rows of 36 text columns", "factorize and CategoricalNB", ours, theirs)
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=500_000)
    X = pd.DataFrame(rng.normal(y[:, None] / 4, size=(len(y), 20)))
    ours, theirs = (partial(fit_and_predict, own, X, y, X) for own in (bw.NaiveBayes(), GaussianNB(var_smoothing=0)))
    compare("NaiveBayes, 500,000 rows of 20 numbers", "GaussianNB", ours, theirs)


def text(folder):
    """Answers are compared on the same words, and accuracy with CountVectorizer's own."""
    train, test = (pd.read_csv(folder / f"sms/{n}.tsv", sep="\t", quoting=csv.QUOTE_NONE) for n in ("train", "test"))
    for kind, estimator in {"multinomial": MultinomialNB, "bernoulli": BernoulliNB}.items():
        model, usual = bw.TextClassifier(kind), make_pipeline(CountVectorizer(), estimator())
        scores = [own.fit(train["text"], train["label"]).score(test["text"], test["label"]) for own in (model, usual)]
        peer = make_pipeline(CountVectorizer(token_pattern=r"[^\W_]+", preprocessor=normalise_text), estimator())
        ours, theirs = (
            partial(fit_and_predict, own, train["text"], train["label"], test["text"]) for own in (model, peer)
        )
        compare(
            f"TextClassifier, {kind}, on SMS",
            f"CountVectorizer and {estimator.__name__}",
            ours,
            theirs,
            "accuracy {:.4f} against {:.4f}".format(*scores),
        )


def by_hand(X, y, cases):
    """Naive Bayes from scikit-learn's parts: blanks imputed, and the prior counted once."""
    numbers = X.select_dtypes("number").columns.tolist()
    words = [name for name in X if name not in numbers]
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
    parts = [(words, make_pipeline(encoder, SimpleImputer(strategy="most_frequent")), CategoricalNB())]
    parts += [(numbers, SimpleImputer(strategy="median"), GaussianNB())] if numbers else []
    joint = -(len(parts) - 1) * np.log(y.value_counts(normalize=True).sort_index().to_numpy())
    for columns, prepare, model in parts:
        prepare = make_column_transformer((prepare, columns))
        joint = joint + model.fit(prepare.fit_transform(X), y).predict_joint_log_proba(prepare.transform(cases))
    odds = np.exp(joint - joint.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def cross_validated(classify, X, y):
    folds = StratifiedKFold(5, shuffle=True, random_state=0).split(X, y)
    return statistics.mean(log_loss(y[test], classify(X.loc[train], y[train], X.loc[test])) for train, test in folds)


def log_losses(folder):
    ratios = []
    for path in sorted((folder / "tables").glob("*.csv")):
        X = pd.read_csv(path)
        y = X.pop(X.columns[-1])
        ours = cross_validated(lambda X, y, cases: bw.NetworkClassifier().fit(X, y).predict_proba(cases), X, y)
        theirs = cross_validated(by_hand, X, y)
        ratios.append(ours / theirs)
        note = f"log loss {ours:.3f} against {theirs:.3f}"
        timing.print_row(f"NetworkClassifier on {path.stem}", "naive Bayes by hand", "", "", "", note)
    note = f"{statistics.geometric_mean(ratios):.3f} of the log loss"
    timing.print_row("NetworkClassifier, geometric mean", "naive Bayes by hand", "", "", "", note)


WORK = {"naive-bayes": naive_bayes, "text": text, "log-loss": log_losses}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--work", nargs="+", choices=WORK, default=list(WORK))
    arguments = parser.parse_args()
    timing.print_row("Work", "Peer", "Ours (s)", "Peer (s)", "Ratio", "Result")
    timing.print_row(*["---"] * 6)
    for chosen in arguments.work:
        WORK[chosen](arguments.folder)
