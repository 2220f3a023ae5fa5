"""Smoothing, the most likely path and EM, beside hmmlearn's CategoricalHMM at its best.

    python tests/benchmarks/temporal.py [--states N...] [--work NAME...]

A ratio is hmmlearn's time over ours, and every answer is compared with hmmlearn's. Our time runs from a DataFrame
of text to a labelled result, and hmmlearn's from an array of codes.
A sticky chain keeps its state 99 steps in 100, and a stuck one 9,999 in 10,000, with findings that say little.
A left-to-right chain starts in its first state, and passes through them all in about the length of a sequence.
"""

import timing  # isort: skip

import argparse

import numpy as np
import pandas as pd
from hmmlearn.hmm import CategoricalHMM

import bayeswork as bw

SYMBOLS = [f"symbol {number}" for number in range(10)]
SHAPES = {"5,000 of 20 steps": (5000, 20), "2,000 of 50 steps": (2000, 50), "one of 100,000 steps": (1, 100_000)}
CHAINS = ["mixing", "sticky", "stuck", "left to right"]
EM_STEPS = 5


def network(size, chain, length, rng):
    start, moves = rng.dirichlet(np.ones(size)), rng.dirichlet(np.ones(size), size)
    leaving = {"mixing": 1, "sticky": 0.01, "stuck": 0.0001, "left to right": min(0.5, size / length)}[chain]
    if chain == "left to right":
        start, moves = np.eye(size)[0], np.eye(size)[np.minimum(np.arange(size) + 1, size - 1)]
    outputs = rng.dirichlet(np.full(len(SYMBOLS), 300 if chain == "stuck" else 1), size)
    states = [f"state {number}" for number in range(size)]
    hidden = bw.Node("Hidden", states, (1 - leaving) * np.eye(size) + leaving * moves, [bw.Previous("Hidden")])
    seen = bw.Node("Seen", SYMBOLS, outputs, ["Hidden"])
    return bw.TemporalNetwork([hidden, seen], [bw.Node("Hidden", states, start)])


def drawn(net, count, length, rng):
    """The symbols' codes for sequences that each start afresh, end to end."""
    model, steps = peer(net), []
    chances = np.tile(model.startprob_, (count, 1))
    if count == 1:
        return net.sample(length, rng)["Seen"].cat.codes.to_numpy(dtype=int)
    for _ in range(length):
        states = rng.multinomial(1, chances).argmax(axis=1)
        steps.append(rng.multinomial(1, model.emissionprob_[states]).argmax(axis=1))
        chances = model.transmat_[states]
    return np.transpose(steps).ravel()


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
    # Its scaled backward messages can overflow on a left-to-right chain, and those rows are then no guide.
    sound = np.isfinite(expected).all(axis=1)
    assert np.allclose(found[sound], expected[sound], rtol=1e-8, atol=1e-99)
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
        for shape, (count, length) in SHAPES.items():
            for size in options.states:
                for chain in CHAINS if name == "smooth" else CHAINS[:1]:
                    rng = np.random.default_rng(size)
                    net = network(size, chain, length, rng)
                    codes = drawn(net, count, length, rng)
                    series = pd.DataFrame({"Seen": np.take(SYMBOLS, codes), "id": np.arange(count).repeat(length)})
                    by = "id" if count > 1 else None
                    ours, theirs = works[name](net, series, by, codes[:, None], [length] * count)
                    timing.print_row(name, shape, size, chain, ours, theirs, theirs / ours)


if __name__ == "__main__":
    main()
