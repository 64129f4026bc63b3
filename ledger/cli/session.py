"""Open the books for a reading command, catching up first if the index is not fresh."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ledger.cli.output import warn
from ledger.config import Config, load_config
from ledger.models.values import iso_time
from ledger.store.books import Books, find_deployment
from ledger.store.database import Database


@contextmanager
def reading(path: Path | None, deployment: str | None, offline: bool) -> Iterator[Books]:
    """A snapshot of one deployment's books."""
    config = load_config(path)
    name = config.choose(deployment)
    with fresh_database(config, [name], offline) as database, database.books(name) as books:
        yield books


@contextmanager
def fresh_database(config: Config, names: Iterable[str], offline: bool) -> Iterator[Database]:
    """The database, with these deployments at the head. A price from an old index is a wrong price."""
    with closing(Database(config.database_url)) as database:
        if offline:
            database.require_current()
        is_current = offline or database.is_current()
        for name in names:
            if offline:
                _say_as_of(database, name)
            elif not (is_current and _is_fresh(config, database, name)):
                from ledger.cli.syncing import catch_up

                catch_up(config, database, name)
        yield database


def _is_fresh(config: Config, database: Database, name: str) -> bool:
    with database.read() as connection:
        found = find_deployment(connection, name)
    return found is not None and found.is_fresh and found.covers(config.deployments[name])


def _say_as_of(database: Database, name: str) -> None:
    with database.books(name) as books:
        indexed = books.deployment
    warn(f"Offline: {name} as of block {indexed.indexed_block}, {iso_time(indexed.indexed_time) or 'before any log'}.")
    if indexed.problem:
        warn(f"Its last sync failed: {indexed.problem}")
