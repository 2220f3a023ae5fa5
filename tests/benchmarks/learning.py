"""Classifiers, tables, EM and structure search, beside scikit-learn, pyAgrum and pgmpy.

    python tests/benchmarks/learning.py FOLDER [--work NAME...]

FOLDER holds bnlearn/NETWORK.bif.gz and tables/TABLE.csv. A ratio is the peer's time over ours, and every answer
is compared with the peer's. pyAgrum's EM takes about half of the run.
"""

import timing  # isort: skip

import argparse
import statistics
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyagrum as gum
from inference import to_pyagrum
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import bayeswork as bw
from bayeswork import read_table

warnings.simplefilter("ignore")
gum.setNumberOfThreads(1)


def network(folder, name):
    return bw.load(folder / "bnlearn" / f"{name}.bif.gz")


def report(work, peer, ours, theirs, note=""):
    timing.print_row(work, peer, ours, theirs, theirs / ours, note)


def naive_bayes(folder):
    cases = network(folder, "alarm").sample(500_000, seed=0).astype(str)
    for rows in (1000, 20_000, 500_000):
        X, y = cases.drop(columns="BP")[:rows], cases["BP"][:rows]
        compare_classifiers(f"{rows:,} rows of 36 text columns", make_pipeline(OrdinalEncoder(), CategoricalNB()), X, y)
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=500_000)
    X = pd.DataFrame(rng.normal(y[:, None] / 4, size=(len(y), 20)))
    compare_classifiers("500,000 rows of 20 numbers", GaussianNB(var_smoothing=0), X, y)


def compare_classifiers(size, peer, X, y):
    ours, answer = timing.best_time(lambda: bw.NaiveBayes().fit(X, y).predict_proba(X))
    theirs, expected = timing.best_time(lambda: peer.fit(X, y).predict_proba(X), 1 if X.size > 1e7 else 3)
    np.testing.assert_allclose(answer, expected, atol=1e-9)
    report(f"NaiveBayes, {size}", "scikit-learn", ours, theirs)


def pyagrum_learner(source, template):
    """A learner that has the template's states."""
    learner = gum.BNLearner(source, template, ["?"])
    learner.setNumberOfThreads(1)
    learner.useSmoothingPrior(1)
    return learner


def from_pyagrum(fitted, net):
    nodes = []
    for name in net.variables:
        table = fitted.cpt(name)
        axes = [table.names[::-1].index(member) for member in [*net.parents(name), name]]
        nodes.append(bw.Node(name, net.states(name), table.toarray().transpose(axes), net.parents(name)))
    return bw.Network(nodes)


def counting(folder):
    from pgmpy.models import DiscreteBayesianNetwork
    from pgmpy.parameter_estimator import DiscreteBayesianEstimator

    net = network(folder, "alarm")
    template = to_pyagrum(net)
    cases = net.sample(100_000, seed=0).astype(str)

    def with_pyagrum(source):
        learner = pyagrum_learner(source, template)
        return from_pyagrum(learner.learnParameters(template.dag()), net)

    def with_pgmpy():
        estimator = DiscreteBayesianEstimator({name: net.states(name) for name in net.variables}, prior_type="K2")
        return DiscreteBayesianNetwork(net.edges).fit(cases, estimator)

    def compare(work, peer, ours, theirs):
        (our_time, learnt), (their_time, expected) = timing.best_time(ours), timing.best_time(theirs)
        expected = expected if isinstance(expected, bw.Network) else bw.Network.from_pgmpy(expected)
        np.testing.assert_allclose(learnt.log_likelihood(cases), expected.log_likelihood(cases), rtol=1e-9)
        report(work, peer, our_time, their_time)

    work = "Tables of alarm, 100,000 rows of text"
    compare(work, "pyAgrum", lambda: bw.learn(cases, net), lambda: with_pyagrum(cases))
    compare(work, "pgmpy", lambda: bw.learn(cases, net), with_pgmpy)
    with tempfile.TemporaryDirectory() as scratch:
        path = f"{scratch}/cases.csv"
        cases.to_csv(path, index=False)
        compare(
            "The same from a CSV file", "pyAgrum", lambda: bw.learn(read_table(path), net), lambda: with_pyagrum(path)
        )


def em(folder):
    net = network(folder, "alarm")
    template = to_pyagrum(net)
    cases = net.sample(2000, seed=0).astype(str)
    cases = cases.mask(np.random.default_rng(0).random(cases.shape) < 0.2)

    def with_pyagrum():
        learner = pyagrum_learner(cases.fillna("?"), template)
        learner.useEM(1e-4)
        return from_pyagrum(learner.learnParameters(template.dag()), net)

    def fit(learnt):
        likelihood = learnt.log_likelihood(cases).sum()
        return likelihood, likelihood + sum(np.log(learnt.table(name)).sum(axis=None) for name in net.variables)

    ours, learnt = timing.best_time(lambda: bw.learn(cases, net))
    theirs, expected = timing.best_time(with_pyagrum, 1)
    (likelihood, objective), (their_likelihood, their_objective) = fit(learnt), fit(expected)
    assert objective >= their_objective - 0.01
    note = f"log-likelihood {likelihood:.2f} against {their_likelihood:.2f}"
    note += f"; with the prior, {objective:.2f} against {their_objective:.2f}"
    report("EM on alarm, 2,000 rows, 20% blank", "pyAgrum", ours, theirs, note)


def structure(folder):
    for name in ("alarm", "insurance", "hailfinder"):
        compare_searches(name, network(folder, name).sample(20_000, seed=0))


def compare_searches(name, cases):
    from pgmpy.causal_discovery import HillClimbSearch
    from pgmpy.structure_score import BIC

    def with_pgmpy():
        return HillClimbSearch("bic-d", return_type="dag", show_progress=False).fit(cases).causal_graph_.edges

    def with_pyagrum():
        learner = gum.BNLearner(cases)
        learner.setNumberOfThreads(1)
        learner.useScoreBIC()
        learner.useGreedyHillClimbing()
        return [(learner.nameFromId(a), learner.nameFromId(b)) for a, b in learner.learnDAG().arcs()]

    def bic(edges):
        return sum(score.local_score(child, tuple(a for a, b in edges if b == child)) for child in cases)

    score = BIC(cases)
    ours, edges = timing.best_time(lambda: bw.learn(cases).edges)
    for peer, search, repeats in (("pgmpy", with_pgmpy, 1), ("pyAgrum", with_pyagrum, 3)):
        theirs, expected = timing.best_time(search, repeats)
        assert bic(edges) >= 1.01 * bic(expected)
        report(
            f"Search on {name}, 20,000 rows", peer, ours, theirs, f"BIC {bic(edges):,.0f} against {bic(expected):,.0f}"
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


WORK = {"naive-bayes": naive_bayes, "counting": counting, "em": em, "structure": structure, "log-loss": log_losses}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--work", nargs="+", choices=WORK, default=list(WORK))
    arguments = parser.parse_args()
    timing.print_row("Work", "Peer", "Ours (s)", "Peer (s)", "Ratio", "Result")
    timing.print_row(*["---"] * 6)
    for chosen in arguments.work:
        WORK[chosen](arguments.folder)
