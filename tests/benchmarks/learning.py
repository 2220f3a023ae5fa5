"""Tables, EM, structure search and intervals, beside pyAgrum and pgmpy.

    python tests/benchmarks/learning.py FOLDER [--work NAME...]

FOLDER holds bnlearn/NETWORK.bif.gz. A ratio is the peer's time over ours, and every answer
is compared with the peer's, so both sides use Laplace's rule; smoothing.py times the default. pyAgrum's
EM and MIIC take most of the run.
"""

import timing  # isort: skip

import argparse
import itertools
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pyagrum as gum
from inference import to_pyagrum

import bayeswork as bw
from bayeswork import read_table

warnings.simplefilter("ignore")
gum.setNumberOfThreads(1)


def network(folder, name):
    return bw.load(folder / "bnlearn" / f"{name}.bif.gz")


def learn(cases, net, smoothing=1):
    """Learn on the network's graph and states. Its CPTs are dropped, since their zeros would be kept."""
    return bw.learn(cases, bw.Network([node.changed(table=None) for node in net.nodes]), smoothing)


def report(work, peer, ours, theirs, note=""):
    timing.print_row(work, peer, ours, theirs, theirs / ours, note)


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
    compare(work, "pyAgrum", lambda: learn(cases, net), lambda: with_pyagrum(cases))
    compare(work, "pgmpy", lambda: learn(cases, net), with_pgmpy)
    with tempfile.TemporaryDirectory() as scratch:
        path = f"{scratch}/cases.csv"
        cases.to_csv(path, index=False)
        compare("The same from a CSV file", "pyAgrum", lambda: learn(read_table(path), net), lambda: with_pyagrum(path))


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

    ours, learnt = timing.best_time(lambda: learn(cases, net))
    theirs, expected = timing.best_time(with_pyagrum, 1)
    (likelihood, objective), (their_likelihood, their_objective) = fit(learnt), fit(expected)
    assert objective >= their_objective - 0.01
    note = f"log-likelihood {likelihood:.2f} against {their_likelihood:.2f}"
    note += f"; with the prior, {objective:.2f} against {their_objective:.2f}"
    report("EM on alarm, 2,000 rows, 20% blank", "pyAgrum", ours, theirs, note)


def wrong_edges(found, truth):
    """The pairs on which the two graphs' equivalence classes differ, by pgmpy's classes."""
    from pgmpy.base import DAG

    differences = set(DAG(found).to_pdag().edges) ^ set(DAG(truth).to_pdag().edges)
    return len(set(map(frozenset, differences)))


def compare_searches(folder, names, sizes):
    totals = np.zeros(2, int)
    for name, n_rows in itertools.product(names, sizes):
        net = network(folder, name)
        cases = net.sample(n_rows, seed=2).astype(str)

        def with_miic(cases=cases):
            learner = gum.BNLearner(cases)
            learner.setNumberOfThreads(1)
            learner.useMIIC()
            return [(learner.nameFromId(a), learner.nameFromId(b)) for a, b in learner.learnDAG().arcs()]

        repeats = 3 if n_rows <= 1000 else 1
        ours, edges = timing.best_time(lambda cases=cases: bw.learn(cases, smoothing=1).edges, repeats)
        theirs, expected = timing.best_time(with_miic, repeats)
        errors = wrong_edges(edges, net.edges), wrong_edges(expected, net.edges)
        totals += errors
        report(f"Search on {name}, {n_rows:,} rows", "MIIC", ours, theirs, "{} wrong edges against {}".format(*errors))
    timing.print_row("In all", "MIIC", "", "", "", "{} wrong edges against {}".format(*totals))


def structure(folder):
    """The networks and sizes on which the default score was chosen, with other samples."""
    compare_searches(folder, ["alarm", "insurance", "hailfinder", "win95pts", "hepar2"], [1000, 10_000])


def other_structure(folder):
    compare_searches(folder, ["asia", "water", "barley", "mildew", "andes"], [300, 3000])


def coverage(folder):
    """How often a 95% interval holds the true P(A=a | B=b), for random A and B, given the true graph."""
    for name, n_rows, blank in ("asia", 300, 0), ("asia", 3000, 0.2), ("alarm", 1000, 0):
        net, covered = network(folder, name), []
        for seed in range(60):
            random, cases = np.random.default_rng([seed, 1]), net.sample(n_rows, seed=seed)
            learnt = learn(cases.mask(random.random(cases.shape) < blank), net, "auto")
            asked, seen = random.choice(net.variables, 2, replace=False)
            question = f"P({asked}={random.choice(net.states(asked))} | {seen}={cases[seen].iloc[0]})"
            low, high = learnt.interval(question)
            covered.append(low - 1e-12 <= net.ask(question) <= high + 1e-12)
        work = f"95% intervals on {name}, {n_rows:,} rows, {blank:.0%} blank"
        timing.print_row(work, "", "", "", "", f"{sum(covered)} of {len(covered)} cover")


WORK = {
    "counting": counting,
    "em": em,
    "structure": structure,
    "other-structure": other_structure,
    "coverage": coverage,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--work", nargs="+", choices=WORK, default=list(WORK))
    arguments = parser.parse_args()
    timing.print_row("Work", "Peer", "Ours (s)", "Peer (s)", "Ratio", "Result")
    timing.print_row(*["---"] * 6)
    for chosen in arguments.work:
        WORK[chosen](arguments.folder)
