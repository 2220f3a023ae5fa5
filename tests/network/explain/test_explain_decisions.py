import math
from fractions import Fraction

import pytest
from influence_diagrams import random_diagram, wildcatter

import bayeswork as bw


def calculated(formula):
    """The value of a written sum of products."""
    terms = [[]]
    for part in formula.parts:
        if part == " + ":
            terms.append([])
        elif not isinstance(part, str):
            terms[-1].append(part)
    return sum(map(math.prod, terms))


def option_tables(working):
    return [table for step in working.steps for table in step.tables if table.columns[-1] == "Choice"]


@pytest.mark.parametrize("seed", range(10))
def test_each_written_sum_gives_the_number_beside_it_and_the_largest_is_chosen(seed):
    working = bw.Network(random_diagram(seed, chances=3, utilities=2)).solve().explain(exact=True)
    for table in option_tables(working):
        by_situation = {}
        for *situation, _, terms, utility, mark in table.rows:
            is_cut_short = any(str(part).startswith("…") for part in terms.parts)
            assert is_cut_short or calculated(terms) == utility
            by_situation.setdefault(tuple(situation), []).append((utility, mark))
        for options in by_situation.values():
            assert [utility for utility, mark in options if mark == "best"] == [max(options)[0]]


def test_the_wildcatters_tables_hold_the_hand_worked_values():
    drilling, testing = option_tables(wildcatter().explain("T", exact=True))
    worths = {(test, result): utility for test, result, drill, _, utility, _ in drilling.rows if drill == "t"}
    tested = {"no": Fraction(-1250, 41), "open": Fraction(230, 7), "closed": Fraction(175, 2)}
    assert worths == {("t", result): worth for result, worth in tested.items()} | {("f", "none"): 20}
    assert [(row[0], *row[-2:]) for row in testing.rows] == [("t", Fraction(45, 2), "best"), ("f", 20, "")]


def test_the_value_of_information_is_worked_as_a_difference():
    assert "55 − 20 = 35" in str(wildcatter().explain("vpi(Oil, D | T=f)"))


def test_a_decision_has_no_row_in_the_count_of_parameters():
    net = bw.Network([bw.Node("Rain", ["yes", "no"], 0.3), bw.Decision("Travel", ["walk", "cycle", "drive"])])
    working = net.explain("parameters")
    assert (working.steps[0].tables[0].rows, working.result) == ((("Rain", 1, 1, 1),), 1)
