"""Printed values as typeset, each compared at its own precision."""

import re
from pathlib import Path

import pytest

import bayeswork as bw

POSTERIOR = "P(Rain=yes | Slip=yes)"  # 0.073 / 0.155 = 0.470967...
DIFFERENCE = "P(Rain=yes) - P(Rain=yes | Slip=yes)"  # -0.270967...


@pytest.mark.parametrize(
    ("ask", "right", "wrong"),
    [
        (POSTERIOR, ["0.5", "0.47", ".471", "0.4710", "47%", "47.1 %", "4.71e-1", "73/155"], ["0.470", "8/17", "0"]),
        (POSTERIOR, ["4.71 × 10⁻¹", "471x10^-3", "4.71E−1", "4.71*10^-1"], ["4.70 × 10⁻¹", "47.0%", "47", "10^{-1}"]),
        (POSTERIOR, [r"47\%", r"47.1\,\%", r"\qty{47}{\percent}", "47 percent", "４７％"], [r"48\%", r"0.47\%"]),
        (POSTERIOR, [r"\frac{73}{155}", r"\dfrac{146}{310}", r"{73 \over 155}"], [r"\frac{47}{100}", r"\frac12", "½"]),
        (POSTERIOR, [r"4.7 \times 10^{-1}", r"$4{,}71\cdot10^{-1}$", "4.7·10^-1"], [r"4.7 \times 10^{-2}"]),
        (POSTERIOR, ["≈ 0.47", r"\approx 0.47", "~0.47", r"\mathbf{0.47}", "**0.47**"], ["≈ 0.46", "≈ 0", "≈ 1"]),
        (POSTERIOR, ["0.4709…", "0.470...", r"0.47096\ldots", "47.09…%"], ["0.4710…", "0.4708…", "0.4709"]),
        (POSTERIOR, ["0.073/0.155", "0.073/0.16", r"\frac{0.073}{0.155}"], ["0.075/0.155", "0.1/0.2"]),
        ("P(Rain=yes | Wet=yes)", ["0.18/0.3", "0.18/0.30"], ["0.18/0.4", "0.2/0.3", "0.3/0.18"]),
        (POSTERIOR, ["0,47", "0{,}471", "47,1 %", "0·47", r"0.470\,97"], ["0,470", "0{,}48", r"0.470\,96"]),
        ("P(Wet=yes)", ["0.3…", "0.30"], ["0.29…", "0.", "+0", "-0", "00", "0e0", "0e3", "０", "٠"]),
        ("P(Wet=no)", ["０.７", "٠.٧"], ["１", "1.", "+1", "01", "1e0", "١"]),
        ("P(Slip=yes)", ["0.15", "0.16"], ["0.14", "0.17", "0.150"]),  # 0.155 may be rounded either way
        ("P(Wet=yes | Rain=yes)", ["0.9", "9/10"], ["1", "1.0"]),
        ("P(Rain=yes | Rain=yes)", ["1", "1.00", "100%", "１", "1."], ["0.99"]),
        ("P(Rain=no, Wet=yes | Rain=yes)", ["0", "0/5", "0.00"], ["1e-300"]),
        ("P(Rain=yes) / 1000", ["≈ 0", "0%"], ["0"]),
        (DIFFERENCE, ["-0.27", "−27%", "$-$0.271", "-0.2709…", r"-\frac{42}{155}"], ["0.27", "-0.2710…"]),
        ("odds(Rain=yes | Wet=yes)", ["1.5", "3:2", "3 to 2", "1.5 to 1", "3-to-2"], ["2:3", "9 to 2", "1,500"]),
        ("1000 * odds(Rain=yes | Wet=yes)", ["1,500", r"1\,500", "1,500.0"], ["1.500", "1,501"]),
        ("1000 * odds(Rain=yes | Wet=yes)", ["1.500", "1.500,0"], ["1,500"]),
        ("P(Wet=yes)", ["3 in 10", "3 times in 10", "18 of 60", "300 out of every 1,000", "30&#37;"], ["1 in 3"]),
        (
            "P(Rain | Slip=yes)",
            ["<0.471, 0.529>", r"\langle 0.47, 0.53 \rangle", "(0.5,0.5)", "[47%, 53%]", "⟨0,47; 0,53⟩", "0,47, 0,53"],
            ["<0.529, 0.471>", "<0.471, 0.528>", "<0.47, 0.53, 0>", "(1,0)"],
        ),
        ("P(Rain, Wet)", ["<0.18, 0.02, 0.12, 0.68>"], ["<0.18, 0.12, 0.02, 0.68>", "<0.18, 0.02>"]),
        ("Rain _|_ Slip", ["false", "No", False, r"\textbf{false}"], ["true", "yes"]),
        ("best(Rain)", ["no", " NO ", r"\emph{no}"], ["yes", "yes or no", "not no"]),
        (
            "best(Rain, Wet | Slip=yes)",  # 0.072 for both, against 0.048, 0.034 and 0.001
            ["yes, yes", "(yes,yes)", r"\langle \text{yes}, \text{yes} \rangle"],
            ["no, yes", "yes", "yes, yes, yes"],
        ),
        ("best(Wet, Slip | Rain=yes)", ["yes, no"], ["no, yes"]),
        ("blanket(Wet)", ["Rain, Slip", "Slip and Rain", r"\{Slip, Rain\}"], ["Rain", "Rain, Slip, Wet", "none"]),
        ("reachable(Rain | Wet)", ["none", "{}", r"\emptyset", "∅"], ["Slip"]),
        ("parameters", ["5", 5], ["6", "4"]),
    ],
)
def test_a_printed_value_is_compared_at_its_own_precision(claims_file, ask, right, wrong):
    report = bw.check(claims_file(*({"ask": ask, "printed": printed} for printed in right + wrong)))
    assert report.problems == []
    assert [result.verdict for result in report.results] == ["agrees"] * len(right) + ["mismatch"] * len(wrong)


