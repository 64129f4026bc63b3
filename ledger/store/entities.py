"""Read agents, workflows, leases and RFAs as they stood at a block, by default the indexed one."""

from collections.abc import Iterable
from functools import cache
from typing import Any

from msgspec import Struct
from sqlalchemy import BigInteger, Table, and_, bindparam, cast, func, select

from ledger.books.evidence import WorkflowDetails
from ledger.books.records import Agent, Lease, Mint, Rfa, Version, Workflow
from ledger.store import tables
from ledger.store.books import Books, Query, in_deployment, select_record
from ledger.store.columns import ONE, as_values, unplanned, values_of

TABLES: dict[type[Version], Table] = {
    Agent: tables.agents,
    Workflow: tables.workflows,
    Lease: tables.leases,
    Rfa: tables.rfas,
}
_MAX_ID = 2**63 - 1
_ids = values_of("ids")
_id = cast(_ids.c.value, BigInteger)


def _listed(ids: Iterable[int]) -> str:
    """An id comes from a user or an event, and may be too large for SQL or name nothing."""
    return as_values(sorted({each for each in ids if 0 < each <= _MAX_ID}))


def _at(books: Books, block: int | None) -> int:
    return books.deployment.indexed_block if block is None else block


def _latest_block(table: Table, entity_id: Any) -> Any:
    other = table.alias()
    found = select(func.max(other.c.block)).where(in_deployment(other), other.c.id == entity_id)
    return found.where(other.c.block <= unplanned("at")).scalar_subquery()


@cache
def _versions(kind: type[Version]) -> Query:
    table = TABLES[kind]
    # An outer join makes both planners start from the ids, so each entity costs two seeks however long its history.
    matches = and_(in_deployment(table), table.c.id == _id, table.c.block == _latest_block(table, _id))
    return select_record(table, kind).select_from(_ids.outerjoin(table, matches))


def load[Entity: Version](
    books: Books, kind: type[Entity], ids: Iterable[int], block: int | None = None
) -> dict[int, Entity]:
    """Those of `ids` that exist."""
    rows = books.fetch(_versions(kind), ids=_listed(ids), at=_at(books, block))
    return {row[0]: kind(*row) for row in rows if row[0] is not None}


@cache
def _newest(kind: type[Version]) -> Query:
    table = TABLES[kind]
    found = select(table.c.id, table.c.created_block).where(in_deployment(table))
    return found.order_by(table.c.id.desc()).limit(ONE)


def newest(books: Books, kind: type[Version]) -> tuple[int, int]:
    """The highest id, which is also the count, and the block where it was made (or else the start block)."""
    return next(iter(books.fetch(_newest(kind))), (0, books.deployment.start_block))


def count_at(books: Books, kind: type[Version], block: int) -> int:
    table = TABLES[kind]
    found = select(table.c.id).where(in_deployment(table), table.c.created_block <= block)
    return int(books.run(found.order_by(table.c.id.desc()).limit(1)).scalar() or 0)


@cache
def _ids_where(kind: type[Version], column: str) -> Query:
    table = TABLES[kind]
    found = select(table.c.id).where(in_deployment(table), table.c[column] == bindparam("value"))
    return found.where(table.c.block == _latest_block(table, table.c.id))


def ids_where(books: Books, kind: type[Version], column: str, value: str | int) -> list[int]:
    """Ascending ids of the entities whose indexed `column` now has this value."""
    # Sorted here: asked to order by id, SQLite would walk the primary key and not the column's index.
    return sorted(books.run(_ids_where(kind, column), value=value, at=_at(books, None)).scalars())


def history[Entity: Version](books: Books, kind: type[Entity], entity_id: int, limit: int) -> list[Entity]:
    """The latest versions of one entity, newest first."""
    table = TABLES[kind]
    found = select_record(table, kind).where(in_deployment(table), table.c.id == entity_id)
    return [kind(*row) for row in books.run(found.order_by(table.c.block.desc()).limit(limit))]


def _latest_of_agents(table: Table, column: str, *order: str) -> Query:
    found = select(table.c[column]).where(in_deployment(table), table.c.agent_id == _id)
    found = found.where(table.c.block <= unplanned("at")).order_by(*(table.c[name].desc() for name in order))
    return select(_id, found.limit(1).scalar_subquery()).select_from(_ids)


_LICENSES_MINTED = _latest_of_agents(tables.licenses, "number", "block", "number")
_URIS = _latest_of_agents(tables.agent_uris, "uri", "block", "tx_index", "log_index")


def licenses_minted(books: Books, agent_ids: Iterable[int], block: int | None = None) -> dict[int, int]:
    rows = books.fetch(_LICENSES_MINTED, ids=_listed(agent_ids), at=_at(books, block))
    return {agent_id: number or 0 for agent_id, number in rows}


def agent_uris(books: Books, agent_ids: Iterable[int], block: int | None = None) -> dict[int, str]:
    return {agent_id: uri or "" for agent_id, uri in books.fetch(_URIS, ids=_listed(agent_ids), at=_at(books, block))}


@cache
def _by_workflow(table: Table, record: type[Struct]) -> Query:
    matches = and_(in_deployment(table), table.c.workflow_id == _id)
    return select_record(table, record).select_from(_ids.outerjoin(table, matches))


def _load_by_workflow[Row: Struct](books: Books, table: Table, record: type[Row], ids: Iterable[int]) -> dict[int, Row]:
    rows = books.fetch(_by_workflow(table, record), ids=_listed(ids))
    return {row[0]: record(*row) for row in rows if row[0] is not None}


def mints(books: Books, workflow_ids: Iterable[int]) -> dict[int, Mint]:
    return _load_by_workflow(books, tables.mints, Mint, workflow_ids)


def workflow_details(books: Books, workflow_ids: Iterable[int]) -> dict[int, WorkflowDetails]:
    return _load_by_workflow(books, tables.workflow_details, WorkflowDetails, workflow_ids)


@cache
def _recent_mints() -> Query:
    table = tables.mints
    found = select_record(table, Mint).where(in_deployment(table), table.c.block <= bindparam("at"))
    return found.where(table.c.total != 0).order_by(table.c.block.desc(), table.c.workflow_id.desc()).limit(8)


def recent_paid_mints(books: Books, block: int) -> list[Mint]:
    """A few of the latest mints up to `block` that cost something, newest first."""
    return [Mint(*row) for row in books.fetch(_recent_mints(), at=block)]


def all_ids(books: Books, kind: type[Version]) -> range:
    """Ids count up from 1, and nothing is ever burned."""
    return range(1, newest(books, kind)[0] + 1)


@cache
def _of_mints(*columns: str) -> Query:
    table = tables.mints
    matches = and_(in_deployment(table), table.c.workflow_id == _id)
    found = select(table.c.workflow_id, *(table.c[name] for name in columns))
    return found.select_from(_ids.outerjoin(table, matches))


def workflow_titles(books: Books, workflow_ids: Iterable[int]) -> dict[int, str]:
    return {number: title for number, title in books.fetch(_of_mints("title"), ids=_listed(workflow_ids)) if number}
