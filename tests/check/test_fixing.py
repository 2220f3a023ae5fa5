"""`--fix` rewrites wrong printed values, and nothing else."""

import json
import random
from pathlib import Path

import pytest

import bayeswork as bw

TEX = '\\bwmodel{network = "network.toml"}\n'
MD = '<!--bw-model network = "network.toml"-->\n\n'
POSTERIOR = "P(Rain=yes | Slip=yes)"  # 0.073 / 0.155 = 0.470967...


@pytest.mark.parametrize(
    ("ask", "old", "new"),
    [
        (POSTERIOR, "0.9999", "0.4710"),
        (POSTERIOR, ".99", ".47"),
        (POSTERIOR, r"9.9\,\%", r"47.1\,\%"),
        (POSTERIOR, "0{,}99", "0{,}47"),
        (POSTERIOR, "０．９９", "０．４７"),
        (POSTERIOR, r"0.999\,99", r"0.470\,97"),
        (POSTERIOR, r"\approx \mathbf{0.9}", r"\approx \mathbf{0.5}"),
        (POSTERIOR, r"0.9999\ldots", r"0.4709\ldots"),
        (POSTERIOR, r"9.9 \times 10^{-3}", r"4.7 \times 10^{-1}"),
        (POSTERIOR, r"9.9 \times 10^3", r"4.7 \times 10^{-1}"),
        (POSTERIOR, "9.9 × 10⁻³", "4.7 × 10⁻¹"),
        (POSTERIOR, "9.99e+02", "4.71e-01"),
        (POSTERIOR, r"\frac{1}{2}", r"\frac{73}{155}"),
        (POSTERIOR, r"\frac12", r"\frac{73}{155}"),
        (POSTERIOR, "1", "0.5"),
        ("P(Wet=yes)", "0.999…", "0.300…"),
        ("P(Wet=yes)", "7/20", "6/20"),
        ("0.0996 * P(Wet=yes) / 0.3", "1.1e-3", "1.0e-1"),
        ("P(Rain=yes) - P(Wet=yes)", "0.25", "-0.10"),
        ("P(Rain=yes) - P(Wet=yes)", r"\frac{1}{4}", r"-\frac{1}{10}"),
        ("P(Wet=yes) - P(Rain=yes)", "−0.25", "0.10"),
        ("P(Wet=yes) * 100000", "1,234.5", "30,000.0"),
        ("parameters", "7", "5"),
        ("P(Rain | Slip=yes)", r"\langle 0.47, 0.999 \rangle", r"\langle 0.47, 0.529 \rangle"),
        ("P(Rain | Slip=yes)", "(0,1; 0,9)", "(0,5; 0,5)"),
        ("Rain _|_ Slip", "Yes", "No"),
        ("best(Rain)", r"\emph{yes}", r"\emph{no}"),
        ("best(Wet, Slip | Rain=yes)", "(no, yes)", "(yes, no)"),
        ("blanket(Wet)", r"\{Rain\}", r"\{Rain, Slip\}"),
    ],
)
def test_a_printed_value_keeps_its_precision_and_style(text, ask, old, new):
    latex, markdown = TEX + f"Not {old}, but $\\bw{{{ask}}}{{@}}$.", MD + f"Not {old}, but $x = @$<!--bw {ask}-->."
    paths = text("a.tex", latex.replace("@", old)), text("a.md", markdown.replace("@", old))
    assert bw.check(*paths, fix=True).ok
    assert [path.read_text(encoding="utf-8") for path in paths] == [latex.replace("@", new), markdown.replace("@", new)]


def test_any_value_is_written_as_python_would_format_it(text):
    rng = random.Random(0)
    cases = [
        (rng.uniform(0.1, 9) * 10 ** rng.randint(-3, 3), f".{rng.randint(1, 8)}{rng.choice('fe')}") for _ in range(60)
    ]

    def chapter(scale):
        return TEX + "\n".join(f"\\bw{{P(Rain=yes) * 5 * {x!r}}}{{{x * scale:{style}}}}" for x, style in cases)

    path = text("a.tex", chapter(scale=-77))
    assert bw.check(path, fix=True).ok
    assert path.read_text() == chapter(scale=1)


