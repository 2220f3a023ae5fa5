"""Prediction, imputation and log-likelihood on data sets, against enumeration."""

import itertools
import math
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from brute_force import mass, random_nodes, worlds
from small_networks import binary, chain, grid, star

import bayeswork as bw


def sample_incomplete(net, columns, rows, seed, share=0.3):
    cases = net.sample(rows, seed=seed)[columns].astype(object)
    rng = np.random.default_rng(seed)
    return cases.mask(rng.random(cases.shape) < share).set_axis(rng.integers(0, 9, rows))


def to_evidence(cases):
    return [{name: value for name, value in row.items() if pd.notna(value)} for row in cases.to_dict("records")]


@pytest.mark.parametrize("seed", range(25))
def test_rows_equal_enumeration(seed):
    nodes = random_nodes(seed, size=5)
    net, joint, target = bw.Network(nodes), worlds(nodes), nodes[0]
    cases = sample_incomplete(net, net.variables[1 : 2 + seed % 4], 12, seed)
    probabilities, logs, filled = net.predict_proba(cases, target.name), net.log_likelihood(cases), net.impute(cases)
    predicted = net.predict(cases, target.name)
    assert all(result.index.equals(cases.index) for result in (probabilities, logs, filled, predicted))
    assert list(probabilities.columns) == list(target.states)
    completions = [dict(zip(cases, row, strict=True)) for row in itertools.product(*map(net.states, cases))]
    for row, given in enumerate(to_evidence(cases)):
        total = mass(joint, given)
        expected = [mass(joint, given, {target.name: state}) / total for state in target.states]
        assert list(probabilities.iloc[row]) == pytest.approx(expected, abs=1e-12)
        assert expected[target.states.index(predicted.iloc[row])] == pytest.approx(max(expected))
        assert logs.iloc[row] == pytest.approx(math.log(total), abs=1e-12)
        best = max(mass(joint, given, completion) for completion in completions)
        assert mass(joint, given, to_evidence(filled)[row]) == pytest.approx(best)


@pytest.mark.parametrize("memory_limit", [2e9, 20_000])
def test_many_rows_in_split_batches_equal_single_queries(memory_limit):
    net = grid(7, (0, 0.4, 0.6, 0.9))
    cases = sample_incomplete(net, net.variables[1::2], 20_000 if memory_limit > 1e6 else 60, 0, share=0.2)
    expected = [list(net.query("6,6", given)) for given in to_evidence(cases.tail(40))]
    net.memory_limit = memory_limit
    assert net.predict_proba(cases, "6,6").tail(40).to_numpy() == pytest.approx(np.array(expected))


def test_imputing_many_columns_under_a_hidden_cause():
    net = star(60, [0.1, 0.9])
    cases = sample_incomplete(net, net.variables[1:], 20, 0, share=0.1)
    for given, filled in zip(to_evidence(cases), to_evidence(net.impute(cases)), strict=True):
        assert filled == given | net.most_likely(given, [name for name in cases if name not in given])


def test_many_coupled_missing_values_are_filled_a_column_at_a_time():
    net = star(80, [0.1, 0.9])
    cases = pd.DataFrame([["y"] * 10 + [None] * 70, ["n"] * 10 + [None] * 70], columns=net.variables[1:])
    assert net.impute(cases).to_numpy().tolist() == [["y"] * 80, ["n"] * 80]
    assert set(net.impute(cases.assign(Y=None)).iloc[0]) == {"y"}


def test_wide_rows_do_not_underflow():
    net = star(2000, [0.4, 0.6])
    cases = pd.DataFrame([["y"] * 1001 + ["n"] * 999, ["y"] + [None] * 1999], columns=net.variables[1:])
    assert list(net.predict_proba(cases, "Y")["y"]) == pytest.approx([9 / 13, 0.6])
    assert list(net.log_likelihood(cases)) == pytest.approx([999 * math.log(0.24) + math.log(0.26), math.log(0.5)])


def test_the_target_column_and_unrelated_ones_are_ignored():
    cases = pd.DataFrame({"id": [7, 8, 9], " c": ["Y", "", None], "A": ["junk", "n", "y"]}, index=[9, 2, 2])
    assert list(chain().predict_proba(cases, "A")["y"]) == pytest.approx([0.5549, 0.3, 0.3], abs=5e-5)
    assert list(chain().predict(cases, "A").items()) == [(9, "y"), (2, "n"), (2, "n")]


def test_predict_is_for_one_target_not_for_all_absent_variables():
    net = bw.Network([binary("Y", 0.6), binary("H", [0, 0.5], ["Y"]), binary("Other", 0.5)])
    assert list(net.predict(pd.DataFrame({"Other": ["n"]}), "Y")) == ["y"]


