import re
import runpy
from contextlib import chdir, redirect_stdout
from functools import cache
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import pytest
from pandas.testing import assert_frame_equal

import bayeswork as bw

FOLDER = Path(__file__).parent.parent / "recipes"
RECIPES = sorted(FOLDER.glob("*.py"))

# What the lectures print, or what follows by hand from the model's tables, as the recipe's own working must show it.
ANSWERS = {
    "bayesian_search": ["p = 0.0835", "is 0.0266", "gives 0.0266"],
    "burglary": ["0.005130", "0.3736"],
    "candy_bowls": ["0.625", "bowl one 0.6"],
    "car": ["0.8006", "probability 0.55", "0.529"],
    "cluster_trees": ["0.36 + 0.18 0.54"],
    "counting_parameters": ["27 in all, against 2047", "15 in all, against 127"],
    "craig": ["0.546"],
    "d_separation": ["Of these 7 independences, 2 hold"],  # as networkx finds
    "disease_test": ["0.01943", "0.282"],
    "envelopes": ["1/4 ÷ 5/12 3/5"],
    "expected_utility": ["16.5", "Choose Queen", "choose Bloor"],
    "federalist": ["give him 12; the weakest is No. 55"],
    "fire_alarm": ["0.8465", "0.6084", "0.0287"],
    "flu_headache": ["1/80 ÷ 1/10 1/8"],
    "graphical_model_forms": ["Z = 1 for the field, Z = 1 for the graph"],
    "infection": ["0.02452"],
    "late_lecturer": ["0.17"],
    "mary_late": ["P(Train=late | Mary=late, Bus=late) = 0.33"],
    "office": ["0.84645", "0.8569", "0.2336"],
    "play_tennis": ["0.04394", "0.9533"],
    "probability_rules": ["27 atomic events", "0.048 + 0.159 + 0.07 = 0.277"],
    "sampling": ["= 0.5579"],
    "segmentation": ["gives 南京市 / 长江大桥", "P(长江大桥 | 南京市) 5 3"],
    "six_node_query": ["0.003888 ÷ 0.015552 0.25"],
    "six_samples": ["2/27", "4/27"],
    "smoking": ["0.6460"],
    "smoothing": ["4/9 × 5/8 = 5/18", "140/167"],
    "spam": ["= 0.9901"],
    "sprinkler": ["0.3994", "1.3201", "0.4581", "0.7079, which is the answer"],
    "student": ["Product: 0.00063"],
    "topic_models": ["at most 0.000000"],
    "traffic": ["0.747", "0.866", "0.26"],
    "triples": ["P(Traffic=yes) = 0.5", "P(Traffic=yes | LowPressure=yes) = 1"],
    "variable_ordering": ["13 parameters against 10", "15 parameters against 11"],
    "villa_dog": ["0.0005753"],
    "weather_factors": ["P(cold, Weather) sums to 0.5", "P(Weather | Temperature) sums to 2"],
    "zoo_pandas": ["0.12 ÷ 0.48 0.25"],
}
FIRST_OF_A_TOPIC = re.findall(r"^\|[^|]+\| \[(\w+)\]", (FOLDER / "README.md").read_text(encoding="utf-8"), re.MULTILINE)
EXAMPLES = {"counting_parameters": "seven-node-dag", "sampling": "learning-and-sampling"}


@cache
def run(name):
    """The recipe's variables and what it printed."""
    with TemporaryDirectory() as folder, chdir(folder), patch("sys.argv", [name]), redirect_stdout(StringIO()) as out:
        variables = runpy.run_path(str(FOLDER / f"{name}.py"), run_name="__main__")
        assert list(Path().iterdir()) == []
    return variables, out.getvalue()


@pytest.mark.parametrize("name", [recipe.stem for recipe in RECIPES])
def test_recipe_shows_the_answer_and_compares_itself_with_the_lecture(name):
    _, printed = run(name)
    assert re.search("slide|lecture", printed)
    assert "mismatch" not in printed
    own_working = " ".join(re.sub(r"^Against the lecture.*(\n*  .*)*", "", printed, flags=re.MULTILINE).split())
    assert [answer for answer in ANSWERS[name] if answer not in own_working] == []


@pytest.mark.parametrize("name", FIRST_OF_A_TOPIC)
def test_the_first_recipe_of_a_topic_builds_the_datasets_model(name):
    variables, _ = run(name)
    example = bw.example(EXAMPLES.get(name, name.replace("_", "-")))
    if "data" in variables:
        assert variables["data"].to_dict("list") == example.data.astype(str).map(str.lower).to_dict("list")
        return
    built, stored = variables["net"], example.network
    assert "bw.Network(" in (FOLDER / f"{name}.py").read_text(encoding="utf-8")
    chance = [node for node in built.nodes if type(node) is bw.Node]
    assert {node.name for node in built.nodes if type(node) is not bw.Utility} == set(stored.variables)
    for node in chance:
        assert (list(node.states), list(node.parents)) == (stored.states(node.name), stored.parents(node.name))
        if node.table is not None:
            assert_frame_equal(built.table(node.name), stored.table(node.name), atol=1e-12, rtol=0)


def test_the_index_lists_every_recipe():
    listed = re.findall(r"\((\w+\.py)\)", (FOLDER / "README.md").read_text(encoding="utf-8"))
    assert sorted(listed) == [recipe.name for recipe in RECIPES]


def test_every_example_has_a_recipe_that_uses_public_names_only():
    source = "".join(recipe.read_text(encoding="utf-8") for recipe in RECIPES)
    stems = {recipe.stem.replace("_", "-") for recipe in RECIPES}
    assert [name for name in bw.examples() if name not in stems and f'"{name}"' not in source] == []
    assert not re.search(r"from bayeswork|import bayeswork\.|\._\w", source)
