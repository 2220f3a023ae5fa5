import gzip
import itertools
import json
import math
import random
import re
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import bayeswork as bw

FIXTURES = Path(__file__).parents[2] / "fixtures" / "networks"
PUMPS = ["pump.toml", "pump.bif", "pump.net", "pump.xdsl", "pump.xml", "pump-0.2.xml"]
PUMP = {
    "Power": (["on", "off"], [], [[0.9, 0.1]]),
    "Valve": (["open", "half", "shut"], [], [[0.5, 0.3, 0.2]]),
    "Flow": (["yes", "no"], ["Power", "Valve"], [[0.95, 0.05], [0.6, 0.4], *[[0, 1]] * 4]),
    "Alarm": (["ring", "quiet"], ["Flow"], [[0.1, 0.9], [0.8, 0.2]]),
}


@pytest.fixture
def load(tmp_path):
    def load_content(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return bw.load(tmp_path / name)

    return load_content


def edited(name, old, new):
    text = (FIXTURES / name).read_text(encoding="utf-8")
    assert old in text
    return text.replace(old, new, 1)


def assert_is_pump(net):
    assert net.variables == list(PUMP)
    for name, (states, parents, rows) in PUMP.items():
        assert (net.states(name), net.parents(name)) == (states, parents)
        np.testing.assert_allclose(net.table(name), rows, rtol=1e-14)


def xdsl(*nodes):
    return f"<smile><nodes>{''.join(nodes)}</nodes></smile>"


def xdsl_node(kind, name, size, **lists):
    states = "".join(f'<state id="s{number}"/>' for number in range(size))
    fields = "".join(f"<{tag}>{' '.join(map(str, values))}</{tag}>" for tag, values in lists.items())
    return f'<{kind} id="{name}">{states}{fields}</{kind}>'


@pytest.mark.parametrize("name", PUMPS)
def test_every_format_gives_the_same_network(name, load):
    data = (FIXTURES / name).read_bytes()
    assert_is_pump(bw.load(str(FIXTURES / name)))
    assert_is_pump(load(f"{name}.gz".upper(), gzip.compress(data)))
    assert_is_pump(load(name, b"\xef\xbb\xbf" + data.replace(b"\n", b" \r\n\r\n").rstrip()))


def test_a_file_of_format_1_opens():
    net = bw.load(FIXTURES / "format-1.toml")
    assert net.variables == ["Late for work", "天气", 7, "Age"]
    assert repr([net.states("Late for work"), net.states(7)]) == "[[True, False], [0, 1]]"
    late = 0.9 * (3 / 4 / 3 + 0.25 / 4) + 0.1 * (3 / 4 * 0.5 + 1 / 4)
    assert net.probability({"Late for work": True}) == pytest.approx(late)
    assert net.probability({"Age": "old"}) == pytest.approx(0.3)
    assert net.query("Age", {"Age": 60.5})["old"] == 1
    assert Fraction(net.nodes[2].table) == Fraction(3, 4)


def test_files_from_other_tools(corpora):
    expected = json.loads((corpora / "networks" / "expected.json").read_text(encoding="utf-8"))
    for name, marginals in expected.items():
        path = corpora / "networks" / name
        if path.suffix in (".dne", ".dsc", ".uai"):
            with pytest.raises(bw.FormatError, match="TOML, BIF, NET, XDSL and XMLBIF"):
                bw.load(path)
        elif name in ("genie_decision.xdsl", "agrum_oil_wildcatter.xml"):
            assert bw.load(path).solve().utility == pytest.approx(0 if "genie" in name else 22.5)
        elif "refuse" in marginals:
            with pytest.raises(bw.FormatError, match=r"line \d+: .*(temporal|continuous|missing rows)"):
                bw.load(path)
        else:
            flat = {(variable, state): p for variable, row in marginals.items() for state, p in row.items()}
            assert bw.load(path).marginals().to_dict() == pytest.approx(flat, abs=1e-6), name


@pytest.mark.parametrize("seed", range(10))
def test_noisy_max_is_the_earliest_of_independent_causes(seed, load):
    rng = np.random.default_rng(seed)
    size, parent_sizes = rng.integers(2, 5), rng.integers(2, 4, size=seed % 4)
    causes = [rng.dirichlet(np.ones(size), count) for count in parent_sizes]
    orders = [rng.permutation(count) for count in parent_sizes]
    leak = rng.dirichlet(np.ones(size))
    parents = [xdsl_node("cpt", f"P{n}", k, probabilities=[1 / k] * k) for n, k in enumerate(parent_sizes)]
    child = xdsl_node(
        "noisymax",
        "Y",
        size,
        parents=[f"P{number}" for number in range(len(parents))],
        strengths=itertools.chain(*orders),
        parameters=itertools.chain(*(rows[order].flat for rows, order in zip(causes, orders, strict=True)), leak),
    )
    expected = np.zeros((*parent_sizes, size))
    for given in np.ndindex(*parent_sizes):
        rows = [leak, *(rows[state] for rows, state in zip(causes, given, strict=True))]
        for effects in itertools.product(range(size), repeat=len(rows)):
            expected[*given, min(effects)] += math.prod(row[e] for row, e in zip(rows, effects, strict=True))
    np.testing.assert_allclose(load("a.xdsl", xdsl(*parents, child)).table("Y"), expected.reshape(-1, size))


def test_noisy_max_keeps_a_tiny_leak(load):
    cause = xdsl_node("cpt", "X", 2, probabilities=[0.5, 0.5])
    effect = xdsl_node("noisymax", "Y", 2, parents="X", parameters=[0.5, 0.5, 0, 1, 1e-20, 1])
    assert load("a.xdsl", xdsl(cause, effect)).table("Y").loc["s1", "s0"] == 1e-20


def test_deterministic_node(load):
    roots = xdsl_node("cpt", "A", 2, probabilities=[0.5, 0.5]), xdsl_node("cpt", "B", 2, probabilities=[0.5, 0.5])
    child = xdsl_node("deterministic", "C", 3, parents="AB", resultingstates=["s2", "s0", "s1", "s1"])
    table = load("a.xdsl", xdsl(*roots, child)).table("C")
    assert table.to_numpy().tolist() == [[0, 0, 1], [1, 0, 0], [0, 1, 0], [0, 1, 0]]


@pytest.mark.parametrize("states", [["very much", "none"], ["(0_1]", "(1_2]"], ["<5", "Asy/Patch"], ["是", "否"]])
def test_unquoted_bif_states(states, load):
    net = load(
        "a.bif",
        f"""variable A {{ type discrete [2] {{ {", ".join(states)} }}; }} variable B {{ type discrete [1] {{ b }}; }}
        probability (A) {{ table 0.25, 0.75; }} probability (B | A) {{ ({states[0]}) 1; ({states[1]}) 1; }}""",
    )
    assert net.query("A").to_dict() == dict(zip(states, [0.25, 0.75], strict=True))


@pytest.mark.parametrize(
    ("attributes", "states"),
    [
        ("subtype = boolean;", ["false", "true"]),
        ("subtype = number; state_values = (0 2.5);", ["0", "2.5"]),
        ("subtype = interval; state_values = (0 1 infinity);", ["0 - 1", "1 - infinity"]),
    ],
)
def test_hugin_class_with_unlabelled_states(attributes, states, load):
    node = f'node A {{ states = ("" ""); {attributes} }}'
    net = load("a.net", f"class C {{ inputs = (); {node} potential (A) {{ data = (1 3); }} }} % class C")
    assert net.query("A").to_dict() == dict(zip(states, [0.25, 0.75], strict=True))


def test_another_encoding_matters_only_in_names(load):
    assert_is_pump(load("a.net", edited("pump.net", "Mains", "Réseau").encode("latin-1")))
    assert "arrêt" in load("a.xdsl", edited("pump.xdsl", "off", "arrêt").encode("latin-1")).states("Power")
    for name, encoding in itertools.product(["pump.net", "pump.bif", "pump.toml"], ["latin-1", "utf-16"]):
        with pytest.raises(bw.FormatError, match="save the file as UTF-8"):
            load(name, edited(name, "off", "arrêt").encode(encoding))


@pytest.mark.parametrize(
    ("name", "old", "new", "line", "message"),
    [
        ("pump.bif", "default 0, 1;", "", 17, r"missing rows.*Power=on, Valve=shut"),
        ("pump.bif", "(on, half)", "(on, open)", 20, r"two rows for \(on, open\)"),
        ("pump.bif", "(on, half)", "(on, ajar)", 18, "'ajar' is not a state of Valve"),
        ("pump.bif", "(on, half)", "(on)", 18, "needs 2 states of parents"),
        ("pump.bif", "0.6, 0.4", "0.6, 0.4, 0", 18, "2 probabilities"),
        ("pump.bif", "0.6, 0.4", "0.6, nan", 18, "expected a number, not 'nan'"),
        ("pump.bif", "default 0, 1;", "default 0, 1; default 1, 0;", 19, "'default' twice"),
        ("pump.bif", "default 0, 1;", "table 0, 1;", 17, "both a whole table and single rows"),
        ("pump.bif", "default 0, 1;", "property function max;", 19, "'function'"),
        ("pump.bif", "default 0, 1;", "default 0, 1; property x", 20, "lacks its ';'"),
        ("pump.bif", ".95 .05;", ".95 .05", 21, "expected ';'"),
        ("pump.bif", "discrete[3]", "discrete[4]", 8, "declares 4 states, but lists 3"),
        ("pump.bif", "discrete[3]", "continuous", 8, "'continuous'"),
        ("pump.bif", "| Power,", "| Mains,", 17, "'Mains' is not a declared variable"),
        ("pump.bif", "probability ( Valve )", "probability ( Power )", 16, "Power has two tables"),
        ("pump.bif", "probability ( Power ) { default 0.9 0.1; }", "", 5, "Power has no table"),
        ("pump.bif", "variable Alarm", "variable Power", 14, "declared twice"),
        ("pump.bif", "variable Alarm", "utility Alarm", 14, "not 'utility'"),
        ("pump.bif", "*/", "", 11, "never closed"),
        ("pump.bif", 'network "pump"', "<BIF>", 2, "must end in .xml"),
        ("pump.net", "discrete node", "continuous node", 6, "'continuous'"),
        ("pump.net", "discrete node", "continuous node", 6, "'continuous'"),
        ("pump.net", "node Alarm", "utility Alarm", 24, "Alarm has 4 numbers, but needs 2"),
        ("pump.net", "(Alarm | Flow)", "(Alarm Flow)", 24, "Markov network"),
        ("pump.net", "data = ( 90 10 );", "", 14, "has no data"),
        ("pump.net", "90 10", "9_0 10", 14, "expected a number"),
        ("pump.net", "90 10", "90 10 5", 14, "has 3 numbers, but needs 2"),
        ("pump.net", "90 10", "(90 10", 14, "parentheses"),
        ("pump.net", "90 10", "(" * 100 + "90 10" + ")" * 100, 14, "nested more than 64"),
        ("pump.net", "experience", "data", 22, "given twice"),
        ("pump.net", "experience", "model_data", 22, "expression"),
        ("pump.net", '"Mains";', '"Mains"', 5, "lacks its ';'"),
        ("pump.xdsl", "<nodes>", '<nodes><decision id="D"/>', 3, "D has no states"),
        ("pump.xdsl", "<nodes>", '<nodes><equation id="E"/>', 3, "continuous"),
        ("pump.xdsl", "<nodes>", '<nodes><noisyadder id="N"/>', 3, "<noisyadder>"),
        ("pump.xdsl", 'id="Flow"', 'id="Flow" dynamic="plate"', 10, "temporal"),
        ("pump.xdsl", "</nodes>", '</nodes><dynamic><cpt id="Flow"/></dynamic>', 21, "temporal"),
        ("pump.xdsl", "<strengths>1 0</strengths>", "<weights>1 0</weights>", 18, "does not read <weights>"),
        ("pump.xdsl", "<strengths>1 0", "<strengths>1 1", 15, "strengths"),
        ("pump.xdsl", "0 1 0.1 0.9", "-0.1 1.1 0.1 0.9", 15, "must be probabilities"),
        ("pump.xdsl", "<genie", '<genie app="aGrUM 3.3.1"', 22, "out of order"),
        ("pump.xdsl", "ISO-8859-1", "GB2312", 1, "encoding"),
        ("pump.xdsl", "</cpt>", "</cbt>", 4, "mismatched tag"),
        ("pump.xdsl", "<extensions>", "<a>" * 100, 22, "nested more than 64"),
        ("pump.xml", 'TYPE="nature"', 'TYPE="utility"', 14, "Flow has a utility among its parents"),
        ("pump.xml", "<TABLE>0.9 0.1</TABLE>", "", 12, "Power has 0 numbers"),
        ("pump.xml", "<!ELEMENT BIF (NETWORK)*>", '<!ENTITY a "aaaa">', 3, "entities are not expanded"),
        ("pump.xml", "<!ELEMENT BIF (NETWORK)*>", '<!ENTITY a SYSTEM "pump.bif">', 3, "entities are not expanded"),
        ("pump.toml", "table = 0.9", "table = 0,9", 3, "not valid TOML"),
        ("pump.toml", "table = 0.9", "table" + ".a" * 100 + " = 1", 3, "nested more than 64"),
        ("pump.toml", "0.9", "[" * 100 + "]" * 100, None, "nested more than 64"),
        ("pump.toml", "0.9", "[" * 5000 + "]" * 5000, None, "nested more than 64"),
        ("pump.toml", "0.9", "9" * 400, None, "too many digits"),
        ("pump.toml", "0.9", "9" * 5000, None, "too many digits"),
        ("pump.toml", "[nodes.Power]", "format = 4\nnew = 1\n[nodes.Power]", None, "format 4, which is newer"),
        ("pump.toml", "[nodes.Power]", "format = true\n[nodes.Power]", None, "whole number"),
        ("pump.toml", "[nodes.Power]", "[node.Power]", None, "'node' is not a key"),
        ("pump.toml", "[nodes.Power]", "[nodes]", None, "section of its own"),
        ("pump.toml", "parents", "parent", None, "'parent' is not a key of node Flow"),
        ("pump.toml", 'parents = ["Flow"]', "", None, "lists no parents"),
        ("pump.toml", '["on", "off"]', "{on = 1, off = 2}", None, "must be a list"),
        ("pump.toml", "table = 0.9", 'table = 0.9\nname = "Mains"', None, "name only marks a number"),
        ("pump.toml", '["on", "half", 0.6]', '["on", "open", 0.6]', None, "two rows for on, open"),
        ("pump.toml", '["on", "half", 0.6]', '["on", "half", [0.6]]', None, "each row of Flow"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals_name_the_cause_and_line(name, old, new, line, message, load):
    with pytest.raises(bw.FormatError, match=message) as refusal:
        load(name, edited(name, old, new))
    assert (Path(refusal.value.path).name, refusal.value.line) == (name, line)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("pump.bif", "0.6, 0.4", "0.6, 0.3", "Flow given Power=on, Valve=half sums to 0.9"),
        ("pump.net", "90 10", "0 0", "Power sums to 0"),
        ("pump.net", "90 10", "-90 -10", "not a probability"),
        ("pump.toml", '["on", "half", 0.6],', "", "no row for Flow given Power=on, Valve=half"),
    ],
)
def test_invalid_tables_are_model_errors(name, old, new, message, load):
    with pytest.raises(bw.ModelError, match=f"{name}: .*{message}"):
        load(name, edited(name, old, new))


@pytest.mark.parametrize("name", PUMPS)
def test_a_file_cut_short_is_refused_or_valid(name, load):
    data = (FIXTURES / name).read_bytes().rstrip()
    for end in range(len(data)):
        try:
            net = load(name, data[:end])
        except (bw.FormatError, bw.ModelError):
            continue
        # Only TOML can end early and still be a network: the same one, up to where it was cut.
        assert name == "pump.toml"
        assert net.variables == list(PUMP)[: len(net.variables)]


@pytest.mark.parametrize("name", PUMPS)
def test_a_changed_token_is_refused_or_valid(name, load):
    rng = random.Random(name)
    tokens = re.findall(r"[\w.]+|\s+|.", (FIXTURES / name).read_text(encoding="utf-8"))
    strangers = ["", "-1", "1e999", "1e308", "nan", "9" * 30, "\\", "\0", "²", "[]", "{}", '""', "true", "2020-01-01"]
    outcomes = set()
    for _ in range(600):
        at = rng.randrange(len(tokens))
        text = "".join([*tokens[:at], rng.choice(rng.choice([tokens, strangers])), *tokens[at + 1 :]])
        try:
            net = load(name, text)
        except (bw.FormatError, bw.ModelError):
            outcomes.add("refused")
        else:
            outcomes.add("loaded")
            if all(node.table is not None for node in net.nodes):
                assert net.marginals().sum() == pytest.approx(len(net.variables))
    assert outcomes == {"refused", "loaded"}


def test_damaged_gzip(load):
    data = gzip.compress((FIXTURES / "pump.bif").read_bytes())
    for damaged in (data[:-9], data[1:], data[:30] + bytes(20) + data[50:]):
        with pytest.raises(bw.FormatError, match="gzip"):
            load("a.bif.gz", damaged)


def test_size_is_limited_after_decompression(load):
    with pytest.raises(bw.FormatError, match="limit of 100 MB"):
        load("a.bif.gz", gzip.compress(b" " * 10_000_000, 1) * 100)


@pytest.mark.parametrize(("n_parents", "n_children"), [(40, 1), (22, 30)])
def test_tables_too_large_to_expand(n_parents, n_children, load):
    parents, children = [f"P{n}" for n in range(n_parents)], [f"C{n}" for n in range(n_children)]
    parameters = [0.5, 0.5, 0, 1] * n_parents + [0, 1]
    noisy = xdsl(
        *(xdsl_node("cpt", name, 2, probabilities=[0.5, 0.5]) for name in parents),
        *(xdsl_node("noisymax", name, 2, parents=parents, parameters=parameters) for name in children),
    )
    defaults = "".join(
        f"variable {name} {{ type discrete [2] {{a, b}}; }} "
        f"probability ({name} {' '.join(parents if name in children else [])}) {{ default 0.5 0.5; }}"
        for name in parents + children
    )
    for name, text in {"a.xdsl": noisy, "a.bif": defaults}.items():
        with pytest.raises(bw.TooLargeError, match="50,000,000"):
            load(name, text)
