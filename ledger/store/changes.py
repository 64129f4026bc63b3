"""Change a deployment's rows: add to them, undo them, and move its cursor."""

import json
from collections.abc import Mapping
from typing import Any

from msgspec.structs import asdict
from sqlalchemy import Connection, Table, bindparam, delete, insert, select, union, update
from sqlmodel import SQLModel

from ledger.books.evidence import Log, ReadingName
from ledger.books.records import Changes, first_position, hash_prefix
from ledger.models.deployment import Deployment
from ledger.models.errors import WriterBusy
from ledger.store import bulk, tables
from ledger.store.books import Books, Indexed, in_deployment
from ledger.store.card_tables import states
from ledger.store.columns import as_values, values_of

_COUNTERS = ("rpc_calls", "rpc_errors", "reorganisations")
_EVIDENCE = (tables.blocks, tables.events, tables.workflow_details, tables.readings)
_DERIVED = {name: SQLModel.metadata.tables[name] for name in Changes.__struct_fields__}


def put_deployment(connection: Connection, name: str, spec: Deployment) -> None:
    """Add a deployment, or replace one that has not been indexed."""
    before_start = spec.start_block - 1
    cursors = dict.fromkeys(("indexed_block", "finalized_block", "verified_block", "reread_block"), before_start)
    row: dict[str, Any] = {"chain_id": spec.chain_id, "start_block": spec.start_block, "token": spec.token}
    row |= {"name": name, "contracts": json.dumps(spec.contracts), "delegation": spec.delegation, **cursors}
    table = tables.deployments
    if not connection.execute(update(table).where(table.c.name == name), row).rowcount:
        connection.execute(insert(table), {**row, **dict.fromkeys(("revision", *_COUNTERS), 0)})


def claim(books: Books) -> None:
    """Begin a change. It fails if another writer has committed since this one last did, even if the lock was lost."""
    table, deployment = tables.deployments, books.deployment
    unchanged = update(table).where(table.c.id == deployment.id, table.c.revision == deployment.revision)
    if not books.connection.execute(unchanged.values(revision=deployment.revision + 1)).rowcount:
        raise WriterBusy(f"Another process has written to {deployment.name} meanwhile, so this one stops.")
    deployment.revision += 1


def save_deployment(books: Books) -> None:
    row = asdict(books.deployment) | {"contracts": json.dumps(books.deployment.contracts)}
    del row["audited_block"], row["audit_passed"]  # an audit writes these without the lock
    books.connection.execute(update(tables.deployments).where(tables.deployments.c.id == row.pop("id")), row)


def note(connection: Connection, deployment: Indexed, **values: Any) -> None:
    """Record how following goes, which changes no books and so no revision."""
    table = tables.deployments
    connection.execute(
        update(table).where(table.c.id == deployment.id, table.c.revision == deployment.revision), values
    )


def add_to_counters(connection: Connection, deployment: Indexed, counts: Mapping[str, int]) -> None:
    table = tables.deployments
    if raised := {name: table.c[name] + count for name, count in counts.items() if count}:
        connection.execute(update(table).where(table.c.id == deployment.id).values(raised))


def read_counters(books: Books) -> dict[str, int]:
    table = tables.deployments
    found = select(*(table.c[name] for name in _COUNTERS)).where(table.c.id == books.deployment.id)
    return dict(books.connection.execute(found).mappings().one())


def note_audit(connection: Connection, name: str, block: int, passed: bool) -> None:
    table = tables.deployments
    connection.execute(update(table).where(table.c.name == name), {"audited_block": block, "audit_passed": passed})


def append_changes(books: Books, changes: Changes) -> None:
    for name, table in _DERIVED.items():
        bulk.append(books, table, getattr(changes, name))


def delete_evidence_after(books: Books, block: int) -> None:
    for table in _EVIDENCE:
        _delete(books, table, table.c.block > block)


def delete_logs(books: Books, logs: list[Log]) -> None:
    """Whatever is stored in the places of these logs. The books must then be folded again from the first of them."""
    _delete_transactions_after(books, logs[0].block - 1)
    events, keys = tables.events, ("block", "tx_index", "log_index")
    at_place = delete(events).where(in_deployment(events), *(events.c[key] == bindparam(key) for key in keys))
    places = [{"deployment": books.deployment.id, **{key: getattr(log, key) for key in keys}} for log in logs]
    books.connection.execute(at_place, places)


def delete_checkpoints(books: Books, first: int, last: int) -> None:
    """Blocks without logs, once a later one is final. A follower would otherwise keep one for each poll."""
    blocks, events = tables.blocks, tables.events
    has_logs = select(events.c.block).where(in_deployment(events), events.c.block == blocks.c.block).exists()
    _delete(books, blocks, blocks.c.block.between(first, last), ~has_logs)


def delete_readings_from(books: Books, name: ReadingName, block: int) -> None:
    _delete(books, tables.readings, tables.readings.c.name == name, tables.readings.c.block >= block)


def delete_derived_after(books: Books, block: int) -> None:
    # The registry redoes its own rows from there, in `follow_books`.
    books.run(update(states).where(in_deployment(states), states.c.block > block).values(block=block))
    if block < books.deployment.start_block:
        for table in _DERIVED.values():
            _delete(books, table)
        return
    accounts, movements, postings = tables.accounts, tables.movements, tables.postings
    undone = in_deployment(movements), movements.c.position >= first_position(block + 1)
    # Postings lie in the order of their accounts, so they are found through the wallets of the undone movements.
    wallets = union(select(movements.c.sender).where(*undone), select(movements.c.recipient).where(*undone))
    touched = select(accounts.c.id).where(in_deployment(accounts), accounts.c.wallet.in_(wallets))
    _delete(books, postings, postings.c.account_id.in_(touched), postings.c.position >= first_position(block + 1))
    _delete(books, movements, *undone)
    _delete_transactions_after(books, block)
    for table in _DERIVED.values():
        if table not in (postings, movements, tables.transactions):
            _delete(books, table, table.c.block > block)


def _delete_transactions_after(books: Books, block: int) -> None:
    """They lie in the order of their hashes, so they are found through their logs, which must still be there."""
    events, transactions = tables.events, tables.transactions
    hashes = books.run(select(events.c.tx).where(in_deployment(events), events.c.block > block).distinct()).scalars()
    prefixes = select(values_of("prefixes").c.value).params(prefixes=as_values(map(hash_prefix, hashes)))
    _delete(books, transactions, transactions.c.prefix.in_(prefixes), transactions.c.block > block)


def _delete(books: Books, table: Table, *conditions: Any) -> None:
    books.run(delete(table).where(in_deployment(table), *conditions))
