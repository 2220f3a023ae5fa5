"""Loopy belief propagation beside pyAgrum's, and both approximations on a grid.

    python tests/benchmarks/loopy.py FOLDER [NETWORK...]

FOLDER holds NETWORK.bif.gz files. Each network gets ten sets of evidence, on a tenth of its variables. Times are CPU
milliseconds a query, with each side's set-up included. An error is the largest difference from an exact marginal,
averaged over the queries.
"""

import timing  # isort: skip

import argparse
import time
from pathlib import Path

import numpy as np
import pyagrum as gum
from inference import to_pyagrum

import bayeswork as bw


def timed(work, *arguments):
    start = time.process_time()
    result = work(*arguments)
    return time.process_time() - start, result


def run_ours(net, queries, method):
    return [net.marginals(given, method).to_numpy() for given in queries]


def run_peer(peer, names, queries):
    answers = []
    for given in queries:
        inference = gum.LoopyBeliefPropagation(peer)
        inference.setEvidence(given)
        inference.makeInference()
        answers.append(np.concatenate([inference.posterior(name).toarray() for name in names]))
    return answers


def compare(path):
    net, rng = bw.load(path), np.random.default_rng(0)
    cases = net.sample(10, seed=0).to_dict("records")
    observed = [rng.choice(net.variables, len(net.variables) // 10, replace=False).tolist() for _ in cases]
    queries = [{name: case[name] for name in names} for case, names in zip(cases, observed, strict=True)]
    exact, peer = np.array(run_ours(net, queries, "exact")), to_pyagrum(net)
    runs = [
        [timed(run_ours, bw.Network(net.nodes), queries, "loopy") for _ in range(3)],
        [timed(run_peer, peer, net.variables, queries) for _ in range(3)],
        [timed(run_ours, bw.Network(net.nodes), queries, "mean-field")],
    ]
    times = [1000 * min(seconds for seconds, _ in run) / len(queries) for run in runs]
    errors = [float(np.abs(exact - run[0][1]).max(axis=1).mean()) for run in runs]
    timing.print_row(path.name.partition(".")[0], *times[:2], times[1] / times[0], *errors[:2], times[2], errors[2])


def build_grid(side):
    noisy = np.random.default_rng(0).random((side, side)) < 0.1
    noisy[side // 4 : -side // 4, side // 4 : -side // 4] ^= True
    factors = [bw.Factor(pixel, [1, 9] if is_set else [9, 1]) for pixel, is_set in enumerate(noisy.flat)]
    factors += [bw.Factor([pixel, pixel + 1], [[3, 1], [1, 3]]) for pixel in range(side**2) if (pixel + 1) % side]
    factors += [bw.Factor([pixel, pixel + side], [[3, 1], [1, 3]]) for pixel in range(side**2 - side)]
    return bw.MarkovNetwork(dict.fromkeys(range(side**2), (0, 1)), factors)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("networks", nargs="*", default=["alarm", "hepar2", "andes"])
    arguments = parser.parse_args()
    timing.print_row("Network", "Ours", "pyAgrum", "Ratio", "Our error", "Its error", "Mean field", "Its error")
    for name in arguments.networks:
        compare(arguments.folder / f"{name}.bif.gz")
    seconds, grid = timed(build_grid, 64)
    print(f"A 64 × 64 grid: built in {seconds:.2f} s")
    for method in ("loopy", "mean-field"):
        print(f"{method}: {timed(grid.marginals, None, method)[0]:.2f} s")
