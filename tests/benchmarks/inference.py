"""Queries, tables of cases and sampling, beside pyAgrum and pgmpy.

    python tests/benchmarks/inference.py FOLDER [NETWORK...] [--work NAME...]

FOLDER holds NETWORK.bif.gz files; `random-N` is a seeded random network of N nodes. Each figure is the peer's
time over ours, and every answer is compared with the peer's.
"""

import timing  # isort: skip

import argparse
import contextlib
import random
import statistics
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyagrum as gum

import bayeswork as bw

warnings.simplefilter("ignore")
gum.setNumberOfThreads(1)
PEER_SECONDS = 2  # a peer stops after the question that takes it past this
ROWS = 10_000


def random_network(size):
    rng = np.random.default_rng(size)
    sizes = rng.integers(2, 5, size)
    nodes = []
    for child in range(size):
        parents = sorted(set(rng.integers(max(0, child - 12), child, rng.integers(1, 4)))) if child else []
        table = rng.dirichlet(np.ones(sizes[child]), tuple(sizes[parents]))
        nodes.append(bw.Node(f"v{child}", [f"s{n}" for n in range(sizes[child])], table, [f"v{p}" for p in parents]))
    return bw.Network(nodes)


def to_pyagrum(net):
    """Built in memory, because pyAgrum reads files in single precision."""
    peer = gum.BayesNet()
    for name in net.variables:
        peer.add(gum.LabelizedVariable(name, name, net.states(name)))
    for name in net.variables:
        for parent in reversed(net.parents(name)):
            peer.addArc(parent, name)
        peer.cpt(name).fillWith(net.table(name).to_numpy().ravel().tolist())
    return peer


def timed(answer, questions, seconds=float("inf")):
    """Each question's time and answer, for as many as fit."""
    times, answers = [], []
    for question in questions:
        start = time.perf_counter()
        answers.append(answer(*question))
        times.append(time.perf_counter() - start)
        if sum(times) > seconds:
            break
    return times, answers


def ratio(net, ours, peers, questions):
    """The best peer's time over ours, on the questions that it got through. Both sides start afresh."""
    passes = []
    for _ in range(3):
        fresh = bw.Network(net.nodes)
        passes.append(timed(lambda *question, fresh=fresh: ours(fresh, *question), questions, PEER_SECONDS))
    ratios = []
    for make_peer in peers:
        for _ in range(3):
            times, answers = timed(make_peer(), questions, PEER_SECONDS)
            count = min(len(times), *(len(own) for own, _ in passes))
            np.testing.assert_allclose(np.concatenate(passes[0][1][:count]), joined(answers[:count]), atol=1e-9)
            ratios.append(sum(times[:count]) / min(sum(own[:count]) for own, _ in passes))
            if sum(times) > PEER_SECONDS:
                break
    return min(ratios)


def joined(answers):
    return np.concatenate([np.ravel(answer) for answer in answers])


def pyagrum_posteriors(peer, same_variables=False):
    """Makers of pyAgrum's two engines, each reused from question to question."""

    def make(kind):
        engine, targets = kind(peer), []

        def answer(target, given):
            if same_variables and targets:
                engine.updateEvidence(given)
            else:
                engine.setEvidence(given)
            if targets != [target]:
                engine.setTargets({target})
                targets[:] = [target]
            return engine.posterior(target).toarray()

        return answer

    return [lambda kind=kind: make(kind) for kind in (gum.LazyPropagation, gum.VariableElimination)]


