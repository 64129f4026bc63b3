"""Creators' fees for runs, and the batches that pay them."""

from msgspec import Struct
from msgspec.structs import asdict
from sqlalchemy import Connection, bindparam, func, insert, select

from ledger.store import prepared, tables
from ledger.store.books import Books, in_deployment, select_record
from ledger.store.run_tables import accruals, payouts

_NEVER = 2**62


class Payout(Struct):
    market: str
    batch: int
    creator: str
    payer: str
    amount: int
    nonce: str
    valid_before: int
    paid_before: int
    token_name: str
    token_version: str


_LAST = (
    select(accruals.c.time, accruals.c.place, accruals.c.total)
    .where(accruals.c.market == bindparam("market"), accruals.c.creator == bindparam("creator"))
    .where(accruals.c.time < bindparam("end"))
    .order_by(accruals.c.time.desc(), accruals.c.place.desc())
    .limit(1)
)
_ADD = insert(accruals)


def market_of(chain_id: int, contracts: dict[str, str]) -> str:
    return f"{chain_id}:{contracts['Workflow']}"


def chain_of(market: str) -> int:
    return int(market.partition(":")[0])


def add(connection: Connection, market: str, creator: str, time: int, run_id: str, amount: int) -> None:
    whose = {"market": market, "creator": creator}
    then, place, total = next(iter(prepared.fetch(connection, _LAST, {**whose, "end": _NEVER})), (0, 0, 0))
    row = {"time": max(time, then), "place": place + 1, "run_id": run_id, "amount": amount, "total": total + amount}
    prepared.change(connection, _ADD, [whose | row])


def total_before(connection: Connection, market: str, creator: str, end: int | None = None) -> int:
    rows = prepared.fetch(
        connection, _LAST, {"market": market, "creator": creator, "end": _NEVER if end is None else end}
    )
    return next((int(total) for _, _, total in rows), 0)


def creators(connection: Connection, market: str) -> list[str]:
    found = select(accruals.c.creator).where(accruals.c.market == market).distinct().order_by(accruals.c.creator)
    return list(connection.scalars(found))


def last_batch(connection: Connection, market: str) -> list[Payout]:
    last = select(func.max(payouts.c.batch)).where(payouts.c.market == market).scalar_subquery()
    found = select_record(payouts, Payout).where(payouts.c.market == market, payouts.c.batch == last)
    return [Payout(*row) for row in connection.execute(found.order_by(payouts.c.creator))]


def is_nonce_logged(books: Books, payout: Payout) -> bool:
    """Whether the books saw it used or canceled. A scan, which only an authorization that expired gives cause for."""
    events = tables.events
    found = select(events.c.topics).where(in_deployment(events), events.c.name.startswith("Authorization"))
    ending = bytes.fromhex(payout.payer[2:] + payout.nonce[2:])
    return any(topics.endswith(ending) for topics in books.run(found).scalars().all())


def add_batch(connection: Connection, batch: list[Payout]) -> None:
    connection.execute(insert(payouts), [asdict(each) for each in batch])
