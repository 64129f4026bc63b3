"""Connections, transactions, the schema's version, and the writer's lock."""

import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, create_engine, event, exc, func, inspect, make_url, select

from ledger.models.errors import BadInput, LedgerError, Unavailable, WriterBusy
from ledger.store import prepared
from ledger.store.books import Books, load_deployment

MIGRATIONS = Path(__file__).parent.parent / "migrations"
SQLITE_BUSY_SECONDS = 60
_ADVISORY_LOCKS = 0x4D4C  # any number that another program on the same database is unlikely to use
_TAKE_TURN = f"SELECT pg_advisory_xact_lock({0x4D4C5255})"


class Database:
    def __init__(self, url: str) -> None:
        try:
            self.url = make_url(url)
        except exc.ArgumentError, ValueError:
            raise BadInput("The database should be a file name, sqlite:///FILE or postgresql://HOST/NAME.") from None
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        if self.is_sqlite and self.url.database not in (None, "", ":memory:"):
            # Each connection has a cache of pages. Reusing the last keeps one warm, and the others from filling.
            pool = {"max_overflow": -1, "pool_use_lifo": True}
            self.engine = create_engine(self.url, connect_args={"timeout": SQLITE_BUSY_SECONDS}, **pool)
            event.listen(self.engine, "connect", _prepare_sqlite)
        elif self.url.get_backend_name() in ("postgresql", "postgres"):
            self.url = self.url.set(drivername="postgresql+psycopg")
            try:
                self.engine = create_engine(self.url, connect_args={"connect_timeout": 10}, max_overflow=45)
            except ImportError:
                raise BadInput("PostgreSQL needs an extra: in a clone, pip install '.[postgres]'") from None
            event.listen(self.engine, "connect", _prepare_postgresql)
        else:
            raise BadInput("The database must be a SQLite file or PostgreSQL.")

    @property
    def label(self) -> str:
        """Names the database without its credentials."""
        return str(self.url.database) if self.is_sqlite else f"PostgreSQL database {self.url.database}"

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """One snapshot: nothing that is committed meanwhile shows."""
        with self._transaction("BEGIN", "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY") as connection:
            yield connection

    @contextmanager
    def glance(self) -> Iterator[Connection]:
        """For a single prepared query, which is a snapshot by itself and need not pay for a transaction."""
        dialect = self.engine.dialect
        with self.explaining_failures(), self.engine.connect() as connection:
            try:
                yield connection
            except dialect.loaded_dbapi.Error as error:
                # As SQLAlchemy would, had it seen the error: after a restart every pooled connection is dead.
                if dialect.is_disconnect(error, connection.connection.dbapi_connection, None):
                    connection.invalidate(error)
                    self.engine.dispose()
                raise

    @contextmanager
    def write(self, *, in_turn: bool = False) -> Iterator[Connection]:
        """One transaction, committed unless the block raises.

        Changes to runs, keys and payouts are made `in_turn`: one at a time on PostgreSQL, as all are on SQLite.
        """
        with self._transaction("BEGIN IMMEDIATE", f"BEGIN; {_TAKE_TURN}" if in_turn else "BEGIN") as connection:
            if self.is_sqlite and not in_turn:
                prepared.run(connection, "PRAGMA cache_size = -16000")  # for a batch's changed pages
            yield connection

    @contextmanager
    def books(self, name: str) -> Iterator[Books]:
        """A snapshot of one deployment's books."""
        with self.read() as connection:
            yield Books(connection, load_deployment(connection, name))

    @contextmanager
    def _transaction(self, begin_sqlite: str, begin_postgresql: str) -> Iterator[Connection]:
        with self.glance() as connection:
            connection.begin()
            prepared.run(connection, begin_sqlite if self.is_sqlite else begin_postgresql)
            yield connection
            try:
                connection.commit()  # a snapshot too, since a rollback makes psycopg forget its prepared statements
            except BaseException:
                # SQLAlchemy would pool the connection as it is, with the transaction perhaps still open.
                connection.invalidate()
                raise

    @contextmanager
    def explaining_failures(self) -> Iterator[None]:
        driver: Any = self.engine.dialect.loaded_dbapi
        try:
            yield
        except (exc.DBAPIError, driver.Error) as error:
            cause = getattr(error, "orig", error)
            if not isinstance(cause, driver.OperationalError) and type(cause) is not driver.DatabaseError:
                raise
            raise Unavailable(f"Cannot use {self.label}: {str(cause).strip().splitlines()[0]}") from None

    def version(self) -> str | None:
        """The last migration that it has had."""
        if self.is_sqlite and not Path(str(self.url.database)).exists():
            return None
        with self.read() as connection:
            if not inspect(connection).has_table("alembic_version"):
                return None
            return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()

    def is_current(self) -> bool:
        """Whether the schema is this version's. A database from a newer version is refused."""
        version = self.version()
        # Each migration's file starts with its revision, which saves loading Alembic to ask.
        known = sorted(path.name.partition("_")[0] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))
        if version is not None and version not in known:
            raise LedgerError(f"{self.label} was written by a newer Manowar Ledger. Upgrade this one to open it.")
        return version == known[-1]

    def require_current(self) -> None:
        if not self.is_current():
            raise Unavailable(f"{self.label} is empty or from an older version. Run `manowar-ledger sync`.")

    def migrate(self) -> None:
        if self.is_current():
            return
        from alembic import command
        from alembic.config import Config

        with ExitStack() as locks, self.write() as connection:
            if not self.is_sqlite:
                connection.execute(select(func.pg_advisory_xact_lock(_ADVISORY_LOCKS, 0)))
            if self.is_current():  # another process went first
                return
            self._keep_indexers_out(connection, locks)
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
            command.upgrade(config, "head")

    def _keep_indexers_out(self, connection: Connection, locks: ExitStack) -> None:
        """One of an older version would go on writing rows that lack what the migration adds."""
        if inspect(connection).has_table("deployments"):
            for name in connection.exec_driver_sql("SELECT name FROM deployments").scalars().all():
                try:
                    locks.enter_context(self.writer_lock(name))
                except WriterBusy:
                    raise LedgerError(f"An older version is still indexing {name}. Stop it, then upgrade.") from None

    @contextmanager
    def writer_lock(self, name: str) -> Iterator[None]:
        """Held by the one process that indexes a deployment. It is freed when that process dies."""
        busy = WriterBusy(f"Another process is already indexing {name}. Stop it first, or let it do the work.")
        if self.is_sqlite:
            from filelock import FileLock, Timeout

            lock = FileLock(f"{Path(str(self.url.database)).resolve()}.{name}.lock", timeout=0)
            try:
                lock.acquire()
            except Timeout:
                raise busy from None
            try:
                yield
            finally:
                lock.release()
            return
        with self.explaining_failures(), self.engine.connect() as holder:
            holder.detach()  # closed for good afterwards, which frees the lock
            if not holder.scalar(select(func.pg_try_advisory_lock(_ADVISORY_LOCKS, zlib.crc32(name.encode()) >> 1))):
                raise busy
            try:
                yield
            finally:
                # Closing does not wait for the server, so the next writer could still find the lock taken.
                with suppress(exc.SQLAlchemyError):
                    holder.execute(select(func.pg_advisory_unlock_all()))


# Both drivers are told to leave transactions alone, so that `read` and `write` can begin the kind that they need.


def _prepare_sqlite(connection: Any, _: object) -> None:
    connection.isolation_level = None
    connection.execute("PRAGMA page_size = 16384")  # for a new file; logs fill small pages badly
    connection.execute("PRAGMA cache_size = -6000")  # a server has several connections, each with its own
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")


def _prepare_postgresql(connection: Any, _: object) -> None:
    from psycopg.types.numeric import IntLoader
    from psycopg.types.string import BytesBinaryDumper

    connection.autocommit = True
    # For COPY, which picks a dumper by column type and would get one that is not compiled.
    connection.adapters.register_dumper(bytes, BytesBinaryDumper)
    # No number here has a fraction, and a Decimal would only be converted again.
    connection.adapters.register_loader("numeric", IntLoader)
    # Every query here is a few index seeks, which compiling only slows.
    connection.execute("SET jit = off")
    # The planner takes any list of ids for a hundred, and would scan a table of thousands to join a few of them.
    connection.execute("SET enable_hashjoin = off; SET enable_mergejoin = off")
