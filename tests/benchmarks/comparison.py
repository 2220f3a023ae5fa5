"""How often `bayeswork classify` names a better model, on simulated data where the truth is known.

Two copies of one classifier each see their own three columns. With equal signal in both sets neither is better, so
a winner should be named at most 5% of the time. The last rows give one set more signal, and show the power.
"""

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from bayeswork.learning.validation import Folds, compare_models

N_RUNS = 150


class OnColumns(BaseEstimator):
    def __init__(self, make, start):
        self.make, self.start = make, start

    def fit(self, X, y, weights):
        self.model_ = self.make().fit(X.to_numpy()[:, self.start :][:, :3], y.to_numpy(int), weights)
        self.classes_ = self.model_.classes_
        return self

    def predict_proba(self, X):
        return self.model_.predict_proba(X.to_numpy()[:, self.start :][:, :3])


def make_tree():
    return DecisionTreeClassifier(min_samples_leaf=10, random_state=0)


def names_a_winner(seed, make, n, share, first, second):
    random = np.random.default_rng(seed)
    y = pd.Series(np.arange(n) < share * n, name="y").astype(int)
    X = pd.DataFrame(random.normal(np.outer(y, [first] * 3 + [second] * 3)))
    folds = Folds(X, y, None, np.array([0, 1]), 5)
    results = {name: folds.cross_validate(OnColumns(make, start), name, str) for name, start in [("a", 0), ("b", 3)]}
    return bool(compare_models(folds, results)[0].list_wins())


if __name__ == "__main__":
    print("model       cases  share  signals   winner named")
    for make, *setting in [
        (GaussianNB, 40, 0.5, 1, 1),
        (GaussianNB, 344, 0.5, 2, 2),
        (GaussianNB, 344, 0.5, 0, 0),
        (GaussianNB, 1000, 0.02, 1, 1),
        (make_tree, 344, 0.5, 1, 1),
        (GaussianNB, 344, 0.5, 1, 0.5),
    ]:
        rate = np.mean([names_a_winner(seed, make, *setting) for seed in range(N_RUNS)])
        print("{:<11} {:>5}  {:<5}  {}, {:<5} {:.1%}".format(make.__name__, *setting, rate), flush=True)
