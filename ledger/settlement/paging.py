"""Cursors, and paging through a ranking that takes a scan to work out."""

import re
import threading
from bisect import bisect_right
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, Protocol

from ledger.models.errors import BadInput
from ledger.models.values import MAX_PAGE_SIZE, quoted
from ledger.store.books import Books
from ledger.store.money import Span

MAX_KEPT_RANKINGS = 32
MAX_KEPT_ROWS = 1_000_000


class Ranking[Row](Protocol):
    def __len__(self) -> int: ...
    def __getitem__(self, part: slice, /) -> Sequence[Row]: ...


_rankings: OrderedDict[Hashable, Ranking[Any]] = OrderedDict()
_lock = threading.Lock()


def read_cursor(cursor: str, parts: int = 1) -> list[int]:
    numbers = cursor.split(".")
    if len(numbers) != parts or not all(re.fullmatch(r"[0-9]{1,19}", part) and int(part) < 2**62 for part in numbers):
        raise BadInput(f"{quoted(cursor)} is not a cursor of this list. Pass on `next_cursor` as it was given.")
    return [int(number) for number in numbers]


def check_limit(limit: int) -> int:
    if not 1 <= limit <= MAX_PAGE_SIZE:
        raise BadInput(f"A page holds from 1 to {MAX_PAGE_SIZE:,} items.")
    return limit


def page_of_ids(ids: Sequence[int], cursor: str | None, limit: int) -> tuple[Sequence[int], str | None]:
    """A page of ascending ids, and the cursor of the next."""
    start = bisect_right(ids, read_cursor(cursor)[0]) if cursor else 0
    page = ids[start : start + check_limit(limit)]
    return page, str(page[-1]) if start + limit < len(ids) else None


class Bookmark(NamedTuple):
    """Where a reader is in a ranking. Later pages keep to the blocks of the first, so no row moves between pages."""

    revision: int
    span: Span
    offset: int

    @classmethod
    def of(cls, books: Books, final: Span, cursor: str | None) -> Bookmark:
        if not cursor:
            return cls(books.deployment.revision, final, 0)
        revision, end, offset = read_cursor(cursor, 3)
        return cls(min(revision, books.deployment.revision), Span(final.first, min(end, final.end)), offset)


def page_of_ranking[Row](
    books: Books, subject: Hashable, at: Bookmark, limit: int | None, rank: Callable[[Span], Ranking[Row]]
) -> tuple[Sequence[Row], str | None]:
    """A page of `rank`, or with no limit all of it. A first page is never older than the last commit."""
    end = None if limit is None else at.offset + check_limit(limit)
    key = books.connection.engine, books.deployment.id, subject, at.span
    revision = at.revision
    with _lock:
        rows = _rankings.get((key, revision))
    if rows is None:
        revision, rows = books.deployment.revision, rank(at.span)
    if end is None:
        return rows[at.offset :], None
    _keep((key, revision), rows)
    return rows[at.offset : end], f"{revision}.{at.span.end}.{end}" if end < len(rows) else None


def _keep(key: Hashable, rows: Ranking[Any]) -> None:
    with _lock:
        _rankings[key] = rows
        _rankings.move_to_end(key)
        while len(_rankings) > 1 and (
            len(_rankings) > MAX_KEPT_RANKINGS or sum(map(len, _rankings.values())) > MAX_KEPT_ROWS
        ):
            _rankings.popitem(last=False)
