import re
import runpy
import subprocess
import sys
from contextlib import chdir, redirect_stdout
from functools import cache
from io import BytesIO, TextIOWrapper
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import pytest
from pandas.testing import assert_frame_equal
from rich.cells import cell_len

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
    "crf": ["Z = 72", "48 ÷ Z = 0.6667", "The most probable cut: 南京市 / 长江大桥"],
    "d_separation": ["Of these 7 independences, 2 hold"],  # as networkx finds
    "denoising": ["1,536 variables"],
    "disease_test": ["0.01943", "0.282"],
    "envelopes": ["1/4 ÷ 5/12 3/5"],
    "expected_utility": ["16.5", "Choose Queen", "choose Bloor"],
    "federalist": ["give him 12; the weakest is No. 55"],
    "fire_alarm": ["0.8465", "0.6084", "0.0287"],
    "flu_headache": ["1/80 ÷ 1/10 = 1/8"],
    "graphical_model_forms": ["Z = 1 for the field, Z = 1 for the graph"],
    "hidden_markov": ["0.8834", "P(path, findings) = 0.06804"],  # 621/703, and 0.45 × 0.7 × 0.9 × 0.3 × 0.8
    "infection": ["0.02452"],
    "kalman_and_particles": ["4 ÷ (4 + 4) = 0.5", "mean of 3.128"],  # 147/47
    "late_lecturer": ["0.17"],
    "learning_a_graph": ["Cold → Sneezing", "Left open: HayFever – Season, Season – Cold."],
    "markov_field": ["Z = 276", "54 ÷ Z = 0.1957"],  # Z = (2 + 1) × (36 × 1 + 28 × 2)
    "mary_late": ["P(Train=late | Mary=late, Bus=late) = 0.33"],
    "office": ["0.84645", "0.8569", "0.2336"],
    "play_tennis": ["0.04394", "0.9533"],
    "probability_rules": ["27 atomic events", "0.048 + 0.159 + 0.07 = 0.277"],
    "repeated_trials": ["0.5059", "E[p | Heads=2] = 0.6518"],  # 0.128 / 0.253, and 0.5 + 0.3 × that
    "sampling": ["= 0.5579"],
    "segmentation": ["gives 南京市 / 长江大桥", "P(长江大桥 | 南京市) 5 3"],
    "six_node_query": ["0.003888 ÷ 0.015552 0.25"],
    "six_samples": ["2/27", "4/27"],
    "smoking": ["0.6460"],
    "smoothing": ["4/9 × 5/8 = 5/18", "140/167"],
    "spam": ["= 0.9901"],
    "sprinkler": ["0.3994", "1.3201", "0.4581", "0.7079, which is the answer"],
    "student": ["Product: 0.00063"],
    "three_calculi": ["is 0.5966", "÷ (1 - 0.2) = 0.7", "belief 0.375 and plausibility 0.75"],
    "topic_models": ["at most 0.000000"],
    "traffic": ["0.747", "0.866", "0.26"],
    "triples": ["P(Traffic=yes) = 0.5", "P(Traffic=yes | LowPressure=yes) = 1"],
    "variable_ordering": ["13 parameters against 10", "15 parameters against 11"],
    "villa_dog": ["÷ 0.4286 = 0.0005753"],
    "weather_factors": ["P(cold, Weather) sums to 0.5", "P(Weather | Temperature) sums to 2"],
    "zoo_pandas": ["0.12 ÷ 0.48 0.25"],
}
FIRST_OF_A_TOPIC = re.findall(r"^\|[^|]+\| \[(\w+)\]", (FOLDER / "README.md").read_text(encoding="utf-8"), re.MULTILINE)
WITHOUT_DATASET = {"hidden_markov", "three_calculi"}
ROWS_WITHOUT_LIBRARY = {"crf": 1, "segmentation": 1, "spam": 1, "three_calculi": 3}
EXAMPLES = {"counting_parameters": "seven-node-dag", "sampling": "learning-and-sampling"}


@cache
def run(name):
    """The recipe's variables and what it printed."""
    out = TextIOWrapper(BytesIO(), "cp1252", newline="\n", write_through=True)  # as Windows opens redirected output
    with TemporaryDirectory() as folder, chdir(folder), patch("sys.argv", [name]), redirect_stdout(out):
        variables = runpy.run_path(str(FOLDER / f"{name}.py"), run_name="__main__")
        assert list(Path().iterdir()) == []
    return variables, out.buffer.getvalue().decode()


@pytest.mark.parametrize("name", [recipe.stem for recipe in RECIPES])
def test_recipe_shows_the_answer_and_compares_itself_with_the_lecture(name):
    _, printed = run(name)
    assert re.search("slide|lecture", printed)
    assert "mismatch" not in printed
    own_working = " ".join(printed.rpartition("\n\nquestion  ")[0].split())
    assert [answer for answer in ANSWERS[name] if answer not in own_working] == []


def read_closing_table(printed):
    """Return the last paragraph's rows as dicts of text, leaving out the lines that only continue a question."""
    padded = re.sub("[\u4e00-\u9fff]", r"\g<0>_", printed)  # a Chinese character is two columns wide
    heading, rule, *lines = padded.rpartition("\n\n")[2].splitlines()
    spans = [slice(*column.span()) for column in re.finditer("─+", rule)]
    return [{heading[span].strip(): line[span].strip() for span in spans} for line in lines if line[0] != " "]


