"""Runs and their charges."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict
from sqlalchemy import Connection, Insert, bindparam, delete, insert, select, tuple_, update
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler

from ledger.books.periods import Period
from ledger.models.runs import ChargeKind, Metering
from ledger.store import prepared
from ledger.store.books import select_record
from ledger.store.run_tables import charges, replies, runs


class Run(Struct):
    id: str
    key_id: str
    subject: str
    started_at: int
    chain_id: int | None = None
    user: str | None = None
    label: str | None = None
    idempotency_key: str | None = None
    request_hash: str | None = None
    runner: int | None = None
    status: str = "running"
    ended_at: int | None = None
    total: int = 0


class Entry(Struct):
    """A charge as it is stored. `parent` is the place of the agent that it is booked to, which is always lower."""

    run_id: str
    place: int
    parent: int | None
    kind: ChargeKind
    subject: str
    execution: str
    metering: Metering = "open"
    name: str | None = None
    market: str | None = None
    creator: str | None = None
    fee_percent: int | None = None
    held: int = 0
    provider: int = 0
    platform: int = 0
    creator_fee: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0
    lines: str = "[]"


_RUNS = select_record(runs, Run)
_BY_ID = _RUNS.where(runs.c.id == bindparam("run"))
_BY_IDEMPOTENCY_KEY = _RUNS.where(runs.c.key_id == bindparam("key"), runs.c.idempotency_key == bindparam("given"))
_ENTRIES = select_record(charges, Entry).where(charges.c.run_id == bindparam("run")).order_by(charges.c.place)
_ADD_RUN = insert(runs)
_END = update(runs).where(runs.c.id == bindparam("run"))
_AT_PLACE = charges.c.run_id == bindparam("run"), charges.c.place == bindparam("at")
_SETTLE = update(charges).where(*_AT_PLACE, charges.c.metering == "open")
_SETTLED = ("metering", *Entry.__struct_fields__[Entry.__struct_fields__.index("held") :])
_STATUS = select(runs.c.status).where(runs.c.id == bindparam("run"))


def add(connection: Connection, run: Run) -> None:
    prepared.change(connection, _ADD_RUN, [asdict(run)])


def remove(connection: Connection, run_id: str) -> None:
    connection.execute(delete(runs).where(runs.c.id == run_id))


def by_id(connection: Connection, run_id: str) -> Run | None:
    return prepared.record(connection, Run, _BY_ID, {"run": run_id})


def status(connection: Connection, run_id: str) -> str | None:
    found: str | None = prepared.first(connection, _STATUS, {"run": run_id})
    return found


def by_idempotency_key(connection: Connection, key_id: str, given: str) -> Run | None:
    return prepared.record(connection, Run, _BY_IDEMPOTENCY_KEY, {"key": key_id, "given": given})


def runners(connection: Connection) -> list[int]:
    return list(connection.scalars(select(runs.c.runner).where(runs.c.runner >= 0).distinct()))


def of_runner(connection: Connection, runner: int) -> list[str]:
    return list(connection.scalars(select(runs.c.id).where(runs.c.runner == runner)))


def end(connection: Connection, run: Run) -> None:
    ended = {"status": run.status, "ended_at": run.ended_at, "total": run.total, "runner": None}
    ended["chain_id"] = run.chain_id
    prepared.change(connection, _END, [{"run": run.id, **ended}])


class _InsertNew(Insert):
    inherit_cache = True


@compiles(_InsertNew)
def _unless_there(element: _InsertNew, compiler: SQLCompiler, **options: Any) -> str:
    return f"{compiler.visit_insert(element, **options)} ON CONFLICT DO NOTHING"  # type: ignore[no-untyped-call]


@cache
def _add_entries(count: int) -> Insert:
    names = Entry.__struct_fields__
    return _InsertNew(charges).values([{name: bindparam(f"{name}_{row}") for name in names} for row in range(count)])


def add_entries(connection: Connection, added: Sequence[Entry]) -> None:
    """Those that are not there yet, in one statement."""
    values = {f"{name}_{row}": value for row, entry in enumerate(added) for name, value in asdict(entry).items()}
    prepared.change(connection, _add_entries(len(added)), [values])


def settle(connection: Connection, settled: Sequence[Entry]) -> int:
    """Write the amounts of those that are still open, and return how many were."""
    rows = [
        {"run": each.run_id, "at": each.place, **{name: getattr(each, name) for name in _SETTLED}} for each in settled
    ]
    return prepared.change(connection, _SETTLE, rows)


def entries(connection: Connection, run_id: str) -> list[Entry]:
    return [Entry(*row) for row in prepared.fetch(connection, _ENTRIES, {"run": run_id})]


def keep_reply(connection: Connection, run_id: str, content: bytes) -> None:
    connection.execute(insert(replies), {"run_id": run_id, "content": content})


def reply(connection: Connection, run_id: str) -> bytes | None:
    found: bytes | None = connection.scalar(select(replies.c.content).where(replies.c.run_id == run_id))
    return found


def _of_key(key_id: str, period: Period) -> list[Any]:
    return [
        runs.c.key_id == key_id,
        runs.c.started_at >= (period.start or 0),
        runs.c.started_at < (period.end or 2**62),
    ]


def page(connection: Connection, key_id: str, period: Period, before: Run | None, limit: int) -> list[Run]:
    """Newest first."""
    found = _RUNS.where(*_of_key(key_id, period)).order_by(runs.c.started_at.desc(), runs.c.id.desc()).limit(limit)
    if before:
        found = found.where(tuple_(runs.c.started_at, runs.c.id) < (before.started_at, before.id))
    return [Run(*row) for row in connection.execute(found)]


def statuses(connection: Connection, key_id: str, period: Period) -> Iterator[str]:
    yield from connection.scalars(select(runs.c.status).where(*_of_key(key_id, period)))


def billed(connection: Connection, key_id: str, period: Period) -> Iterator[Any]:
    """The charges of the ended runs that a key started in a period."""
    names = "kind", "subject", "metering", "creator", "provider", "platform", "creator_fee"
    found = select(runs.c.chain_id, *(charges.c[name] for name in names))
    found = found.join_from(runs, charges, charges.c.run_id == runs.c.id)
    yield from connection.execute(found.where(*_of_key(key_id, period), runs.c.status != "running"))
