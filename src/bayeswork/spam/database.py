"""A spam filter's counts, in SQLite.

Turning messages into what a database files. This happens before it is locked, so slow input holds up nobody.
"""

import json
import sqlite3
import threading
import weakref
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from bayeswork.core.errors import FormatError
from bayeswork.spam.format1 import Format1Mail, format1_copies
from bayeswork.spam.mail import AnyMessage, parse
from bayeswork.spam.robinson import Method

FORMAT = 2
APPLICATION_ID = int.from_bytes(b"BWsp")
SECONDS_TO_WAIT = 600

_SECONDS_A_TRY = 0.1  # Ctrl-C is not heard while SQLite itself waits
_MOST_TRIES = round(SECONDS_TO_WAIT / _SECONDS_A_TRY)
_BYTES_A_WORD = 30
_BYTES_A_MESSAGE = 2_000
_MESSAGES_TABLE = "CREATE TABLE messages (digest BLOB PRIMARY KEY, label TEXT NOT NULL, route TEXT NOT NULL)"
_SCHEMA = (
    f"PRAGMA application_id = {APPLICATION_ID}",
    "CREATE TABLE filter (method TEXT NOT NULL, spam INTEGER NOT NULL, ham INTEGER NOT NULL)",
    "CREATE TABLE words (word TEXT PRIMARY KEY, spam INTEGER NOT NULL, ham INTEGER NOT NULL) WITHOUT ROWID",
    "CREATE TABLE format1_messages (digest BLOB PRIMARY KEY, label TEXT NOT NULL) WITHOUT ROWID",
    _MESSAGES_TABLE,
)
_UPGRADE = ("ALTER TABLE messages RENAME TO format1_messages", _MESSAGES_TABLE)
_ADD = """INSERT INTO words SELECT key, value * ?, value * ? FROM json_each(?) WHERE true ORDER BY key
    ON CONFLICT (word) DO UPDATE SET spam = spam + excluded.spam, ham = ham + excluded.ham"""
_DROP_UNUSED = "DELETE FROM words WHERE word IN (SELECT key FROM json_each(?)) AND spam = 0 AND ham = 0"


class Summary(NamedTuple):
    method: str | None = None  # None before any training
    spam: int = 0
    ham: int = 0


class Format1Entry(NamedTuple):
    digest: bytes
    words: str


class Lesson(NamedTuple):
    """A message to file under a label, or under none. Words are joined by spaces, which takes far less memory."""

    label: str | None
    digest: bytes
    words: str  # those of every copy with this digest
    route: str  # those of this copy alone, which are stored so that another copy can take them out
    format1: Format1Entry | None


class Trained(NamedTuple):
    """How many messages were new, came from the other label, or had this label already."""

    added: int
    moved: int
    unchanged: int


