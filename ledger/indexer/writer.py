"""The one way in which a deployment's books change: load what a batch touches, fold it, append."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from copy import copy
from functools import partial
from typing import Any

from sqlalchemy import Connection

from ledger.books import accounts
from ledger.books.evidence import Batch, Block
from ledger.books.fold import Entry, fold, touched_ids, transactions_of
from ledger.books.records import Agent, Lease, Rfa, Version, Workflow
from ledger.books.state import State
from ledger.chain.decode import decode
from ledger.chain.faults import Unsettled
from ledger.chain.ordered import in_order
from ledger.registry.listings import follow_books
from ledger.store import bulk, changes, entities, evidence, money, tables
from ledger.store.books import Books, load_deployment
from ledger.store.database import Database

_MAX_REMEMBERED = 100_000
_KINDS: dict[str, tuple[type[Version], str]] = {
    "agents": (Agent, "agent_id"),
    "workflows": (Workflow, "workflow_id"),
    "leases": (Lease, "lease_id"),
    "rfas": (Rfa, "rfa_id"),
}


class _Memory:
    """Entities and running totals that earlier batches loaded or made. It can be dropped at any time."""

    def __init__(self, books: Books) -> None:
        self.state = State(books.deployment.start_block)
        self.balances: accounts.Balances = {}
        self.wallets: set[str] = set()
        for name, series in self.state.series.items():
            series.count, series.newest_block = entities.newest(books, _KINDS[name][0])

    @property
    def size(self) -> int:
        return len(self.balances) + sum(len(series.loaded) for series in self.state.series.values())

    def load_entities(self, books: Books, entries: list[Entry], block: int) -> None:
        for name, series in self.state.series.items():
            if len(series.loaded) == series.count:
                continue
            kind, field = _KINDS[name]
            if ids := [each for each in touched_ids(entries, field) if each and each not in series.loaded]:
                found: dict[int, Any] = entities.load(books, kind, ids, block)
                series.loaded.update(found)
                if kind is Agent:
                    self.state.licenses_minted |= entities.licenses_minted(books, found, block)

    def load_wallets(self, books: Books, wallets: set[str], end_block: int) -> None:
        if new := wallets - self.wallets:
            self.balances |= money.balances(books, new, end_block)
            self.wallets |= new


class Change:
    """One transaction. A `Gap` from any method spoils it."""

    def __init__(self, books: Books, memory: _Memory | None) -> None:
        self.books, self.memory = books, memory
        self.forks = 0

    @property
    def state(self) -> State:
        return self._remembered().state

    def add(self, batch: Batch) -> None:
        """Go on from the indexed block."""
        deployment = self.books.deployment
        assert batch.first == deployment.indexed_block + 1
        with ThreadPoolExecutor(1) as meanwhile:  # most of writing is waiting for the database
            entries = meanwhile.submit(decode, batch.logs)
            self.add_evidence(batch)
        self._fold(batch, entries.result())
        deployment.indexed_block, deployment.indexed_time = batch.last, batch.blocks[batch.last].time

    def add_evidence(self, batch: Batch) -> None:
        self.add_blocks(batch.blocks.values())
        bulk.append(self.books, tables.events, batch.logs)

    def add_blocks(self, blocks: Iterable[Block]) -> None:
        new = {block.block: block for block in blocks}
        for number, stored in evidence.blocks_between(self.books, min(new, default=0), max(new, default=-1)).items():
            if new.pop(number, stored).hash != stored.hash:
                raise Unsettled(f"The node now has another block {number} than the one that it gave before.")
        bulk.append(self.books, tables.blocks, [new[number] for number in sorted(new)])

    def undo_after(self, ancestor: Block) -> None:
        """Forget a branch that the chain has left."""
        deployment = self.books.deployment
        self.forks += 1
        self._drop_books_after(ancestor.block)
        changes.delete_evidence_after(self.books, ancestor.block)
        if ancestor.block < deployment.indexed_block:
            deployment.indexed_block, deployment.indexed_time = ancestor.block, ancestor.time or None
        deployment.verified_block = min(deployment.verified_block, ancestor.block)
        deployment.reread_block = min(deployment.reread_block, ancestor.block)

    def refold(self, first: int) -> None:
        """Compute the books again from the stored evidence, from this block on."""
        self._drop_books_after(first - 1)
        stored = evidence.batches(self.books, first, self.books.deployment.indexed_block)
        for batch, entries in in_order((partial(_decoded, batch) for batch in stored), ahead=1):
            self._fold(batch, entries)

    def _drop_books_after(self, block: int) -> None:
        changes.delete_derived_after(self.books, block)
        self.memory = None

    def _remembered(self) -> _Memory:
        if self.memory is None or self.memory.size > _MAX_REMEMBERED:
            self.memory = _Memory(self.books)
        return self.memory

    def _fold(self, batch: Batch, entries: list[Entry]) -> None:
        if not batch.logs:
            return
        books, memory = self.books, self._remembered()
        memory.load_entities(books, entries, batch.first - 1)
        times = {number: block.time for number, block in batch.blocks.items()}
        found = fold(books.deployment.spec(), memory.state, entries, times)
        memory.load_wallets(books, accounts.wallets_of(found.movements), batch.first)
        accounts.post(found, memory.balances)
        found.transactions = transactions_of(batch.logs)
        changes.append_changes(books, found)


def _decoded(batch: Batch) -> tuple[Batch, list[Entry]]:
    return batch, decode(batch.logs)


class Writer:
    """Its owner holds the deployment's lock."""

    def __init__(self, database: Database, name: str, traffic: Callable[[], Counter[str]] = Counter) -> None:
        self.database = database
        self._traffic, self._counted = traffic, traffic()
        self._memory: _Memory | None = None
        with database.read() as connection:
            self.deployment = load_deployment(connection, name)

    @contextmanager
    def read(self) -> Iterator[Books]:
        with self.database.read() as connection:
            yield Books(connection, self.deployment)

    @contextmanager
    def change(self) -> Iterator[Change]:
        """Rows and cursor commit together, or not at all."""
        memory, self._memory = self._memory, None
        with self.database.write() as connection:
            change = Change(Books(connection, copy(self.deployment)), memory)
            changes.claim(change.books)
            yield change
            follow_books(change.books)
            changes.save_deployment(change.books)
            self._count(connection, change.forks)
        self.deployment, self._memory = change.books.deployment, change.memory

    def note(self, **values: Any) -> None:
        """Record how following goes."""
        with self.database.write() as connection:
            changes.note(connection, self.deployment, **values)
            self._count(connection)
        for name, value in values.items():
            setattr(self.deployment, name, value)

    def _count(self, connection: Connection, forks: int = 0) -> None:
        before, self._counted = self._counted, self._traffic()
        changes.add_to_counters(connection, self.deployment, {**(self._counted - before), "reorganisations": forks})
