"""A backup is a SQLite file, whichever database it came from."""

import os
import shutil
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from ledger.config import Config
from ledger.models.errors import BadInput
from ledger.store import copies
from ledger.store.database import Database

_SQLITE_HEADER = b"SQLite format 3\0"


def back_up(database: Database, file: Path) -> None:
    """It reads one snapshot, so the ledger goes on running. The file appears whole or not at all."""
    if database.version() is None:
        raise BadInput(f"{database.label} is empty, so there is nothing to back up. Run `manowar-ledger sync`.")
    if not (database.is_current() or database.is_sqlite):
        raise BadInput(f"{database.label} is from an older version. Back it up with that version, or with pg_dump.")
    if file.exists():
        raise BadInput(f"{file} already exists. Name a new file, so that no backup is lost.")
    if not file.parent.is_dir():
        raise BadInput(f"There is no folder {file.parent}.")
    with TemporaryDirectory(dir=file.parent, prefix=".backup-") as scratch:
        draft = Path(scratch, "draft.db").absolute()
        copies.copy_to_file(database, draft)
        draft.chmod(0o600)  # it holds the runtime's threads and runs
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.rename(file)


def restore(config: Config, database: Database, file: Path) -> None:
    """Only into a database that holds nothing, since closes, keys and charges could not be had again."""
    if not file.is_file():
        raise BadInput(f"There is no file {file}.")
    with file.open("rb") as opened:
        if opened.read(len(_SQLITE_HEADER)) != _SQLITE_HEADER:
            raise BadInput(f"{file} is not a backup of Manowar Ledger, since it is not a database.")
    with ExitStack() as stack:
        # An older backup has to be migrated, and the original must stay as it is.
        scratch = stack.enter_context(TemporaryDirectory(dir=config.path.parent, prefix=".restore-"))
        source = stack.enter_context(closing(Database(f"sqlite:///{shutil.copyfile(file, Path(scratch, file.name))}")))
        if source.version() is None:
            raise BadInput(f"{file} is not a backup of Manowar Ledger.")
        source.migrate()
        database.migrate()
        for name in config.deployments:
            stack.enter_context(database.writer_lock(name))
        with source.read() as reading, database.write() as writing:
            if copies.holds_anything(writing):
                raise BadInput(
                    f"{database.label} already holds books, and a restore would lose them. "
                    "Restore into a new database with --database, then name that one in the configuration."
                )
            copies.copy_tables(reading, writing)
