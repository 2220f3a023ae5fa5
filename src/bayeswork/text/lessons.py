"""Turning messages into what a database files. This happens before it is locked, so slow input holds up nobody."""

from bayeswork.text.database import Database, Format1Entry, Lesson
from bayeswork.text.format1 import Format1Mail, format1_copies
from bayeswork.text.mail import parse
from bayeswork.text.methods import Method
from bayeswork.text.mime import AnyMessage


class Lessons:
    """The lessons of one run of training or forgetting."""

    def __init__(self, database: Database, method: Method):
        self.pending: list[Lesson] = []
        self.unchanged = 0  # messages that need no lesson
        self._database = database
        self._method = method
        self._has_format1 = database.has_format1()
        self._pending_digests: set[bytes] = set()

    def add(self, message: AnyMessage, label: str | None) -> None:
        own, route = parse(message).own_and_route()
        digest = own.digest()
        format1 = None
        if self._has_format1 and (found := self._find_format1(message)):
            copy, old_digest, old_label = found
            # People train whole folders again and again, and finding each message's words twice would be slow.
            if old_label == label and self._is_only_entry(digest, old_digest):
                self.unchanged += 1
                return
            format1 = Format1Entry(old_digest, " ".join(copy.tokens(self._method)))
            self._pending_digests.add(old_digest)
        self._pending_digests.add(digest)
        words = " ".join(self._method.tokens(own))
        route_words = " ".join(sorted(self._method.tokens(route))) if route.fields else ""
        self.pending.append(Lesson(label, digest, words, route_words, format1))

    def _find_format1(self, message: AnyMessage) -> tuple[Format1Mail, bytes, str] | None:
        """The copy of the message that format 1 counted, its digest and its label."""
        for copy in format1_copies(message):
            digest = copy.digest()
            with self._database.transaction():
                if label := self._database.format1_label(digest):
                    return copy, digest, label
        return None

    def _is_only_entry(self, digest: bytes, old_digest: bytes) -> bool:
        """Whether no other copy of a format 1 message is filed, or is about to be."""
        if digest in self._pending_digests or old_digest in self._pending_digests:
            return False
        with self._database.transaction():
            return self._database.label(digest) is None