def test_several_targets_have_a_level_each_and_no_rows_keep_the_columns():
    joint = chain().predict_proba(pd.DataFrame({"C": ["y"]}), ["A", "B"])
    assert joint.loc[0, ("y", "y")] == pytest.approx(0.5462, abs=5e-5)
    assert list(chain().predict_proba(pd.DataFrame({"C": []}), "A").columns) == ["n", "y"]


def test_imputing_keeps_the_numbers_of_a_binned_column():
    net = bw.Network([bw.Node("Age", ["young", "old"], 0.25, cuts=[40])])
    filled = net.impute(pd.DataFrame({"Age": [39.5, None, 71]}))
    assert list(filled["Age"]) == [39.5, "old", 71]
    assert list(np.exp(net.log_likelihood(filled))) == pytest.approx([0.25, 0.75, 0.75])


def test_integer_states_read_from_floats_and_are_imputed_as_numbers():
    net = bw.Network([bw.Node("A", [2, 1], 0.3), bw.Node("B", [1, 0], {2: 1, 1: 0}, ["A"])])
    cases = pd.DataFrame({"A": [2.0, np.nan], "B": pd.array([None, 0], dtype="Int64"), "note": ["x", None]})
    assert net.impute(cases)[["A", "B"]].to_numpy().tolist() == [[2, 1], [1, 0]]
    assert cases["A"].isna().sum() == net.impute(cases)["note"].isna().sum() == 1


@pytest.mark.parametrize(
    ("cases", "error", "message"),
    [
        ({"A": ["n", "n"], "B": ["n", "zz"]}, bw.UnknownNameError, "Row q, column B: 'zz' is not a state of B"),
        ({"A": ["n", "n"], "B": ["n", "y"]}, bw.ImpossibleEvidenceError, "Row q, column B: 'y' has probability 0"),
        ({"A": ["n", ["y"]]}, bw.UnknownNameError, "Row q, column A"),
        ({"id": [1, 2]}, bw.UnknownNameError, r"No column \(id\) names a variable"),
        ({"A": ["n", "n"], "a": ["y", "y"]}, bw.BayesworkError, "both name A"),
    ],
)
def test_bad_cases_are_named(cases, error, message):
    net, frame = chain((0, 1)), pd.DataFrame(cases, index=["p", "q"])
    for call in (lambda cases: net.predict_proba(cases, "C"), net.log_likelihood, net.impute):
        with pytest.raises(error, match=message):
            call(frame)


def test_an_impossible_row_is_found_within_the_memory_limit():
    size, rng = 200, np.random.default_rng(0)
    nodes = [
        bw.Node("A", range(size), np.full(size, 1 / size)),
        bw.Node("B", range(size), rng.dirichlet(np.ones(size), size), ["A"]),
        bw.Node("E", ["y", "n", "never"], np.c_[rng.dirichlet([1, 1], size), np.zeros(size)], ["A"]),
    ]
    cases = pd.DataFrame({"E": ["y", "n"] * 1000 + ["never"] + ["y"] * 1000})
    tracemalloc.start()
    try:
        with pytest.raises(bw.ImpossibleEvidenceError, match="Row 2000, column E"):
            bw.Network(nodes, memory_limit=50e6).predict_proba(cases, "B")
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


BURGLARY = bw.example("burglary").network


@pytest.mark.parametrize("name", ["Mary Calls", "mary_calls", "MARY-CALLS", "mary.calls"])
def test_names_match_with_case_and_separators_aside(name):
    cases = pd.DataFrame({"JohnCalls": ["yes"], name: ["yes"]})
    assert BURGLARY.predict_proba(cases, "Burglary").loc[0, "yes"] == pytest.approx(0.284, abs=5e-4)


def test_separators_between_digits_still_tell_names_apart():
    net = bw.Network([binary("Q11", 0.5), binary("B", [0.1, 0.9], ["Q11"])])
    with pytest.raises(bw.UnknownNameError):
        net.predict_proba(pd.DataFrame({"Q1.1": ["y"]}), "B")


@pytest.mark.parametrize("name", ["MaryCalls_status", "Mary", "MaryCals", "MaryCalsl"])
def test_a_column_that_resembles_an_absent_variable_is_named(name):
    cases = pd.DataFrame({"JohnCalls": "yes", name: ["yes", "no", "perhaps"]})
    for call in (BURGLARY.impute, BURGLARY.log_likelihood, lambda cases: BURGLARY.predict(cases, "Burglary")):
        with pytest.raises(bw.UnknownNameError, match=rf"No column is named MaryCalls.*ignore=\['{name}'\]"):
            call(cases)
    assert BURGLARY.predict_proba(cases, "Burglary", ignore=name).loc[0, "yes"] == pytest.approx(0.016, abs=5e-4)


def test_unrelated_names_or_values_are_still_ignored():
    cases = pd.DataFrame({"JohnCalls": ["yes"], "insured": "yes", "a": "no", "alarm_id": 7, "Burglary (true)": "no"})
    assert BURGLARY.predict_proba(cases, "Burglary").loc[0, "yes"] == pytest.approx(0.016, abs=5e-4)


