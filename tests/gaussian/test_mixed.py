"""Mixed networks, against enumeration of the discrete states with SciPy's multivariate normal."""

import itertools
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayeswork as bw

SEX = bw.Node("Sex", ["f", "m"], 0.5)
HEIGHT = bw.GaussianNode("Height", by="Sex", intercept={"f": 165, "m": 178}, sd=6)
WEIGHT = bw.GaussianNode("Weight", by="Sex", intercept=-80, sd={"f": 3, "m": 4}, parents={"Height": 0.9})
PEOPLE = bw.MixedNetwork([SEX, HEIGHT, WEIGHT])
WEIGHTS = stats.norm([68.5, 80.2], np.hypot(0.9 * 6, [3, 4]))  # for each sex
DISCRETE, NUMBERS = ["A", "B", "C", "D"], ["w", "x", "y", "z"]


def make_random_nodes(random):
    sizes, nodes = dict(zip(DISCRETE, random.integers(2, 4, 4).tolist(), strict=True)), []

    def choose(names, chance):
        return [name for name in names if random.random() < chance]

    def draw(by, low, high):
        if not by or random.random() < 0.3:
            return random.uniform(low, high)
        return {key: random.uniform(low, high) for key in itertools.product(*(range(sizes[name]) for name in by))}

    for i, name in enumerate(DISCRETE):
        parents = choose(DISCRETE[:i], 0.3)
        table = random.dirichlet(np.ones(sizes[name]), [sizes[parent] for parent in parents])
        nodes.append(bw.Node(name, range(sizes[name]), table, parents))
    for i, name in enumerate(NUMBERS):
        by = choose(DISCRETE, 0.25)
        slopes = {parent: draw(by, -2, 2) for parent in choose(NUMBERS[:i], 0.4)}
        shifts = {parent: dict(enumerate(random.normal(size=sizes[parent]))) for parent in choose(DISCRETE, 0.25)}
        nodes.append(bw.GaussianNode(name, draw(by, -2, 2), draw(by, 0.1, 2), slopes, by=by, shifts=shifts))
    return nodes


def enumerate_terms(nodes):
    """Each combination of states, with its probability and the numbers' mean and covariance."""
    for codes in itertools.product(*(node.states for node in nodes[:4])):
        states = dict(zip(DISCRETE, codes, strict=True))
        prior = np.prod([node.table[*map(states.get, node.parents), states[node.name]] for node in nodes[:4]])
        intercepts, sds, slopes = np.zeros(4), np.zeros(4), np.zeros((4, 4))
        for i, node in enumerate(nodes[4:]):
            key = tuple(map(states.get, node.by))
            intercept, sds[i], *row = (
                value if isinstance(value, float) else value[key]
                for value in (node.intercept, node.sd, *node.parents.values())
            )
            intercepts[i] = intercept + sum(shifts[states[parent]] for parent, shifts in node.shifts.items())
            slopes[i, [NUMBERS.index(parent) for parent in node.parents]] = row
        inverse = np.linalg.inv(np.eye(4) - slopes)
        yield states, prior, inverse @ intercepts, (inverse * sds**2) @ inverse.T


def condition(terms, row):
    """The density of the row, and each term's states, weight, means and covariance given it."""
    seen = [i for i, name in enumerate(NUMBERS) if name in row]
    values, result = [row[NUMBERS[i]] for i in seen], []
    for states, weight, mean, covariance in terms:
        if all(row.get(name, state) == state for name, state in states.items()):
            if seen:
                block = covariance[np.ix_(seen, seen)]
                weight = weight * stats.multivariate_normal.pdf(values, mean[seen], block)
                gain = covariance[:, seen] @ np.linalg.inv(block)
                mean, covariance = mean + gain @ (values - mean[seen]), covariance - gain @ covariance[seen]
            result.append((states, weight, mean, covariance))
    states, weights, means, covariances = zip(*result, strict=True)
    return sum(weights), pd.DataFrame(states), np.array(weights) / sum(weights), np.array(means), np.array(covariances)


