"""Run a statement that is built once straight on the driver, where SQLAlchemy would take longer than the database."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from itertools import starmap
from typing import Any

import msgspec
from sqlalchemy import ClauseElement, Connection, Dialect, Select, func, select
from sqlalchemy.sql.compiler import SQLCompiler

from ledger.store.columns import Uint256

Processors = list[tuple[int, Callable[[Any], Any]]]
# A cursor of psycopg's keeps its last result.
_MAX_KEPT_ROWS = 2500


class _Prepared:
    def __init__(self, statement: ClauseElement, dialect: Dialect, names: tuple[str, ...]) -> None:
        compiled = statement.compile(dialect=dialect, column_keys=list(names))
        assert isinstance(compiled, SQLCompiler)
        binds = {name: bind for bind, name in compiled.bind_names.items()}
        asked = {name: None for name, bind in binds.items() if bind.required}
        whole = compiled.construct_expanded_state(asked)
        self.sql, self.order, self.dialect = whole.statement, whole.positiontup, dialect
        self.fixed = {name: value for name, value in whole.parameters.items() if name not in asked}
        writers = {name: bind.type.dialect_impl(dialect).bind_processor(dialect) for name, bind in binds.items()}
        self.writers = [(name, write) for name, write in writers.items() if write and name in whole.parameters]
        self.columns = statement.selected_columns if isinstance(statement, Select) else ()
        self.readers: Processors | None = None

    def execute(self, connection: Connection, parameters: Mapping[str, Any]) -> Any:
        values = {**self.fixed, **parameters}
        for name, write in self.writers:
            values[name] = write(values[name])
        return run(connection, self.sql, values if self.order is None else [values[name] for name in self.order])

    def read(self, cursor: Any) -> list[Any]:
        rows: list[Any] = cursor.fetchall()
        if self.readers is None:
            readers = (
                column.type.dialect_impl(self.dialect).result_processor(self.dialect, described[1])
                for column, described in zip(self.columns, cursor.description, strict=True)
            )
            self.readers = [(place, read) for place, read in enumerate(readers) if read]
        if not (rows and self.readers):
            return rows
        columns: list[Any] = list(zip(*rows, strict=True))
        for place, read in self.readers:
            columns[place] = map(read, columns[place])
        return list(zip(*columns, strict=True))


_prepared = lru_cache(maxsize=1024)(_Prepared)


def run(connection: Connection, sql: str, values: Mapping[str, Any] | Sequence[Any] = ()) -> Any:
    """Each statement keeps a cursor, since psycopg's remembers how to convert the values that it was last given."""
    pooled = connection.connection
    if (cursor := pooled.info.get(sql)) is None:
        cursor = pooled.info[sql] = pooled.cursor()
    return cursor.execute(sql, values)


def fetch(connection: Connection, query: ClauseElement, parameters: Mapping[str, Any]) -> list[Any]:
    """All of a query's rows, as tuples."""
    prepared = _prepared(query, connection.dialect, ())
    rows = prepared.read(prepared.execute(connection, parameters))
    if len(rows) > _MAX_KEPT_ROWS:
        connection.connection.info.pop(prepared.sql).close()
    return rows


def first(connection: Connection, query: ClauseElement, parameters: Mapping[str, Any]) -> Any:
    """The first column of a query's only row, or None."""
    rows = fetch(connection, query, parameters)
    return rows[0][0] if rows else None


def record[Row](
    connection: Connection, kind: Callable[..., Row], query: ClauseElement, parameters: Mapping[str, Any]
) -> Row | None:
    """A query's only row as a record, or None."""
    rows = fetch(connection, query, parameters)
    return kind(*rows[0]) if rows else None


def records[Row](
    connection: Connection, kind: Callable[..., Row], query: Select[*tuple[Any, ...]], parameters: Mapping[str, Any]
) -> list[Row]:
    """Many rows, in any order, as records that msgspec reads from arrays.

    SQLite's driver gives up the GIL for each row, and beside a thread that computes it would wait as often to get it
    back. So there they come as one JSON text.
    """
    if connection.dialect.name != "sqlite":
        return list(starmap(kind, fetch(connection, query, parameters)))
    as_json, decoder = _as_json(query, kind)
    found: list[Row] = decoder.decode(first(connection, as_json, parameters))
    return found


@cache
def _as_json(query: Select[*tuple[Any, ...]], kind: Any) -> tuple[ClauseElement, msgspec.json.Decoder[Any]]:
    fields = (func.json(each) if isinstance(each.type, Uint256) else each for each in query.subquery().c)
    return select(func.json_group_array(func.json_array(*fields))), msgspec.json.Decoder(list[kind])


def change(connection: Connection, statement: ClauseElement, rows: Sequence[Mapping[str, Any]]) -> int:
    """Run an insert or an update with each of a few sets of values. Returns how many rows it changed."""
    return sum(_prepared(statement, connection.dialect, tuple(row)).execute(connection, row).rowcount for row in rows)
