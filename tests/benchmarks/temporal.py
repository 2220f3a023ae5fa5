"""Hidden Markov models beside hmmlearn at its best, and the Kalman smoother beside statsmodels.

    python tests/benchmarks/temporal.py [--states N...] [--work NAME...]

A ratio is the peer's time over ours, and every answer is compared with the peer's. Our time runs from a DataFrame
to a labelled result, and the peer's from an array.
A sticky chain keeps its state 99 steps in 100, and a stuck one 9,999 in 10,000, with findings that say little.
A left-to-right chain starts in its first state, and passes through them all in about the length of a sequence.
"""

import timing  # isort: skip

import argparse
import logging
from functools import partial

import numpy as np
import pandas as pd
from hmmlearn.hmm import CategoricalHMM, GaussianHMM
from statsmodels.datasets import macrodata, nile
from statsmodels.tsa.statespace.kalman_smoother import SMOOTHER_STATE, SMOOTHER_STATE_COV
from statsmodels.tsa.statespace.structural import UnobservedComponents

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


def run_discrete(work, sizes):
    for shape, (count, length) in SHAPES.items():
        for size in sizes:
            for chain in CHAINS if work is smooth else CHAINS[:1]:
                rng = np.random.default_rng(size)
                net = network(size, chain, length, rng)
                codes = drawn(net, count, length, rng)
                series = pd.DataFrame({"Seen": np.take(SYMBOLS, codes), "id": np.arange(count).repeat(length)})
                ours, theirs = work(net, series, "id" if count > 1 else None, codes[:, None], [length] * count)
                timing.print_row(work.__name__, shape, size, chain, ours, theirs, theirs / ours)


def gaussian_network(size, width, rng):
    """A sticky chain with `width` correlated readings."""
    moves = 0.9 * np.eye(size) + 0.1 * rng.dirichlet(np.ones(size), size)
    nodes = [bw.Node("Hidden", range(size), moves, [bw.Previous("Hidden")])]
    for column in range(width):
        slopes = {node.name: dict(enumerate(rng.normal(0, 0.5, size))) for node in nodes[1:]}
        means, sds = dict(enumerate(rng.normal(0, 1.5, size))), dict(enumerate(rng.uniform(0.7, 1.5, size)))
        nodes.append(bw.GaussianNode(f"X{column}", means, sds, slopes, by="Hidden"))
    return bw.TemporalNetwork(nodes, [bw.Node("Hidden", table=np.full(size, 1 / size))])


def gaussian_peer(net):
    """The same model, whose covariances are diagonal, which is faster, if there is one reading."""
    names, size = net.variables[1:], len(net.states("Hidden"))
    tables = [net.table(name).reindex(columns=["intercept", *names, "sd"], fill_value=0) for name in names]
    equations = np.stack(tables, axis=1)
    inverses = np.linalg.inv(np.eye(len(names)) - equations[..., 1:-1])
    roots = inverses * equations[:, None, :, -1]
    kind = "full" if len(names) > 1 else "diag"
    model = GaussianHMM(size, kind, covars_prior=0, implementation="scaling", init_params="", n_iter=EM_STEPS, tol=0)
    model.startprob_, model.transmat_ = np.full(size, 1 / size), net.table("Hidden").to_numpy()
    model.means_ = (inverses @ equations[..., :1])[..., 0]
    model.covars_ = roots @ roots.swapaxes(1, 2) if kind == "full" else roots[:, 0] ** 2
    return model


def run_gaussian(sizes):
    for shape, (count, length) in list(SHAPES.items())[1:]:
        for size in sizes[:2]:
            for width in (1, 3):
                net = gaussian_network(size, width, np.random.default_rng(size))
                series = net.sample(count * length, seed=0).drop(columns="Hidden")
                values, series["id"] = series.to_numpy(), np.arange(count).repeat(length)
                for name, times in compare_gaussian(net, series, values, [length] * count).items():
                    timing.print_row(f"Gaussian {name}", shape, size, f"{width} readings", *times, times[1] / times[0])


