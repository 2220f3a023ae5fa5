"""Batch inference on networks of over a hundred variables, against one query for each row."""

import numpy as np
import pandas as pd
import pytest
from small_networks import binary

import bayeswork as bw


def sparse_network(rng, size=110):
    """Half of its entries are 0, so that a careless guess at a missing value is often impossible."""
    nodes = []
    for child in range(size):
        parents = sorted(set(rng.integers(max(0, child - 5), child, 2).tolist())) if child else []
        table = rng.random((3,) * (len(parents) + 1))
        table *= (rng.random(table.shape) < 0.3) | (table == table.max(axis=-1, keepdims=True))
        nodes.append(bw.Node(child, range(3), table / table.sum(axis=-1, keepdims=True), parents))
    return bw.Network(nodes)


@pytest.mark.parametrize("seed", range(4))
def test_each_row_gets_its_own_answer_or_refusal(seed):
    rng = np.random.default_rng(seed)
    net = sparse_network(rng)
    cases = net.sample(20, seed=seed).astype(float).drop(columns=[55, 70])
    cases = cases.mask(rng.random(cases.shape) < 0.3)
    expected = [net.query(55, row.to_dict()) for _, row in cases.iterrows()]
    np.testing.assert_allclose(net.predict_proba(cases, 55), expected, atol=1e-12)
    refused = 0
    for row in range(8):
        case = cases.iloc[[row]].copy()
        case.iloc[0, rng.integers(0, 30, 2)] = rng.integers(0, 3, 2)
        try:
            answer = net.query(55, case.iloc[0].to_dict())
        except bw.ImpossibleEvidenceError:
            refused += 1
            with pytest.raises(bw.ImpossibleEvidenceError, match=f"Row {row},"):
                net.predict_proba(case, 55)
        else:
            np.testing.assert_allclose(net.predict_proba(case, 55).iloc[0], answer, atol=1e-12)
    assert refused


def test_missing_values_linked_by_a_hidden_variable_are_imputed_greedily():
    copies = [binary(f"X{n}", [0.1, 0.8], ["Y"]) for n in range(40)]
    net = bw.Network([binary("Y", 0.3), *copies])
    cases = pd.DataFrame(None, index=["y", "n"], columns=[node.name for node in copies], dtype=object)
    cases["X7"] = cases.index
    filled = net.impute(cases)
    assert filled.to_numpy().tolist() == [["y"] * 40, ["n"] * 40]
    pd.testing.assert_frame_equal(net.impute(cases.iloc[:1]), filled.iloc[:1])


def test_rows_that_can_be_imputed_jointly_are_so_beside_one_that_cannot():
    """Of the first six, each alone is likeliest "n". Together, all "y" has 0.28 and all "n" has 0.17."""
    chances = [[0.99, 0.1, 0.3]] * 6 + [[0.5] * 3] * 34
    copies = [bw.Node(f"X{n}", ["y", "n"], dict(enumerate(row)), ["Y"]) for n, row in enumerate(chances)]
    net = bw.Network([bw.Node("Y", range(3), [0.3, 0.2, 0.5]), *copies])
    cases = pd.DataFrame("n", index=range(14), columns=[node.name for node in copies], dtype=object)
    cases.iloc[:11, :6] = cases.iloc[11, :7] = cases.iloc[12] = None
    assert net.query("X0").idxmax() == "n"
    filled = net.impute(cases).iloc[:, :6]
    assert filled.to_numpy().tolist() == [["y"] * 6] * 12 + [["n"] * 6] * 2


def test_an_impossible_row_of_a_wide_plan_is_refused_by_a_value_that_it_was_given():
    copies = [binary(f"X{n}", [0.1, 0.8], ["Y"]) for n in range(40)]
    net = bw.Network([binary("Y", 0.3), *copies, binary("A", 0.5), binary("B", [0, 1], ["A"])])
    cases = pd.DataFrame("y", index=range(40), columns=net.variables[1:], dtype=object).mask(np.eye(40, 42, dtype=bool))
    cases.loc[17, "B"] = "n"
    with pytest.raises(bw.ImpossibleEvidenceError, match="Row 17, column B"):
        net.impute(cases)


@pytest.mark.parametrize("name", ["andes", "pigs"])
def test_imputed_rows_are_possible(corpora, name):
    net = bw.load(corpora / "bnlearn" / f"{name}.bif.gz")
    cases = net.sample(30, seed=0).iloc[:, ::4].astype(str)
    filled = net.impute(cases.mask(np.random.default_rng(0).random(cases.shape) < 0.2))
    assert filled.notna().all(axis=None)
    assert np.isfinite(net.log_likelihood(filled)).all()


def test_rows_that_would_share_a_wide_plan_are_scored_and_counted_by_their_own_patterns():
    """Each pair of 24 coins has a child, so one plan needs all their combinations. A row lacks one coin."""
    pairs = [binary(f"{a}-{b}", [0.1, 0.4, 0.7, 0], [a, b]) for a in range(24) for b in range(a)]
    net = bw.Network([*(binary(n, 0.3) for n in range(24)), *pairs])
    full, lacking = net.sample(36, seed=0).astype(object), np.arange(36).clip(0, 23)
    is_missing = lacking[:, None] == np.arange(300)
    cases = full.mask(is_missing)
    completions = pd.concat([full.mask(is_missing, state) for state in "yn"])
    with np.errstate(divide="ignore"):
        logs = sum(np.log(read_entries(net, name, completions)) for name in net.variables).reshape(2, -1)
    np.testing.assert_allclose(net.log_likelihood(cases), np.logaddexp(*logs))
    chances = np.exp(logs[0] - np.logaddexp(*logs))
    expected = [np.where(lacking == n, chances, full[n] == "y").mean() for n in range(24)]
    fitted = bw.learn(cases, net, smoothing=0, steps=1)
    np.testing.assert_allclose([fitted.query(n)["y"] for n in range(24)], expected)
    queried = [net.query(0, row.dropna().to_dict()) for _, row in cases.iloc[20:, 1:].iterrows()]
    np.testing.assert_allclose(net.predict_proba(cases, 0)[20:], queried)
    cases.loc[5, [0, 1, "1-0"]] = "y"
    with pytest.raises(bw.ImpossibleEvidenceError, match="Row 5,"):
        net.log_likelihood(cases)


def read_entries(net, name, cases):
    codes = tuple((cases[member] == "y").to_numpy(int) for member in [*net.parents(name), name])
    return net.table(name).to_numpy().reshape((2,) * len(codes))[codes]
