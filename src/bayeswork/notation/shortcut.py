"""A quick reading of the commonest question, which gives just what the grammar would.

The grammar takes 50 ms to load, and then ten times as long for each question as the engine does.
"""

import re

from bayeswork.notation.grammar import Vocabulary
from bayeswork.notation.syntax import Call, Is

_PLAIN = re.compile(r"""\s*P\(([^()|"']+)(?:\|([^()|"']+))?\)\s*""")


def read_plain(text: str, vocabulary: Vocabulary) -> Call | None:
    """The record for `P(A=a, B=b | C=c)` or `P(A | C=c)` if the model knows each name and state, or else None."""
    plain = _PLAIN.fullmatch(text)
    if plain is None or (conditions := _findings(plain[2], vocabulary)) is None:
        return None
    if "=" not in plain[1] and "," not in plain[1] and vocabulary(plain[1].strip()):
        return Call("distribution", (plain[1].strip(),), conditions=conditions)
    events = _findings(plain[1], vocabulary)
    return None if events is None else Call("probability", (), events, conditions)


def _findings(text: str | None, vocabulary: Vocabulary) -> tuple[Is, ...] | None:
    findings: dict[str, Is] = {}
    for part in text.split(",") if text else ():
        name, _, state = part.partition("=")
        name, state = name.strip(), state.strip()
        states = vocabulary(name)
        if states is None or states.find(state) is None or name in findings:
            return None
        findings[name] = Is(name, "=", state)
    return tuple(findings.values())
