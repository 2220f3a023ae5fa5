"""Loading networks beside pgmpy and pyAgrum: python tests/benchmarks/loading.py DATA [--format net] [NAME...]

DATA holds bnlearn/NAME.bif.gz. Every reader gets the same uncompressed file and ends with a model ready for
queries; imports are not counted. Other formats than BIF are timed on files that bayeswork writes. pgmpy
takes seconds, so it runs once, and for NET minutes, so name a few small networks.
"""

import argparse
import gzip
import tempfile
import warnings
from pathlib import Path

from timing import best_time, print_row

with warnings.catch_warnings(action="ignore"):
    import numpy as np
    import pyagrum as gum
    from pgmpy.readwrite import BIFReader, NETReader, XDSLReader

    import bayeswork as bw

PGMPY_READERS = {"bif": BIFReader, "net": NETReader, "xdsl": XDSLReader}


def pgmpy_table(model, name):
    cpd = model.get_cpds(name)
    return cpd.variables, cpd.values


def pyagrum_table(model, name):
    table = model.cpt(name)
    return table.names[::-1], table.toarray()


def largest_difference(net, model, table_of):
    differences = []
    for name in net.variables:
        axes, table = table_of(model, name)
        table = table.transpose([axes.index(member) for member in [*net.parents(name), name]])
        ours = net.table(name).to_numpy()
        differences.append(np.abs(table.reshape(ours.shape) - ours).max())
    return float(max(differences))


def compare(path, form):
    ours, net = best_time(lambda: bw.load(path), repeats=5)
    pgmpy, model = best_time(lambda: PGMPY_READERS[form](str(path)).get_model(), repeats=1)
    difference = largest_difference(net, model, pgmpy_table)
    beside_pyagrum = ["", ""]
    if form != "xdsl":  # pyAgrum reverses the parents of an XDSL node
        pyagrum, model = best_time(lambda: gum.loadBN(str(path)), repeats=5)
        difference = max(difference, largest_difference(net, model, pyagrum_table))
        beside_pyagrum = [pyagrum, pyagrum / ours]
    assert difference < 1e-3, f"{path.name}: the tables differ by {difference}"
    print_row(path.stem, path.stat().st_size // 1000, ours, pgmpy, pgmpy / ours, *beside_pyagrum, difference)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--format", choices=PGMPY_READERS, default="bif")
    options = parser.parse_intermixed_args()
    print_row("Network", "kB", "bayeswork (s)", "pgmpy (s)", "ratio", "pyAgrum (s)", "ratio", "largest difference")
    print_row(*["---"] * 8)
    with tempfile.TemporaryDirectory() as folder:
        for source in sorted((options.data / "bnlearn").glob("*.bif.gz")):
            name = source.name.removesuffix(".bif.gz")
            if options.names and name not in options.names:
                continue
            path = Path(folder, f"{name}.{options.format}")
            if options.format == "bif":
                path.write_bytes(gzip.decompress(source.read_bytes()))
            else:
                bw.load(source).save(path)
            compare(path, options.format)


if __name__ == "__main__":
    main()
