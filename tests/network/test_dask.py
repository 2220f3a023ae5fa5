"""On a cluster with a worker process on loopback, a Dask DataFrame gives what the pandas one gives."""

import numpy as np
import pandas as pd
import pytest
from brute_force import random_nodes

import bayeswork as bw

dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")

TRUTH = bw.Network(random_nodes(2, zeros=0))


@pytest.fixture(scope="module", autouse=True)
def cluster():
    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as workers, distributed.Client(workers):
        yield


@pytest.fixture(scope="module")
def cases():
    """Sorted, so that no partition has every state, with a numeric column that is blank in the first."""
    rng = np.random.default_rng(0)
    table = TRUTH.sample(600, seed=0).astype(str).sort_values(["V0", "V1"], ignore_index=True)
    table["size"] = np.where(table.index < 200, np.nan, rng.normal(table["V1"] == table["V1"][0]))
    table["V3"] = table["V3"].mask(rng.random(600) < 0.2)
    return table


def partitioned(table):
    """Three partitions and an empty one."""
    return dd.concat([dd.from_pandas(table, 3), dd.from_pandas(table[:0], 1)])


def assert_same(found, expected):
    assert found.edges == expected.edges
    for name in expected.variables:
        pd.testing.assert_frame_equal(found.table(name), expected.table(name), atol=1e-6)


@pytest.mark.parametrize("edges", [[("V0", "V1"), ("V1", "V2")], [("V0", "V3"), ("V3", "size")]], ids=["counts", "em"])
def test_learn(cases, edges):
    assert_same(bw.learn(partitioned(cases), edges), bw.learn(cases, edges))


def test_a_hidden_variable(cases):
    options = {"structure": [("H", "V0"), ("H", "V1"), ("H", "V2")], "hidden": {"H": 2}, "max_iter": 2}
    assert_same(bw.learn(partitioned(cases), **options), bw.learn(cases, **options))


def test_bins_of_very_many_numbers():
    table = pd.DataFrame({"x": np.random.default_rng(0).normal(size=250_000)})
    net = bw.learn(partitioned(table), [])
    assert_same(net, bw.learn(table, []))
    assert net.query("x").tolist() == pytest.approx([0.2] * 5, abs=1e-3)


def test_naive_bayes(cases):
    table = cases.assign(weight=np.arange(600) % 3)
    features, split = ["V1", "V2", "V3", "size"], partitioned(table)
    model = bw.NaiveBayes().fit(split[features], split["V0"], split["weight"])
    expected = bw.NaiveBayes().fit(table[features], table["V0"], table["weight"])
    np.testing.assert_allclose(model.predict_proba(split).compute(), expected.predict_proba(table))
    assert model.predict(split).compute().tolist() == expected.predict(table).tolist()


def test_network_predictions(cases):
    pd.testing.assert_frame_equal(
        TRUTH.predict_proba(partitioned(cases), "V0").compute(), TRUTH.predict_proba(cases, "V0")
    )


def test_errors_reach_the_caller(cases):
    with pytest.raises(bw.UnknownNameError, match="column V1: 'odd'"):
        bw.learn(partitioned(cases.assign(V1="odd")), TRUTH)
    with pytest.raises(bw.BayesworkError, match="give the structure"):
        bw.learn(partitioned(cases))
    with pytest.raises(bw.BayesworkError, match="same partitions"):
        bw.NaiveBayes().fit(partitioned(cases), cases["V0"])


def test_booleans_with_blanks_are_booleans():
    table = pd.DataFrame({"flag": [True, None, False, True, True, None], "y": [*"ababab"]})
    net = bw.learn(partitioned(table), [("y", "flag")])
    assert_same(net, bw.learn(table, [("y", "flag")]))
    assert net.states("flag") == [False, True]
    assert net.impute(partitioned(table)).compute()["flag"].tolist() == net.impute(table)["flag"].tolist()


@pytest.mark.parametrize("known", [True, False], ids=["known categories", "unknown categories"])
def test_impute_gives_what_pandas_gives_and_says_its_types(cases, known):
    table = cases[["V3", "size"]].astype({"V3": "category"}).assign(n=pd.array([None, *range(7, 606)], "Int64"))
    net, split = bw.learn(table, [("V3", "size"), ("size", "n")]), partitioned(table)
    lazy = net.impute(split if known else split.assign(V3=split["V3"].cat.as_unknown()))
    pd.testing.assert_frame_equal(lazy.compute(), net.impute(table))
    assert list(map(str, lazy.dtypes)) == ["category", "float64", "float64"]


def test_ids_are_judged_by_the_whole_column():
    with pytest.raises(bw.BayesworkError, match="as an id has"):
        bw.learn(partitioned(pd.DataFrame({"n": range(45)})), [])
    repeating = pd.DataFrame({"id": [*range(30)] * 3})
    assert_same(bw.learn(partitioned(repeating), []), bw.learn(repeating, []))


def test_bins_for_a_target(cases):
    options = {"structure": [("V1", "size")], "target": "V1"}
    assert_same(bw.learn(partitioned(cases), **options), bw.learn(cases, **options))


def test_unknown_values_are_judged_by_the_whole_column():
    net, cases = bw.example("burglary").network, pd.DataFrame({"JohnCalls": ["unsure"] * 30 + ["yes"] * 30})
    lazy = net.predict_proba(dd.from_pandas(cases, 2), "Burglary", unknown="blank")
    expected = net.predict_proba(cases, "Burglary", unknown="blank")
    np.testing.assert_allclose(lazy.compute(), expected)
    with pytest.raises(bw.UnknownNameError, match="none of its known values"):
        net.predict(dd.from_pandas(cases[:30], 3), "Burglary", unknown="blank").compute()
