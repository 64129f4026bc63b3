"""Run the indexer for a command, and show how it goes."""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import wait
from datetime import timedelta
from functools import partial
from typing import NoReturn

from ledger.background import Background
from ledger.chain.node import Node
from ledger.cli.output import warn
from ledger.config import Config
from ledger.indexer import jobs
from ledger.indexer.status import warnings_of
from ledger.indexer.sync import Progress
from ledger.models.errors import BadInput, LedgerError, Unavailable
from ledger.operations.logs import start_logging
from ledger.registry.refresh import follow_cards, refresh_cards, try_new_cards
from ledger.store.books import FRESH_SECONDS
from ledger.store.database import Database


class ProgressLine:
    """Rewrites one line on a terminal. In a log it adds a line now and then."""

    def __init__(self, name: str, log: Callable[[str], None] = warn) -> None:
        self.name, self.is_terminal, self._log = name, sys.stderr.isatty(), log
        self.started = self._shown_at = time.monotonic()

    def __call__(self, progress: Progress) -> None:
        now, done = time.monotonic(), progress.block + 1 - progress.first_block
        to_do, elapsed = progress.head_block - progress.block, now - self.started
        if not to_do and self.is_terminal and self._shown_at != self.started:
            print("\r\033[K", end="", file=sys.stderr, flush=True)
        if not to_do or now - self._shown_at < (0.25 if self.is_terminal else 5):
            return
        self._shown_at = now
        line = f"{self.name}: reading the workflows"
        if done > 0:
            line = (
                f"{self.name}: block {progress.block:,} of {progress.head_block:,} ({done / (done + to_do):.0%}), "
                f"{progress.logs / elapsed:,.0f} logs/s, {timedelta(seconds=round(elapsed * to_do / done))} left"
            )
        if self.is_terminal:
            print(f"\r\033[K{line}", end="", file=sys.stderr, flush=True)
        else:
            self._log(line)


def catch_up(config: Config, database: Database, name: str) -> None:
    """For a reading command whose index is not fresh."""
    try:
        with Node.of(config.deployments[name]) as node:
            did_sync = jobs.freshen(config, database, name, node, time.time() - FRESH_SECONDS, ProgressLine(name))
    except Unavailable as error:
        if "--offline" in str(error):
            raise
        raise Unavailable(f"{error}\nTo answer from the index as it stands, use --offline.") from None
    if did_sync and (pending := try_new_cards(config, database, name)):
        warn(f"{name}: cards still to be fetched: {pending:,}. `manowar-ledger sync` waits for them.")


def sync_once(config: Config, database: Database, name: str, from_block: int | None) -> None:
    progress, spec = ProgressLine(name), config.deployments[name]
    with Node.of(spec) as node, jobs.syncing(config, database, name, node, progress) as syncer:
        if from_block is not None:
            syncer.reread_from = max(spec.start_block, min(from_block, syncer.reread_from or from_block))
        syncer.catch_up()
        seconds, indexed = time.monotonic() - progress.started, syncer.writer.deployment
        warn(
            f"{name}: synced to block {indexed.indexed_block:,}, final to {max(indexed.finalized_block, 0):,}. "
            f"{syncer.logs_read:,} new logs in {seconds:.1f} s ({syncer.logs_read / seconds:,.0f} a second)."
        )
        if syncer.blocks_undone:
            warn(f"{name}: a reorganisation undid {syncer.blocks_undone:,} blocks.")
        if syncer.logs_recovered or from_block is not None:
            warn(f"{name}: reading again found {syncer.logs_recovered:,} logs that were missing.")
        with database.books(name) as books:
            for warning in warnings_of(books):
                warn(f"{name}: {warning}")
        warn(f"{name}: {refresh_cards(config, database, name).describe()}")


def sync_all(config: Config, database: Database, names: list[str], from_block: int | None) -> None:
    """Side by side, so that a deployment that stalls does not hold up the others."""
    if from_block is not None and len(names) > 1:
        raise BadInput("--from is a block of one chain, so name its deployment with --deployment.")
    database.migrate()
    running = [Background(partial(sync_once, config, database, name, from_block)).outcome for name in names]
    try:
        _raise_failures(names, [each.exception() for each in running])
    except KeyboardInterrupt:
        _leave(128 + signal.SIGINT)


def follow_all(config: Config, database: Database, names: list[str], stop: threading.Event) -> None:
    """Until `stop` is set, a signal comes, or every deployment has halted."""
    start_logging(config.log_format)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    database.migrate()
    following = [Background(partial(_follow, config, database, name, stop)).outcome for name in names]
    for name in names:
        Background(partial(follow_cards, config, database, name, stop))
    while not stop.wait(0.2) and not all(each.done() for each in following):
        pass
    stop.set()
    # A commit is all or nothing, so work that does not end soon is simply left.
    if wait(following, timeout=1).not_done:
        _leave(2 if any(each.done() and each.exception() for each in following) else 0)
    _raise_failures(names, [each.exception() for each in following])


def stop_when_input_ends(stop: threading.Event) -> None:
    """`serve` holds the other end, so its follower ends with it however that ends."""
    os.read(0, 1)
    stop.set()


def _leave(status: int) -> NoReturn:
    """At once. An ordinary exit would wait, lock in hand, for the threads that are waiting for a node."""
    sys.stderr.flush()
    os._exit(status)


def _follow(config: Config, database: Database, name: str, stop: threading.Event) -> None:
    try:
        jobs.follow(config, database, name, stop, ProgressLine(name, jobs.log.info))
    except Exception as error:
        logging.error("%s is no longer followed: %s", name, error, exc_info=not isinstance(error, LedgerError))
        raise


def _raise_failures(names: list[str], errors: Iterable[BaseException | None]) -> None:
    failures = {name: error for name, error in zip(names, errors, strict=True) if error}
    for error in failures.values():
        if len(names) == 1 or not isinstance(error, LedgerError):
            raise error
    if failures:
        raise LedgerError("\n".join(f"{name}: {error}" for name, error in failures.items()))
