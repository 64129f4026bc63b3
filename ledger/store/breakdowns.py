"""Sum a wallet's postings by agent or by workflow. An amount is the step from one running total to the next."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import compress
from typing import NamedTuple

import msgspec
from sqlalchemy import Text, bindparam, cast, func, select

from ledger.books.records import MovementKind, Side, first_position
from ledger.store.books import Books, Query, in_deployment
from ledger.store.columns import unplanned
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
        for positions, numbers, totals in _postings_of(books, account.id, span, column):
            for number, total in zip(numbers, totals, strict=True):
                sums[number] = sums[number] + total - last if number in sums else total - last
                last = total
            found.lines.update(numbers)
            if account.kind in two_way_kinds:
                if again := counted.intersection(positions):
                    found.lines.subtract(compress(numbers, map(again.__contains__, positions)))
                counted.update(positions)
    return found


@cache
def _packed(column: str) -> Query:
    """Each column as one text, which is quicker to fetch than its rows."""
    position = postings.c.position
    found = select(position, func.coalesce(postings.c[column], 0), postings.c.total)
    found = found.where(in_deployment(postings), postings.c.account_id == bindparam("id"))
    found = found.where(position > unplanned("after"), position < unplanned("end"))
    chunk = found.order_by(position).limit(unplanned("count")).subquery()
    return select(*(func.aggregate_strings(cast(each, Text), ",") for each in chunk.c))


def _postings_of(books: Books, account_id: int, span: Span, column: str) -> Iterator[Sequence[Sequence[int]]]:
    """Positions, ids and running totals, in order, a bounded number at a time."""
    after, end = first_position(span.first) - 1, first_position(span.end)
    while True:
        [texts] = books.fetch(_packed(column), id=account_id, after=after, end=end, count=_ROWS_PER_QUERY)
        columns: Sequence[Sequence[int]] = [_NUMBERS.decode(f"[{text or ''}]") for text in texts]
        if columns[0] != sorted(columns[0]):  # an aggregate keeps its rows' order, but SQL does not promise it
            columns = list(zip(*sorted(zip(*columns, strict=True)), strict=True))
        yield columns
        if len(columns[0]) < _ROWS_PER_QUERY:
            return
        after = columns[0][-1]
