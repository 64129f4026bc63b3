"""Keys, and how much of its monthly limit each has used."""

from msgspec import Struct
from msgspec.structs import asdict
from sqlalchemy import Connection, bindparam, exists, insert, select, update

from ledger.models.values import Risk, Scope
from ledger.store import prepared
from ledger.store.books import select_record
from ledger.store.run_tables import keys, runs, spending


class Key(Struct, frozen=True):
    id: str
    name: str
    scope: Scope
    # The only user that it may act for, if it is bound to one.
    user: str | None
    monthly_limit: int
    created_at: int
    revoked_at: int | None = None
    # The named set of tools that it is held to, if any.
    profile: str | None = None
    max_risk: Risk = "high"


_ALL = select_record(keys, Key)
_BY_HASH, _BY_ID = _ALL.where(keys.c.hash == bindparam("value")), _ALL.where(keys.c.id == bindparam("value"))
_OF_MONTH = spending.c.key_id == bindparam("key"), spending.c.month == bindparam("of_month")
_USED = select(spending.c.used).where(*_OF_MONTH)
_USE = update(spending).where(*_OF_MONTH).values(used=spending.c.used + bindparam("amount"))
_LIMIT = select(keys.c.monthly_limit).where(keys.c.id == bindparam("key"), keys.c.revoked_at.is_(None))
_IS_RUNNING = exists().where(runs.c.id == bindparam("run"), runs.c.status == "running")
_USE_WITHIN_LIMIT = _USE.where(spending.c.used + bindparam("amount") <= _LIMIT.scalar_subquery(), _IS_RUNNING)


def add(connection: Connection, key: Key, digest: str | None) -> None:
    connection.execute(insert(keys), asdict(key) | {"hash": digest})


def by_hash(connection: Connection, digest: str) -> Key | None:
    return prepared.record(connection, Key, _BY_HASH, {"value": digest})


def by_id(connection: Connection, key_id: str) -> Key | None:
    return prepared.record(connection, Key, _BY_ID, {"value": key_id})


def every(connection: Connection) -> list[Key]:
    return [Key(*row) for row in connection.execute(_ALL.order_by(keys.c.created_at, keys.c.id))]


def change(connection: Connection, key_id: str, **values: int) -> None:
    connection.execute(update(keys).where(keys.c.id == key_id), values)


def used(connection: Connection, key_id: str, month: str) -> int | None:
    found: int | None = prepared.first(connection, _USED, {"key": key_id, "of_month": month})
    return found


def open_month(connection: Connection, key_id: str, month: str) -> None:
    if used(connection, key_id, month) is None:
        connection.execute(insert(spending), {"key_id": key_id, "month": month, "used": 0})


def use(connection: Connection, key_id: str, month: str, amount: int) -> None:
    if amount:
        prepared.change(connection, _USE, [{"key": key_id, "of_month": month, "amount": amount}])


def use_within_limit(connection: Connection, key_id: str, month: str, run_id: str, amount: int) -> bool:
    """False, and nothing is used, if that would pass the limit, the key is revoked or the run is not open."""
    asked = {"key": key_id, "of_month": month, "run": run_id, "amount": amount}
    return bool(prepared.change(connection, _USE_WITHIN_LIMIT, [asked]))
