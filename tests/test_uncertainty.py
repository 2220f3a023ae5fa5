import math
import pickle
import random
from functools import reduce
from itertools import combinations, permutations, product

import numpy as np
import pandas as pd
import pytest
import skfuzzy
from pytest import approx

import bayeswork as bw
from bayeswork.uncertainty import FuzzySet, Mass, combine_certainty, mamdani, rule_certainty

FRAME = ["a", "b", "c", "d"]
SUBSETS = [subset for size in range(1, 5) for subset in combinations(FRAME, size)]
HOT, SLOW, FAST = FuzzySet({20: 0, 30: 1}), FuzzySet({0: 1, 50: 0}), FuzzySet({50: 0, 100: 1})


def test_two_rules_of_70_and_60_percent_give_88():
    assert combine_certainty(0.7, 0.6) == 0.88  # expertise2go's tutorial on confidence


@pytest.mark.parametrize(
    ("numbers", "expected"), [((0.8, 0.9, 0.5), 0.4), ((-0.6, 0.5), -0.3), ((-0.6, 1, -0.5), 0), ((0.7,), 0.7)]
)
def test_a_rule_is_as_certain_as_its_weakest_premise_allows(numbers, expected):
    assert rule_certainty(*numbers) == expected


def combine_pair(a, b):
    if a * b < 0:
        return (a + b) / (1 - min(abs(a), abs(b)))
    return a + b - a * b if a + b > 0 else a + b + a * b


def test_certainty_factors_follow_mycins_pairwise_rule_in_any_order():
    for factors in np.random.default_rng(0).uniform(-1, 1, (20, 4)):
        assert [reduce(combine_pair, order) for order in permutations(factors)] == approx(
            [combine_certainty(*factors)] * 24
        )


@pytest.mark.parametrize(
    ("factors", "expected"),
    [([], 0), ([1, -0.99], 1), ([-1, 0.99, -1], -1), ([0.99] * 200 + [-1], -1), ([0.99, -0.99] * 200 + [0.5], 0.5)],
)
def test_only_a_typed_certainty_outweighs_everything(factors, expected):
    assert combine_certainty(*factors) == expected


def test_dempsters_rule_on_a_textbook_example():
    # The text at pop0726.github.io/aill, chapter 3, prints 0.247, but its own products give 0.224 / 0.928.
    frame = ["b1", "b2", "b3"]
    first, second = (Mass(dict(zip(frame, m, strict=True)), frame) for m in ([0.04, 0.08, 0.12], [0.25, 0.1, 0.05]))
    assert first.mass(frame) == 0.76
    assert first.conflict(second) == approx(0.072)
    assert first.combine(second).mass("b1") == approx(0.2413793)


@pytest.mark.parametrize("seed", range(5))
def test_combining_is_conditioning_random_sets_on_their_meeting(seed):
    rng = random.Random(seed)
    sources = [{subset: rng.random() / 4 for subset in rng.sample(SUBSETS[:-1], 4)} for _ in range(3)]
    draws = product(*([*source.items(), (FRAME, 1 - sum(source.values()))] for source in sources))
    outcomes = [(set(FRAME).intersection(*(s for s, _ in draw)), math.prod(p for _, p in draw)) for draw in draws]
    total = sum(p for met, p in outcomes if met)
    combined = reduce(Mass.combine, [Mass(source, rng.sample(FRAME, 4)) for source in sources])
    for subset in map(set, SUBSETS):
        assert combined.belief(subset) == approx(sum(p for met, p in outcomes if met and met <= subset) / total)
        assert combined.plausibility(subset) == approx(sum(p for met, p in outcomes if met & subset) / total)


def test_masses_on_single_hypotheses_combine_as_bayes_rule_does():
    combined = Mass({1: 0.5, 2: 0.5}, [1, 2]).combine(Mass({1: "3/5", 2: "2/5"}, [2, 1]))
    assert pickle.loads(pickle.dumps(combined)).masses == approx({(1,): 0.6, (2,): 0.4})


def test_a_conflict_that_is_nearly_total_leaves_what_both_allow():
    first, second = Mass({"a": 1 - 1e-12, "b": 1e-12}, FRAME), Mass({"c": 1 - 1e-12, "b": 1e-12}, FRAME)
    assert first.combine(second).masses == {("b",): 1}  # Zadeh's example


