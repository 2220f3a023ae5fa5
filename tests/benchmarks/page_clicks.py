"""How long a click on the page takes, and how far its beliefs are from `marginals`.

BAYESWORK_DATA=... python tests/benchmarks/page_clicks.py [NETWORK...]
"""

import os
import shutil
import statistics
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

import bayeswork as bw

FINDINGS = 20
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
# The time covers the beliefs, the advice on the target, and the browser's new layout.
TIMED_CLICK = """([variable, state]) => {
    const control = [...document.querySelectorAll("[data-probability]")].find(
        ({dataset}) => dataset.variable === variable && dataset.state === state);
    const start = performance.now();
    control.click();
    document.body.getBoundingClientRect();
    return performance.now() - start;
}"""
READ = """() => [...document.querySelectorAll("[data-probability]")].map(
    ({dataset}) => [dataset.variable, dataset.state, Number(dataset.probability)])"""


def measure(page, net, path, target):
    given = net.sample(1, seed=0).iloc[0].iloc[1:].sample(FINDINGS, random_state=0).to_dict()
    net.draw(target=target).save(path)
    page.goto("about:blank")
    page.goto(path.as_uri())
    times = [page.evaluate(TIMED_CLICK, finding) for finding in map(list, given.items())]
    expected = net.marginals(given)
    error = max(abs(probability - expected[variable, state]) for variable, state, probability in page.evaluate(READ))
    return f"median {statistics.median(times):.0f} ms, worst {max(times):.0f} ms, off by {error:.0e}"


def main():
    with sync_playwright() as driver, TemporaryDirectory() as folder:
        page = driver.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE).new_page()
        for name in sys.argv[1:] or ["alarm", "hepar2", "win95pts", "andes", "water"]:
            net = bw.load(Path(os.environ["BAYESWORK_DATA"], "bnlearn", f"{name}.bif.gz"))
            for target in (None, net.variables[0]):
                result = measure(page, net, Path(folder, f"{name}.html"), target)
                print(f"{name:<10}{'with a target' if target else 'no target':<15}{result}")


if __name__ == "__main__":
    main()
