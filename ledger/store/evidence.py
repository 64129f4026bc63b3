"""Read the evidence back: blocks, logs and readings, and the notices about logs that could not be read."""

from collections.abc import Iterator
from functools import cache
from itertools import starmap
from typing import NamedTuple

from sqlalchemy import bindparam, func, select

from ledger.books.evidence import Batch, Block, Log, Reading, ReadingName
from ledger.store import tables
from ledger.store.books import Books, Query, in_deployment, once_per_snapshot, select_record

_LOGS_PER_BATCH = 10_000


def _blocks() -> Query:
    return select_record(tables.blocks, Block).where(in_deployment(tables.blocks))


@cache
def _blocks_down_from() -> Query:
    number = tables.blocks.c.block
    return _blocks().where(number <= bindparam("at")).order_by(number.desc()).limit(bindparam("count"))


def blocks_down_from(books: Books, block: int, limit: int) -> list[Block]:
    """Stored blocks at or before `block`, newest first."""
    return [Block(*row) for row in books.fetch(_blocks_down_from(), at=block, count=limit)]


def blocks_between(books: Books, first: int, last: int) -> dict[int, Block]:
    return {row[0]: Block(*row) for row in books.run(_blocks().where(tables.blocks.c.block.between(first, last)))}


@cache
def _logs_between() -> Query:
    events = tables.events
    within = events.c.block.between(bindparam("first"), bindparam("last"))
    found = select_record(events, Log).where(in_deployment(events), within)
    return found.order_by(events.c.block, events.c.tx_index, events.c.log_index)


def batch(books: Books, first: int, last: int) -> Batch:
    logs = list(starmap(Log, books.fetch(_logs_between(), first=first, last=last)))
    return Batch(first, last, logs, blocks_between(books, first, last))


def batches(books: Books, first: int, last: int) -> Iterator[Batch]:
    """The stored logs of these blocks, in runs of whole blocks that fit in memory."""
    events = tables.events
    while first <= last:
        ahead = select(events.c.block).where(in_deployment(events), events.c.block >= first).order_by(events.c.block)
        reach = books.run(ahead.offset(_LOGS_PER_BATCH).limit(1)).scalar()
        found = batch(books, first, last if reach is None else min(reach, last))
        yield found
        first = found.last + 1


def newest_details(books: Books, block: int) -> int:
    """The highest workflow whose getter was read at or before `block`. They are read in order, with no holes."""
    details = tables.workflow_details
    found = select(details.c.workflow_id).where(in_deployment(details), details.c.block <= block)
    return int(books.run(found.order_by(details.c.workflow_id.desc()).limit(1)).scalar() or 0)


@cache
def _reading() -> Query:
    readings = tables.readings
    found = select_record(readings, Reading).where(in_deployment(readings), readings.c.name == bindparam("name"))
    found = found.where(readings.c.subject == bindparam("subject"), readings.c.block <= bindparam("at"))
    return found.order_by(readings.c.block.desc()).limit(1)


def reading(books: Books, name: ReadingName, subject: int = 0, block: int | None = None) -> Reading | None:
    at = books.deployment.indexed_block if block is None else block
    return next((Reading(*row) for row in books.fetch(_reading(), name=name, subject=subject, at=at)), None)


def latest_readings(books: Books) -> dict[tuple[ReadingName, int], Reading]:
    found = select_record(tables.readings, Reading).where(in_deployment(tables.readings))
    return {(row.name, row.subject): Reading(*row) for row in books.run(found.order_by(tables.readings.c.block))}


@cache
def _time_of_logs() -> Query:
    blocks, events = tables.blocks, tables.events
    has_logs = select(events.c.block).where(in_deployment(events), events.c.block == blocks.c.block).exists()
    return select(blocks.c.time).where(in_deployment(blocks), blocks.c.block == bindparam("block"), has_logs)


def time_of_logs(books: Books, block: int) -> int | None:
    """None for a block without logs, which is stored only if a poll happened to end there."""
    time: int | None = books.first(_time_of_logs(), block=block)
    return time


def royalty_tokens(books: Books, first: int, last: int) -> set[int]:
    """The token ids whose royalty an event has set in these blocks."""
    changes = tables.royalty_changes
    found = select(changes.c.token_id).where(in_deployment(changes), changes.c.block.between(first, last))
    return set(books.run(found).scalars())


class Unread(NamedTuple):
    contract: str
    event: str
    is_known_event: bool
    logs: int
    first_block: int

    def describe(self) -> str:
        what = f"a {self.event} that cannot be read" if self.is_known_event else f"an unknown event, {self.event},"
        return f"The {self.contract} contract logged {what} {self.logs} times from block {self.first_block} on."


@cache
def _unread() -> Query:
    notices = tables.notices
    keys = notices.c.contract, notices.c.event, notices.c.is_known_event
    found = select(*keys, func.count(), func.min(notices.c.block)).where(in_deployment(notices))
    return found.where(notices.c.block < bindparam("end")).group_by(*keys).order_by(*keys)


@once_per_snapshot
def unread_logs(books: Books, end_block: int) -> list[Unread]:
    """Logs before `end_block` that the rules could not read, counted by event."""
    return [Unread(*row) for row in books.fetch(_unread(), end=end_block)]