@pytest.mark.parametrize(
    "printed", ["1/0", "1 1/2", "1e99999999", "0.4.7", "< 0.5 or so", "< 0.5", "0.2 + 0.1", "half", "", "9" * 5000]
)
def test_what_is_no_number_is_an_error(claims_file, printed):
    with pytest.raises(bw.BayesworkError, match="is not a number"):
        bw.check(claims_file({"ask": POSTERIOR, "printed": printed}))


@pytest.mark.parametrize(
    ("other", "verdicts"),
    [("0.3", ["mismatch", "agrees"]), ("0{,}3", ["agrees", "mismatch"]), ("30,0%", ["agrees", "mismatch"])],
)
def test_a_comma_means_what_it_does_in_the_other_printed_values(claims_file, other, verdicts):
    claims = [{"ask": f"{scale} P(Wet=yes)", "printed": "1,500"} for scale in (5, 5000)]
    report = bw.check(claims_file(*claims, {"ask": "P(Wet=yes)", "printed": other}))
    assert [result.verdict for result in report.results] == [*verdicts, "agrees"]


def test_a_comma_that_nothing_settles_is_named(text):
    marks = '\\bwmodel{network = "network.toml"}\n\\bw{4 P(Wet=yes)}{1,200}\n\\bw{P(Wet=yes)@}{30\\%}'
    assert "'1,200' may be 1200 or 1.2" in bw.check(text("a.tex", marks.replace("@", ""))).problems[0]
    assert bw.check(text("a.tex", marks.replace("@", '; decimal = ","'))).ok
    assert bw.check(text("a.tex", marks.replace("@", '; decimal = "."'))).mismatches


def test_within_serves_simulated_numbers(claims_file):
    claims = [
        {"ask": POSTERIOR, "printed": "0.4652", "within": 0.01},
        {"ask": POSTERIOR, "printed": "46.52%", "within": 0.01},
        {"ask": "P(Rain | Slip=yes)", "printed": "<0.4652, 0.5348>", "within": 0.01},
        {"ask": "P(Rain=yes)", "printed": "0.21", "within": 0.01},
        {"ask": POSTERIOR, "printed": "0.4652", "within": 0.005},
    ]
    report = bw.check(claims_file(*claims))
    assert [result.verdict for result in report.results] == ["agrees"] * 4 + ["mismatch"]
    assert "printed 0.4652 within 0.005, computed 0.4709677419" in repr(report)


