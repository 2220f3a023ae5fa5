"""Smoothing, the most likely path and EM, beside hmmlearn's CategoricalHMM at its best.

    python tests/benchmarks/temporal.py [--states N...] [--work NAME...]

A ratio is hmmlearn's time over ours, and every answer is compared with hmmlearn's. Our time runs from a DataFrame
of text to a labelled result, and hmmlearn's from an array of codes. A sticky chain keeps its state 99 steps in 100.
"""

import timing  # isort: skip

import argparse

import numpy as np
import pandas as pd
from hmmlearn.hmm import CategoricalHMM

import bayeswork as bw

SYMBOLS = [f"symbol {number}" for number in range(10)]
SHAPES = {"5,000 of 20 steps": (5000, 20), "2,000 of 50 steps": (2000, 50), "one of 100,000 steps": (1, 100_000)}
EM_STEPS = 5


def network(size, stickiness, rng):
    states = [f"state {number}" for number in range(size)]
    moves = stickiness * np.eye(size) + (1 - stickiness) * rng.dirichlet(np.ones(size), size)
    hidden = bw.Node("Hidden", states, moves, [bw.Previous("Hidden")])
    seen = bw.Node("Seen", SYMBOLS, rng.dirichlet(np.ones(len(SYMBOLS)), size), ["Hidden"])
    return bw.TemporalNetwork([hidden, seen], [bw.Node("Hidden", states, rng.dirichlet(np.ones(size)))])


def peer(net):
    size = len(net.states("Hidden"))
    model = CategoricalHMM(
        size, n_features=len(SYMBOLS), implementation="scaling", init_params="", n_iter=EM_STEPS, tol=0
    )
    model.startprob_ = net.table("Hidden", start=True).to_numpy()[0]
    model.transmat_, model.emissionprob_ = net.table("Hidden").to_numpy(), net.table("Seen").to_numpy()
    return model


def smooth(net, series, by, codes, lengths):
    model = peer(net)
    ours, found = timing.best_time(lambda: net.smooth(series, "Hidden", by))
    theirs, expected = timing.best_time(lambda: model.predict_proba(codes, lengths))
    assert np.allclose(found, expected, rtol=1e-8, atol=0)
    return ours, theirs


def viterbi(net, series, by, codes, lengths):
    model = peer(net)
    ours, found = timing.best_time(lambda: net.most_likely(series, by), repeats=2)
    theirs, (expected, _) = timing.best_time(lambda: model.decode(codes, lengths), repeats=2)
    assert np.isclose(net.log_likelihood(found, by), expected, rtol=1e-10)
    return ours, theirs


def fit(net, series, by, codes, lengths):
    ours, found = timing.best_time(lambda: net.fit(series, by, smoothing=0, steps=EM_STEPS), repeats=1)
    theirs, expected = timing.best_time(lambda: peer(net).fit(codes, lengths), repeats=1)
    assert np.allclose(found.table("Hidden"), expected.transmat_)
    assert np.allclose(found.table("Seen"), expected.emissionprob_)
    return ours, theirs


def main():
    works = {work.__name__: work for work in (smooth, viterbi, fit)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--states", type=int, nargs="+", default=[3, 10, 30])
    parser.add_argument("--work", nargs="+", choices=works, default=list(works))
    options = parser.parse_args()
    timing.print_row("Work", "Sequences", "States", "Chain", "bayeswork (s)", "hmmlearn (s)", "Ratio")
    timing.print_row(*["---"] * 7)
    for name in options.work:
        chains = {"mixing": 0, "sticky": 0.99} if name == "smooth" else {"mixing": 0}
        for shape, (count, length) in SHAPES.items():
            for size in options.states:
                for chain, stickiness in chains.items():
                    net = network(size, stickiness, np.random.default_rng(size))
                    seen = net.sample(count * length, seed=0)["Seen"]
                    series = pd.DataFrame({"Seen": seen.astype(str), "id": np.arange(count).repeat(length)})
                    codes = seen.cat.codes.to_numpy(dtype=int)[:, None]
                    ours, theirs = works[name](net, series, "id" if count > 1 else None, codes, [length] * count)
                    timing.print_row(name, shape, size, chain, ours, theirs, theirs / ours)


if __name__ == "__main__":
    main()
