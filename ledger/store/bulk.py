"""The one function that writes many rows."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple
from sqlalchemy import Boolean, Dialect, LargeBinary, Table

from ledger.store.books import Books
from ledger.store.columns import NumberList, Uint256

_ROWS_PER_STATEMENT = 100
_ROWS_WORTH_STATISTICS = (300, 3000)
Converter = Callable[[Any], Any]


def append(books: Books, table: Table, records: Sequence[Struct]) -> None:
    """Insert records, whose fields are the table's columns, through the driver: three times as fast as Core."""
    if not records:
        return
    fields, dialect = records[0].__struct_fields__, books.connection.dialect
    width = len(fields)
    values = list(chain.from_iterable(map(astuple, records)))
    for place, convert in _converters(table, fields, dialect.name == "sqlite"):
        values[place::width] = map(convert, values[place::width])

    target = f"{table.name} ({', '.join(fields)}, deployment_id)"
    driver: Any = books.connection.connection.driver_connection
    if dialect.name == "postgresql":
        columns = [values[place::width] for place in range(width)]
        with driver.cursor().copy(f"COPY {target} FROM STDIN (FORMAT BINARY)") as copy:
            copy.set_types(_type_names(table, (*fields, "deployment_id"), dialect))
            for row in zip(*columns, [books.deployment.id] * len(records), strict=True):
                copy.write_row(row)
        _tell_planner(books, table, len(records))
        return
    marks = f"({'?,' * width}{books.deployment.id:d})"
    done = 0
    for rows in (_ROWS_PER_STATEMENT, 1):
        size = rows * width
        starts = range(done, len(values) - size + 1, size)
        if starts:
            statement = f"INSERT INTO {target} VALUES {','.join([marks] * rows)}"
            driver.executemany(statement, [values[start : start + size] for start in starts])
        done += len(starts) * size


def _tell_planner(books: Books, table: Table, added: int) -> None:
    """Until it has statistics, PostgreSQL takes a deployment for a two-hundredth of a table, and scans it for each key.

    Autovacuum gathers them a minute later, and never within a transaction.
    """
    counts = books.connection.info.setdefault("appended", Counter())
    key = table.name, books.deployment.id
    counts[key] += added
    if any(counts[key] - added < rows <= counts[key] for rows in _ROWS_WORTH_STATISTICS):
        keys = table.primary_key.columns.keys()
        # Where one column is a row's key within its deployment, `among` is planned well only if that is known too.
        columns = ", ".join(keys) if len(keys) == 2 else "deployment_id"
        books.connection.exec_driver_sql(f"ANALYZE (SKIP_LOCKED) {table.name} ({columns})")


@cache
def _converters(table: Table, fields: tuple[str, ...], is_sqlite: bool) -> list[tuple[int, Converter]]:
    converters: list[tuple[int, Converter]] = []
    for place, name in enumerate(fields):
        column = table.c[name]
        if isinstance(column.type, NumberList):
            converters.append((place, NumberList.join))
        elif is_sqlite and isinstance(column.type, Uint256):
            converters.append((place, _text_or_none if column.nullable else str))
        elif is_sqlite and not column.nullable and type(column.type) in _BOUND_DIRECTLY:
            converters.append((place, _BOUND_DIRECTLY[type(column.type)]))
    return converters


# sqlite3 searches for an adapter for each `bytes` and `bool`, which takes longer than converting it.
_BOUND_DIRECTLY: dict[type, Converter] = {LargeBinary: bytearray, Boolean: int}


def _text_or_none(value: int | None) -> str | None:
    return None if value is None else str(value)


def _type_names(table: Table, fields: tuple[str, ...], dialect: Dialect) -> list[str]:
    """As psycopg knows them: without a size or a collation."""
    return [re.split(r"\(| collate", table.c[name].type.compile(dialect).lower())[0] for name in fields]