@pytest.mark.parametrize("seed", range(6))
def test_answers_equal_enumeration(seed, tmp_path):
    random = np.random.default_rng(seed)
    nodes = make_random_nodes(random)
    bw.MixedNetwork([nodes[i] for i in random.permutation(8)]).save(tmp_path / "net.toml")
    net, terms = pickle.loads(pickle.dumps(bw.load(tmp_path / "net.toml"))), list(enumerate_terms(nodes))
    cases = net.sample(5, seed=seed).astype(float).mask(random.random((5, 8)) < 0.45).assign(z=np.nan, D=np.nan)
    numbers, states = net.predict_proba(cases, "z"), net.predict_proba(cases, "D")
    logs, imputed = net.log_likelihood(cases), net.impute(cases)
    for i, row in cases.iterrows():
        given = row.dropna().to_dict()
        density, codes, weights, means, covariances = condition(terms, given)
        mean = weights @ means
        covariance = np.tensordot(weights, covariances, 1) + (means - mean).T * weights @ (means - mean)
        assert logs[i] == pytest.approx(np.log(density))
        assert numbers.loc[i].tolist() == pytest.approx([mean[3], covariance[3, 3] ** 0.5])
        assert net.query("z", given).tolist() == pytest.approx(numbers.loc[i].tolist())
        assert states.loc[i].tolist() == pytest.approx(np.bincount(codes["D"], weights))
        assert net.query("A", given).tolist() == pytest.approx(np.bincount(codes["A"], weights, len(nodes[0].states)))
        assert imputed.loc[i, NUMBERS].tolist() == pytest.approx(mean)
        assert imputed.loc[i, DISCRETE].tolist() == codes.loc[weights.argmax()].tolist()
    assert net.covariance(given).loc[NUMBERS, NUMBERS].to_numpy() == pytest.approx(covariance, abs=1e-9)
    tails = stats.norm.sf(0.5, means[:, 3], covariances[:, 3, 3] ** 0.5)
    evidence = ", ".join(f"{name}={value!r}" for name, value in given.items())
    assert net.ask(f"P(z>0.5 or D=1 | {evidence})") == pytest.approx(weights @ np.where(codes["D"] == 1, 1, tails))
    samples = net.sample(20_000, given, seed=0)
    assert samples["z"].mean() == pytest.approx(mean[3], abs=0.04 * covariance[3, 3] ** 0.5)
    assert samples["z"].std() == pytest.approx(covariance[3, 3] ** 0.5, rel=0.05)
    assert (samples["D"] == 0).mean() == pytest.approx(states.loc[i, 0], abs=0.015)


CLAIMS = {
    "P(Weight>80)": WEIGHTS.sf(80).mean(),
    "P(Sex=f | Weight=70)": WEIGHTS.pdf(70)[0] / WEIGHTS.pdf(70).sum(),
    "P(Sex=m, Weight>80)": WEIGHTS.sf(80)[1] / 2,
    "density(Weight=70)": WEIGHTS.pdf(70).mean(),
    "mean(Weight | do(Sex=m))": 80.2,
    "sd(Height)": np.hypot(6, 6.5),
    "sd(Weight | do(Height=170))": 12.5**0.5,
}


def test_questions_take_the_mixture_and_have_a_reference_value(tmp_path):
    assert {question: PEOPLE.ask(question) for question in CLAIMS} == pytest.approx(CLAIMS)
    PEOPLE.save(tmp_path / "people.toml")
    lines = [f'[[claims]]\nask = "{question}"\nprinted = "{value:.5f}"' for question, value in CLAIMS.items()]
    lines.append('[[claims]]\nask = "best(Sex | Weight=90)"\nprinted = "m"')
    (tmp_path / "claims.toml").write_text("\n".join(['network = "people.toml"', *lines]))
    report = bw.check(tmp_path / "claims.toml")
    assert report.ok
    assert all(result.values.library is not None for result in report.results)


def test_ranges_and_soft_evidence_weigh_the_states():
    above = WEIGHTS.sf(80) / WEIGHTS.sf(80).sum()
    assert PEOPLE.ask("P(Sex | Weight>80)").tolist() == pytest.approx(above)
    tails = stats.truncnorm.mean((80 - WEIGHTS.mean()) / WEIGHTS.std(), np.inf, WEIGHTS.mean(), WEIGHTS.std())
    assert PEOPLE.ask("mean(Weight | Weight>80)") == pytest.approx(above @ tails)
    assert PEOPLE.query("Height", {"Sex": {"f": 3, "m": 1}})["mean"] == pytest.approx(168.25)
    assert PEOPLE.do({"Height": 190}).query("Sex").tolist() == [0.5, 0.5]


def test_bic_counts_a_shared_number_once():
    cases = PEOPLE.sample(50, seed=0)
    assert PEOPLE.n_parameters == 1 + 3 + 4
    assert PEOPLE.bic(cases) == pytest.approx(PEOPLE.log_likelihood(cases).sum() - 4 * np.log(50))


@pytest.mark.parametrize("unit", [1e-100, 1, 1e100])
def test_remote_readings_that_disagree_are_weighed_in_logarithms(unit):
    readings = [bw.GaussianNode(name, {"f": 0, "m": unit}, unit, by="Sex") for name in "uv"]
    net, given = bw.MixedNetwork([SEX, *readings]), {"u": 1001 * unit, "v": -999 * unit}
    assert net.query("Sex", given)["m"] == pytest.approx(1 / (1 + np.exp(-1)))
    logs = stats.norm.logpdf([[1001], [-999]], [0, 1]).sum(axis=0) - 2 * np.log(unit) - np.log(2)
    assert net.log_likelihood(pd.DataFrame([given])).item() == pytest.approx(np.logaddexp(*logs), rel=1e-12)


