"""Read movements in order. A wallet's are found through its postings, so a page costs the same wherever it lies."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from operator import attrgetter
from typing import Any

from msgspec import Struct
from sqlalchemy import BigInteger, Text, bindparam, cast, func, select

from ledger.books.accounts import NOT_INCOME
from ledger.books.records import Account, Movement, MovementKind, first_position
from ledger.store import card_tables, tables
from ledger.store.books import Books, Query, in_deployment, select_record
from ledger.store.columns import ONE, among, as_values, unplanned, values_of
from ledger.store.money import Span

_LINES_PER_QUERY = 5000
_accounts, _postings, _movements = tables.accounts, tables.postings, tables.movements
_listed = values_of("ids")
_id = cast(_listed.c.value, BigInteger)
_ids = select(_id)


def _positions(table: Any, *conditions: Any) -> Query:
    position = table.c.position
    found = select(position).where(in_deployment(table), position > unplanned("after"), position < unplanned("end"))
    return found.where(*conditions).order_by(position)


def _at(positions: Query) -> Query:
    """The movements at the first `count` of these positions."""
    chunk = among(_movements.c.position, positions.limit(unplanned("count")))
    return select_record(_movements, Movement).where(in_deployment(_movements), chunk)


def _in_order(books: Books, query: Query, **parameters: Any) -> list[Movement]:
    return sorted(books.records(Movement, query, **parameters), key=attrgetter("position"))


@cache
def _accounts_of() -> Query:
    found = select_record(_accounts, Account).where(in_deployment(_accounts), _accounts.c.kind != "stray")
    return found.where(_accounts.c.wallet == bindparam("wallet"))


def accounts_of(books: Books, wallet: str) -> list[Account]:
    return [Account(*row) for row in books.fetch(_accounts_of(), wallet=wallet)]


@cache
def _of_accounts() -> tuple[Query, Query]:
    beyond = (
        _positions(_postings, _postings.c.account_id == _id).offset(unplanned("count")).limit(ONE).correlate(_listed)
    )
    merged = _positions(_postings, _postings.c.account_id.in_(_ids)).distinct()
    return select(func.min(beyond.scalar_subquery())).select_from(_listed), _at(merged)


def _next(books: Books, account_ids: str, span: Span, after: int, limit: int) -> list[Movement]:
    reach, movements = _of_accounts()
    asked = {"ids": account_ids, "after": max(after, first_position(span.first) - 1), "count": limit}
    # Where any one account alone would fill the page, none need be read further.
    end = books.first(reach, **asked, end=first_position(span.end)) or first_position(span.end)
    return _in_order(books, movements, **asked, end=end)


def page(books: Books, wallet: str, span: Span, *, after: int = -1, limit: int) -> list[Movement]:
    """A wallet's movements past position `after`, oldest first. One that it sent to itself is listed once."""
    return _next(books, as_values(account.id for account in accounts_of(books, wallet)), span, after, limit)


def chunks(books: Books, wallet: str, span: Span, *, only_income: bool = False) -> Iterator[list[Movement]]:
    """All of a wallet's movements, a bounded number at a time."""
    accounts = accounts_of(books, wallet)
    if only_income:
        accounts = [account for account in accounts if account.side != "paid" and account.kind not in NOT_INCOME]
    account_ids, after = as_values(account.id for account in accounts), -1
    while accounts and (chunk := _next(books, account_ids, span, after, _LINES_PER_QUERY)):
        yield chunk
        if len(chunk) < _LINES_PER_QUERY:
            return
        after = chunk[-1].position


@cache
def _every_amount() -> Query:
    amount = cast(_movements.c.amount, Text)  # converted where it is used, which saves a pass over all the columns
    wanted = *_movements.c["kind", "recipient", "payer"], amount, *_movements.c["agent_id", "workflow_id"]
    return _positions(_movements).add_columns(*wanted).limit(bindparam("count"))


def every_amount(books: Books, span: Span) -> Iterator[tuple[MovementKind, str, str, int, int | None, int | None]]:
    """The kind, recipient, payer, amount, agent and workflow of each of a span's movements."""
    after, end = first_position(span.first) - 1, first_position(span.end)
    while rows := books.fetch(_every_amount(), after=after, end=end, count=_LINES_PER_QUERY):
        after = rows[-1][0]
        yield from [(kind, to, by, int(amount), agent, workflow) for _, kind, to, by, amount, agent, workflow in rows]


@cache
def _of_leases() -> tuple[Query, Query]:
    fees = _movements.alias()
    keys = _movements.c["lease_id", "kind", "amount"]
    counted = select(*keys, func.count()).where(in_deployment(_movements), _movements.c.lease_id.in_(_ids))
    return _at(_positions(fees, fees.c.lease_id == bindparam("id"))), counted.group_by(*keys)


def of_lease(books: Books, lease_id: int, after: int, limit: int) -> list[Movement]:
    end = first_position(books.deployment.indexed_block + 1)
    return _in_order(books, _of_leases()[0], id=lease_id, after=after, end=end, count=limit)


def lease_totals(books: Books, lease_ids: Iterable[int]) -> Counter[tuple[int, MovementKind]]:
    """All that has been paid on these leases, by lease and kind."""
    totals: Counter[tuple[int, MovementKind]] = Counter()
    for lease_id, kind, amount, count in books.fetch(_of_leases()[1], ids=as_values(lease_ids)):
        totals[lease_id, kind] += amount * count
    return totals


class _Name(Struct, array_like=True, gc=False):
    agent_id: int
    name: str | None


@cache
def _agent_names() -> Query:
    listings, cards = card_tables.listings, card_tables.cards
    key = select(listings.c.card).where(in_deployment(listings), listings.c.agent_id == _id).correlate(_listed)
    name = select(cards.c.name).where(in_deployment(cards), cards.c.key == key.scalar_subquery())
    return select(_id, name.scalar_subquery()).select_from(_listed)


def agent_names(books: Books, agent_ids: Iterable[int]) -> dict[int | None, str | None]:
    """From each agent's current card. Whether that card resolves takes five times as long to tell."""
    return {each.agent_id: each.name or None for each in books.records(_Name, _agent_names(), ids=as_values(agent_ids))}
