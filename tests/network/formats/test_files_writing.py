import os
import stat
import warnings
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from brute_force import mass, random_nodes, worlds

import bayeswork as bw
from bayeswork.core import files

FIXTURES = Path(__file__).parents[2] / "fixtures" / "networks"
FOREIGN = [".bif", ".net", ".xdsl"]
COIN = bw.Network([bw.Node("Coin", ["heads", "tails"], 0.5)])
AWKWARD = ["a b", " a", "a,b", 'say "no"', "back\\slash", "end\\", "two\\\\", "<&'>", "100%", "// x", "/* x", "(1, 2]"]
AWKWARD += ["a;}", "a|b", "x=1", "line\nbreak", "tab\t", "\x7f", "晴", "😀", "a\xa0b", "0.5", "a.b", "table", "node"]


def reopened(net, path):
    net.save(path)
    return bw.load(path)


def described(net):
    """As text, so that 1, True and "1" differ."""
    return repr([(node.name, node.states, node.parents, node.cuts) for node in net.nodes])


def ascii_nodes(seed):
    """Random nodes whose names the peers can read."""
    plain = {"晴": "sun", "阴": "cloud", "雨": "rain"}

    def renamed(states):
        return tuple(plain.get(state, state) for state in states)

    return [
        bw.Node(
            node.name,
            renamed(node.states),
            {renamed(given): row for given, row in node.table.items()} if node.parents else node.table,
            node.parents,
        )
        for node in random_nodes(seed, size=5)
    ]


@pytest.mark.parametrize("seed", range(15))
def test_toml_is_lossless(seed, tmp_path):
    net = bw.Network(random_nodes(seed))
    again = reopened(net, tmp_path / "a.toml")
    assert described(again) == described(net)
    assert all(again.table(name).equals(net.table(name)) for name in net.variables)


def test_toml_text(tmp_path):
    net = bw.Network(
        [
            bw.Node("晚 点", [True, False], {1: Fraction(1, 3), "1": [1e-30, 1]}, parents=[7]),
            bw.Node(7, [1, "1"], [0.1, 0.9]),
            bw.Node("bare", ["low", "high"], parents=[7], cuts=[2.5]),
            bw.Node("stateless"),
        ]
    )
    assert described(reopened(net, tmp_path / "a.toml")) == described(net)
    expected = """format = 3

[nodes."晚 点"]
states = [true, false]
parents = [7]
table = [
    [1, "1/3", "2/3"],
    ["1", 1e-30, 1.0],
]

[nodes.7]
name = 7
states = [1, "1"]
table = [0.1, 0.9]

[nodes.bare]
states = ["low", "high"]
cuts = [2.5]
parents = [7]

[nodes.stateless]
"""
    assert (tmp_path / "a.toml").read_bytes().decode() == expected
    bw.load(tmp_path / "a.toml").save(tmp_path / "b.toml")
    assert (tmp_path / "b.toml").read_bytes().decode() == expected


@pytest.mark.parametrize("suffix", [*FOREIGN, ".BIF.gz"])
@pytest.mark.parametrize("seed", range(4))
def test_other_formats_keep_every_probability(seed, suffix, tmp_path):
    net = bw.Network([*random_nodes(seed), bw.Node("Rare", ["a", "b"], [1.234567890123e-300, 1], cuts=[0.1])])
    again = reopened(net, tmp_path / f"a{suffix}")
    assert sorted(again.variables) == sorted(net.variables)
    assert again.probability({"Rare": "a"}) == pytest.approx(1.234567890123e-300, rel=1e-12, abs=0)
    for name in net.variables:
        assert again.states(name) == [str(state) for state in net.states(name)]
        assert again.parents(name) == net.parents(name)
        assert np.array_equal(again.table(name), net.table(name))


@pytest.mark.parametrize("suffix", [".toml", *FOREIGN])
@pytest.mark.parametrize("text", AWKWARD)
def test_a_name_is_kept_or_refused(text, suffix, tmp_path):
    for name, state in [(text, "a"), ("A", text)]:
        child = bw.Node("B", ["x", "y"], {state: 0.1, "z": 0.2}, parents=[name])
        net, path = bw.Network([bw.Node(name, [state, "z"], 0.3), child]), tmp_path / f"a{suffix}"
        path.unlink(missing_ok=True)
        try:
            net.save(path)
        except bw.FormatError as error:
            assert suffix != ".toml" and "as TOML" in str(error) and repr(text) in str(error)
            assert not path.exists()
        else:
            assert described(bw.load(path)) == described(net)