def questions_for(net, count, repeats=1):
    """A target and findings from a sample of the network; the variables change every `repeats` questions."""
    rng, observed = random.Random(0), min(25, max(1, len(net.variables) // 5))
    choices = [rng.sample(net.variables, observed + 1) for _ in range(count // repeats)]
    cases = net.sample(count, seed=0).to_dict("records")
    for number, case in enumerate(cases):
        target, *names = choices[number // repeats]
        yield target, {name: case[name] for name in names}


def new_query(net, peer):
    return ratio(net, bw.Network.query, pyagrum_posteriors(peer), list(questions_for(net, 100)))


def new_query_pgmpy(net, _):
    from pgmpy.inference import VariableElimination

    engine = VariableElimination(net.to_pgmpy())

    def answer(target, given):
        return engine.query([target], given, show_progress=False).values

    return ratio(net, bw.Network.query, [lambda: answer], list(questions_for(net, 30)))


def same_variables(net, peer):
    questions = list(questions_for(net, 5000, repeats=1000))
    runs = [questions[start : start + 1000] for start in range(0, 5000, 1000)]
    return statistics.geometric_mean(ratio(net, bw.Network.query, pyagrum_posteriors(peer, True), run) for run in runs)


def marginals(net, peer):
    names = net.variables

    def make():
        # VariableElimination starts again for each variable, so it is never the better engine here.
        engine = gum.LazyPropagation(peer)

        def answer(given):
            engine.setEvidence(given)
            engine.makeInference()
            return np.concatenate([engine.posterior(name).toarray() for name in names])

        return answer

    return ratio(net, bw.Network.marginals, [make], [(given,) for _, given in questions_for(net, 40)])


def predict_from_all(net, peer):
    return predict_proba(net, peer, len(net.variables) - 1)


def predict_proba(net, peer, width=None):
    target, *columns = random.Random(0).sample(net.variables, (width or min(60, len(net.variables) // 2)) + 1)
    cases = net.sample(ROWS, seed=0)[columns].astype(str)
    cases = cases.mask(np.random.default_rng(0).random(cases.shape) < 0.2)
    fresh = [bw.Network(net.nodes) for _ in range(3)]
    seconds, ours = timing.best_time(lambda: fresh.pop().predict_proba(cases, target), 1)
    if seconds < PEER_SECONDS:
        seconds = min(seconds, timing.best_time(lambda: fresh.pop().predict_proba(cases, target), 2)[0])
    rows = [(target, row.dropna().to_dict()) for _, row in cases.head(1000).iterrows()]
    per_row = []
    for make_peer in pyagrum_posteriors(peer):
        times, answers = timed(make_peer(), rows, PEER_SECONDS)
        np.testing.assert_allclose(ours.head(len(answers)), answers, atol=1e-9)
        per_row.append(statistics.mean(times))
    return min(per_row) * ROWS / seconds


def impute(net, _, count=500):
    """Beside a loop over our own `most_likely`, with every column a fifth blank."""
    cases = net.sample(count, seed=0)
    cases = cases.mask(np.random.default_rng(0).random(cases.shape) < 0.2)
    seconds, ours = timing.best_time(lambda: bw.Network(net.nodes).impute(cases), 2)
    rows = [(row.dropna().to_dict(),) for _, row in cases.iterrows()]
    times, answers = timed(bw.Network(net.nodes).most_likely, rows, PEER_SECONDS)
    theirs = pd.DataFrame([given | answer for (given,), answer in zip(rows, answers, strict=False)])
    np.testing.assert_allclose(
        net.log_likelihood(ours.head(len(theirs))), net.log_likelihood(theirs)
    )  # ties may differ
    return statistics.mean(times) * count / seconds


def log_likelihood(net, _, count=500):
    """Beside a loop over our own `probability`, with every column a fifth blank."""
    cases = net.sample(count, seed=0)
    cases = cases.mask(np.random.default_rng(0).random(cases.shape) < 0.2)
    seconds, ours = timing.best_time(lambda: bw.Network(net.nodes).log_likelihood(cases), 2)
    rows = [(row.dropna().to_dict(),) for _, row in cases.iterrows()]
    times, answers = timed(bw.Network(net.nodes).probability, rows, PEER_SECONDS)
    np.testing.assert_allclose(np.exp(ours.head(len(answers))), answers, atol=1e-300)
    return statistics.mean(times) * count / seconds


def sample(net, peer, count=100_000):
    seconds, ours = timing.best_time(lambda: net.sample(count, seed=0))
    # pyAgrum's time is linear in the rows, so on large networks it draws fewer and is scaled up.
    drawn = min(count, 3_000_000 // len(net.variables))

    def draw():
        generator = gum.BNDatabaseGenerator(peer)
        generator.drawSamples(drawn)
        with tempfile.TemporaryDirectory() as folder:  # several times quicker than its own to_pandas
            generator.toCSV(f"{folder}/cases.csv")
            return pd.read_csv(f"{folder}/cases.csv", dtype=str, keep_default_na=False)

    peer_seconds, theirs = timing.best_time(draw, 1)
    for name in net.variables:
        shares = [frame[name].astype(str).value_counts(normalize=True) for frame in (ours, theirs)]
        assert shares[0].sub(shares[1], fill_value=0).abs().max() < 3 / drawn**0.5, name
    return peer_seconds * count / drawn / seconds


def main():
    works = {w.__name__: w for w in (new_query, new_query_pgmpy, same_variables, marginals, predict_proba, sample)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("networks", nargs="*")
    extras = {"predict_from_all": predict_from_all, "impute": impute, "log_likelihood": log_likelihood}
    parser.add_argument("--work", nargs="+", choices=[*works, *extras], default=list(works))
    works |= extras
    options = parser.parse_args()
    names = options.networks or sorted(path.name.split(".")[0] for path in options.folder.glob("*.bif.gz"))
    results = {work: {} for work in options.work}
    timing.print_row("Network", *results)
    for name in names:
        is_random = name.startswith("random-")
        net = random_network(int(name[7:])) if is_random else bw.load(options.folder / f"{name}.bif.gz")
        peer = to_pyagrum(net)
        for work, ratios in results.items():
            with contextlib.suppress(bw.TooLargeError, MemoryError):
                ratios[name] = works[work](net, peer)
        timing.print_row(name, *(ratios.get(name, "refused") for ratios in results.values()))
    timing.print_row("Geometric mean", *(statistics.geometric_mean(ratios.values()) for ratios in results.values()))


if __name__ == "__main__":
    main()
