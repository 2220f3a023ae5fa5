import re
import runpy
import sys
from pathlib import Path

import pytest

import bayeswork as bw

FOLDER = Path(__file__).parent.parent / "recipes"
RECIPES = sorted(FOLDER.glob("*.py"))

# What the lectures print or imply, as the recipe's own working must show it.
ANSWERS = {
    "burglary": ["0.005130", "0.3736"],
    "candy_bowls": ["0.625", "bowl one 0.6"],
    "disease_test": ["0.01943", "0.282"],
    "expected_utility": ["= 16.5", "Choose Queen", "choose Bloor"],
    "fire_alarm": ["0.8465", "0.6084", "0.0287"],
    "graphical_model_forms": ["Z = 1 for the field, Z = 1 for the graph"],
    "office": ["0.84645", "0.8569", "0.2336"],
    "play_tennis": ["0.04394", "0.9533"],
    "six_samples": ["2/27", "4/27"],
    "sprinkler": ["0.3994", "1.3201", "0.4581", "0.7079, which is the answer"],
    "student": ["Product: 0.00063"],
    "traffic": ["0.747", "0.866", "0.26"],
    "variable_ordering": ["13 parameters against 10", "15 parameters against 11"],
}


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda path: path.stem)
def test_recipe_runs_and_compares_itself_with_the_lecture(recipe, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [str(recipe)])
    runpy.run_path(str(recipe), run_name="__main__")
    printed = capsys.readouterr().out
    assert re.search("slide|lecture", printed)
    assert "mismatch" not in printed
    assert [answer for answer in ANSWERS.get(recipe.stem, []) if answer not in printed] == []
    assert list(tmp_path.iterdir()) == []


def test_the_index_lists_every_recipe():
    listed = re.findall(r"\((\w+\.py)\)", (FOLDER / "README.md").read_text(encoding="utf-8"))
    assert sorted(listed) == [recipe.name for recipe in RECIPES]


def test_every_example_has_a_recipe_that_uses_public_names_only():
    source = "".join(recipe.read_text(encoding="utf-8") for recipe in RECIPES)
    stems = {recipe.stem.replace("_", "-") for recipe in RECIPES}
    assert [name for name in bw.examples() if name not in stems and f'"{name}"' not in source] == []
    assert not re.search(r"from bayeswork|import bayeswork\.|\._\w", source)