def compare_gaussian(net, series, values, lengths):
    model = gaussian_peer(net)
    our_smooth, found = timing.best_time(lambda: net.smooth(series, "Hidden", "id"))
    their_smooth, expected = timing.best_time(lambda: model.predict_proba(values, lengths), repeats=2)
    assert np.allclose(found, expected)
    our_fit, found = timing.best_time(lambda: net.fit(series, "id", smoothing=0, steps=EM_STEPS), repeats=2)
    their_fit, expected = timing.best_time(lambda: gaussian_peer(net).fit(values, lengths), repeats=2)
    assert np.allclose(found.table("Hidden"), expected.transmat_)
    return {"smooth": (our_smooth, their_smooth), "fit": (our_fit, their_fit)}


def run_kalman(_):
    flows, rng = nile.load_pandas().data["volume"].to_numpy(), np.random.default_rng(0)
    walk = 1000 + rng.normal(0, 38, 100_000).cumsum() + rng.normal(0, 123, 100_000)
    for shape, values in {"the Nile": flows, "one of 100,000 steps": walk}.items():
        compare_kalman(shape, np.where(rng.random(len(values)) < 0.1, np.nan, values))


def compare_kalman(shape, values):
    def run_peer():
        model = UnobservedComponents(values, "llevel")
        model.ssm.initialize_known([1000], [[1e6]])
        return model.smooth([123**2, 38**2], return_ssm=True, smoother_output=SMOOTHER_STATE | SMOOTHER_STATE_COV)

    repeats = 200 if len(values) < 1000 else 1
    theirs, result = timing.best_time(run_peer, repeats)
    expected = np.column_stack([result.smoothed_state[0], np.sqrt(result.smoothed_state_cov[0, 0])])
    for unit in (1, 1e-7):
        level = bw.GaussianNode("Level", 0, 38 * unit, {bw.Previous("Level"): 1})
        flow = bw.GaussianNode("Flow", 0, 123 * unit, {"Level": 1})
        net = bw.TemporalNetwork([level, flow], [bw.GaussianNode("Level", 1000 * unit, 1000 * unit)])
        series = pd.DataFrame({"Flow": values * unit})
        ours, found = timing.best_time(partial(net.smooth, series, "Level"), repeats)
        assert np.allclose(found / unit, expected)
        timing.print_row("Kalman smooth", shape, 1, f"units of {unit:g}", ours, theirs, theirs / ours)


def run_learning(_):
    """Learn with no guess. The last cell is our log-likelihood less the best of hmmlearn's five starts."""
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    economy = 100 * macrodata.load_pandas().data[["realgdp", "cpi"]].pct_change().dropna()
    cases = [("the Nile", nile.load_pandas().data[["volume"]], 2), ("US growth", economy[["realgdp"]], 2)]
    cases += [("US growth and prices", economy, 3)]
    for size, width in [(3, 1), (4, 2), (6, 3)]:
        net = gaussian_network(size, width, np.random.default_rng(width))
        cases.append(("one of 1,000 steps", net.sample(1000, seed=0).drop(columns="Hidden"), size))
    for shape, series, size in cases:
        compare_learning(shape, series, size)


def compare_learning(shape, series, size):
    def run_peer():
        models = (GaussianHMM(size, "full", n_iter=1000, random_state=seed) for seed in range(5))
        return max(model.fit(series).score(series) for model in models)

    ours, net = timing.best_time(lambda: bw.learn(series, kind="temporal", hidden={"Hidden": size}), repeats=1)
    theirs, best = timing.best_time(run_peer, repeats=1)
    gain = f"{net.log_likelihood(series) - best:+.4f} in log-likelihood"
    timing.print_row("learn", shape, size, f"{series.shape[1]} readings", ours, theirs, gain)


def main():
    works = {work.__name__: partial(run_discrete, work) for work in (smooth, viterbi, fit)}
    works |= {"gaussian": run_gaussian, "kalman": run_kalman, "learn": run_learning}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--states", type=int, nargs="+", default=[3, 10, 30])
    parser.add_argument("--work", nargs="+", choices=works, default=list(works))
    options = parser.parse_args()
    timing.print_row("Work", "Sequences", "States", "Model", "bayeswork (s)", "Peer (s)", "Ratio")
    timing.print_row(*["---"] * 7)
    for name in options.work:
        works[name](options.states)


if __name__ == "__main__":
    main()