def test_an_ignored_variable_is_unobserved():
    cases = pd.DataFrame({"JohnCalls": ["yes"], "MaryCalls": ["junk"]})
    assert BURGLARY.predict_proba(cases, "Burglary", ignore=["mary calls"]).loc[0, "yes"] == pytest.approx(
        0.016, abs=5e-4
    )


def test_unknown_values_are_counted_or_else_unobserved():
    cases = pd.DataFrame({"JohnCalls": ["yes"] * 99 + ["?"], "MaryCalls": ["yes"] * 98 + ["maybe"] * 2})
    with pytest.raises(
        bw.UnknownNameError, match=r'JohnCalls.* 1 of 100 rows.*\n.*MaryCalls.* 2 of 100 .*unknown="blank"'
    ):
        BURGLARY.predict_proba(cases, "Burglary")
    found = BURGLARY.predict_proba(cases, "Burglary", unknown="blank")["yes"]
    assert found[97:].tolist() == pytest.approx([0.284, 0.016, 0.001], abs=5e-4)
    assert BURGLARY.impute(cases, unknown="blank").iloc[-1].tolist() == ["no", "no"]
    with pytest.raises(bw.UnknownNameError, match="none of its known values"):
        BURGLARY.predict_proba(cases.assign(MaryCalls=True), "Burglary", unknown="blank")
    with pytest.raises(bw.UnknownNameError, match="error, blank"):
        BURGLARY.predict_proba(cases, "Burglary", unknown="skip")


@pytest.mark.parametrize("symbol", ["MW", "MPa"])
def test_a_symbol_in_another_case_is_no_state(symbol):
    net = bw.Network([bw.Node("unit", ["mW", "mPa"], 0.5)])
    with pytest.raises(bw.UnknownNameError, match=f"'{symbol}' is not a state"):
        net.log_likelihood(pd.DataFrame({"unit": [symbol]}))


DOSE = bw.Network([bw.Node("Dose", ["low", "high"], 0.25, cuts=[0.7], typical=[0.5, 2.5])])


@pytest.mark.parametrize("dtype", ["float32", "Float32", "float[pyarrow]", "category", "str"])
def test_a_float32_at_a_cut_is_in_the_bin_above(dtype):
    cases = pd.DataFrame({"Dose": np.array([0.7, 0.69], np.float32)}).astype(dtype)
    assert np.exp(DOSE.log_likelihood(cases)).tolist() == pytest.approx([0.75, 0.25])


@pytest.mark.parametrize("dtype", ["float32", "Float32", "float[pyarrow]"])
def test_float32_codes_are_states(dtype):  # as Stata stores them
    cases = pd.DataFrame({"Dose": [0.1, 0.1, 0.1, 2, None]}, dtype=dtype)
    net = bw.learn(cases, [], categorical=["Dose"], smoothing=0)
    assert net.query("Dose").to_dict() == pytest.approx({"0.1": 0.75, 2: 0.25})


@pytest.mark.parametrize("cells", [[np.inf], [-np.inf], [True], ["inf"], [0.5, True], ["1_0"]])
def test_infinity_and_booleans_are_in_no_bin(cells):
    with pytest.raises(bw.UnknownNameError, match=r"column Dose: .* finite number"):
        DOSE.log_likelihood(pd.DataFrame({"Dose": cells}))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (pd.array([0.5, None], "float32"), pd.array([0.5, 2.5], "float32")),
        (pd.array([1, None], "Int64"), [1, 2.5]),
        ([None, None], [2.5, 2.5]),
        (["low", None], ["low", "high"]),
        (pd.Categorical(["low", None]), pd.Categorical(["low", "high"], ["low", "high"])),
    ],
)
def test_a_missing_binned_value_is_filled_as_its_column_is_written(cells, expected):
    pd.testing.assert_frame_equal(DOSE.impute(pd.DataFrame({"Dose": cells})), pd.DataFrame({"Dose": expected}))


def test_a_categorical_keeps_its_own_spelling_when_filled():
    filled = BURGLARY.impute(pd.DataFrame({"Alarm": pd.Categorical(["NO", None])}))
    assert filled["Alarm"].tolist() == ["NO", "NO"]


def test_the_mean_is_of_numbers_only():
    net = bw.Network([bw.Node("Die", range(1, 7), [1 / 6] * 6), bw.Node("Age", ["young", "old"], 0.5, cuts=[40])])
    assert (net.mean("Die"), net.mean("Die", {"Die": 2})) == pytest.approx((3.5, 2))
    for call in (lambda: net.mean("Age"), lambda: net.sample(1, numbers=True)):
        with pytest.raises(bw.ModelError, match="no typical numbers"):
            call()
    with pytest.raises(bw.ModelError, match="not numbers"):
        BURGLARY.mean("Alarm")
