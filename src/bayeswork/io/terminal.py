"""Keeping users' text from steering a terminal."""

import re

# C0 and C1 controls, line separators, the marks that reorder text, lone surrogates, and two that XML forbids.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: object) -> str:
    """The text on one line, with control characters spelt out."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text))
