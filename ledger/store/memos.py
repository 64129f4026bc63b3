"""Read what lies beside a wallet's earnings: unpaid licenses, other tokens and dust.

Amounts cannot be summed in SQL, but equal ones can be counted there.
"""

from collections import Counter
from typing import Any

from sqlalchemy import Table, func, select

from ledger.books.records import first_position
from ledger.store import tables
from ledger.store.books import Books, in_deployment
from ledger.store.money import Span


def unpaid_licenses(books: Books, creator: str, span: Span) -> dict[int, tuple[int, int]]:
    """By agent: how many, and their list value."""
    return _count_and_sum(books, tables.unpaid_licenses, ("creator", creator), "agent_id", "price", span)


def foreign_payouts(books: Books, recipient: str, span: Span) -> dict[str, tuple[int, int]]:
    """By token: how many, and their sum."""
    return _count_and_sum(books, tables.foreign_payouts, ("recipient", recipient), "token", "amount", span)


def _count_and_sum(
    books: Books, table: Table, owner: tuple[str, str], key: str, value: str, span: Span
) -> dict[Any, tuple[int, int]]:
    found = select(table.c[key], table.c[value], func.count()).group_by(table.c[key], table.c[value])
    found = found.where(in_deployment(table), table.c[owner[0]] == owner[1])
    counts: Counter[Any] = Counter()
    sums: Counter[Any] = Counter()
    for name, amount, count in books.run(found.where(table.c.block >= span.first, table.c.block < span.end)):
        counts[name] += count
        sums[name] += amount * count
    return {name: (counts[name], sums[name]) for name in sorted(counts)}


def dust_of_mints(books: Books, wallet: str, span: Span) -> int:
    """The dust of the mints in which a wallet has a payment or a share, each mint counted once."""
    accounts, postings, mints = tables.accounts, tables.postings, tables.mints
    mine = select(accounts.c.id).where(in_deployment(accounts), accounts.c.wallet == wallet)
    mine = mine.where(accounts.c.kind.in_(["license_payment", "license_share"]))
    workflows = select(postings.c.workflow_id).where(in_deployment(postings), postings.c.account_id.in_(mine))
    workflows = workflows.where(postings.c.position.between(first_position(span.first), first_position(span.end) - 1))
    found = select(mints.c.dust, func.count()).where(in_deployment(mints), mints.c.workflow_id.in_(workflows))
    return sum(dust * count for dust, count in books.run(found.group_by(mints.c.dust)))
