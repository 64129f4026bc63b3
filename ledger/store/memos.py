"""Read what lies beside a wallet's earnings: unpaid licenses, other tokens and dust.

Amounts cannot be summed in SQL, but equal ones can be counted there.
"""

from collections import Counter
from functools import cache
from typing import Any

from sqlalchemy import Table, bindparam, func, or_, select

from ledger.books.records import first_position
from ledger.store import tables
from ledger.store.books import Books, Query, in_deployment
from ledger.store.columns import among, unplanned
from ledger.store.money import Span


def unpaid_licenses(books: Books, creator: str, span: Span) -> dict[int, tuple[int, int]]:
    """By agent: how many, and their list value."""
    return _count_and_sum(books, _counted(tables.unpaid_licenses, "creator", "agent_id", "price"), creator, span)


def foreign_payouts(books: Books, recipient: str, span: Span) -> dict[str, tuple[int, int]]:
    """By token: how many, and their sum."""
    return _count_and_sum(books, _counted(tables.foreign_payouts, "recipient", "token", "amount"), recipient, span)


@cache
def _counted(table: Table, owner: str, key: str, value: str) -> Query:
    found = select(*table.c[key, value], func.count()).group_by(*table.c[key, value])
    found = found.where(in_deployment(table), table.c[owner] == bindparam("wallet"))
    return found.where(table.c.block >= unplanned("first"), table.c.block < unplanned("end"))


def _count_and_sum(books: Books, query: Query, wallet: str, span: Span) -> dict[Any, tuple[int, int]]:
    counts: Counter[Any] = Counter()
    sums: Counter[Any] = Counter()
    for name, amount, count in books.fetch(query, wallet=wallet, first=span.first, end=span.end):
        counts[name] += count
        sums[name] += amount * count
    return {name: (counts[name], sums[name]) for name in sorted(counts)}


@cache
def _dust() -> Query:
    accounts, postings, mints = tables.accounts, tables.postings, tables.mints
    mine = select(accounts.c.id).where(in_deployment(accounts), accounts.c.wallet == bindparam("wallet"))
    mine = mine.where(or_(accounts.c.kind == "license_payment", accounts.c.kind == "license_share"))
    workflows = select(postings.c.workflow_id).where(in_deployment(postings), postings.c.account_id.in_(mine))
    workflows = workflows.where(postings.c.position >= unplanned("first"), postings.c.position < unplanned("end"))
    found = select(mints.c.dust, func.count()).where(in_deployment(mints), among(mints.c.workflow_id, workflows))
    return found.group_by(mints.c.dust)


def dust_of_mints(books: Books, wallet: str, span: Span) -> int:
    """The dust of the mints in which a wallet has a payment or a share, each mint counted once."""
    rows = books.fetch(_dust(), wallet=wallet, first=first_position(span.first), end=first_position(span.end))
    return sum(dust * count for dust, count in rows)
