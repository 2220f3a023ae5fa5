"""Gaussian networks beside plain pgmpy: processor seconds, and how far the answers differ.

Run it as `python tests/benchmarks/gaussian.py`.
"""

import time
import warnings

import numpy as np
import pandas as pd

import bayeswork as bw

with warnings.catch_warnings(action="ignore"):
    from pgmpy.causal_discovery import HillClimbSearch


def random_network(size, random):
    nodes = []
    for child in range(size):
        parents = random.choice(child, min(child, random.integers(3)), replace=False) if child else []
        slopes = {f"x{parent}": random.choice([-1, 1]) * random.uniform(0.4, 1) for parent in parents}
        nodes.append(bw.GaussianNode(f"x{child}", random.normal(), random.uniform(0.5, 1.5), slopes))
    return bw.GaussianNetwork(nodes)


def timed(function, *arguments, **options):
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def wrong_pairs(edges, truth):
    return len(set(map(frozenset, edges)) ^ set(map(frozenset, truth.edges)))


def by_pattern(peer, cases):
    """pgmpy takes no blanks, so it is asked once for each pattern of them."""
    means = []
    for _, rows in cases.groupby(cases.isna().to_numpy() @ 2 ** np.arange(cases.shape[1])):
        means.append(peer.predict(rows.dropna(axis="columns"))["x0"])
    return pd.concat(means).sort_index()


def compare(size, n_rows):
    random = np.random.default_rng(size)
    net = random_network(size, random)
    peer, rows = net.to_pgmpy(), net.sample(n_rows, seed=random)
    with_blanks = rows.mask(random.random(rows.shape) < 0.1)
    net.query("x0")
    print(f"{size} variables, {len(net.edges)} edges, {n_rows:,} rows")
    for title, cases in [("predict", rows), ("predict, 10% blank", with_blanks)]:
        ours, our_time = timed(net.predict, cases, "x0")
        theirs, their_time = timed(by_pattern, peer, cases.drop(columns="x0"))
        print(f"  {title}: {our_time:.3f} s, pgmpy {their_time:.3f} s, differing by {(ours - theirs).abs().max():.0e}")
    for title, cases in [("learn", rows), ("learn, 10% blank", with_blanks)]:
        learnt, seconds = timed(bw.learn, cases, kind="gaussian")
        print(f"  {title}: {seconds:.2f} s, {wrong_pairs(learnt.edges, net)} wrong pairs")
    search, seconds = timed(HillClimbSearch(scoring_method="bic-g", show_progress=False).fit, rows)
    print(f"  pgmpy's hill climbing: {seconds:.2f} s, {wrong_pairs(search.causal_graph_.edges, net)} wrong pairs")


if __name__ == "__main__":
    compare(10, 500)
    compare(25, 5000)
