"""`read_table` beside `pandas.read_csv`, which makes none of its checks, on generated files of three shapes."""

import tempfile
from pathlib import Path

from timing import best_time, print_row  # isort: skip

import numpy as np
import pandas as pd

import bayeswork as bw


def tables():
    rng = np.random.default_rng(0)
    words = pd.DataFrame(rng.choice(["never", "seldom", "often", "always"], (300_000, 10))).add_prefix("word")
    counts = pd.DataFrame(rng.integers(0, 90, (300_000, 5))).add_prefix("count")
    yield "300,000 rows of words and counts", words.join(counts)
    yield "200,000 rows of distinct decimals", pd.DataFrame(rng.normal(size=(200_000, 5))).add_prefix("x")
    yield "300 rows of 2,000 columns", pd.DataFrame(rng.integers(0, 3, (300, 2000))).add_prefix("gene")


def compare(title, path):
    ours, found = best_time(lambda: bw.read_table(path))
    theirs, expected = best_time(lambda: pd.read_csv(path))
    pd.testing.assert_frame_equal(found, expected)
    print_row(title, ours, theirs, ours / theirs)


if __name__ == "__main__":
    print_row("File", "read_table, s", "read_csv, s", "Times as long")
    with tempfile.TemporaryDirectory() as folder:
        for title, table in tables():
            table.to_csv(Path(folder, "table.csv"), index=False)
            compare(title, Path(folder, "table.csv"))