def test_total_conflict_is_refused_even_if_the_masses_are_rounded():
    first, second = Mass({"a": 0.1 + 0.7, "b": 0.2}, FRAME), Mass({"c": 1}, FRAME)
    assert first.conflict(second) == approx(1)
    with pytest.raises(bw.ImpossibleEvidenceError, match="total conflict"):
        first.combine(second)


def test_lines_cross_between_points_and_stay_level_beyond_them():
    cool = FuzzySet({30: 0, 10: 1})
    assert (HOT & cool).points == approx({10: 0, 20: 0, 70 / 3: 1 / 3, 30: 0})
    assert (HOT | cool)([-math.inf, 0, 70 / 3, 99]) == approx([1, 1, 1 / 3, 1])


@pytest.mark.parametrize("seed", range(8))
def test_fuzzy_sets_and_rules_agree_with_scikit_fuzzy(seed):
    rng, grid = np.random.default_rng(seed), np.linspace(-5, 5, 2001)
    corners = np.sort([rng.choice(grid[::20], 4, replace=False) for _ in range(4)])
    a, b, c, d = (FuzzySet(dict(zip(row, [0, 1, 1, 0], strict=True))) for row in corners)
    on_a, on_b, on_c, on_d = (skfuzzy.trapmf(grid, row) for row in corners)
    assert (a & b)(grid) == approx(skfuzzy.fuzzy_and(grid, on_a, grid, on_b)[1], abs=1e-9)
    assert (a | ~b)(grid) == approx(skfuzzy.fuzzy_or(grid, on_a, grid, skfuzzy.fuzzy_not(on_b))[1], abs=1e-9)

    x, y = corners[0, :2].mean() + 0.02, rng.uniform(-5, 5)
    a_x, b_y = skfuzzy.interp_membership(grid, on_a, x), skfuzzy.interp_membership(grid, on_b, y)
    expected = np.fmax(np.fmin(min(a_x, b_y), on_c), np.fmin(1 - a_x, on_d))
    conclusion = mamdani([({"x": a, "y": b}, c), ({"x": ~a}, d)], pd.Series({"x": x, "y": y}))
    assert conclusion.centroid() == approx(skfuzzy.defuzz(grid, expected, "centroid"), abs=1e-3)


def test_a_shoulder_counts_as_far_as_the_last_point():
    assert mamdani([({"Heat": HOT}, FAST), ({"Heat": ~HOT}, SLOW)], {"Heat": 99}).centroid() == approx(250 / 3)


def test_when_no_rule_fires_the_conclusion_is_empty_and_has_no_centroid():
    conclusion = mamdani([({"Heat": HOT}, FAST)], {"Heat": 20})
    assert conclusion(100) == 0
    with pytest.raises(bw.BayesworkError, match="no rule fired"):
        conclusion.centroid()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: combine_certainty(1, 0.5, -1), "contradict"),
        (lambda: combine_certainty(70, 60), "from -1 to 1, not 70"),
        (lambda: rule_certainty(0.5, math.nan), "A premise must be"),
        (lambda: Mass({"a": 0.6, "b": 0.5}, FRAME), "sum to 1.1"),
        (lambda: Mass({"a": -0.1}, FRAME), "from 0 to 1"),
        (lambda: Mass({(): 0.1}, FRAME), "empty set"),
        (lambda: Mass({("a", "b"): 0.1, ("b", "a"): 0.1}, FRAME), "twice"),
        (lambda: Mass({}, ["a", "a"]), "each hypothesis once"),
        (lambda: Mass({}, FRAME).belief("ab"), "'ab' is not in the frame"),
        (lambda: Mass({}, FRAME).combine(Mass({}, ["a"])), "frames differ"),
        (lambda: FuzzySet({1: 1}), "two or more"),
        (lambda: FuzzySet({1: 1, math.inf: 1}), "finite"),
        (lambda: FuzzySet({0: 10, 1: 20}), "membership of 0"),
        (lambda: mamdani([], {}), "no rules"),
        (lambda: mamdani([(HOT, FAST)], {}), "Rule 1"),
        (lambda: mamdani([({"Heat": HOT}, FAST)], {"Damp": 1}), "'Heat' is not among the inputs"),
        (lambda: mamdani([({"Heat": HOT}, FAST)], {"Heat": math.nan}), "input Heat holds a missing value"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(bw.BayesworkError, match=message):
        call()


def test_the_package_is_a_public_name():
    assert "uncertainty" in bw.__all__  # which loads it on first use
