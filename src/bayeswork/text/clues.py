"""What each word says, remembered for as long as the database stays the same."""

from collections.abc import Iterable
from functools import cache
from itertools import repeat

from bayeswork.text.database import Database
from bayeswork.text.methods import Clue, Counts, Method

_LOOKED_UP_BEFORE_READING_ALL = 0.05


class Clues:
    """Words are looked up as they come, which suits one message. For many it is quicker to read them all."""

    def __init__(self, database: Database, method: Method, messages: Counts):
        self.messages, self.revision = messages, database.revision()
        self._database = database
        self._clue = cache(lambda spam, ham: method.clue(Counts(spam, ham), messages))
        self._known: dict[str, Clue | None] = {}
        self._complete = False

    def fetch(self, batch: Iterable[set[str]]) -> None:
        """Make ready for these words. This runs inside a transaction."""
        if self._complete:
            return
        new = set().union(*batch).difference(self._known)
        size = self._database.rough_size(sum(self.messages))
        complete = len(self._known) + len(new) > _LOOKED_UP_BEFORE_READING_ALL * size
        for spam, ham, words in self._database.counts(None if complete else new):
            clue = repeat(self._clue(spam, ham))
            self._known.update(zip(words.split(), clue, strict=False))
        self._known.update(dict.fromkeys(new.difference(self._known), self._clue(0, 0)))
        self._complete = complete

    def of(self, words: Iterable[str]) -> Iterable[Clue | None]:
        """Each word's clue, or None where it says too little."""
        return map(self._known.get, words, repeat(self._clue(0, 0)))
