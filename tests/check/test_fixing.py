"""`--fix` rewrites wrong printed values, and nothing else."""

import json
import random
import re
from pathlib import Path

import pytest

import bayeswork as bw

TEX = '\\bwmodel{network = "network.toml"}\n'
MD = '<!--bw-model network = "network.toml"-->\n\n'
MARK = "<!--bw P(Wet=yes)-->"
RIGHT = "\\bw{P(Rain=yes)}{0.2}\n\n"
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
        ("P(Wet=yes)", "2 times in 10", "3 times in 10"),
        ("odds(Rain=yes | Wet=yes)", "9 to 2", "3 to 2"),
        ("P(Wet=yes) / 1000", "4 × 10^2", "3 × 10^{-4}"),
        ("P(Rain=yes) / 500", "0.18", "0.0004"),
        ("1 - P(Rain=yes) / 500", r"18\%", r"99.96\%"),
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
    latex, markdown = TEX + f"Not {old}. It is $\\bw{{{ask}}}{{@}}$.", MD + f"Not {old}. Now $x = @$<!--bw {ask}-->."
    paths = text("a.tex", latex.replace("@", old)), text("a.md", markdown.replace("@", old))
    assert bw.check(*paths, fix=True).ok
    assert [path.read_text(encoding="utf-8") for path in paths] == [latex.replace("@", new), markdown.replace("@", new)]


def test_any_value_is_written_as_python_would_format_it(text):
    rng = random.Random(0)
    cases = [
        (rng.uniform(1.5, 9) * 10 ** rng.randint(0, 5), f".{rng.randint(1, 8)}{rng.choice('fe')}") for _ in range(60)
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
    lines = [
        TEX.strip().encode(),
        rb"% \bw{P(Wet=yes)}{0.99}  ",
        rb"0.99. So \bw{P(Wet=yes)}{@} \bw{P(Wet=no)}{.7}",
        b"\t",
    ]
    content = start + line_end.join(lines)
    path = text("a.tex", content.replace(b"@", b"0.99"))
    path.chmod(0o640)
    run = cli("check", path, "--fix")
    assert run.code == 0 and "0.99 is now 0.30" in run.out and "Fixed 1 printed value. Checked 2 claims" in run.out
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (content.replace(b"@", b"0.30"), 0o640)


@pytest.mark.parametrize("layout", [{"indent": 1, "ensure_ascii": False}, {"separators": (",", ":")}])
@pytest.mark.parametrize("as_lines", [True, False])
def test_a_notebook_keeps_its_layout(text, layout, as_lines):
    def notebook(first, second):
        source = f'{MD}"é😀": $\\frac{{{first}}}{{10}}$<!--bw P(Wet=yes)-->\n{second}<!--bw P(Rain=yes)-->'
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
        r"\bw{P(Wet=yes)}{30}\%",
        r"\bw{P(Wet=yes)}{3.0} \times 10^{-1}",
        r"\bw{P(Wet=yes)}{3} in 10",
        r"\bw{P(Wet=yes)}{31} Prozent",
        r"\bw{P(Wet=yes)}{3:7}",
        r"0.2 to \bw{P(Wet=yes)}{0.4}",
        r"\bw{P(Wet=yes)}{0.25} is less than 0.28",
        r"\bw{P(Wet=yes)}{25\%} (\bw{P(Wet=yes)}{1 in 4})",
        r"\bw{P(Wet=yes)}{1 in 4}",
        r"less than \bw{P(Wet=yes)}{0.5}",
        r"$p < \bw{P(Wet=yes)}{0.5}$",
        r"$-\bw{P(Rain=yes) - P(Wet=yes)}{0.1}$",
        r"$\frac{0.1}{0.4} = \bw{P(Wet=yes)}{0.25}$",
        r"$\bw{P(Wet=yes)}{0.25} \times 2 = 0.5$",
        r"\bw{P(Wet=yes)}{0.25}, or 25\%",
        r"\bw{P(Wet=yes)}{25\%} (1 in 4)",
        r"\bw{P(Rain=yes | Slip=yes)}{0.456}",  # 0.073 / 0.16, from values rounded on the way
    ],
)
def test_what_has_no_sure_correction_is_left(text, mark):
    path = text("a.tex", TEX + RIGHT + mark)
    report = bw.check(path, fix=True)
    assert report.fixes == [] and len(report.unfixed) == len(report.mismatches)
    assert path.read_text() == TEX + RIGHT + mark


