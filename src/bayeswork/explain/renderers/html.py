"""Solutions as HTML that needs no script, font or other file.

For several on one page, pass their `to_html(standalone=False)` fragments, and any pictures' `to_svg()`, to `page`.
"""

from collections.abc import Iterable
from html import escape

from bayeswork.explain.records import Table
from bayeswork.explain.renderers.layout import Shown, Spelling, not_shown, right_aligned

_MOST_NODES_DRAWN = 60

# Colours follow the surrounding page, so that a solution also reads in a dark notebook.
STYLESHEET = """
.working { line-height: 1.5; overflow-wrap: break-word; }
.working h2 { font-size: 1.35em; margin: .6em 0; }
.working h3 { font-size: 1.05em; margin: 1.4em 0 .3em; break-after: avoid; }
.working p { margin: .35em 0; }
.working .formula { padding-left: 3em; text-indent: -1.5em; }
.working .note, .working tfoot { font-style: italic; opacity: .75; }
.working .tables { display: flex; flex-wrap: wrap; align-items: flex-start; gap: 1em 2.5em; margin: .8em 0 0 1.5em;
  overflow-x: auto; }
.working table { border-collapse: collapse; margin: 0; font-variant-numeric: tabular-nums; break-inside: avoid;
  border-top: 1.5px solid; border-bottom: 1.5px solid; }
.working caption { caption-side: top; text-align: left; font-weight: 600; white-space: nowrap; }
.working th, .working td { padding: .15em .65em; text-align: left; white-space: nowrap; }
.working th { border-bottom: 1px solid; font-weight: 600; }
.working .number { text-align: right; }
.working sub, .working sup { line-height: 0; }
.working figure { margin: .8em 0 0 1.5em; }
.working svg { max-width: 100%; height: auto; }
"""
_PAGE_STYLE = (
    "body { font-family: system-ui, sans-serif; color: #1c2430; max-width: 60em; margin: 2em auto; padding: 0 1em; }"
)


def page(title: str, body: str, style: str = "") -> str:
    """A whole page around HTML that is already escaped. `style` is added to the solutions' stylesheet."""
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{Spelling(escape, str)(title)}</title>\n<style>\n{_PAGE_STYLE}{STYLESHEET}{style}</style>\n"
        f"</head>\n<body>\n{body}</body>\n</html>\n"
    )


def _table(table: Table, spell: Spelling) -> str:
    classes = [' class="number"' * right for right in right_aligned(table)]

    def row(tag: str, cells: Iterable[object]) -> str:
        pairs = zip(classes, cells, strict=True)
        return f"<tr>{''.join(f'<{tag}{kind}>{spell(cell)}</{tag}>' for kind, cell in pairs)}</tr>\n"

    caption = f"<caption>{spell(table.caption)}</caption>" if table.caption else ""
    body = "".join(row("td", cells) for cells in table.rows)
    note = f'<tfoot><tr><td colspan="{len(classes)}">{not_shown(table.omitted)}</td></tr></tfoot>'
    foot = note if table.omitted else ""
    return f"<table>{caption}<thead>{row('th', table.columns)}</thead><tbody>\n{body}</tbody>{foot}</table>"


def fragment(title: str, steps: Iterable[Shown], digits: int) -> str:
    spell = Spelling(escape, "<sub>{}</sub>".format, str, _scientific, digits)
    lines = ['<section class="working">', f"<h2>{spell(title)}</h2>"]
    for heading, step, notes in steps:
        lines.append(f"<h3>{spell(heading)}</h3>")
        if step.text:
            lines.append(f"<p>{spell(step.text)}</p>")
        lines += [f'<p class="formula">{spell(formula)}</p>' for formula in step.formulas]
        if step.tables:
            lines += ['<div class="tables">', *(_table(table, spell) for table in step.tables), "</div>"]
        if step.figure and step.figure.n_nodes <= _MOST_NODES_DRAWN:
            lines.append(f"<figure>{step.figure.to_svg()}</figure>")
        elif step.figure:
            notes = [*notes, f"The picture, of {step.figure.n_nodes:,} nodes, is not shown."]
        lines += [f'<p class="note">{note}</p>' for note in notes]
    return "\n".join([*lines, "</section>\n"])


def _scientific(mantissa: str, exponent: int) -> str:
    return f"{mantissa}×10<sup>{exponent}</sup>".replace("-", "−")