@pytest.mark.parametrize("name", [recipe.stem for recipe in RECIPES])
def test_recipe_ends_with_a_table_in_which_a_named_library_agrees(name):
    _, printed = run(name)
    rows = read_closing_table(printed)
    assert 2 <= len(rows) <= 8
    assert max(map(cell_len, printed.rpartition("\n\n")[2].splitlines())) <= 120
    without_method = 0
    for row in rows:
        assert row["question"] and row["slide"]
        assert row.get("model") != "default"
        [library] = filter(None, [row.get("pgmpy"), row.get("scikit-learn")])
        assert library in (row["bayeswork"], "no such method")
        without_method += library == "no such method"
    assert without_method == ROWS_WITHOUT_LIBRARY.get(name, 0)


@pytest.mark.parametrize(
    ("name", "library", "answer"), [("burglary", "pgmpy", "0.005130"), ("play_tennis", "scikit-learn", "0.953303")]
)
def test_a_model_built_in_the_plain_library_gives_our_answer_quietly(name, library, answer):
    # A library warns on its first import, so this needs a new process.
    command = [sys.executable, FOLDER / f"{name}.py"]
    process = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    assert process.stderr == ""
    answers = re.findall(r"Built in (.+): +(\S+)", process.stdout)
    assert answers == [("bayeswork", answer), (f"plain {library}", answer)]


@pytest.mark.parametrize("name", sorted({*FIRST_OF_A_TOPIC, "burglary"} - WITHOUT_DATASET))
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


def test_both_approximations_remove_most_of_the_noise():
    variables, _ = run("denoising")
    noise, *left = [(p != variables["clean"]).sum() for p in [variables["noisy"], *variables["restored"].values()]]
    assert max(left) < noise / 4


def test_the_index_lists_every_recipe():
    listed = re.findall(r"\((\w+\.py)\)", (FOLDER / "README.md").read_text(encoding="utf-8"))
    assert sorted(listed) == [recipe.name for recipe in RECIPES]


def test_every_example_has_a_recipe_that_uses_public_names_only():
    source = "".join(recipe.read_text(encoding="utf-8") for recipe in RECIPES)
    stems = {recipe.stem.replace("_", "-") for recipe in RECIPES}
    assert [name for name in bw.examples() if name not in stems and f'"{name}"' not in source] == []
    assert not re.search(r"from bayeswork(?!\.uncertainty import)|import bayeswork\.|\._\w", source)


def test_compare_names_the_model_and_the_library_of_each_row():
    questions = {"Score of T?": "score-t", "Which class?": "decision", "Is y false?": "query"}
    table = bw.example("six-samples").compare(questions, models={"default": "network"})
    assert str(table).splitlines() == [
        "",
        "question      model    slide           bayeswork  pgmpy  scikit-learn",
        "────────────  ───────  ──────────────  ─────────  ─────  ────────────",
        "Score of T?   naive    2/27 = 0.07407  0.07407           0.07407",
        "Which class?  naive    F               F                 F",
        "Is y false?   network  1/2 = 0.5       0.5        0.5",
    ]
    assert table.rows[0]["scikit-learn"] == pytest.approx(2 / 27, rel=1e-12)


@pytest.mark.parametrize(
    ("name", "entry", "cells"),
    [
        ("traffic", "p-not-l", ["0.886", "0.866", "0.866", "slide is wrong"]),
        ("burglary", "p-m", ["0.01173604", "0.01173634", "0.01173634", "slide rounded early"]),
        ("burglary", "j-indep-m", ["no", "no", "no"]),
        ("car", "plugs-ok", ["0.45", "0.4503", "0.4503", "stand-in model"]),
        ("flu-headache", "flu-given-headache", ["asked, no answer", "0.125", "0.125"]),
        ("flu-headache", {"ask": "P(Headache=yes)"}, ["not given", "0.1", "0.1"]),
        ("eleven-variables", "parameters", ["27", "27", "no answer"]),
        ("eleven-variables", {"claim": "parameters", "pgmpy": 28, "note": "mine"}, ["27", "27", "28", "mine"]),
    ],
)
def test_compare_says_in_words_how_the_slide_stands(name, entry, cells):
    [row] = read_closing_table(f"\n{bw.example(name).compare({'Well?': entry})}")
    assert list(row.values()) == ["Well?", *cells]
    assert list(row)[:4] == ["question", "slide", "bayeswork", "pgmpy"]


@pytest.mark.parametrize(
    ("ask", "library", "expected"),
    [
        ("P(Play=yes)", "scikit-learn", 9 / 14),
        ("count(Play=yes)", "pgmpy", 9),
        ("P(Outlook=sunny or Outlook=rain | Play=yes)", "pgmpy", 5 / 9),
    ],
)
def test_compare_credits_the_library_that_answered_for_a_classifier(ask, library, expected):
    [row] = bw.example("play-tennis").compare({"Well?": {"ask": ask}}).rows
    assert row.keys() & {"pgmpy", "scikit-learn"} == {library}
    assert row[library] == pytest.approx(expected)


def test_compare_wraps_a_long_question_and_joins_tables():
    question = " ".join(["How often are you late?"] * 10)
    table = bw.example("traffic").compare({question: "p-l"}) + bw.example("candy-bowls").compare({"Fruit?": "fruit"})
    assert [row["slide"] for row in table.rows] == ["0.134", "0.625"]
    assert max(map(len, str(table).splitlines())) <= 120
    assert str(table).count("late?") == 10


@pytest.mark.parametrize(
    ("entry", "models", "message"),
    [
        ("p-late", None, "a claim of traffic"),
        ({"sklearn": 1}, None, "a key of a row"),
        ({"ask": "P(Late=yes)", "model": "other"}, None, "a model"),
        ("p-l", {"other": "words"}, "a model of traffic"),
    ],
)
def test_compare_refuses_an_unknown_name(entry, models, message):
    with pytest.raises(bw.UnknownNameError, match=message):
        bw.example("traffic").compare({"Well?": entry}, models)
