"""A deployment's row, and the handle through which its tables are read."""

import json
import time
from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, cast

from msgspec import Struct
from sqlalchemy import Connection, CursorResult, Executable, Select, Table, bindparam, select

from ledger.models.deployment import Deployment
from ledger.models.errors import Unavailable
from ledger.models.networks import network
from ledger.models.values import iso_time
from ledger.store import prepared, tables

FRESH_SECONDS = 30
# Over HTTP nothing can catch up first, so a quote is allowed an older index than a command is.
STALE_SECONDS = 60

Query = Select[*tuple[Any, ...]]


class Indexed(Struct):
    """A deployment and how far it has been indexed. `tables.DeploymentRow` explains the fields."""

    id: int
    name: str
    chain_id: int
    start_block: int
    token: str
    contracts: dict[str, str]
    delegation: str | None
    generation: int | None
    revision: int
    head_block: int | None
    indexed_block: int
    indexed_time: int | None
    finalized_block: int
    finalized_time: int | None
    verified_block: int
    reread_block: int
    reached_at: float | None
    problem: str | None
    audited_block: int | None
    audit_passed: bool | None

    @property
    def age(self) -> float:
        """Seconds since the index was last known to be at the head."""
        return float("inf") if self.reached_at is None else max(0.0, time.time() - self.reached_at)

    @property
    def is_fresh(self) -> bool:
        return self.age <= FRESH_SECONDS

    def covers(self, spec: Deployment) -> bool:
        """Whether the stored logs were read for these contracts, from this start block."""
        mine = self.chain_id, self.start_block, self.token, self.contracts
        return mine == (spec.chain_id, spec.start_block, spec.token, spec.contracts)

    def spec(self) -> Deployment:
        return Deployment.model_construct(
            chain_id=self.chain_id, start_block=self.start_block, token=self.token, contracts=self.contracts
        )


def select_record(table: Table, record: type[Struct]) -> Query:
    """Select a table's columns in the order of a record's fields, so that `record(*row)` builds one."""
    return select(*(table.c[name] for name in record.__struct_fields__))


def in_deployment(table: Any) -> Any:
    """The condition that limits a query to the deployment of the `Books` that runs it."""
    return table.c.deployment_id == bindparam("deployment")


_BY_NAME = select_record(tables.deployments, Indexed).where(tables.deployments.c.name == bindparam("name"))


def find_deployment(connection: Connection, name: str) -> Indexed | None:
    found = prepared.record(connection, Indexed, _BY_NAME, {"name": name})
    if found:
        found.contracts = json.loads(cast(str, found.contracts))
    return found


def load_deployment(connection: Connection, name: str) -> Indexed:
    found = find_deployment(connection, name)
    if found is None:
        raise Unavailable(f"{name} has not been indexed yet. Run `manowar-ledger sync`.")
    return found


class Books:
    """One deployment's tables within one transaction."""

    def __init__(self, connection: Connection, deployment: Indexed) -> None:
        self.connection, self.deployment = connection, deployment
        self.answers: dict[Hashable, Any] = {}

    def run(self, statement: Executable, **parameters: Any) -> CursorResult[*tuple[Any, ...]]:
        return self.connection.execute(statement, {"deployment": self.deployment.id, **parameters})

    def fetch(self, query: Query, **parameters: Any) -> list[Any]:
        """The rows of a query that is built only once, straight from the driver."""
        return prepared.fetch(self.connection, query, {"deployment": self.deployment.id, **parameters})

    def first(self, query: Query, **parameters: Any) -> Any:
        return prepared.first(self.connection, query, {"deployment": self.deployment.id, **parameters})

    def records[Row](self, kind: type[Row], query: Query, **parameters: Any) -> list[Row]:
        return prepared.records(self.connection, kind, query, {"deployment": self.deployment.id, **parameters})

    def stamp(self) -> dict[str, Any]:
        """The fields of an `Answer` that is true at the indexed block."""
        deployment = self.deployment
        return {
            "deployment": deployment.name,
            "chain_id": deployment.chain_id,
            "testnet": network(deployment.chain_id).testnet,
            "block": deployment.indexed_block,
            "block_time": iso_time(deployment.indexed_time),
        }


def once_per_snapshot[Asked: Hashable, Found](read: Callable[[Books, Asked], Found]) -> Callable[[Books, Asked], Found]:
    """For what each part of one answer asks again. Not for a writer, whose books change under it."""

    @wraps(read)
    def remembering(books: Books, asked: Asked) -> Found:
        if (read, asked) not in books.answers:
            books.answers[read, asked] = read(books, asked)
        found: Found = books.answers[read, asked]
        return found

    return remembering
