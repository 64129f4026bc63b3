"""What only the pages ask: an agent's past, a transaction's contents and a wallet's closes."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from sqlalchemy import Integer, bindparam, cast, func, select

from ledger.books.records import Movement, first_position, hash_prefix
from ledger.store import tables
from ledger.store.books import Books, Query, in_deployment, select_record
from ledger.store.closes import Closed, Issued, closes
from ledger.store.columns import unplanned

_TITLES_PER_QUERY = 2000
_agents, _blocks, _events, _mints = tables.agents, tables.blocks, tables.events, tables.mints


class PriceChange(NamedTuple):
    block: int
    time: int
    price: int


_FIRST_TIME = select(func.min(_blocks.c.time)).where(in_deployment(_blocks))


def first_time(books: Books) -> int | None:
    time: int | None = books.first(_FIRST_TIME)
    return time


def time_of(books: Books, block: int) -> int | None:
    return books.run(select(_blocks.c.time).where(in_deployment(_blocks), _blocks.c.block == block)).scalar()


def price_changes(books: Books, agent_id: int, limit: int) -> list[PriceChange]:
    """The latest blocks that ended with a new price, newest first."""
    before = func.lag(_agents.c.price).over(order_by=_agents.c.block).label("before")
    versions = select(_agents.c.block, _agents.c.price, before)
    each = versions.where(in_deployment(_agents), _agents.c.id == agent_id).subquery()
    time = select(_blocks.c.time).where(in_deployment(_blocks), _blocks.c.block == each.c.block).scalar_subquery()
    found = select(each.c.block, time, each.c.price).where(each.c.price.is_distinct_from(each.c.before))
    return [PriceChange(*row) for row in books.run(found.order_by(each.c.block.desc()).limit(limit))]


def licensed_to(books: Books, agent_id: int) -> list[int]:
    """Ascending ids of the workflows that have taken a license of an agent."""
    licenses = tables.licenses
    found = select(licenses.c.workflow_id).where(in_deployment(licenses), licenses.c.agent_id == agent_id)
    return sorted(set(books.run(found.where(licenses.c.workflow_id.is_not(None))).scalars().all()))


def clones_of(books: Books, agent_id: int) -> list[int]:
    found = select(_agents.c.id).where(in_deployment(_agents), _agents.c.parent_id == agent_id)
    return sorted(set(books.run(found).scalars()))


@cache
def _titles_after() -> Query:
    title = func.substr(_mints.c.title, 1, cast(bindparam("length"), Integer))
    found = select(*_mints.c["workflow_id", "block", "tx"], title)
    found = found.where(in_deployment(_mints), _mints.c.workflow_id > unplanned("after"))
    return found.order_by(_mints.c.workflow_id).limit(unplanned("count"))


def titles_after(books: Books, workflow_id: int, length: int) -> Iterator[tuple[int, int, str, str]]:
    """The id, block, transaction and start of the title of each later workflow, in order."""
    while rows := books.fetch(_titles_after(), after=workflow_id, length=length, count=_TITLES_PER_QUERY):
        yield from rows
        workflow_id = rows[-1][0]


def block_of(books: Books, tx: str) -> int | None:
    table = tables.transactions
    found = select(table.c.block).where(in_deployment(table), table.c.prefix == hash_prefix(tx))
    return next((block for block in books.run(found).scalars().all() if events_of(books, tx, block)), None)


def events_of(books: Books, tx: str, block: int) -> list[tuple[str, str]]:
    """The contract and the name of each log."""
    found = select(_events.c.contract, _events.c.name).where(in_deployment(_events), _events.c.block == block)
    found = found.where(_events.c.tx == tx).order_by(_events.c.tx_index, _events.c.log_index)
    return [(contract, name) for contract, name in books.run(found)]


def movements_of(books: Books, tx: str, block: int) -> list[Movement]:
    table = tables.movements
    found = select_record(table, Movement).where(in_deployment(table), table.c.tx == tx, table.c.kind != "stray")
    found = found.where(table.c.position.between(first_position(block), first_position(block + 1) - 1))
    return [Movement(*row) for row in books.run(found.order_by(table.c.position))]


def minted_in(books: Books, tx: str, block: int) -> list[int]:
    found = select(_mints.c.workflow_id).where(in_deployment(_mints), _mints.c.block == block, _mints.c.tx == tx)
    return sorted(books.run(found).scalars())


def closes_of(books: Books, wallet: str) -> list[tuple[Closed, Issued]]:
    """A wallet's signed statements, the latest period and its latest correction first."""
    chain_id, contract = books.deployment.chain_id, books.deployment.contracts["Workflow"]
    found = select_record(closes, Issued).filter_by(chain_id=chain_id, workflow_contract=contract, wallet=wallet)
    found = found.add_columns(closes.c.period, closes.c.timezone)
    found = found.order_by(closes.c.period.desc(), closes.c.timezone, closes.c.sequence.desc())
    return [(Closed(chain_id, contract, *row[-2:]), Issued(*row[:-2])) for row in books.connection.execute(found)]
