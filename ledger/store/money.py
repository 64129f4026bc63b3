"""Read totals. A total is the difference of two running totals, so it costs two seeks for any period."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

from msgspec import Struct
from sqlalchemy import BigInteger, bindparam, case, cast, func, literal_column, or_, select, true, type_coerce

from ledger.books.accounts import RECEIVING_SIDES, Balances
from ledger.books.periods import Period
from ledger.books.records import MovementKind, Posting, Side, first_position
from ledger.store import tables
from ledger.store.books import Books, Query, in_deployment, once_per_snapshot
from ledger.store.columns import ONE, Uint256, among, as_values, unplanned, values_of

Amounts = dict[tuple[MovementKind, Side], int]

_accounts, _postings = tables.accounts, tables.postings
_listed = values_of("values")
_number = cast(_listed.c.value, BigInteger)


class Span(NamedTuple):
    """Blocks from `first` up to, not including, `end`."""

    first: int
    end: int


def whole_span(books: Books) -> Span:
    return Span(0, books.deployment.indexed_block + 1)


@once_per_snapshot
def spans_of(books: Books, period: Period) -> tuple[Span, Span]:
    """The blocks of a period that are final, and those that are still pending."""
    times = [time for time in (period.start, period.end) if time is not None]
    blocks = first_blocks_from(books, times) if times else []
    first = 0 if period.start is None else blocks[0]
    end = whole_span(books).end if period.end is None else blocks[-1]
    middle = min(max(first, books.deployment.finalized_block + 1), end)
    return Span(first, middle), Span(middle, end)


@cache
def _first_blocks_from() -> Query:
    blocks = tables.blocks
    found = select(blocks.c.block).where(in_deployment(blocks), blocks.c.time >= _number)
    first = found.order_by(blocks.c.time, blocks.c.block).limit(ONE)
    return select(_number, first.scalar_subquery()).select_from(_listed)


def first_blocks_from(books: Books, times: Sequence[int]) -> list[int]:
    """For each time, a block such that every log from it on, and none before it, is at or after that time."""
    end, found = whole_span(books).end, dict(books.fetch(_first_blocks_from(), values=as_values(times)))
    return [end if found[time] is None else min(found[time], end) for time in times]


def _total_before(position: Any) -> Any:
    """An account's id tells, with no seek, if it had none yet."""
    found = select(_postings.c.total).where(in_deployment(_postings), _postings.c.account_id == _accounts.c.id)
    found = found.where(_postings.c.position < position).order_by(_postings.c.position.desc()).limit(ONE)
    total = case((_accounts.c.id // 2 < position, found.correlate_except(_postings).scalar_subquery()))
    return type_coerce(func.coalesce(total, literal_column("'0'")), Uint256)


@cache
def _account_totals(column: str, sides: tuple[Side, ...] = ()) -> Query:
    totals = (_total_before(unplanned(bound)) for bound in ("first", "end"))
    found = select(*_accounts.c["wallet", "kind", "side", "id"], *totals).where(in_deployment(_accounts))
    found = found.where(or_(*(_accounts.c.side == side for side in sides))) if sides else found
    values = select(_listed.c.value)
    # No index begins with the kind, so a join would go through the accounts once for each.
    return found.where(among(_accounts.c.kind, values) if column == "kind" else _accounts.c[column].in_(values))


class Moved(Struct, array_like=True, gc=False):
    """An account, and its running totals at a span's two ends."""

    wallet: str
    kind: MovementKind
    side: Side
    id: int
    before: int
    after: int


def accounts_in(books: Books, wallet: str, span: Span) -> list[Moved]:
    return _totals(books, _account_totals("wallet"), [wallet], span)


def _totals(books: Books, query: Query, values: Iterable[str], span: Span) -> list[Moved]:
    bounds = {"first": first_position(span.first), "end": first_position(span.end)}
    return books.records(Moved, query, values=as_values(values), **bounds)


def amounts(books: Books, wallet: str, span: Span) -> Amounts:
    """What one wallet received and paid in a span, by kind and side."""
    if span.first >= span.end:
        return {}
    return {(each.kind, each.side): each.after - each.before for each in accounts_in(books, wallet, span)}


@cache
def _totals_at() -> Query:
    found = select(_number, _accounts.c.kind, _accounts.c.side, _total_before(_number))
    found = found.select_from(_accounts.outerjoin(_listed, true()))
    return found.where(in_deployment(_accounts), _accounts.c.wallet == bindparam("wallet"))


def amounts_between(books: Books, wallet: str, blocks: Sequence[int]) -> list[Amounts]:
    """A wallet's amounts from each of these blocks up to the next."""
    positions = [first_position(block) for block in blocks]
    totals: dict[int, Amounts] = {position: {} for position in positions}
    for position, kind, side, total in books.fetch(_totals_at(), wallet=wallet, values=as_values(totals)):
        totals[position][kind, side] = total
    return [
        {key: total - totals[first][key] for key, total in totals[end].items()} for first, end in pairwise(positions)
    ]


def amounts_by_wallet(books: Books, kinds: Iterable[str], span: Span, *sides: Side) -> dict[str, Amounts]:
    """Every wallet's amounts of these kinds, on these sides or else on all, leaving out those that are 0."""
    found: dict[str, Amounts] = defaultdict(dict)
    for each in _totals(books, _account_totals("kind", sides), kinds, span):
        if amount := each.after - each.before:
            found[each.wallet][each.kind, each.side] = amount
    return dict(found)


def receipts_by_wallet(books: Books, kinds: Iterable[str], span: Span) -> dict[str, Amounts]:
    return amounts_by_wallet(books, kinds, span, *RECEIVING_SIDES)


def active_wallets(books: Books, span: Span) -> set[str]:
    """Every wallet with a line in the span, even a line of 0."""
    accounts, postings = tables.accounts, tables.postings
    posted = select(postings.c.position).where(in_deployment(postings), postings.c.account_id == accounts.c.id)
    posted = posted.where(postings.c.position.between(first_position(span.first), first_position(span.end) - 1))
    found = select(accounts.c.wallet).where(in_deployment(accounts), accounts.c.kind != "stray", posted.exists())
    return set(books.run(found).scalars())


def balances(books: Books, wallets: Iterable[str], end_block: int) -> Balances:
    """The running total of each account of these wallets, for the next postings to continue."""
    rows = _totals(books, _account_totals("wallet"), wallets, Span(0, end_block))
    return {(each.wallet, each.kind, each.side): Posting(each.id, 0, each.after) for each in rows}