def test_a_bound_or_restatement_is_left_in_any_language(text):
    sentences = [
        *["It is a long way from\n@.", "It does not give @.", "It is @, or one in two."],
        *["Of 60 days, 30 were wet, which is @.", "It is 0.45 at α = @."],
        *["Sie beträgt max. @.", "Sie ist @ oder weniger.", "Elle vaut @ au plus."],
        *["概率为@以下。", "An upper bound is @.", "Вероятность меньше @."],
    ]
    content = "\n\n".join(sentences)
    latex, markdown = TEX + content.replace("@", r"\bw{P(Wet=yes)}{0.5}"), MD + content.replace("@", f"0.5{MARK}")
    report = bw.check(text("a.tex", latex), text("a.md", markdown), fix=True)
    assert report.fixes == [] and len(report.unfixed) == 2 * len(sentences)


def write_both(text, sentences, value):
    content = "\n\n".join(sentences)
    latex = TEX + content.replace("@", rf"\bw{{P(Wet=yes)}}{{{value}}}")
    return text("a.tex", latex), text("a.md", MD + re.sub(r"@(\$?)", rf"{value}\1{MARK}", content))


def test_an_ordinary_wrong_value_is_fixed(text):
    sentences = [
        *["Wet @", "- Dry lawns, @", "| 3 | wet @ |", "The sampler settles at @ today.", "There is a @ chance."],
        *["The forecaster reports @ to her viewers.", "The chance of at least one wet patch is @."],
        *["The maximum likelihood estimate is @.", r"$P(W) = 0.9 \times 0.2 + 0.12 = @$", r"$1 - 0.7 \approx @$"],
    ]
    right = [path.read_text() for path in write_both(text, sentences, "0.30")]
    paths = write_both(text, sentences, "0.47")
    assert bw.check(*paths, fix=True).ok
    assert [path.read_text() for path in paths] == right


@pytest.mark.parametrize("value", ["0.2", "0.25"])
def test_other_wording_around_a_true_value_is_left(text, value):
    sentences = [
        *["It lies in the neighbourhood of @.", "The chance is somewhere north of @."],
        *["It eclipses @.", "It fails to reach @.", "It is @ too low.", "It is @ divided by the rest.", "Is it @?"],
        *["A common mistake is @.", "It rises by @.", "Maximal @", "$0.1 + 0.1 = @$", "La probabilità non supera @."],
    ]
    report = bw.check(*write_both(text, sentences, value), fix=True)
    assert report.fixes == [] and len(report.unfixed) == 2 * len(sentences)


@pytest.mark.parametrize(
    ("sentence", "value"),
    [
        *[("It is well below\n@.", "0.5"), ("It falls short of @.", "0.5"), ("It is @ at most.", "0.5")],
        *[("Sie ist kleiner als @.", "0.5"), ("Elle est de moins de @.", "0.5"), ("概率至多为@。", "0.5")],
        *[("It is below @.", "0.3"), ("It is not @.", "0.3"), ("概率小于@。", "0.3"), ("概率不是@。", "0.3")],
    ],
)
def test_a_bound_or_denial_is_neither_passed_nor_called_a_mismatch(text, sentence, value):
    for path in write_both(text, [sentence], value):
        with pytest.raises(bw.BayesworkError, match="is a bound or is denied"):
            bw.check(path)


def test_a_right_value_passes_in_a_true_comparison(text):
    marks = [
        rf"It is just over \bw{{{POSTERIOR}}}{{0.47}}.",
        r"It is at most \bw{P(Wet=yes)}{0.3}.",
        r"So $\bw{P(Wet=yes)}{0.3} > \bw{P(Rain=yes)}{0.2}$.",
        r"We sum over \bw{parameters}{5} parameters.",
        r"It is $<\bw{P(Wet=yes)}{0.3}, \bw{P(Wet=no)}{0.7}>$.",
        r'Act on anything above \bw{P(Wet=yes); printed = "0.3"}{0.3}.',
    ]
    assert bw.check(text("a.tex", TEX + "\n\n".join(marks))).ok