def test_a_distribution_can_be_an_erratum(claims_file):
    claim = {"ask": "P(Rain | Wet=yes)", "printed": "<0.4, 0.6>"}
    report = bw.check(claims_file(claim | {"correct": "<0.6, 0.4>"}, claim | {"correct": "<0.6, 0.41>"}))
    assert [result.verdict for result in report.results] == ["erratum", "mismatch"]
    assert report.results[0].computed == pytest.approx([0.6, 0.4])


def test_a_tie_is_not_marked_right(claims_file):
    bw.Network([bw.Node("Coin", ["heads", "tails"], 0.5)]).save("coin.toml")
    claims = [{"ask": "best(Coin)", "printed": printed} for printed in ("heads", "tails or heads")]
    one, both = bw.check(claims_file(*claims, top='network = "coin.toml"')).results
    assert (one.reason, both.verdict) == ("printed heads, computed heads or tails", "agrees")


def test_names_are_read_whole_and_as_latex_spells_them(claims_file):
    states = ["5, or more", "mW", "MW", "low_risk", "X1"]
    nodes = [
        bw.Node(f"V{n}", states, [0.6 if state == best else 0.1 for state in states]) for n, best in enumerate(states)
    ]
    bw.Network(nodes).save("names.toml")
    prints = [(0, "5, or more"), (1, "mW"), (3, r"\texttt{low\_risk}"), (4, "$X_{1}$"), (1, "MW"), (0, "more or 5")]
    claims = [{"ask": f"best(V{n})", "printed": printed} for n, printed in prints]
    report = bw.check(claims_file(*claims, top='network = "names.toml"'))
    assert [result.verdict for result in report.results] == ["agrees"] * 4 + ["mismatch"] * 2


@pytest.mark.parametrize(
    ("printed", "slips"),
    [
        ("0.529", ["the complement"]),
        ("0.0471", ["a factor of ten (10 times too small)"]),
        ("47.1", ["a factor of ten (100 times too large)"]),
        ("0.417", ["swapped digits"]),
        (r"\mathbf{74{,}1\%}", ["swapped digits"]),
        ("37/155", ["swapped digits"]),
        ("0.4709", ["cut off instead of rounded"]),
        ("0.4690", []),
        ("1/3", []),
    ],
)
def test_a_mistake_in_the_digits_is_diagnosed(claims_file, printed, slips):
    [result] = bw.check(claims_file({"ask": POSTERIOR, "printed": printed})).results
    assert list(result.slips) == slips


def test_the_page_typesets_latex_and_answers_in_the_printed_style(cli, text):
    claims = [
        ("P(Rain=yes)", r"\frac{3}{10}", "3/10", "2/10 = 0.2"),
        ("P(Rain=yes)", r"\tfrac12", "1/2", "1/5 = 0.2"),
        ("P(Rain=yes)", r"\approx 2{,}0 \times 10^{-2}", "≈ 2,0 × 10⁻²", "0.2"),
        ("P(Wet=yes)", r"\textbf{31\%}", "31%", "30%"),
        ("P(Rain)", r"\langle 0.8, 0.2 \rangle", "⟨0.8, 0.2⟩", "⟨0.2, 0.8⟩"),
        ("Rain _|_ Wet", r"\emph{yes}", "yes", "no"),
    ]
    marks = [r'\bwmodel{network = "network.toml"}', *(rf"\bw{{{ask}}}{{{printed}}}" for ask, printed, *_ in claims)]
    cli("check", text("a.tex", "\n\n".join(marks)), "--html", "a.html")
    cells = re.findall(r'<td class="short \w+" data-label="\w+">(.*?)</td>', Path("a.html").read_text(encoding="utf-8"))
    assert cells == [cell for claim in claims for cell in claim[2:]]
