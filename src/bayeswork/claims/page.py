"""The results as one self-contained page: each file's pictures, its claims, and the working behind each, folded."""

import html
from collections.abc import Iterator, Sequence

import numpy as np

from bayeswork.claims import report
from bayeswork.claims.results import Checker, Result
from bayeswork.claims.verdicts import shown
from bayeswork.explain.renderers.html import page
from bayeswork.io.terminal import printable
from bayeswork.model import notation
from bayeswork.model.errors import BayesworkError

_STYLE = """
.row { display: grid; grid-template-columns: 1em minmax(0, 1fr) 7.5em 9.5em 9.5em; gap: .6em; padding: .3em .4em;
  overflow-wrap: anywhere; font-variant-numeric: tabular-nums; border-top: 1px solid #dde2e8; }
.heading { font-weight: 600; border: 0; }
summary { cursor: pointer; }
summary::before, .heading::before { content: ""; }
summary::before { content: "▸"; }
details[open] > summary::before { content: "▾"; }
summary small { display: block; color: #566274; }
details > div { margin: 0 0 1em .8em; padding-left: 1em; border-left: 3px solid #dde2e8; }
.erratum, .carried-rounding { background: #fff4d6; }
.mismatch { background: #fde3e1; }
.picture { display: inline-block; margin: .5em 2em .5em 0; max-width: 100%; }
.picture svg { max-width: 100%; height: auto; }
nav a { white-space: nowrap; margin-right: .8em; line-height: 1.8; }
.working h2 { font-size: 1.1em; }
article { margin-top: 3em; }
"""
_HEADINGS = "".join(f"<span>{heading}</span>" for heading in ("Claim", "Printed", "Computed", "Verdict"))


def as_page(checked: Sequence[tuple[Checker, list[Result]]], problems: Sequence[str]) -> str:
    results = [result for _, own in checked for result in own]
    lines = ["<h1>Checked claims</h1>", _tag("p", report.conclusion(results, problems))]
    lines += [f"<p>{_tag('b', source)}<br>{tally}</p>" for source, tally in report.tallies(results).items()]
    lines += [_tag("p", report.STAND_IN_MEANS)] * any(result.claim.stand_in for result in results)
    lines += [_tag("p", text, "mismatch") for text in [*problems, *(r.failure for r in results if r.failure)]]
    links = [f'<a href="#file-{n}">{_text(checker.file.name)}</a>' for n, (checker, _) in enumerate(checked)]
    lines += ["<nav>", *links, "</nav>"] * (len(links) > 1)
    for number, (checker, own) in enumerate(checked):
        file = checker.file
        lines += [f'<article id="file-{number}">', _tag("h2", file.title), _tag("p", f"{file.name} · {file.source}")]
        lines += [_tag("p", " ".join(file.provenance.split())), *_pictures(checker)]
        lines += [f'<div class="row heading">{_HEADINGS}</div>'] * bool(own)
        first_shown: dict[str, str] = {}
        lines += [_claim(checker, result, f"claim-{number}-{n}", first_shown) for n, result in enumerate(own)]
        lines.append("</article>")
    return page("Checked claims", "\n".join(lines), _STYLE)


def _text(text: object) -> str:
    return html.escape(printable(text))


def _tag(name: str, text: object, kind: str = "") -> str:
    return f"<{name}{f' class={kind}' * bool(kind)}>{_text(text)}</{name}>"


def _pictures(checker: Checker) -> Iterator[str]:
    models: dict[str, list[str]] = {}  # by their picture, which may be the same
    for name in checker.file.models:
        try:
            if (network := checker.subjects[name].picture) is not None:
                models.setdefault(network.draw().to_svg(), []).append(name)
        except (BayesworkError, OSError) as error:
            yield _tag("p", f"The model {name} is not drawn: {error}")
    for svg, names in models.items():
        caption = _tag("figcaption", f"Model: {', '.join(names)}") * (len(models) > 1)
        yield f'<figure class="picture">{svg}{caption}</figure>'


def _claim(checker: Checker, result: Result, anchor: str, first_shown: dict[str, str]) -> str:
    """A row that unfolds. A working that several claims share is shown once, and linked to from the others."""
    claim = result.claim
    cells = [claim.printed or "", shown(result.computed), f"{result.verdict}{' (stand-in)' * claim.stand_in}"]
    row = f"<span>{_text(claim.ask)}{_tag('small', claim.id)}</span>" + "".join(_tag("span", cell) for cell in cells)
    library = f"The library alone gives {shown(result.library)}." * (result.library is not None)
    body = [_tag("p", text) for text in (result.reason, result.slip_text, claim.note, library) if text]
    for working in _workings(checker, result):
        link = f'<p>The working is under <a href="#{anchor}">{_text(claim.id)}</a>.</p>'
        body.append(first_shown.get(working, working))
        first_shown.setdefault(working, link)
    summary = f'<summary class="row {result.verdict}">{row}</summary>'
    return f'<details>{summary}<div id="{anchor}">{"".join(body)}</div></details>'


def _workings(checker: Checker, result: Result) -> Iterator[str]:
    question = notation.parse(result.claim.ask)
    ours, _ = checker.answers(result.claim.model)
    for part in [question.left, question.right] if isinstance(question, notation.Comparison) else [question]:
        try:
            with np.errstate(all="ignore"):
                working = None if isinstance(part, float) else ours.working(part)
            if working:
                yield working.to_html(standalone=False)
        except BayesworkError as error:
            yield _tag("p", f"The working is not shown: {error}")
