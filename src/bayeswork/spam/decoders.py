"""Charset lookup and base64 padding, fixed so that a message decodes alike on every version of Python.

Spam databases identify a message by a digest of its decoded text, and both of these differ between versions of
Python and of webencodings. `FIXED` decodes as Python 3.11 and webencodings 0.6 do. bayeswork 0.1 and 0.2 used
whatever was installed, so `INSTALLED` finds the messages that they stored under another digest.
"""

import codecs
import re
import tomllib
from functools import cache, lru_cache
from pathlib import Path

import webencodings

_CACHE_SIZE = 1_000  # labels recur; a larger cache catches more of them, and uses more memory
_LABEL_WORD = re.compile(r"[a-z0-9]+")
_NOT_BASE64 = re.compile(r"[^A-Za-z0-9+/]+")
_PADDING = re.compile(r"=[^A-Za-z0-9+/]*")
# `email` takes "?=" for the end of an encoded word, unless two hexadecimal digits follow.
_BASE64_WORD = re.compile(r"(=\?[^?]*+\?[bB]\?)(?!=(?![0-9a-fA-F]{2}))([\t ->@-~]*+)(?=\?=)")
# Python codecs that are not mail charsets. Some take quadratic time or raise warnings.
_NOT_CHARSETS = {"punycode", "idna", "unicode-escape", "raw-unicode-escape"}
# The WHATWG table maps ASCII to Windows-1252, and UTF-16 to little-endian whatever its byte order mark.
_WHATWG_EXCEPTIONS = {"ascii", "us-ascii", "ansi_x3.4-1968", "utf-16"}


class Decoder:
    """The steps of decoding mail on which versions differ."""

    def find_python_codec(self, charset: str | None) -> str:
        """Return Python's codec for a charset. Text labelled ASCII, mislabelled or unlabelled is most often UTF-8."""
        return _load_codecs("python").get("_".join(_LABEL_WORD.findall((charset or "").lower())), "utf-8")

    def find_codec(self, charset: str | None) -> str:
        """Look a charset up in the WHATWG table of labels, as mail clients do, and then among Python's codecs."""
        return _load_codecs("whatwg").get((charset or "").lower()) or self.find_python_codec(charset)

    def trim_base64(self, encoded: str) -> str:
        """Drop what follows the padding, such as a mailing list's footer. Newer Pythons would decode it too."""
        if "=" not in encoded.rstrip("=\r\n"):
            return encoded
        n_digits = start = 0
        for padding in _PADDING.finditer(encoded):
            n_digits += len(_NOT_BASE64.sub("", encoded[start : padding.start()]))
            start = padding.end()
            if 0 < -n_digits % 4 <= min(2, padding[0].count("=")):  # it completes a group of four
                return encoded[: padding.end()]
        return encoded

    def trim_encoded_words(self, value: str) -> str:
        """Apply `trim_base64` to the RFC 2047 encoded words in a field's value."""
        return _BASE64_WORD.sub(lambda word: word[1] + self.trim_base64(word[2]), value)


class _InstalledDecoder(Decoder):
    def find_python_codec(self, charset: str | None) -> str:
        return _look_up_codec((charset or "utf-8").encode("ascii", "replace").decode())

    def find_codec(self, charset: str | None) -> str:
        label = (charset or "").lower()
        encoding = webencodings.lookup(label) if label.isascii() else None
        # "replacement" is the table's name for charsets that browsers refuse but mail uses, such as ISO-2022-KR.
        if encoding is None or encoding.name == "replacement" or label in _WHATWG_EXCEPTIONS:
            return self.find_python_codec(label)
        return self.find_python_codec(encoding.codec_info.name)

    def trim_base64(self, encoded: str) -> str:
        return encoded


FIXED, INSTALLED = Decoder(), _InstalledDecoder()


@cache
def _load_codecs(table: str) -> dict[str, str]:
    """Return the codec of each label in a table of charsets.toml."""
    labels_by_codec = tomllib.loads(Path(__file__).with_name("charsets.toml").read_text(encoding="utf-8"))[table]
    return {label: codec for codec, labels in labels_by_codec.items() for label in labels.split()}


@lru_cache(_CACHE_SIZE)
def _look_up_codec(charset: str) -> str:
    try:
        codec = codecs.lookup(charset).name
        if codec == "ascii" or codec in _NOT_CHARSETS:
            return "utf-8"
        b" ".decode(codec, "replace")  # raises for codecs such as zlib, which give no text
    except (LookupError, ValueError):
        return "utf-8"
    return codec