def test_a_reading_too_remote_to_weigh_is_refused():
    assert PEOPLE.query("Sex", {"Height": 1e6}).tolist() == [0, 1]
    with pytest.raises(bw.BayesworkError, match="Row 0: A value is millions of sds"):
        PEOPLE.predict(pd.DataFrame({"Height": [1e30]}), "Sex")


def test_a_value_with_no_noise_outweighs_any_density():
    net = bw.MixedNetwork([SEX, bw.GaussianNode("Beard", 0, {"f": 0, "m": 1e-3}, by="Sex")])
    cases = pd.DataFrame({"Beard": [0, 1e-3]})
    assert net.predict_proba(cases, "Sex")["f"].tolist() == [1, 0]
    assert np.exp(net.log_likelihood(cases)).tolist() == pytest.approx([0.5, stats.norm.pdf(1) * 500])
    with pytest.raises(bw.ImpossibleEvidenceError, match="Sex=f, Beard=1"):
        net.query("Beard", {"Sex": "f", "Beard": 1})


def test_many_combinations_are_refused_unless_they_are_observed_or_only_add_noise():
    coins = [bw.Node(f"c{i}", [0, 1], 0.5) for i in range(60)]
    net = bw.MixedNetwork([*coins, bw.GaussianNode("Total", shifts={coin.name: {1: 2} for coin in coins})])
    assert net.query("Total").tolist() == pytest.approx([60, 61**0.5])
    others = {coin.name: 0 for coin in coins[1:]}
    assert net.query("c0", {"Total": 1, **others}).tolist() == pytest.approx([0.5, 0.5])
    with pytest.raises(bw.TooLargeError, match="combinations of c0, c1"):
        net.query("c0", {"Total": 1})


def test_rows_with_few_missing_states_are_answered_however_many_combinations_there_are():
    dice = [bw.Node(f"d{i}", range(10), [0.1] * 10) for i in range(6)]
    total = bw.GaussianNode("Total", sd=0, shifts={die.name: dict(enumerate(range(10))) for die in dice})
    net = bw.MixedNetwork([*dice, total])
    cases = net.sample(60, seed=0).astype(float)
    assert net.impute(cases.mask(np.arange(60)[:, None] % 7 == np.arange(7))).equals(cases)


def test_dask_and_unknown_states():
    cases = pd.DataFrame({"Sex": ["f", "?", "m", None], "Height": [170, 171.5, None, 171.5]})
    lazy = PEOPLE.predict(dd.from_pandas(cases, 2), "Weight", unknown="blank")
    assert lazy.compute().tolist() == pytest.approx([73, 74.35, 80.2, 74.35])
    assert PEOPLE.predict(dd.from_pandas(cases, 2), "Sex").compute().tolist()[0] == "f"
    with pytest.raises(bw.UnknownNameError, match="Row 1, column Sex"):
        PEOPLE.predict(cases, "Weight")


def test_pictures_show_states_beside_numbers():
    assert "171.5" in PEOPLE.draw().dot
    assert all(text in PEOPLE.draw(show="tables").dot for text in ("165", "178", "0.5"))
    assert "Sex = f" in PEOPLE.draw({"Sex": "f"}, show="graph").dot


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([SEX, HEIGHT.changed(intercept={"f": 165})], "no row for the intercept of Height given Sex=m"),
        ([SEX, HEIGHT.changed(shifts={"Sex": {"x": 1}})], "In the shifts of Height, 'x' is not a state of Sex"),
        ([SEX, bw.GaussianNode("H", parents={"Sex": 1})], "Sex is discrete, so it goes in `by` or `shifts`"),
        ([SEX, HEIGHT, bw.GaussianNode("W", by="Height")], "Height is a number, so it takes a slope"),
        ([SEX, HEIGHT, bw.Node("Tall", [0, 1], parents="Height")], "the number Height cannot be its parent"),
        ([bw.Node("Sex", ["f", "m"]), HEIGHT], "no CPT for Sex"),
        ([SEX, bw.Decision("Go", [0, 1])], "no decisions"),
    ],
)
def test_a_faulty_network_is_refused(nodes, message):
    with pytest.raises(bw.ModelError, match=message):
        bw.MixedNetwork(nodes)


def test_each_kind_names_the_other():
    with pytest.raises(bw.ModelError, match="MixedNetwork"):
        bw.GaussianNetwork([SEX, HEIGHT])
    with pytest.raises(bw.ModelError, match="needs a Network or a GaussianNetwork"):
        PEOPLE.to_pgmpy()


def test_log_likelihood_refuses_an_overflow():
    chain = [bw.GaussianNode(i, 1, 1, {i - 1: 1e200} if i else {}) for i in range(3)]
    with pytest.raises(bw.ModelError, match="too large for a float"):
        bw.GaussianNetwork(chain).log_likelihood(pd.DataFrame({2: [1.0]}))
