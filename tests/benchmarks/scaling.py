"""How each public call's time grows when its input grows tenfold, and the memory for a million cases.

    python tests/benchmarks/scaling.py FOLDER [GROWTH...]

FOLDER holds alarm.bif.gz. No other benchmark uses these inputs. A ratio near 10 is linear growth.
"""

import timing  # isort: skip

import argparse
import pickle
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np

import bayeswork as bw

SCRATCH = tempfile.TemporaryDirectory()


def ladder(size, states):
    """Nodes that each depend on the two before them."""
    rng, names = np.random.default_rng(size), [f"s{n}" for n in range(states)]
    parents = [[f"v{p}" for p in range(max(0, n - 2), n)] for n in range(size)]
    tables = [rng.dirichlet(np.ones(states), (states,) * len(own)) for own in parents]
    return [bw.Node(f"v{n}", names, tables[n], parents[n]) for n in range(size)]


def star(size, states):
    """One cause with many effects."""
    rng, names = np.random.default_rng(size), [f"s{n}" for n in range(states)]
    effects = [bw.Node(f"v{n}", names, rng.dirichlet(np.full(states, 50), states), ["v0"]) for n in range(1, size)]
    return [bw.Node("v0", names, np.full(states, 1 / states)), *effects]


def network_calls(nodes):
    """Every call on a network with half of its variables observed, each starting with no kept plan."""
    net = bw.Network(nodes)
    cases = net.sample(200, seed=0).iloc[:, 1::2]
    given, last = cases.iloc[0].to_dict(), net.variables[-2]
    cases = cases.mask(np.random.default_rng(0).random(cases.shape) < 0.1)
    few = dict(list(given.items())[:2])
    calls = {
        "edges": lambda net: net.edges,
        "query": lambda net: net.query("v0", given),
        "marginals": lambda net: net.marginals(given),
        "probability": lambda net: net.probability(given),
        "ask": lambda net: net.ask(f"P(v0 | {', '.join(f'{v}={s}' for v, s in given.items())})"),
        "most_likely": lambda net: net.most_likely(given),
        "next_test": lambda net: net.next_test("v0", given),
        "influence": lambda net: net.influence("v0", given),
        "sensitivity": lambda net: net.sensitivity({"v0": "s0"}, given),
        "independent": lambda net: net.independent("v0", last, given),
        "reorder": lambda net: net.reorder([*net.variables[1::-1], *net.variables[2:]]),
        "do": lambda net: net.do(few),
        "predict_proba": lambda net: net.predict_proba(cases, "v0"),
        "log_likelihood": lambda net: net.log_likelihood(cases),
        "impute, ten columns": lambda net: net.impute(cases.iloc[:, :10]),
        "sample": lambda net: net.sample(1000, given, seed=0),
        "estimate": lambda net: net.estimate(last, few, seed=0),
        "explain": lambda net: str(net.explain("v0", given)),
        "explain, junction tree": lambda net: str(net.explain("v0", given, "junction-tree")),
        "explain_independence": lambda net: str(net.explain_independence("v0", last, few)),
        "draw": lambda net: net.draw(given).to_svg(),
        "to_pgmpy and back": lambda net: bw.Network.from_pgmpy(net.to_pgmpy()),
        "pickle": lambda net: pickle.loads(pickle.dumps(net)),
        **{f"save and load {suffix}": partial(round_trip, suffix) for suffix in ("toml", "bif", "net", "xdsl")},
    }
    return {"Network": lambda: bw.Network(nodes)} | {
        name: lambda call=call: call(bw.Network(nodes)) for name, call in calls.items()
    }


def round_trip(suffix, net):
    path = Path(SCRATCH.name, f"network.{suffix}")
    net.save(path)
    return bw.load(path)


def table_calls(rows, columns):
    net = bw.Network(ladder(columns, 3))
    full = net.sample(rows, seed=0).astype(str)
    gaps = full.mask(np.random.default_rng(0).random(full.shape) < 0.1)
    features = gaps.drop(columns="v0").assign(number=np.random.default_rng(0).normal(size=rows))
    return {
        "predict_proba": lambda: net.predict_proba(gaps, "v0"),
        "impute": lambda: net.impute(gaps),
        "learn, tables": lambda: bw.learn(full, net.edges),
        "learn, EM": lambda: bw.learn(gaps, net.edges),
        "learn, tree": lambda: bw.learn(full, "tree"),
        "learn, search": lambda: bw.learn(full),
        "NaiveBayes": lambda: bw.NaiveBayes().fit(features, full["v0"]).predict_proba(features),
        "NetworkClassifier": lambda: bw.NetworkClassifier().fit(features, full["v0"]).predict_proba(features),
    }


def text_calls(count):
    rng = np.random.default_rng(0)
    words = np.array(["upon", "by", "to", "on", *(f"word{letter}{n}" for letter in "abcdefgh" for n in range(200))])
    texts = [" ".join(rng.choice(words, 60)) for _ in range(count)]
    sentences = [[chr(0x4E00 + code) * (1 + code % 3) for code in rng.zipf(1.3, 20) % 3000] for _ in range(count)]

    def filter_spam():
        spam_filter = bw.SpamFilter()
        spam_filter.train(texts[::2], "ham")
        spam_filter.train(texts[1::2], "spam")
        return [spam_filter.score(text) for text in texts]

    return {
        "SpamFilter": filter_spam,
        "Authorship": lambda: bw.Authorship().fit(texts, np.arange(count) % 2).predict(texts),
        "TopicModel": lambda: bw.TopicModel("mixture", 3).fit(texts),
        "Segmenter": lambda: bw.Segmenter().fit(sentences).segment("".join(map("".join, sentences))),
        "graham": lambda: bw.graham(rng.uniform(0.01, 0.99, 100 * count)),
        "Search": lambda: bw.Search(np.full((count, 10), 0.1 / count), 0.5).plan(count),
    }


GROWTHS = {
    "nodes": lambda scale: network_calls(ladder(200 * scale, 3)),
    "findings": lambda scale: network_calls(star(400 * scale, 2)),
    "states": lambda scale: network_calls(star(10, 20 * scale)),
    "rows": lambda scale: table_calls(10_000 * scale, 12),
    "columns": lambda scale: table_calls(2000, 12 * scale),
    "texts": lambda scale: text_calls(500 * scale),
}


def seconds(call):
    try:
        first, _ = timing.best_time(call, 1)
    except bw.TooLargeError:
        return float("nan")
    return first if first > 5 else timing.best_time(call, 1)[0]  # the first run pays for imports


def million_cases(folder):
    net = bw.load(folder / "alarm.bif.gz")
    cases = net.sample(1_000_000, seed=0).iloc[:, ::2].astype(str)
    cases = cases.mask(np.random.default_rng(0).random(cases.shape) < 0.2)
    score = partial(net.predict_proba, target=net.variables[1])
    tenth, whole = (timing.best_time(partial(score, part))[0] for part in (cases.head(100_000), cases))
    tracemalloc.start()
    score(cases)
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    print(
        f"\nA million cases of alarm: {whole:.2f} s, {whole / tenth:.1f} times a tenth of them, {peak:.0f} MB at peak"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("growths", nargs="*", default=list(GROWTHS))
    options = parser.parse_args()
    timing.print_row("Ten times the", "Call", "Small (s)", "Large (s)", "Ratio")
    for growth in options.growths:
        small, large = GROWTHS[growth](1), GROWTHS[growth](10)
        for name in small:
            before, after = seconds(small[name]), seconds(large[name])
            timing.print_row(growth, name, before, after, after / before)
    million_cases(options.folder)


if __name__ == "__main__":
    main()
