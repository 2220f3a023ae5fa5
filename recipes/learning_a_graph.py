"""Given only cases, can we find the graph that made them, and which way its arrows point?"""

import math
import warnings

import bayeswork as bw

with warnings.catch_warnings(action="ignore"):  # pgmpy imports modules that it has deprecated
    from pgmpy.base import DAG
    from pgmpy.causal_discovery import HillClimbSearch
    from pgmpy.structure_score import BIC

bw.use_utf8()


def list_edges(edges, link=" → "):
    return ", ".join(sorted(link.join(edge) for edge in edges)) or "none"


def compute_bic(edges):
    """Return a graph's log-likelihood, its number of free parameters, and its BIC."""
    net = bw.learn(cases, edges, smoothing=0)
    fit = sum(count * math.log(net.probability(case)) for case, count in distinct_cases)
    return fit, net.ask("parameters"), fit - net.ask("parameters") * math.log(len(cases)) / 2


example = bw.example("learning-and-sampling")
truth = example.network
cases = truth.sample(2_000, seed=0)
distinct_cases = [(dict(zip(cases, row, strict=True)), n) for row, n in cases.value_counts().items() if n]

print(__doc__, end="\n\n")
print("The lecture outlines structure learning without numbers, so this example is ours.")
print(f"We draw {len(cases):,} cases from {list_edges(truth.edges)}.", end="\n\n")

print("An extra edge never fits worse, so a score must charge for parameters. BIC charges ln(N) / 2 for each.")
graphs = {
    "no edges": [],
    "one edge too few": [edge for edge in truth.edges if edge != ("Season", "Cold")],
    "the true graph": truth.edges,
    "one edge too many": [*truth.edges, ("Season", "Sneezing")],
    "Season → Cold reversed": [edge[::-1] if edge == ("Season", "Cold") else edge for edge in truth.edges],
}
scores = {name: compute_bic(edges) for name, edges in graphs.items()}
print(f"{'':24}{'log-likelihood':>16}{'parameters':>12}{'BIC':>10}")
for name, (fit, parameters, bic) in scores.items():
    print(f"{name:24}{fit:16.1f}{parameters:12}{bic:10.1f}")

learnt = bw.learn(cases, score="bic")
print("\nHill climbing adds, drops and reverses edges while the score rises.")
print(f"It finds {list_edges(learnt.edges)}.")
print("The last graph in the table ties with the truth: both state the same independences, so no data can part them.")
print(f"Left open: {list_edges(learnt.unsettled, ' – ')}. Arrows that meet at a common effect are settled.")

searched = HillClimbSearch(scoring_method="bic-d", return_type="dag", show_progress=False).fit(cases).causal_graph_
answers = {
    "What is the BIC of no edges?": (scores["no edges"][2], sum(BIC(cases).local_score(name, ()) for name in cases)),
    "And of the true graph?": (scores["the true graph"][2], BIC(cases).score(DAG(truth.edges))),
    "How many of the 4 true links does the search find?": [
        sum(edge in edges or edge[::-1] in edges for edge in truth.edges) for edges in (learnt.edges, searched.edges)
    ],
}
rows = {text: {"model": "our network", "bayeswork": a, "pgmpy": b} for text, (a, b) in answers.items()}
print(example.compare(rows))