@pytest.mark.parametrize(
    ("line", "ask"),
    [
        *[
            (line, "P(Wet=yes)")
            for line in [
                "30% of days (see Table 2)@",
                "30% of days, as in Section 2@",
                "0.3 (Smith, 2019)@",
                "0.3 [1]@",
                "[0.3](http://x.org/a?p=12)@",
                "0.3, from http://x.org/a?p=0.5@",
                "$$ 0.3 $$ {#eq-1}@",
                "0.3 +/- 0.1@",
                "0.5 (SD 0.3)@",
                "30% of days (p = 0.04)@",
                "$(0.5)(0.6)$@",
                "$(0.5)(0.3)$@",
                "百分之30@",
                r"$16.\bar{6}\%$@",
                "one in 3@",
                "0.3 at α = 0.05@",
                "0.3 in 2020@",
                "30@%",
                "3@/10",
            ]
        ],
        # In these false texts, the number before the mark happens to be the answer.
        ("It has 7 parameters (see Table 5)@", "parameters"),
        ("Il a 7 paramètres, voir le tableau 5@.", "parameters"),
        ("它有7个参数，见表5@。", "parameters"),
        ("It is 0.5 (p = 0.3)@", "P(Wet=yes)"),
        ("It is 0.3@ Prozent", "P(Wet=yes)"),
        ("The odds are 6@ to 4", "4 odds(Rain=yes | Wet=yes)"),
        ("Given Slip, Rain@", "blanket(Wet)"),
        ("Is it no or yes@", "best(Wet | Rain=yes)"),
        ("It is <0.2, 0.8> [2, 5]@", "P(Rain)"),
        ("$1,200@", "1000 P(Wet=yes)"),
        ("Given Wet, Rain@", "blanket(Slip)"),
        ("Is it yes or no@", "best(Wet | Rain=yes)"),
    ],
)
def test_a_value_whose_extent_is_uncertain_is_named_and_left(text, line, ask):
    content = MD + line.replace("@", f"<!--bw {ask}-->")
    path = text("a.md", content)
    with pytest.raises(bw.BayesworkError, match=r"a\.md:3: "):
        bw.check(path, fix=True)
    assert path.read_text(encoding="utf-8") == content


@pytest.mark.parametrize(
    ("name", "line", "old", "new"),
    [
        ("a.tex", r"\bw{P(Wet=yes)}{@}", "$-$0.4", "0.3"),
        ("a.tex", r"With a prior of 0.2, it is about \bw{P(Wet=yes)}{@} (see Table 2).", "0.41", "0.30"),
        ("a.md", f"Das Risiko liegt bei @{MARK} (vgl. Abb. 2.1).", "0,41", "0,30"),
        ("a.md", f"La probabilité est de @{MARK}.", "41 %", "30 %"),
        ("a.md", f"如表2所示，其概率约为@{MARK}。", "0.41", "0.30"),
        ("a.tex", r"$P(X_1=1 \mid Y=0) = \bw{P(Wet=yes)}{@}$, and so on", "0.41", "0.30"),
        ("a.tex", r"$\bw{P(Wet=yes)}{@} = \bw{P(Wet=yes)}{@}$", "0.41", "0.30"),
        ("a.tex", r'$@^T$\bw{P(Wet=yes); printed = "@"}{}', "0.41", "0.30"),
        (
            "a.md",
            '\\begin{equation}\nx = @ \\text{ m}\n\\end{equation}\n<!--bw P(Wet=yes); printed = "@"-->',
            "0.41",
            "0.30",
        ),
        ("a.md", '$$x = @$$ {#eq-1}\n\n<!--bw P(Wet=yes); printed = "@"-->', "0.41", "0.30"),
        ("a.md", "The odds are @<!--bw 4 odds(Rain=yes | Wet=yes)-->", "5 to 1", "6 to 1"),
        ("a.md", "| 0.1 | @<!--bw P(Wet=yes)--> | 2 |", "0.41", "0.30"),
        ("a.md", "After 2 days the chance is @<!--bw 2 P(Wet=yes)-->.", "0.41", "0.60"),
        ("a.md", "It needs @<!--bw parameters--> numbers", "7", "5"),
    ],
)
def test_a_value_is_fixed_where_its_sentence_stays_true(text, name, line, old, new):
    top = TEX if name == "a.tex" else MD
    path = text(name, top + line.replace("@", old))
    assert bw.check(path, fix=True).ok
    assert path.read_text() == top + line.replace("@", new)


