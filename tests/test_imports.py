"""No two source files import each other, and only networks wait for pgmpy to load."""

import ast
import subprocess
import sys
from pathlib import Path

import networkx as nx

import bayeswork

PACKAGE = Path(bayeswork.__file__).parent
FILES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}


def imported_modules(path):
    """Every import counts: at the top, inside a function, and under TYPE_CHECKING."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import, which this test cannot follow"
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                yield submodule if submodule in FILES else node.module


def test_imports_form_no_circle():
    graph = nx.DiGraph([(module, other) for module, path in FILES.items() for other in imported_modules(path)])
    assert graph.has_edge("bayeswork.network.network", "bayeswork.network.model")
    assert [sorted(circle) for circle in nx.strongly_connected_components(graph) if len(circle) > 1] == []


def test_what_needs_no_network_does_not_load_pgmpy():
    names = "bw.bayes, bw.Node, bw.read_table, bw.NaiveBayes, bw.TextClassifier, bw.TopicModel, bw.Segmenter"
    script = f"import sys, bayeswork as bw; {names}; sys.exit('pgmpy' in sys.modules)"
    done = subprocess.run([sys.executable, "-W", "error", "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