class Database:
    """Reads and writes run inside `transaction`. The file is not created until something is written."""

    def __init__(self, path: Path | None):
        self.path = path
        self._target = path and path.absolute()
        self._connection: sqlite3.Connection | None = None
        self._lock = threading.Lock()
        self._writes = 0

    def is_missing(self) -> bool:
        return self._target is not None and not self._target.exists()

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[None]:
        """All or nothing, and one writer at a time."""
        with self._lock:
            try:
                with self._connect(create=write):  # which rolls back on any error
                    if write:
                        self._writes += 1
                    self._run("BEGIN EXCLUSIVE" if write else "BEGIN")
                    yield
            except sqlite3.Error as error:
                raise FormatError(f"cannot be used as a spam database: {error}", self.path) from None

    def close(self) -> None:
        with self._lock:
            if self._connection and self.path:
                self._connection.close()
                self._connection = None
                self._writes += 1

    def summary(self) -> Summary:
        if self._pragma("application_id") != APPLICATION_ID:
            if self._target and self._target.stat().st_size:
                raise FormatError("is not a bayeswork spam database", self.path)
            return Summary()
        if (version := self._pragma("user_version")) > FORMAT:
            raise FormatError(f"has format {version}, but this bayeswork reads up to {FORMAT}; upgrade it", self.path)
        if (row := self._run("SELECT method, spam, ham FROM filter").fetchone()) is None:
            raise FormatError("is damaged: its filter table is empty", self.path)
        return Summary(*row)

    def revision(self) -> tuple[int, int]:
        """Changes whenever this or another process has written."""
        return self._writes, self._pragma("data_version")

    def rough_size(self, messages: int) -> int:
        """About how many words there are beside so many messages, without counting them."""
        size = self._pragma("page_count") * self._pragma("page_size")
        return max(size - messages * _BYTES_A_MESSAGE, size // 4) // _BYTES_A_WORD

    def counts(self, words: Iterable[str] | None) -> Iterable[tuple[int, int, str]]:
        """Each pair of spam and ham counts, and the words that have it, joined by spaces: among `words`, or all."""
        query = "SELECT spam, ham, group_concat(word, ' ') FROM {} GROUP BY spam, ham"
        if words is None:
            return self._run(query.format("words"))
        return self._run(query.format("json_each(?) CROSS JOIN words ON word = value"), json.dumps(list(words)))

    def has_format1(self) -> bool:
        """Whether any message is still counted as format 1 counted it. This makes its own transaction."""
        if self.is_missing():
            return False
        with self.transaction():
            if self.summary().method is None:
                return False
            return bool(self._run(f"SELECT 1 FROM {self._format1_table()} LIMIT 1").fetchall())

    def format1_label(self, digest: bytes) -> str | None:
        row = self._run(f"SELECT label FROM {self._format1_table()} WHERE digest = ?", digest).fetchone()
        return row[0] if row else None

    def label(self, digest: bytes) -> str | None:
        if self._pragma("user_version") == 1:
            return None
        row = self._run("SELECT label FROM messages WHERE digest = ?", digest).fetchone()
        return row[0] if row else None

    def prepare(self, method: str) -> None:
        """Give a new file, or one of format 1, the tables of this format."""
        version = self._pragma("user_version")
        if version == FORMAT:
            return
        for statement in _UPGRADE if version == 1 else _SCHEMA:
            self._run(statement)
        if version != 1:
            self._run("INSERT INTO filter VALUES (?, 0, 0)", method)
        self._run(f"PRAGMA user_version = {FORMAT}")

    def relabel(self, lessons: Iterable[Lesson]) -> Trained:
        """Take each message out from under any other label, and put it under its own."""
        outcomes: Counter[str] = Counter()
        added, removed = [], []
        for lesson in lessons:
            was_under = set()
            for table, earlier in self._filed(lesson):
                was_under.add(earlier.label)
                if earlier.label != lesson.label:
                    self._run(f"DELETE FROM {table} WHERE digest = ?", earlier.digest)
                    removed.append(earlier)
            if lesson.label and lesson.label not in was_under:
                self._run("INSERT INTO messages VALUES (?, ?, ?)", lesson.digest, lesson.label, lesson.route)
                added.append(lesson)
            if was_under:
                outcomes["unchanged" if was_under == {lesson.label} else "moved"] += 1
            else:
                outcomes["added"] += 1
        self._count(added, +1)
        self._count(removed, -1)
        return Trained(outcomes["added"], outcomes["moved"], outcomes["unchanged"])

    def _filed(self, lesson: Lesson) -> list[tuple[str, Lesson]]:
        """The lessons that filed this message before, each with its table."""
        filed = []
        if row := self._run("SELECT label, route FROM messages WHERE digest = ?", lesson.digest).fetchone():
            filed.append(("messages", lesson._replace(label=row[0], route=row[1])))
        if (old := lesson.format1) and (label := self.format1_label(old.digest)):
            filed.append(("format1_messages", Lesson(label, old.digest, old.words, "", None)))
        return filed

    def _count(self, lessons: list[Lesson], sign: int) -> None:
        for label, spam, ham in (("spam", sign, 0), ("ham", 0, sign)):
            group = [lesson for lesson in lessons if lesson.label == label]
            words = json.dumps(Counter(chain.from_iterable(f"{each.words} {each.route}".split() for each in group)))
            self._run(_ADD, spam, ham, words)
            self._run("UPDATE filter SET spam = spam + ?, ham = ham + ?", spam * len(group), ham * len(group))
            if sign < 0:
                self._run(_DROP_UNUSED, words)

    def _format1_table(self) -> str:
        return "messages" if self._pragma("user_version") == 1 else "format1_messages"

    def _connect(self, create: bool = False) -> sqlite3.Connection:
        if self._connection is None:
            if create and self._target:
                with suppress(FileExistsError):
                    self._target.touch(mode=0o600, exist_ok=False)  # it will hold words of private mail
            address = f"{self._target.as_uri()}?mode=rw" if self._target else ":memory:"
            self._connection = sqlite3.connect(
                address, timeout=_SECONDS_A_TRY, uri=True, isolation_level=None, check_same_thread=False
            )
            weakref.finalize(self, self._connection.close)
            self._run("PRAGMA cache_size = -64000")  # in KiB
            self._run("PRAGMA temp_store = MEMORY")
        return self._connection

    def _run(self, statement: str, *values: object) -> sqlite3.Cursor:
        """Run a statement, once no other process holds the file."""
        connection = self._connect()
        tries_left = _MOST_TRIES
        while True:
            try:
                return connection.execute(statement, values)
            except sqlite3.OperationalError as error:
                tries_left -= 1
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or not tries_left:
                    raise

    def _pragma(self, name: str) -> int:
        return self._run(f"PRAGMA {name}").fetchone()[0]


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
