"""The SQLite store of a spam filter: token counts, and a digest and label for each trained message.

The digests let a message count once, move to the other label or be forgotten. A file of format 1 is read as it is,
and upgraded by the first write.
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

FORMAT = 2
APPLICATION_ID = int.from_bytes(b"BWsp")

_MAX_WAIT_SECONDS = 600  # longer outlasts a slower writer, but reports a stuck one later
_BUSY_TIMEOUT_SECONDS = 0.1  # longer means fewer retries, but Ctrl-C is ignored while SQLite waits
_MAX_TRIES = round(_MAX_WAIT_SECONDS / _BUSY_TIMEOUT_SECONDS)
# Typical sizes of a row on disk, for estimating the size of the vocabulary.
_BYTES_PER_TOKEN = 30
_BYTES_PER_MESSAGE = 2_000

_MESSAGES_TABLE = "CREATE TABLE messages (digest BLOB PRIMARY KEY, label TEXT NOT NULL, route TEXT NOT NULL)"
_SCHEMA = (
    f"PRAGMA application_id = {APPLICATION_ID}",
    "CREATE TABLE filter (method TEXT NOT NULL, spam INTEGER NOT NULL, ham INTEGER NOT NULL)",
    "CREATE TABLE words (word TEXT PRIMARY KEY, spam INTEGER NOT NULL, ham INTEGER NOT NULL) WITHOUT ROWID",
    "CREATE TABLE format1_messages (digest BLOB PRIMARY KEY, label TEXT NOT NULL) WITHOUT ROWID",
    _MESSAGES_TABLE,
)
_UPGRADE = ("ALTER TABLE messages RENAME TO format1_messages", _MESSAGES_TABLE)
# A newer Python knows more letters and may split a word otherwise, so subtracting must not take a count below 0.
_ADD_COUNTS = """INSERT INTO words SELECT key, value * ?, value * ? FROM json_each(?) WHERE true ORDER BY key
    ON CONFLICT (word) DO UPDATE SET spam = max(0, spam + excluded.spam), ham = max(0, ham + excluded.ham)"""
_DROP_UNUSED = "DELETE FROM words WHERE word IN (SELECT key FROM json_each(?)) AND spam <= 0 AND ham <= 0"


class Summary(NamedTuple):
    """The method that a database was trained for, and its number of messages in each class."""

    method: str | None = None  # None before any training
    spam: int = 0
    ham: int = 0


class Format1Record(NamedTuple):
    digest: bytes
    tokens: str


class MessageRecord(NamedTuple):
    """A tokenised message to store. Tokens are joined by spaces, which takes far less memory than a list."""

    label: str | None  # None to forget the message
    digest: bytes
    tokens: str  # shared by every copy with this digest
    route: str  # the tokens of this copy's other headers, stored so that relabelling another copy can subtract them
    format1: Format1Record | None  # the same message as format 1 counted it


class Trained(NamedTuple):
    """The numbers of messages that were new, were moved from the other label, or already had this label."""

    added: int
    moved: int
    unchanged: int


class Database:
    """A spam database, created by the first write. Reads and writes must run inside `transaction`."""

    def __init__(self, path: Path | None):
        self.path = path
        self._absolute_path = path and path.absolute()
        self._connection: sqlite3.Connection | None = None
        self._lock = threading.Lock()
        self._writes = 0

    def is_missing(self) -> bool:
        return self._absolute_path is not None and not self._absolute_path.exists()

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[None]:
        """Run a block atomically. A write transaction locks the file exclusively."""
        with self._lock:
            try:
                with self._connect(create=write):  # the connection rolls back on any error
                    if write:
                        self._writes += 1
                    self._execute("BEGIN EXCLUSIVE" if write else "BEGIN")
                    yield
            except sqlite3.Error as error:
                raise FormatError(f"cannot be used as a spam database: {error}", self.path) from None

    def close(self) -> None:
        with self._lock:
            if self._connection and self.path:
                self._connection.close()
                self._connection = None
                self._writes += 1

    def read_summary(self) -> Summary:
        if self._read_pragma("application_id") != APPLICATION_ID:
            if self._absolute_path and self._absolute_path.stat().st_size:
                raise FormatError("is not a bayeswork spam database", self.path)
            return Summary()
        if (version := self._read_pragma("user_version")) > FORMAT:
            raise FormatError(f"has format {version}, but this bayeswork reads up to {FORMAT}; upgrade it", self.path)
        if (row := self._execute("SELECT method, spam, ham FROM filter").fetchone()) is None:
            raise FormatError("is damaged: its filter table is empty", self.path)
        return Summary(*row)

    def read_revision(self) -> tuple[int, int]:
        """Return a value that changes whenever this or another process writes."""
        return self._writes, self._read_pragma("data_version")

    def estimate_vocabulary_size(self, n_messages: int) -> int:
        """Estimate the number of distinct tokens from the file's size, which avoids counting them."""
        size = self._read_pragma("page_count") * self._read_pragma("page_size")
        return max(size - n_messages * _BYTES_PER_MESSAGE, size // 4) // _BYTES_PER_TOKEN

    def read_counts(self, tokens: Iterable[str] | None) -> Iterable[tuple[int, int, str]]:
        """Return (spam count, ham count, space-joined tokens with those counts) for `tokens`, or for all if None."""
        query = "SELECT spam, ham, group_concat(word, ' ') FROM {} GROUP BY spam, ham"
        if tokens is None:
            return self._execute(query.format("words"))
        return self._execute(query.format("json_each(?) CROSS JOIN words ON word = value"), json.dumps(list(tokens)))

    def has_format1(self) -> bool:
        """Return whether any message is still stored as format 1 counted it. This opens its own transaction."""
        if self.is_missing():
            return False
        with self.transaction():
            if self.read_summary().method is None:
                return False
            return bool(self._execute(f"SELECT 1 FROM {self._get_format1_table()} LIMIT 1").fetchall())

    def find_format1_label(self, digest: bytes) -> str | None:
        row = self._execute(f"SELECT label FROM {self._get_format1_table()} WHERE digest = ?", digest).fetchone()
        return row[0] if row else None

    def find_label(self, digest: bytes) -> str | None:
        if self._read_pragma("user_version") == 1:
            return None
        row = self._execute("SELECT label FROM messages WHERE digest = ?", digest).fetchone()
        return row[0] if row else None

    def ensure_schema(self, method: str) -> None:
        """Create the tables in a new file, or upgrade those of format 1."""
        version = self._read_pragma("user_version")
        if version == FORMAT:
            return
        for statement in _UPGRADE if version == 1 else _SCHEMA:
            self._execute(statement)
        if version != 1:
            self._execute("INSERT INTO filter VALUES (?, 0, 0)", method)
        self._execute(f"PRAGMA user_version = {FORMAT}")

    def relabel(self, records: Iterable[MessageRecord]) -> Trained:
        """Count each message under its new label, and subtract it from any other."""
        outcomes: Counter[str] = Counter()
        added, removed = [], []
        for record in records:
            old_labels = set()
            for table, stored in self._find_stored(record):
                old_labels.add(stored.label)
                if stored.label != record.label:
                    self._execute(f"DELETE FROM {table} WHERE digest = ?", stored.digest)
                    removed.append(stored)
            if record.label and record.label not in old_labels:
                self._execute("INSERT INTO messages VALUES (?, ?, ?)", record.digest, record.label, record.route)
                added.append(record)
            if old_labels:
                outcomes["unchanged" if old_labels == {record.label} else "moved"] += 1
            else:
                outcomes["added"] += 1
        self._update_counts(added, +1)
        self._update_counts(removed, -1)
        return Trained(outcomes["added"], outcomes["moved"], outcomes["unchanged"])

    def _find_stored(self, record: MessageRecord) -> list[tuple[str, MessageRecord]]:
        """Return the stored records of the same message, each with the name of its table."""
        matches = []
        if row := self._execute("SELECT label, route FROM messages WHERE digest = ?", record.digest).fetchone():
            matches.append(("messages", record._replace(label=row[0], route=row[1])))
        if (old := record.format1) and (label := self.find_format1_label(old.digest)):
            matches.append(("format1_messages", MessageRecord(label, old.digest, old.tokens, "", None)))
        return matches

    def _update_counts(self, records: list[MessageRecord], sign: int) -> None:
        """Add the messages and their tokens to the counts, or subtract them if `sign` is -1."""
        for label, spam, ham in (("spam", sign, 0), ("ham", 0, sign)):
            group = [record for record in records if record.label == label]
            tokens = chain.from_iterable(f"{record.tokens} {record.route}".split() for record in group)
            counts = json.dumps(Counter(tokens))
            self._execute(_ADD_COUNTS, spam, ham, counts)
            self._execute("UPDATE filter SET spam = spam + ?, ham = ham + ?", spam * len(group), ham * len(group))
            if sign < 0:
                self._execute(_DROP_UNUSED, counts)

    def _get_format1_table(self) -> str:
        return "messages" if self._read_pragma("user_version") == 1 else "format1_messages"

    def _connect(self, create: bool = False) -> sqlite3.Connection:
        if self._connection is None:
            if create and self._absolute_path:
                with suppress(FileExistsError):
                    self._absolute_path.resolve().touch(mode=0o600, exist_ok=False)  # it will hold private words
            # Not a URI, in which SQLite refuses the server of a Windows share.
            target = self._absolute_path or ":memory:"
            self._connection = sqlite3.connect(
                target, timeout=_BUSY_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False
            )
            weakref.finalize(self, self._connection.close)
            self._execute("PRAGMA cache_size = -64000")  # in KiB: more takes fewer reads and more memory
            self._execute("PRAGMA temp_store = MEMORY")
        return self._connection

    def _execute(self, statement: str, *values: object) -> sqlite3.Cursor:
        """Execute a statement, retrying while another process holds the lock."""
        connection = self._connect()
        tries_left = _MAX_TRIES
        while True:
            try:
                return connection.execute(statement, values)
            except sqlite3.OperationalError as error:
                tries_left -= 1
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or not tries_left:
                    raise

    def _read_pragma(self, name: str) -> int:
        return self._execute(f"PRAGMA {name}").fetchone()[0]