def test_a_text_without_smoothing_is_left_with_advice(text):
    text("days.csv", "Sky,Play\nsun,yes\nsun,yes\nsun,yes\nrain,yes\nrain,no\n")
    path = text("a.tex", '\\bwmodel{data = "days.csv", target = "Play"} \\bw{P(Sky=sun | Play=yes)}{0.75}')
    report = bw.check(path, fix=True)
    assert report.fixes == [] and "add smoothing = 0 to its model" in repr(report)


@pytest.mark.parametrize("seed", range(3))
def test_a_true_text_never_changes_and_a_false_one_only_in_its_value(text, seed):
    rng = random.Random(seed)
    leads = ["It is ", "In 2019 it was ", "See Table 4: ", "As [12] shows, ", "- ", "P(X=1) = ", "| 7 | ", "概率是"]
    wrappers = ["{}", "**{}**", "${}$", "({})", r"$\mathbf{{{}}}$", "[{}](http://x.org/a?p=12)", "$$ {} $$ {{#eq-1}}"]
    tails = [
        *["", "", "", "", " of days", " m", " m^2", " kg/m2", r" \text{ m}", " ± 0.05", " +/- 0.1", " (SE 0.02)"],
        *[" (see Table 2)", " (Fig. 3.1)", ", on page 12", " (Smith, 2019)", " [1]", " [2, 5]", "[^1]", "<sup>2</sup>"],
        *[" [@smith2019, p. 33]", r" \cite{a2019}", r" \ref{eq:1}", " in 2020", " (n = 120)", " (95% CI 0.2 to 0.4)"],
        *[" (0.25–0.35)", " <http://x.org/1.5>", " for x = 2", " in Section 2.1", " at α = 0.05", " (1)", " × 1"],
    ]
    styles = [("0.3", "0.8"), ("30%", "45%"), ("0.300", "0.412"), ("3/10", "9/10"), ("3 in 10", "9 in 10")]
    true, false = [], []
    for _ in range(60):
        wrapper, tail, (right, wrong) = rng.choice(wrappers), rng.choice(tails), rng.choice(styles)
        ending = rng.choice([f"{tail}{MARK}.", f"{MARK}{tail}."])
        lead = rng.choice(leads)
        true.append(lead + wrapper.format(right) + ending)
        is_misplaced = ending.startswith((" for x =", " at α ="))  # a mark there claims that other number
        false.append(true[-1] if is_misplaced else lead + wrapper.format(wrong) + ending)

    def fix(sentences):
        path = text("a.md", MD + "\n\n".join(sentences))
        bw.check(path, fix=True)
        return path.read_text(encoding="utf-8").removeprefix(MD).split("\n\n")

    assert fix(true) == true
    fixed = fix(false)
    assert [new for new, *allowed in zip(fixed, true, false, strict=True) if new not in allowed] == []
    assert sum(new != old for new, old in zip(fixed, false, strict=True)) >= 5


def test_a_diff_shows_the_changes_and_writes_nothing(cli, text):
    path = text("a.tex", TEX + "\t\\bw{P(Wet=yes)}{0.4}\n")
    run = cli("check", path, "--diff", "--fix")
    assert run.code == 1 and "0.4" in path.read_text()
    assert run.out.startswith(
        f"--- a.tex\n+++ a.tex\n@@ -1,2 +1,2 @@\n {TEX}-\t\\bw{{P(Wet=yes)}}{{0.4}}\n+\t\\bw{{P(Wet=yes)}}{{0.3}}\n\n"
    )


def test_a_value_that_fails_the_cross_check_is_not_written(text, monkeypatch):
    monkeypatch.setattr("bayeswork.network.engine.Engine.probability", lambda *_, **__: 0.123)
    report = bw.check(text("a.tex", TEX + r"\bw{P(Wet=yes)}{0.4}"), fix=True)
    assert report.fixes == [] and "but pgmpy gives 0.3" in repr(report)


def test_an_input_is_fixed_unless_two_models_disagree_on_it(text):
    bw.Network([bw.Node("Rain", ["yes", "no"], 0.2), bw.Node("Wet", ["yes", "no"], 0.8)]).save("other.toml")
    part = text("part.tex", r"\bw{P(Rain=yes)}{0.9}. So \bw{P(Wet=yes)}{0.3}")
    bw.check(text("a.tex", TEX + r'\input{part} \bwmodel{network = "other.toml"} \input{part}'), fix=True)
    assert part.read_text() == r"\bw{P(Rain=yes)}{0.2}. So \bw{P(Wet=yes)}{0.3}"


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
