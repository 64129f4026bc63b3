"""Find workflows by their titles, which never change and so are kept in memory once they are final."""

from array import array
from bisect import bisect_right
from threading import Lock

from ledger.models.values import printable
from ledger.store import browsing, entities
from ledger.store.books import Books

MAX_SEARCHED_LENGTH = 300


class Titles:
    """One deployment's, in one text with a line for each. Workflows count from 1, so line and id agree."""

    def __init__(self) -> None:
        self._text, self._starts, self._lock = bytearray(), array("Q"), Lock()
        self._last_tx: str | None = None

    def holding(self, books: Books, words: str, limit: int) -> list[int]:
        """The newest workflows whose titles hold the words, in any letter case."""
        wanted = _folded(words)
        with self._lock:
            pending = self._catch_up(books)
            found = [number for number, title in reversed(pending) if wanted in title]
            end = len(self._text)
            while end and len(found) < limit and (at := self._text.rfind(wanted, 0, end)) >= 0:
                found.append(number := bisect_right(self._starts, at))
                end = self._starts[number - 1]
        return found[:limit]

    def _catch_up(self, books: Books) -> list[tuple[int, bytes]]:
        """Returns those that are not final yet."""
        last = entities.mints(books, [len(self._starts)]).get(len(self._starts))
        if (last and last.tx) != self._last_tx:  # a restored database, or rarely a snapshot that is behind
            self._text, self._starts, self._last_tx = bytearray(), array("Q"), None
        pending = []
        for number, block, tx, title in browsing.titles_after(books, len(self._starts), MAX_SEARCHED_LENGTH):
            if block > books.deployment.finalized_block:
                pending.append((number, _folded(title)))
            else:
                self._starts.append(len(self._text))
                self._text += _folded(title) + b"\n"
                self._last_tx = tx
        return pending


def _folded(text: str) -> bytes:
    return printable(text).casefold().encode()
