"""A database of each released format opens whole. To add the current one, run `python -m tests.store.formats`."""

import json
import lzma
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from msgspec.structs import asdict
from sqlalchemy import MetaData, insert, select
from sqlmodel import SQLModel

from ledger import open_books
from ledger.books.records import Mint, Movement
from ledger.models.errors import LedgerError, Unavailable
from ledger.settlement.closing.verify import verify_file
from ledger.store import browsing, closes, copies
from ledger.store.changes import put_deployment
from ledger.store.database import MIGRATIONS, Database
from ledger.store.tables import mints, movements
from tests.simulation import referee
from tests.store.test_schema import SPEC
from tests.support.ledger import Ledger

FORMATS = Path(__file__).with_name("formats")
VERSIONS = sorted(path.stem for path in FORMATS.glob("*.json"))


def tables_of(connection):
    (found := MetaData()).reflect(connection)
    return [table for table in found.sorted_tables if table.name != "alembic_version"]


def rows_of(connection, tables):
    return {table.name: sorted(connection.execute(select(table)), key=repr) for table in tables}


def upgrade(connection, version):
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS))
    command.upgrade(config, version)


def fill_at_version(target, source, version):
    with source.read() as reading, target.write() as writing:
        upgrade(writing, version)
        theirs = {table.name: table for table in tables_of(reading)}
        for table in tables_of(writing):
            if rows := reading.execute(select(theirs[table.name])).mappings().all():
                writing.execute(insert(table), rows)


def with_only_the_fields_of(then, now):
    """A later version may add fields."""
    if isinstance(then, dict):
        return {name: with_only_the_fields_of(value, now.get(name)) for name, value in then.items()}
    if isinstance(then, list):
        return [with_only_the_fields_of(*pair) for pair in zip(then, now, strict=True)]
    return now


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
@pytest.mark.parametrize("version", VERSIONS)
def test_it_migrates_with_nothing_changed(version, kind, tmp_path, request):
    stored, url = json.loads((FORMATS / f"{version}.json").read_bytes()), f"sqlite:///{tmp_path}/old.db"
    (tmp_path / "old.db").write_bytes(lzma.decompress((FORMATS / f"{version}.db.xz").read_bytes()))
    with ExitStack() as stack:
        database = stack.enter_context(closing(Database(url)))
        if kind == "postgresql":
            url = stack.enter_context(request.getfixturevalue("postgres").database())
            source, database = database, stack.enter_context(closing(Database(url)))
            fill_at_version(database, source, version)
        with database.read() as connection:
            before = rows_of(connection, tables := tables_of(connection))
        assert before["charges"] and before["accruals"]

        database.migrate()

        with database.read() as connection:
            assert rows_of(connection, tables) == before
            assert copies.all_tables()
            assert compare_metadata(MigrationContext.configure(connection), SQLModel.metadata) == []
        ledger = Ledger.at([], stored["deployment"], tmp_path, url)
        migrated = referee.contents(database, ledger.name)
        for _ in range(2):
            for question, answer in stored["answers"].items():
                assert with_only_the_fields_of(answer, ledger.run(*question.split(), "--json").json()) == answer
            assert ledger.run("rebuild").status == 0
        assert referee.contents(database, ledger.name) == migrated
        with database.books(ledger.name) as books:
            wallets = {row.wallet for row in before["accounts"]}
            issued = [each for wallet in wallets for _, each in browsing.closes_of(books, wallet)]
            assert len(issued) == stored["closed"] > 0
            for each in issued:
                (tmp_path / "closed.json").write_bytes(b"".join(closes.content(books.connection, each)))
                assert verify_file(tmp_path / "closed.json").valid


@pytest.fixture(params=["sqlite", "postgresql"])
def empty_url(request, tmp_path):
    if request.param == "sqlite":
        yield f"sqlite:///{tmp_path}/old.db"
    else:
        with request.getfixturevalue("postgres").database() as url:
            yield url


def test_a_share_gets_its_own_agents_price_exactly_when_it_migrates(empty_url):
    with closing(Database(empty_url)) as database, database.write() as connection:
        upgrade(connection, "0005")
        mint = Mint(1, 1, 1, "0x", "", "", 1, 2**255 + 8, None, 0, 0, (12, 1, 2), (3, 5, 2**255), ())
        connection.execute(insert(mints), asdict(mint) | {"deployment_id": 1})
        lines = ("license_payment", None), ("treasury_fee", None), ("license_share", 1), ("license_share", 2)
        for position, (kind, agent_id) in enumerate(lines):
            moved = asdict(Movement(position, 1, 1, "0x", 0, kind, "", "", 1, "", agent_id, 1))
            del moved["price"], moved["mint_total"]
            connection.execute(insert(movements), moved | {"deployment_id": 1})
        upgrade(connection, "0006")
        found = connection.execute(select(*movements.c["price", "mint_total"]).order_by(movements.c.position))
        assert found.all() == [(None, None), *((price, mint.total) for price in (None, 5, 2**255))]


def test_nothing_migrates_under_an_indexer_of_an_older_version(empty_url):
    with closing(Database(empty_url)) as older, closing(Database(empty_url)) as newer:
        with older.write() as connection:
            upgrade(connection, VERSIONS[0])
            put_deployment(connection, "test", SPEC)
        with older.writer_lock("test"), pytest.raises(LedgerError, match="older version is still indexing test"):
            newer.migrate()
        assert newer.version() == VERSIONS[0]
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(Database.migrate, (older, newer)))
        with newer.writer_lock("test"):
            assert newer.is_current()


def test_an_older_database_is_backed_up_as_it_is_and_not_read(tmp_path):
    (tmp_path / "old.db").write_bytes(lzma.decompress((FORMATS / f"{VERSIONS[0]}.db.xz").read_bytes()))
    deployment = json.loads((FORMATS / f"{VERSIONS[0]}.json").read_bytes())["deployment"]
    ledger = Ledger.at([], deployment, tmp_path, f"sqlite:///{tmp_path}/old.db")
    assert ledger.run("backup", tmp_path / "copy.db").status == 0
    with closing(Database(f"sqlite:///{tmp_path}/copy.db")) as copy:
        assert copy.version() == ledger.database.version() == VERSIONS[0]
    with pytest.raises(Unavailable, match="older version"), open_books(ledger.config.path):
        pass


def test_the_current_format_is_among_them():
    assert VERSIONS[-1] == max(path.name[:4] for path in MIGRATIONS.glob("versions/*.py"))
