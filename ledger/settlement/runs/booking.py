"""How a run enters the books: open it, hold before each call, settle after it, and close it.

Each step is one transaction that has taken its turn. Settling and closing change nothing the second time, so they
can be repeated after a failure, and whoever finds a run whose process died closes it in the same way.
"""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial

from sqlalchemy import Connection

from ledger.models.errors import WriterBusy
from ledger.settlement.runs.keys import month_of
from ledger.settlement.runs.prices import FEE_KINDS, final_amount, price_agents
from ledger.store import accruals, keys, runs
from ledger.store.database import Database
from ledger.store.runs import Entry, Run


def open_run(connection: Connection, run: Run) -> Run:
    """Returns the earlier run in its place if the key has used this idempotency key before."""
    if run.idempotency_key and (earlier := runs.by_idempotency_key(connection, run.key_id, run.idempotency_key)):
        return earlier
    runs.add(connection, run)
    keys.open_month(connection, run.key_id, month_of(run.started_at))
    return run


def hold(connection: Connection, run: Run, call: Entry, agents: Sequence[Entry]) -> int | None:
    """Record a call that is about to be made, and the agents above it if it is their first.

    Returns None if it may be made, and otherwise what the key has left, which is below 0 if it can spend no more.
    """
    month = month_of(run.started_at)
    use = partial(keys.use_within_limit, connection, run.key_id, month, run.id, call.held)
    if not (is_held := use()):
        if (status := runs.status(connection, run.id)) not in (None, "running"):
            return -1
        if status is None:
            open_run(connection, run)
            is_held = use()
    if is_held:
        runs.add_entries(connection, [*agents, call])
        return None
    key = keys.by_id(connection, run.key_id)
    return -1 if not key or key.revoked_at else key.monthly_limit - (keys.used(connection, key.id, month) or 0)


def settle(connection: Connection, run: Run, call: Entry, was_held: int) -> None:
    if runs.settle(connection, [call]):
        keys.use(connection, run.key_id, month_of(run.started_at), call.held - was_held)


def close(connection: Connection, run_id: str, status: str, reply: bytes | None = None) -> tuple[Run, list[Entry]]:
    """Charge the agents' fees for the work that was done, and credit their creators."""
    run, entries = runs.by_id(connection, run_id), runs.entries(connection, run_id)
    assert run is not None
    if run.status != "running":
        return run, entries
    price_agents(entries)
    unsettled = [entry for entry in entries if entry.metering == "open"]
    for entry in unsettled:
        entry.metering = "derived" if entry.kind in FEE_KINDS else "unanswered"
    runs.settle(connection, unsettled)

    run.status, run.ended_at, run.total = status, int(time.time()), sum(map(final_amount, entries))
    run.chain_id = next((accruals.chain_of(entry.market) for entry in entries if entry.market), run.chain_id)
    runs.end(connection, run)
    # A provider may bill a call that went unanswered, so it keeps its hold. Or hanging up would evade the limit.
    freed = sum(entry.held for entry in entries if entry.metering != "unanswered")
    keys.use(connection, run.key_id, month_of(run.started_at), run.total - freed)
    fees: Counter[tuple[str, str]] = Counter()
    for entry in entries:
        if entry.market and entry.creator and entry.creator_fee:
            fees[entry.market, entry.creator] += entry.creator_fee
    for (market, creator), amount in fees.items():
        accruals.add(connection, market, creator, run.ended_at, run.id, amount)
    if reply is not None:
        runs.keep_reply(connection, run.id, reply)
    return run, entries


def runner_lock(database: Database, runner: int) -> AbstractContextManager[None]:
    """Held by a process for as long as it runs agents. No deployment's name has a dot."""
    return database.writer_lock(f"runner.{runner}")


def close_abandoned(database: Database, runner: int) -> None:
    """For whoever has just taken the runner's lock."""
    with database.read() as connection:
        abandoned = runs.of_runner(connection, runner)
    if abandoned:
        with database.write(in_turn=True) as connection:
            for run_id in abandoned:
                close(connection, run_id, "crashed")


def recover(database: Database, *, mine: int | None = None) -> None:
    """Close the runs of every process that has died."""
    with database.read() as connection:
        others = [runner for runner in runs.runners(connection) if runner != mine]
    for runner in others:
        with suppress(WriterBusy), runner_lock(database, runner):
            close_abandoned(database, runner)
