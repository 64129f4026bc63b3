"""Stored cards: which are due to be fetched, and what came of it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict
from sqlalchemy import BigInteger, Table, and_, bindparam, cast, delete, func, insert, literal_column, select, update

from ledger.store import bulk, tables
from ledger.store.books import Books, Query, in_deployment, load_deployment, select_record
from ledger.store.card_tables import UNTRIED, Card, CardState, CardText, cards, states, texts
from ledger.store.columns import as_values, values_of
from ledger.store.database import Database

_keys = values_of("keys")


@contextmanager
def changing(database: Database, name: str) -> Iterator[Books]:
    """A transaction that takes turns with the indexer's, so that neither misses what the other adds."""
    deployments = tables.deployments
    with database.write() as connection:
        connection.execute(select(deployments.c.id).where(deployments.c.name == name).with_for_update())
        yield Books(connection, load_deployment(connection, name))


@cache
def _state() -> Query:
    return select_record(states, CardState).where(in_deployment(states))


def state(books: Books) -> CardState | None:
    """None until cards have been looked at for the first time."""
    return next((CardState(*row) for row in books.fetch(_state())), None)


def save_state(books: Books, new: CardState) -> None:
    books.run(delete(states).where(in_deployment(states)))
    books.connection.execute(insert(states), {"deployment_id": books.deployment.id, **asdict(new)})


def _key(table: Table, column: str) -> Any:
    return cast(_keys.c.value, BigInteger) if isinstance(table.c[column].type, BigInteger) else _keys.c.value


@cache
def _by_key(table: Table, record: type[Struct], column: str) -> Query:
    # An outer join makes both planners start from the keys.
    matches = and_(in_deployment(table), table.c[column] == _key(table, column))
    return select_record(table, record).select_from(_keys.outerjoin(table, matches))


def rows_by[Row: Struct](books: Books, table: Table, record: type[Row], column: str, keys: Iterable[Any]) -> list[Row]:
    """The rows whose indexed `column` has one of these values."""
    rows = books.fetch(_by_key(table, record, column), keys=as_values(set(keys)))
    return [record(*row) for row in rows if row[0] is not None]


def delete_by(books: Books, table: Table, column: str, keys: Iterable[Any]) -> None:
    listed = select(_key(table, column)).select_from(_keys)
    books.run(delete(table).where(in_deployment(table), table.c[column].in_(listed)), keys=as_values(keys))


def load(books: Books, keys: Iterable[str]) -> dict[str, Card]:
    return {card.key: card for card in rows_by(books, cards, Card, "key", keys)}


def load_texts(books: Books, keys: Iterable[str]) -> dict[str, CardText]:
    return {text.key: text for text in rows_by(books, texts, CardText, "key", keys)}


class _Members(Struct):
    key: str
    members: str


def load_members(books: Books, keys: Iterable[str]) -> dict[str, str]:
    return {text.key: text.members for text in rows_by(books, texts, _Members, "key", keys)}


def save(books: Books, changed: Sequence[Card], read: Sequence[CardText] = ()) -> None:
    for table, records in ((cards, changed), (texts, read)):
        if records:
            delete_by(books, table, "key", [record.key for record in records])
            bulk.append(books, table, records)


@cache
def _due() -> Query:
    found = select_record(cards, Card).where(in_deployment(cards))
    found = found.where(cards.c.due_at.between(bindparam("first"), bindparam("last")))
    return found.order_by(cards.c.due_at, cards.c.block).limit(bindparam("count"))


def untried(books: Books, limit: int) -> list[Card]:
    """Cards that await their first fetch, in chain order."""
    return [Card(*row) for row in books.fetch(_due(), first=UNTRIED, last=UNTRIED, count=limit)]


def due_again(books: Books, now: float, limit: int) -> list[Card]:
    return [Card(*row) for row in books.fetch(_due(), first=UNTRIED + 1, last=now, count=limit)]


@cache
def _untried() -> Query:
    # Spelt out, since a plan that is kept for any value could take it for a common one.
    return select(func.count()).where(in_deployment(cards), cards.c.due_at == literal_column(repr(UNTRIED)))


def count_untried(books: Books) -> int:
    return int(books.first(_untried()))


def try_afresh(books: Books, failures: Iterable[str]) -> None:
    chosen = update(cards).where(in_deployment(cards), cards.c.failure.in_(list(failures)))
    books.run(chosen.values(due_at=UNTRIED, attempts=0))


def has_inline_card(books: Books, after_block: int) -> bool:
    """Whether a `data:` URI has been set, which can be read with no gateway."""
    for table in (tables.agent_uris, tables.workflow_details):
        is_inline = func.lower(func.substr(func.ltrim(table.c.uri), 1, 5)) == "data:"
        found = select(table.c.block).where(in_deployment(table), table.c.block > after_block, is_inline)
        if books.run(found.limit(1)).first():
            return True
    return False
