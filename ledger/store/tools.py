"""Registered tools. Each change takes the next version, so a process reads only what is new to it."""

from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, func, insert, select

from ledger.store.run_tables import registered_tools


class Change(NamedTuple):
    name: str
    version: int
    # As JSON, or None once the tool is removed.
    definition: str | None


_COLUMNS = registered_tools.c
_SINCE = (
    select(_COLUMNS.name, _COLUMNS.version, _COLUMNS.definition)
    .where(_COLUMNS.version > bindparam("seen"))
    .order_by(_COLUMNS.version)
)


def changes_since(connection: Connection, version: int) -> list[Change]:
    return [Change(*row) for row in connection.execute(_SINCE, {"seen": version})]


def put(connection: Connection, name: str, definition: str | None) -> None:
    version = (connection.scalar(select(func.max(_COLUMNS.version))) or 0) + 1
    connection.execute(delete(registered_tools).where(_COLUMNS.name == name))
    connection.execute(insert(registered_tools), {"name": name, "version": version, "definition": definition})
