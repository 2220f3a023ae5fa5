"""Markov networks, against enumeration and pgmpy."""

import itertools
import math
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import bayeswork as bw
from bayeswork.check.cross_check import CrossCheck
from bayeswork.inference.elimination import Factor
from bayeswork.inference.variational import FactorGraph, sweep_mean_field

AGREE = [[100, 1], [1, 100]]
TABLES = {"AB": [[30, 5], [1, 10]], "BC": AGREE, "CD": AGREE[::-1], "DA": AGREE}
LOOP = bw.MarkovNetwork(dict.fromkeys("ABCD", (0, 1)), [bw.Factor(list(pair), TABLES[pair]) for pair in TABLES])
APPROXIMATIONS = ["loopy", "mean-field"]


def random_field(seed, zeros=0.0, is_tree=False):
    """A field over the names 0 to 5, its joint weights by enumeration, and some evidence with those that remain."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, 4, 6)
    scopes = [rng.choice(6, rng.integers(1, 4), replace=False).tolist() for _ in range(7)]
    if is_tree:
        scopes = [[1, 0], [2, int(rng.integers(2)), 3], [int(rng.integers(4)), 4], [2], [4]]
    factors, joint = [], np.ones(sizes)
    for scope in scopes:
        table = rng.uniform(0.2, 9, sizes[scope]) * (rng.random(sizes[scope]) >= zeros)
        table.flat[rng.integers(table.size)] = 1
        factors.append(bw.Factor(scope, table))
        joint = np.einsum(joint, range(6), table, scope, range(6))
    field = bw.MarkovNetwork({v: range(size) for v, size in enumerate(sizes)}, factors)
    likelihoods = rng.uniform(0.1, 3, sizes[4])
    given = {1: 0, 4: dict(enumerate(likelihoods))}
    return field, joint, given, np.einsum(joint, range(6), np.eye(sizes[1])[0], [1], likelihoods, [4], range(6))


def marginals_of(weights):
    return np.concatenate([np.einsum(weights, range(6), [v]) for v in range(6)]) / weights.sum()


def chain(length, table, *others):
    factors = [bw.Factor([v, v + 1], table) for v in range(length - 1)]
    return bw.MarkovNetwork(dict.fromkeys(range(length), (0, 1)), [*factors, *others])


@pytest.mark.parametrize("seed", range(12))
def test_exact_answers_equal_enumeration(seed):
    field, joint, given, weights = random_field(seed, zeros=0.2)
    assert field.ask("Z") == pytest.approx(joint.sum()) == field.to_pgmpy().get_partition_function()
    if not weights.any():
        with pytest.raises(bw.ImpossibleEvidenceError):
            field.query(0, given)
        return
    pair = np.einsum(weights, range(6), [3, 0]).ravel() / weights.sum()
    assert field.query([3, 0], given).to_numpy() == pytest.approx(pair)
    assert field.probability({3: 0, 0: 1}, given) == pytest.approx(pair[1])
    assert field.marginals(given).to_numpy() == pytest.approx(marginals_of(weights))
    best = field.most_likely(given) | {1: 0}
    assert weights[tuple(best[v] for v in range(6))] == pytest.approx(weights.max())
    either = (joint[0].sum() + joint[1:, :, 1].sum()) / joint.sum()
    assert field.ask("P(0=0 or 2=1)") == pytest.approx(either)
    cases = field.sample(4000, given, seed=seed).astype(int)
    assert weights[tuple(cases.to_numpy().T)].all()
    assert ((cases[3] == 0) & (cases[0] == 1)).mean() == pytest.approx(pair[1], abs=0.035)
    method = ["elimination", "enumeration"][seed % 2]
    assert field.explain([3, 0], given, method, exact=True).result.to_numpy(float) == pytest.approx(pair)
    assert field.explain("P(0=0 or 2=1)", method=method, exact=True).result == pytest.approx(either)
    assert field.explain("Z", method=method, exact=True).result == pytest.approx(joint.sum())


@pytest.mark.parametrize(
    "question",
    [
        "ln(Z)",
        "P(3, 0 | 1=0)",
        "P(0=0 or 2>0 | 4!=1)",
        "odds(1=0 | 1<2)",
        "best(0, 2)",
        "blanket(2)",
        "joint_parameters",
    ],
)
def test_claims_have_pgmpys_value(tmp_path, question):
    random_field(3)[0].save(tmp_path / "field.toml")
    answer = CrossCheck({"network": "field.toml"}, tmp_path).answer(question)
    assert answer.library is not None
    assert not answer.library_differs


@pytest.mark.parametrize(("given", "expected"), [("B", False), ("D", False), ("B, D", True)])
def test_both_sides_of_a_claim_find_separation(tmp_path, given, expected):
    LOOP.save(tmp_path / "field.toml")
    answer = CrossCheck({"network": "field.toml"}, tmp_path).answer(f"A _|_ C | {given}")
    assert answer.computed is answer.library is expected


@pytest.mark.parametrize(("question", "expected"), [("E[A | B=1]", 11 / 6), ("Var[A | B=1]", 8 / 9)])
def test_moments_of_decimal_states(tmp_path, question, expected):
    field = bw.MarkovNetwork({"A": [0.5, 2.5], "B": [0, 1]}, [bw.Factor(["A", "B"], TABLES["AB"])])
    field.save(tmp_path / "field.toml")
    answer = CrossCheck({"network": "field.toml"}, tmp_path).answer(question)
    assert [answer.computed, answer.library, field.explain(question).result] == pytest.approx([expected] * 3)


def test_equal_factors_each_count(tmp_path):
    chain(1, None, bw.Factor(0, [2, 3]), bw.Factor(0, [2, 3])).save(tmp_path / "field.toml")
    answer = CrossCheck({"network": "field.toml"}, tmp_path).answer("Z")
    assert answer.computed == answer.library == 13


def test_the_graph_of_a_loop():
    assert LOOP.edges == [("A", "B"), ("A", "D"), ("B", "C"), ("C", "D")]
    assert LOOP.markov_blanket("A") == LOOP.ask("blanket(A)") == ["B", "D"]
    assert [LOOP.independent("A", "C", given) for given in ([], "B", ["B", "D"])] == [False, False, True]
    assert "A – D – C" in str(LOOP.explain("A _|_ C | B"))
    assert LOOP.draw().dot.count("dir=none") == 4
    assert LOOP.draw(show="factors").dot.count("dir=none") == 8


def test_the_working_shows_the_weights_as_given():
    text = " ".join(str(LOOP.explain("Z", order=["A"])).split())
    assert "30 × 100 3000" in text
    assert "Z = 7.20184e6" in text
    assert "Z(1=1) = 5 + 10 = 15" in str(chain(2, TABLES["AB"]).explain(0, {1: 1}))
    assert LOOP.explain({"A": 0, "B": 1, "C": 1, "D": 0}, exact=True, brief=True).result == Fraction(5000000, 7201840)


def test_best_and_blanket_are_worked():
    best, blanket = LOOP.explain("best(A, B)"), LOOP.explain("blanket(A)")
    assert (best.result, blanket.result) == ((0, 1), ["B", "D"])
    assert "Normalise" in str(best)
    assert "φ₁ B φ₄ D" in " ".join(str(blanket).split())
    assert chain(40, AGREE, bw.Factor(0, [1, 2])).explain(f"best({str([*range(40)])[1:-1]})").result == (1,) * 40


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("power", [300, -300])
def test_ln_z_is_worked_beyond_the_range_of_floats(power, exact):
    field = chain(4, np.full((2, 2), 10.0**power))
    solution = field.explain("ln(Z)", exact=exact)
    assert solution.result == pytest.approx(math.log(16) + 3 * power * math.log(10))
    assert exact or f"Z = 1.6e{3 * power + 1}" in str(solution).replace("−", "-")
    for question in ["Z", "1 / Z"]:
        with pytest.raises(bw.BayesworkError, match=r"ln\(Z\)"):
            field.explain(question)


def test_z_may_be_nearly_the_largest_float():
    assert chain(1, None, bw.Factor(0, [1e308, 1e307])).ask("Z") == pytest.approx(1.1e308)


@pytest.mark.parametrize("scale", [1, 1e-9])
def test_a_long_chain_neither_overflows_nor_underflows(scale):
    field = chain(1201, scale * np.array([[2, 1.9], [1.9, 2]]))
    assert field.ask("ln(Z)") == pytest.approx(math.log(2) + 1200 * math.log(3.9 * scale))
    assert field.query(1, {0: 0})[0] == pytest.approx(2 / 3.9)
    with pytest.raises(bw.BayesworkError, match=r"ln\(Z\)"):
        field.ask("Z")


@pytest.mark.parametrize("method", ["exact", "loopy"])
def test_weights_may_span_the_whole_range_of_floats(method):
    field = chain(3, np.eye(2), bw.Factor(0, [1e300, 1e-300]), bw.Factor(2, [1e-300, 3e300]))
    assert field.marginals(method=method)[1].tolist() == pytest.approx([0.25, 0.75])


def test_a_variable_named_z_wins_over_the_form():
    field = bw.MarkovNetwork({"Y": [0, 1], "Z": [0, 1]}, [bw.Factor(["Y", "Z"], [[1, 2], [3, 4]])])
    assert field.explain("Z").result.tolist() == field.ask("P(Z)").tolist() == pytest.approx([0.4, 0.6])
    assert field.ask("partition") == 10
    with pytest.raises(bw.BayesworkError, match="Z is a variable"):
        field.ask("ln(Z)")
    assert bw.Network([bw.Node("Z[1]"), bw.Node("A"), bw.Node("B")]).ask("{Z[1], A} _|_ B")


@pytest.mark.parametrize(
    "table",
    [
        {("x", 0): 1, ("x", 1): 2, ("y", 0): 3, ("y", 1): 4},
        [["1", "4/2"], [3, Fraction(4)]],
        lambda a, b: 1 + 2 * (a == "y") + b,
        pd.DataFrame([[4, 2], [3, 1]], pd.Index([1, 0], name="B"), pd.Index(["y", "x"], name="A")),
    ],
)
def test_every_form_of_table_is_pickled_and_saved(tmp_path, table):
    field = bw.MarkovNetwork({"A": ["x", "y"], "B": [0, 1], 7: [True, False]}, [bw.Factor(["A", "B"], table)])
    field.save(tmp_path / "field.toml")
    for copy in (pickle.loads(pickle.dumps(field)), bw.load(tmp_path / "field.toml")):
        assert copy.query(["A", "B"]).tolist() == pytest.approx([0.1, 0.2, 0.3, 0.4])
        assert (copy.ask("Z"), copy.variables, copy.states(7)) == (20, ["A", "B", 7], [True, False])


def test_it_is_immutable():
    table = np.array([1.0, 3.0])
    field = bw.MarkovNetwork({"A": [0, 1]}, [bw.Factor("A", table)])
    table[0] = field.to_pgmpy().factors[0].values[0] = 9
    with pytest.raises(ValueError, match="read-only"):
        field.factors[0].table[0] = 9
    assert field.ask("Z") == 4


def test_the_commands(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    LOOP.save("loop.toml")
    assert float(cli("query", "loop.toml", "P(A=0, B=1, C=1, D=0)").out) == pytest.approx(0.694267)
    assert "Eliminate" in cli("query", "loop.toml", "P(A | B=1)", "--explain").out
    cli("draw", "loop.toml", "--show", "factors", "--given", "A=1", "-o", "loop.svg")
    assert "φ4" in (tmp_path / "loop.svg").read_text(encoding="utf-8")
    assert "a MarkovNetwork: query and draw take it" in cli("decide", "loop.toml").err


def test_a_bayesian_network_as_factors():
    net = bw.example("burglary").network
    field = net.to_markov()
    assert field.ask("Z") == pytest.approx(1)
    assert field.ask("P(Burglary | JohnCalls=yes, MaryCalls=yes)")["yes"] == pytest.approx(0.284, abs=5e-4)
    assert not field.independent("Burglary", "Earthquake")


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: chain(2, [1, 2, 3, 4]), r"shape \(4,\), but needs \(2, 2\)"),
        (lambda: chain(2, [[1, 2], [3]]), "shape"),
        (lambda: chain(2, [[1, 2], [-3, 4]]), "0=1, 1=0 holds -3"),
        (lambda: chain(2, [[1, math.nan], [3, 4]]), "holds nan"),
        (lambda: chain(2, [[1, "1e-400"], [3, 4]]), "range of floats"),
        (lambda: chain(2, np.zeros((2, 2))), "0 everywhere"),
        (lambda: chain(1, None, bw.Factor("Q", [1, 2])), "'Q' is not a variable"),
        (lambda: chain(1, None, bw.Factor(0, [1, 0]), bw.Factor(0, [0, 1])).query(0), "Z is 0"),
        (lambda: bw.MarkovNetwork(["A"], []), "states of one or more"),
        (lambda: LOOP.ask("P(A | do(B=1))"), "no causes"),
        (lambda: LOOP.ask("meu"), "cannot answer"),
        (lambda: LOOP.estimate("A"), "needs a Network"),
        (lambda: LOOP.children("A"), "markov_blanket"),
        (lambda: LOOP.explain("A", method="gibbs"), "elimination, enumeration"),
        (lambda: LOOP.marginals(method="gibbs"), "exact, loopy, mean-field"),
        (lambda: LOOP.save("loop.bif"), "only TOML"),
        (lambda: bw.MarkovNetwork({"A": [0, 1]}, [], memory_limit=1).query("A"), "loopy"),
    ],
)
def test_refusals_name_the_cause(use, message):
    with pytest.raises(bw.BayesworkError, match=message):
        use()


# Approximate inference


@pytest.mark.parametrize("seed", range(20))
def test_loopy_propagation_is_exact_on_trees(seed):
    field, _, given, weights = random_field(seed, zeros=0.3, is_tree=True)
    if weights.any():
        assert field.marginals(given, "loopy").to_numpy() == pytest.approx(marginals_of(weights), abs=1e-12)
    else:
        with pytest.raises(bw.ImpossibleEvidenceError):
            field.marginals(given, "loopy")


def test_two_factors_on_one_pair_make_no_loop():
    field = chain(2, [[30, 5], [1, 10]], bw.Factor([1, 0], [[1, 2], [3, 4]]))  # the product is 30, 15; 2, 40
    assert field.marginals(method="loopy").to_numpy() == pytest.approx(np.array([45, 42, 32, 55]) / 87)
    wide = chain(2, [[3e300, 1e300], [1e-300, 2e300]])  # stored as two square roots
    assert wide.marginals(method="loopy").to_numpy() == pytest.approx(np.array([4, 2, 3, 3]) / 6)


def test_loopy_propagation_crosses_a_long_chain():
    field = chain(200, [[1, 0.001], [0.001, 1]])
    assert field.marginals({0: 0}, "loopy")[199][0] == pytest.approx((1 + (0.999 / 1.001) ** 199) / 2)


def test_loopy_propagation_on_one_loop_gives_the_principal_eigenvectors():
    # Weiss, "Correctness of local probability propagation in graphical models with loops", 2000.
    tables = np.random.default_rng(0).uniform(0.1, 3, (3, 2, 2))
    field = bw.MarkovNetwork(dict.fromkeys(range(3), (0, 1)), map(bw.Factor, [[0, 1], [1, 2], [2, 0]], tables))
    limit = np.linalg.matrix_power(tables[0] @ tables[1] @ tables[2], 60)
    assert field.marginals(method="loopy")[0].to_numpy() == pytest.approx(np.diag(limit) / np.trace(limit))


def test_approximations_on_a_bayesian_network():
    net, given = bw.example("burglary").network, {"JohnCalls": "yes", "MaryCalls": "yes"}
    assert net.marginals(given, "loopy").to_numpy() == pytest.approx(net.marginals(given).to_numpy())
    given |= {"Alarm": "yes", "Earthquake": "no"}  # with one variable left, a product of marginals is exact
    assert net.marginals(given, "mean-field").to_numpy() == pytest.approx(net.marginals(given).to_numpy())


@pytest.mark.parametrize("seed", range(20))
def test_the_mean_field_bound_rises_and_stays_below_ln_z(seed):
    field, joint, _, _ = random_field(seed, zeros=0.15 * (seed % 2))
    graph = FactorGraph([Factor(f.variables, f.table / 9) for f in field.factors], joint.shape, 1e9)
    sweeps = list(itertools.islice(sweep_mean_field(graph, graph.encode_evidence({}, {}), 1e9), 15))
    bounds = np.array([bound for _, bound in sweeps]) + 7 * math.log(9)
    assert (np.diff(bounds) > -1e-12).all()
    assert bounds[-1] <= field.ask("ln(Z)") + 1e-12
    q = math.prod(np.ix_(*graph.split(sweeps[-1][0])))
    assert bounds[-1] == pytest.approx(q[q > 0] @ np.log(joint[q > 0] / q[q > 0]))


@pytest.mark.parametrize("seed", range(3))
def test_mean_field_solves_its_fixed_point_equations(seed):
    field, _, given, weights = random_field(seed)
    marginals = field.marginals(given, "mean-field")
    for variable in (0, 2, 3, 4, 5):
        others = [item for v in (0, 2, 3, 4, 5) if v != variable for item in (marginals[v].to_numpy(), [v])]
        update = np.exp(np.einsum(np.log(weights[:, 0]), [0, 2, 3, 4, 5], *others, [variable]))
        assert marginals[variable].to_numpy() == pytest.approx(update / update.sum(), abs=1e-6)


@pytest.mark.parametrize("method", APPROXIMATIONS)
def test_evidence_is_refused_exactly_when_it_is_impossible(method):
    for seed in range(30):
        field, _, given, weights = random_field(seed, zeros=0.35)
        if weights.any():
            assert field.marginals(given, method).groupby(level=0).sum().tolist() == pytest.approx([1] * 6)
        else:
            with pytest.raises(bw.ImpossibleEvidenceError, match="1=0"):
                field.marginals(given, method)
    # No two colours can colour a triangle, though every message says that they can.
    with pytest.raises(bw.ImpossibleEvidenceError):
        chain(3, 1 - np.eye(2), bw.Factor([2, 0], 1 - np.eye(2))).marginals(method=method)


def test_mean_field_is_refused_at_a_critical_point():
    # At a coupling of exactly 1 the update is m = tanh(m), which nears 0 more slowly than any geometric series.
    field = chain(2, np.exp([[1, -1], [-1, 1]]), bw.Factor(0, [1.1, 1]), bw.Factor(0, [1, 1.1 + 1e-7]))
    with pytest.raises(bw.BayesworkError, match="did not converge"):
        field.marginals(method="mean-field")


def test_messages_that_oscillate_are_refused():
    rng = np.random.default_rng(1)
    pairs = itertools.combinations(range(8), 2)
    factors = [bw.Factor(pair, np.exp(rng.normal(0, 4) * (2 * np.eye(2) - 1))) for pair in pairs]
    factors += [bw.Factor(variable, [1, rng.uniform(0.5, 2)]) for variable in range(8)]
    field = bw.MarkovNetwork(dict.fromkeys(range(8), (0, 1)), factors)
    with pytest.raises(bw.BayesworkError, match="did not converge"):
        field.marginals(method="loopy")


@pytest.mark.parametrize("seed", range(4))
def test_log_likelihood_and_parameters_equal_enumeration(seed):
    field, joint, _, _ = random_field(seed, zeros=0.1)
    cases = field.sample(40, seed=seed).astype(float)
    cases = cases.mask(np.random.default_rng(seed).random(cases.shape) < 0.3).drop(columns=5)
    cells = [tuple(slice(None) if np.isnan(value) else int(value) for value in row) for row in cases.to_numpy()]
    expected = np.log([joint[cell].sum() / joint.sum() for cell in cells])
    assert field.log_likelihood(cases).to_numpy() == pytest.approx(expected)
    # The dimension is the rank of the indicators of every factor's entries, less one for Z.
    codes = np.indices(joint.shape).reshape(6, -1)
    entries = [np.ravel_multi_index(codes[list(factor.variables)], factor.table.shape) for factor in field.factors]
    dimension = np.linalg.matrix_rank(np.hstack([np.eye(entry.max() + 1)[entry] for entry in entries])) - 1
    assert field.n_parameters == dimension
    assert field.bic(cases) == pytest.approx(expected.sum() - dimension * math.log(40) / 2)


def test_a_chain_has_the_bic_of_its_bayesian_network():
    net = bw.example("traffic").network
    cases = net.sample(30, seed=0)
    assert net.to_markov().bic(cases) == pytest.approx(net.bic(cases))


def test_log_likelihood_and_parameters_of_extreme_fields():
    long = chain(600, [[1e9, 1], [1, 1e9]])
    alternating = pd.DataFrame([[0, 1] * 300])
    assert long.log_likelihood(alternating)[0] == pytest.approx(-math.log(2) - 599 * math.log(1e9 + 1))
    wide = bw.MarkovNetwork(dict.fromkeys(range(14), (0, 1)), [bw.Factor(range(14), np.ones([2] * 14))])
    assert wide.n_parameters == 2**14 - 1
    with pytest.raises(bw.ImpossibleEvidenceError, match="Row 1"):
        chain(2, [[1, 0], [1, 1]]).log_likelihood(pd.DataFrame([[0, 0], [0, 1]]))


def test_two_fields_over_the_same_variables_score_a_dask_data_set_apart():
    dask = pytest.importorskip("dask.dataframe")
    cases = dask.from_pandas(pd.DataFrame({"A": [0, 1]}), 2)
    first, second = (bw.MarkovNetwork({"A": [0, 1]}, [bw.Factor("A", [1, w])]).log_likelihood(cases) for w in (1, 3))
    assert np.exp((second - first).compute()).tolist() == pytest.approx([0.5, 1.5])
