"""Seeing through the markup around a print."""

import re
import unicodedata

# Groups are only braces here, so they count as space.
GAP = r"[\s{}]*+"
APPROXIMATELY = r"[≈≃≅∼]|\\(?:approx|simeq|sim|cong)(?![a-zA-Z])"
OPENING = r"[(\[<⟨〈]|\\langle|&lt;"
CLOSING = r"[)\]>⟩〉]|\\rangle|&gt;"
ENDING = re.compile(rf"(?:[\s{{}}.,;。]|{CLOSING})*+")

_MARKUP = re.compile(
    r"""
    \\(?:text(?:bf|it|rm|tt|sf|sc)?|math(?:bf|rm|it|sf|tt)|emph|bm|boldsymbol|boxed|underline|alert|mbox|ensuremath
        |pounds|(?:text)?euro|num|SI|qty|left|right|[bB]igg?[lr]?|q?quad|displaystyle|bfseries|itshape)(?![a-zA-Z])
    | \\(?:text)?color\{[\w!]+\} | \\(?:begin|end)\{(?:[pb]?matrix|equation|align|aligned)\*?\}
    | \\\\ | \\[()\[\];:!\ $] | \\(?=[{}]) | (?<![0-9])\\, | \\,(?![0-9])
    | </?(?:b|i|u|em|strong|mark|span|code|td|th|br|p|li|div)(?:[\s/][^<>]*)?> | &(?:nbsp|thinsp);
    | [$€£¥₹*`~"“”] | '' | (?<![\w\\}])_+ | _+(?![\w{])
    """,
    re.VERBOSE,
)


def undressed(text: str) -> str:
    """The text with spaces in place of its markup, and plain digits and signs. Every character keeps its offset."""
    return _MARKUP.sub(lambda markup: " " * len(markup[0]), "".join(map(_plain, text)))


def _plain(character: str) -> str:
    if character.isdecimal():
        return str(unicodedata.decimal(character))
    if unicodedata.east_asian_width(character) == "F":
        return unicodedata.normalize("NFKC", character)[0]
    return {"−": "-", "–": "-", "⁄": "/"}.get(character, character)