@pytest.mark.parametrize(
    ("start", "line_end"), [(b"\xef\xbb\xbf", b"\r\n"), (b"% caf\xe9\n", b"\n"), (b"", b"\r"), ("é😀".encode(), b"\n")]
)
def test_no_other_byte_changes(cli, text, start, line_end):
    lines = [TEX.strip().encode(), rb"% \bw{P(Wet=yes)}{0.99}  ", rb"0.99 \bw{P(Wet=yes)}{@} \bw{P(Wet=no)}{.7}", b"\t"]
    content = start + line_end.join(lines)
    path = text("a.tex", content.replace(b"@", b"0.99"))
    path.chmod(0o640)
    run = cli("check", path, "--fix")
    assert run.code == 0 and "0.99 is now 0.30" in run.out and "Fixed 1 print. Checked 2 claims" in run.out
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (content.replace(b"@", b"0.30"), 0o640)


@pytest.mark.parametrize("layout", [{"indent": 1, "ensure_ascii": False}, {"separators": (",", ":")}])
@pytest.mark.parametrize("as_lines", [True, False])
def test_a_notebook_keeps_its_layout(text, layout, as_lines):
    def notebook(first, second):
        source = f'{MD}"é😀" $\\frac{{{first}}}{{10}}$<!--bw P(Wet=yes)-->\n{second}<!--bw P(Rain=yes)-->'
        cells = [
            {"cell_type": "code", "source": "9 × 10⁻³<!--bw P(Rain=yes)-->", "metadata": {}},
            {"cell_type": "markdown", "source": source.splitlines(keepends=True) if as_lines else source},
        ]
        return json.dumps({"cells": cells, "metadata": {"x": 1.50}}, **layout).replace("\n", "\r\n").encode()

    path = text("a.ipynb", notebook("9", "9 × 10⁻³"))
    assert bw.check(path, fix=True).ok
    assert path.read_bytes() == notebook("3", "2 × 10⁻¹")


@pytest.mark.parametrize(
    "mark",
    [
        r"\bw{P(Wet=yes); correct = 0.3}{0.4}",
        r"\bw{P(Wet=yes); correct = 0.5}{0.4}",
        r"\bw{P(Wet=yes); within = 0.01}{0.4}",
        r"\bw{P(Rain=yes | Wet=yes)}{0.18/0.90}",
        r"\bw{ln(P(Wet=yes))}{-1/2}",
        r"\bw{P(Rain)}{<0.1, 0.2, 0.7>}",
        r"\bw{best(Rain)}{\answer}",
    ],
)
def test_what_has_no_sure_correction_is_left(text, mark):
    path = text("a.tex", TEX + mark)
    assert bw.check(path, fix=True).fixes == []
    assert path.read_text() == TEX + mark


def test_a_value_that_fails_the_cross_check_is_not_written(text, monkeypatch):
    monkeypatch.setattr("bayeswork.network.engine.Engine.probability", lambda *_, **__: 0.123)
    report = bw.check(text("a.tex", TEX + r"\bw{P(Wet=yes)}{0.4}"), fix=True)
    assert report.fixes == [] and "but the library gives 0.3" in repr(report)


def test_an_input_is_fixed_unless_two_models_disagree_on_it(text):
    bw.Network([bw.Node("Rain", ["yes", "no"], 0.2), bw.Node("Wet", ["yes", "no"], 0.8)]).save("other.toml")
    part = text("part.tex", r"\bw{P(Rain=yes)}{0.9} \bw{P(Wet=yes)}{0.3}")
    bw.check(text("a.tex", TEX + r'\input{part} \bwmodel{network = "other.toml"} \input{part}'), fix=True)
    assert part.read_text() == r"\bw{P(Rain=yes)}{0.2} \bw{P(Wet=yes)}{0.3}"


def test_a_claims_file_is_not_rewritten(cli, claims_file):
    path = claims_file({"ask": "P(Wet=yes)", "printed": "0.4"})
    before = path.read_bytes()
    assert cli("check", path, "--fix").code == 1 and path.read_bytes() == before


def test_a_failed_write_leaves_the_text_whole(text, monkeypatch):
    def disk_full(_):
        raise OSError(28, "No space left on device")

    path = text("a.md", MD + "0.4<!--bw P(Wet=yes)-->")
    before = set(Path().iterdir())
    monkeypatch.setattr("os.fsync", disk_full)
    assert bw.check(path, fix=True).problems == ["a.md: No space left on device"]
    assert "0.4" in path.read_text() and set(Path().iterdir()) == before
