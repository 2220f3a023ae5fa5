"""The excess log loss of smoothing="auto" over the true network, as a share of Laplace's, and the time of each.

    python tests/benchmarks/smoothing.py FOLDER [NETWORK...]

The CPTs of bnlearn networks are learnt on their true edges. The targets are a geometric mean of at most 0.75, and no
ratio over 1.2. FOLDER holds bnlearn/NETWORK.bif.gz.
"""

import statistics
import sys
from functools import partial
from pathlib import Path

from timing import best_time, print_row

import bayeswork as bw

NETWORKS = ["asia", "alarm", "insurance", "hepar2", "win95pts", "hailfinder"]
SEEDS = range(10, 13)


def measure(truth, n_rows, test, smoothing):
    """The mean excess log loss for a case, and the mean seconds of `learn`."""
    graph = bw.Network([node.changed(table=None) for node in truth.nodes])
    best, losses, times = truth.log_likelihood(test).mean(), [], []
    for seed in SEEDS:
        seconds, net = best_time(partial(bw.learn, truth.sample(n_rows, seed=seed), graph, smoothing), repeats=1)
        losses.append(best - net.log_likelihood(test).mean())
        times.append(seconds)
    return statistics.fmean(losses), statistics.fmean(times)


if __name__ == "__main__":
    print_row("network", "rows", "auto", "Laplace", "ratio", "auto, s", "Laplace, s")
    ratios = []
    for name in sys.argv[2:] or NETWORKS:
        truth = bw.load(Path(sys.argv[1], "bnlearn", f"{name}.bif.gz"))
        test = truth.sample(20_000, seed=0)
        for n_rows in (200, 2000):
            (loss, seconds), (laplace_loss, laplace_seconds) = (measure(truth, n_rows, test, s) for s in ("auto", 1))
            ratios.append(loss / laplace_loss)
            print_row(name, n_rows, loss, laplace_loss, ratios[-1], seconds, laplace_seconds)
    print(f"Geometric mean {statistics.geometric_mean(ratios):.2f}, worst {max(ratios):.2f}")
