"""Word splitting for the spam tokenisers. Databases store the tokens, so a change needs a new format number."""

import re
from collections.abc import Iterable
from operator import add

from bayeswork.text.words import HAN, MARKS

MAX_TOKEN_LENGTH = 40  # higher keeps more long words, but fills the database with strings that never recur
HTML_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)

_UNSPACED = HAN + "\u0e00-\u0eff\u3040-\u30ff"  # scripts without spaces: Han, Thai, Lao and Japanese kana
_UNICODE_TOKEN = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W{_UNSPACED}]|[{MARKS}!-~])++|\S)")


def make_separator_table(word_characters: str) -> bytes:
    """Return a translation table that maps ASCII to spaces, except for letters, digits and `word_characters`."""
    return bytes(c if c > 127 or chr(c).isalnum() or chr(c) in word_characters else ord(" ") for c in range(256))


def split_ascii(text: str, separator_table: bytes) -> list[str]:
    """Split at white space and ASCII separators. Translating bytes is several times faster than a regex."""
    return text.encode(errors="ignore").translate(separator_table).decode().split()


def split_unicode(words: Iterable[str], all_ascii: bool) -> list[str]:
    """Split words further at non-ASCII symbols, and drop tokens that are too long.

    A run in a script without spaces gives its character unigrams and bigrams.
    """
    if all_ascii:
        return [word for word in words if len(word) <= MAX_TOKEN_LENGTH]
    tokens = []
    for word in words:
        if word.isascii():
            tokens.append(word)
            continue
        for unspaced, other in _UNICODE_TOKEN.findall(word):
            if unspaced:
                tokens += [*unspaced, *map(add, unspaced, unspaced[1:])]
            else:
                tokens.append(other)
    return [token for token in tokens if len(token) <= MAX_TOKEN_LENGTH]
