"""Text for terminals and pipes: escaping control characters, and printing in UTF-8."""

import io
import json
import re
import sys

# C0 and C1 controls, line separators, bidirectional controls, lone surrogates, and two code points that XML forbids.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def escape_controls(text: object) -> str:
    """Escape line breaks and other control characters, so that a user's text cannot control the terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text))


def format_json(value: object) -> str:
    """Return indented JSON that keeps letters readable, and escapes the control characters that JSON would allow."""
    lines = json.dumps(value, indent=2, ensure_ascii=False).split("\n")
    return "\n".join(_CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", line) for line in lines)


def use_utf8() -> None:
    """Make `print` write UTF-8, so that a script's worked solutions can be redirected to a file on any system.

    On Windows, redirected output otherwise has a code page that lacks symbols such as ∝. A notebook is left as it is.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
