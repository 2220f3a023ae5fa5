"""What a spam filter counts in a message. Databases hold these tokens, so a change needs a new format number."""

import html
import re
import string
from collections.abc import Iterable
from functools import lru_cache
from itertools import filterfalse
from operator import add

from bayeswork.spam.mail import Mail
from bayeswork.text.words import HAN, MARKS

LONGEST_TOKEN = 40


def _keeping(kept: str) -> bytes:
    """A table that turns all other ASCII into spaces. Splitting on those is several times faster than a regex."""
    return bytes(code if code > 127 or chr(code).isalnum() or chr(code) in kept else 32 for code in range(256))


_BODY = _keeping("$'-_")
_HEADER = _keeping("$'-_.!")
_GRAHAM = _keeping("$'-")
_ZEROS = bytes.maketrans(b"123456789", b"000000000")
_NOT_PUNCTUATION = bytes(code for code in range(256) if chr(code) not in string.punctuation)
_UNSPACED = HAN + "\u0e00-\u0eff\u3040-\u30ff"  # also Thai, Lao and Japanese kana
_BEYOND_ASCII = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W{_UNSPACED}]|[{MARKS}!-~])++|\S)")
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_TAG = re.compile(r"<[^<>]*+>")
_HOST = re.compile(r"://([\w.-]+)")
_HUGE_ENTITY = re.compile(r"&#\d{20,}")  # html.unescape raises on these


def distinct_tokens(mail: Mail) -> set[str]:
    """Each word as written and in plain form, punctuation marks, link hosts, and header words under their field."""
    tokens: set[str] = set()
    texts = []
    for name, value in mail.fields:
        if name == "subject":
            texts.append(value)
        tokens.update(_field_tokens(name[:LONGEST_TOKEN], value))
    for kind, text in mail.parts:
        if kind == "text/html":
            text = _COMMENT.sub("", text)
            tokens.update(f"url:{host[-LONGEST_TOKEN:].lower()}" for host in _HOST.findall(text))
            text = html.unescape(_HUGE_ENTITY.sub(" ", _TAG.sub(" ", text)))
        texts.append(text)
    body = " ".join(texts)
    if not body:
        return tokens
    words = _words(set(_split(body, _BODY)), body.isascii())
    # In plain form "FREE" meets "free", and one price or telephone number meets another.
    plain = " ".join(words).lower().encode().translate(_ZEROS).decode().split()
    marks = body.encode(errors="ignore").translate(None, _NOT_PUNCTUATION).decode()
    tokens.update(words, plain, marks)
    return tokens


def graham_tokens(mail: Mail, once: bool = False) -> list[str]:
    """The words of the headers and text, in lower case, without numbers and HTML's comments."""
    texts = [f"{name} {value}" for name, value in mail.fields]
    texts += [_COMMENT.sub("", text) if kind == "text/html" else text for kind, text in mail.parts]
    text = " ".join(texts).lower()
    words = _split(text, _GRAHAM)
    return list(filterfalse(str.isdigit, _words(set(words) if once else words, text.isascii())))


@lru_cache(maxsize=2_000)  # half of the fields in a mailbox repeat
def _field_tokens(name: str, value: str) -> list[str]:
    if name == "received":
        value = value.rsplit(";", 1)[0]  # the date follows
    # A mailing list adds five fields that say the same as List-Id, and would outvote the spam sent through it.
    if "date" in name or (name.startswith("list-") and name != "list-id"):
        return []
    prefix = f"{name}:"
    return [prefix + word for word in _words(_split(value, _HEADER), value.isascii())]


def _split(text: str, table: bytes) -> list[str]:
    return text.encode(errors="ignore").translate(table).decode().split()


def _words(words: Iterable[str], is_ascii: bool) -> list[str]:
    if not is_ascii:
        words = _pieces(words)
    return [word for word in words if len(word) <= LONGEST_TOKEN]


def _pieces(words: Iterable[str]) -> list[str]:
    """Scripts without spaces give each character and each pair of neighbours."""
    pieces = []
    for word in words:
        if word.isascii():
            pieces.append(word)
            continue
        for unspaced, other in _BEYOND_ASCII.findall(word):
            if unspaced:
                pieces += [*unspaced, *map(add, unspaced, unspaced[1:])]
            else:
                pieces.append(other)
    return pieces