@pytest.mark.parametrize("suffix", FOREIGN)
def test_what_only_toml_holds(suffix, tmp_path):
    for node in [bw.Node("A", ["a", "b"]), bw.Node("A", [1, "1"], 0.5), bw.Node("A", ["a\nb", "c"], 0.5)]:
        with pytest.raises(bw.FormatError, match=r"cannot hold .* as TOML"):
            bw.Network([node]).save(tmp_path / f"a{suffix}")


def test_xdsl_lists_parents_first(tmp_path):
    net = reopened(bw.Network(random_nodes(3, size=12)), tmp_path / "a.xdsl")
    assert all(net.variables.index(parent) < net.variables.index(child) for parent, child in net.edges)


@pytest.mark.parametrize("suffix", [".bif", ".net"])
@pytest.mark.parametrize("seed", range(5))
def test_pyagrum_reads_ours(seed, suffix, tmp_path):
    with warnings.catch_warnings(action="ignore"):
        gum = pytest.importorskip("pyagrum")
    nodes = [*ascii_nodes(seed), bw.Node("Binned", ["a", "b"], [1e-12, 1.0], cuts=[-1.5])]
    bw.Network(nodes).save(tmp_path / f"a{suffix}")
    inference, joint = gum.LazyPropagation(gum.loadBN(str(tmp_path / f"a{suffix}"))), worlds(nodes)
    for node in nodes:
        expected = [mass(joint, {node.name: state}) for state in node.states]
        assert inference.posterior(node.name).tolist() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_pgmpy_reads_our_xdsl(seed, tmp_path):
    with warnings.catch_warnings(action="ignore"):
        from pgmpy.readwrite import XDSLReader
    nodes = random_nodes(seed)
    bw.Network(nodes).save(tmp_path / "a.xdsl")
    model = XDSLReader(str(tmp_path / "a.xdsl")).get_model()
    for world, probability in worlds(nodes)[::23]:
        texts = {name: str(state) for name, state in world.items()}
        entries = [cpd.get_value(**{name: texts[name] for name in cpd.variables}) for cpd in model.get_cpds()]
        assert np.prod(entries) == pytest.approx(probability, rel=1e-12)


def test_rows_near_1_are_rescaled_for_other_tools(tmp_path):
    bw.Network([bw.Node("A", ["a", "b"], [0.4996, 0.4996])]).save(tmp_path / "a.bif")
    assert "table 0.5, 0.5;" in (tmp_path / "a.bif").read_text()


def test_what_could_not_be_opened_is_not_saved(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 20)
    with pytest.raises(bw.FormatError, match="limit"):
        COIN.save(tmp_path / "a.toml.gz")
    assert not list(tmp_path.iterdir())


def test_text_that_is_not_unicode(tmp_path):
    with pytest.raises(bw.FormatError, match="UTF-8"):
        bw.Network([bw.Node("\udce9", ["a"], [1])]).save(tmp_path / "a.toml")


def test_saving_keeps_links_and_permissions(tmp_path):
    real, link, plain = tmp_path / "real.toml", tmp_path / "link.toml", tmp_path / "plain"
    real.write_text("old")
    real.chmod(0o640)
    link.symlink_to(real)
    COIN.save(link)
    assert link.is_symlink() and bw.load(real).variables == ["Coin"]
    assert stat.S_IMODE(real.stat().st_mode) == 0o640
    plain.touch()
    COIN.save(tmp_path / "new.toml")
    assert (tmp_path / "new.toml").stat().st_mode == plain.stat().st_mode
    assert len(list(tmp_path.iterdir())) == 4


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def disk_full(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "a.toml"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="No space") as failure:
        COIN.save(path)
    assert failure.value.filename == str(path)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


def test_convert(cli, tmp_path):
    assert cli("convert", FIXTURES / "pump.net", tmp_path / "a.xdsl") == (0, "", "")
    assert bw.load(tmp_path / "a.xdsl").probability({"Flow": "yes"}) == pytest.approx(0.9 * (0.475 + 0.18))


@pytest.mark.parametrize(
    ("source", "destination", "message"),
    [
        ("pump.bif", "a.uai", "writes TOML, BIF, NET and XDSL"),
        ("pump.dne", "a.toml", "reads TOML, BIF, NET, XDSL and XMLBIF"),
        ("absent.bif", "a.toml", "absent.bif: No such file"),
        ("pump.bif", "absent/a.toml", "a.toml: No such file"),
        ("format-1.toml", "a.net", "as TOML"),
    ],
)
def test_convert_refusals(source, destination, message, cli, tmp_path):
    run = cli("convert", FIXTURES / source, tmp_path / destination)
    assert run.code == 2 and message in run.err and run.err.count("\n") == 1
    assert not list(tmp_path.iterdir())
