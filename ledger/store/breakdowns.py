"""Sum a wallet's postings by agent or by workflow. An amount is the step from one running total to the next."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import compress
from operator import itemgetter
from typing import NamedTuple

import msgspec
from sqlalchemy import bindparam, func, select

from ledger.books.records import MovementKind, Side, first_position
from ledger.store.books import Books, Query, in_deployment
from ledger.store.columns import Joined, unplanned
from ledger.store.money import Span, accounts_in
from ledger.store.tables import postings

_ROWS_PER_QUERY = 5000
_NUMBERS = msgspec.json.Decoder(list[int])


class Breakdown(NamedTuple):
    """Lines counted, and each account's amounts summed, by id. Lines that have none are under 0."""

    lines: Counter[int]
    amounts: dict[tuple[MovementKind, Side], dict[int, int]]


def break_down(books: Books, wallet: str, span: Span, column: str) -> Breakdown:
    found = Breakdown(Counter(), {})
    accounts = [account for account in accounts_in(books, wallet, span) if account.kind != "stray"]
    # A transfer to oneself has two postings of one kind, and is one line.
    paid_kinds = {account.kind for account in accounts if account.side == "paid"}
    two_way_kinds = paid_kinds & {account.kind for account in accounts if account.side != "paid"}
    counted: set[int] = set()
    for account in accounts:
        sums, last = found.amounts.setdefault((account.kind, account.side), {}), account.before
        is_two_way = account.kind in two_way_kinds
        for numbers, totals, positions in _postings_of(books, account.id, span, column, with_positions=is_two_way):
            for number, total in zip(numbers, totals, strict=True):
                sums[number] = sums[number] + total - last if number in sums else total - last
                last = total
            found.lines.update(numbers)
            if is_two_way:
                if again := counted.intersection(positions):
                    found.lines.subtract(compress(numbers, map(again.__contains__, positions)))
                counted.update(positions)
    return found


@cache
def _packed(column: str, with_positions: bool) -> Query:
    """The last position, and each column as one text, which is quicker to fetch than its rows."""
    position = postings.c.position
    found = select(func.coalesce(postings.c[column], 0), postings.c.total, position)
    found = found.where(in_deployment(postings), postings.c.account_id == bindparam("id"))
    found = found.where(position > unplanned("after"), position < unplanned("end"))
    chunk = found.order_by(position).limit(unplanned("count")).subquery()
    return select(func.max(chunk.c.position), *map(Joined, list(chunk.c)[: 3 if with_positions else 2]))


def _postings_of(
    books: Books, account_id: int, span: Span, column: str, *, with_positions: bool
) -> Iterator[tuple[Sequence[int], Sequence[int], Sequence[int]]]:
    """Ids, running totals and positions (or else none), in order, a bounded number at a time."""
    after, end = first_position(span.first) - 1, first_position(span.end)
    while True:
        query = _packed(column, with_positions)
        [(last, *texts)] = books.fetch(query, id=account_id, after=after, end=end, count=_ROWS_PER_QUERY)
        columns: Sequence[Sequence[int]] = [_NUMBERS.decode(f"[{text or ''}]") for text in texts]
        # Totals rise with positions. An aggregate keeps its rows' order, but SQL does not promise it.
        if columns[-1] != sorted(columns[-1]):
            if not with_positions:
                with_positions = True
                continue
            columns = list(zip(*sorted(zip(*columns, strict=True), key=itemgetter(-1)), strict=True))
        yield columns[0], columns[1], columns[2] if with_positions else ()
        if len(columns[0]) < _ROWS_PER_QUERY:
            return
        after = last
