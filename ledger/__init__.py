"""The books of the Manowar agent marketplace."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ledger.store.books import Books


@contextmanager
def open_books(config: str | Path | None = None, deployment: str | None = None) -> Iterator[Books]:
    """A snapshot of the index as it stands, for the functions of `ledger.settlement` and `ledger.registry`."""
    from ledger.config import load_config
    from ledger.store.database import Database

    settings = load_config(None if config is None else Path(config))
    with closing(Database(settings.database_url)) as database:
        database.require_current()
        with database.books(settings.choose(deployment)) as books:
            yield books
