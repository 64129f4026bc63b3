from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import event, func, select
from sqlmodel import SQLModel

from ledger.books.evidence import Reading
from ledger.books.records import Movement
from ledger.indexer.jobs import enrol
from ledger.models.deployment import Deployment
from ledger.models.errors import BadInput, LedgerError, Unavailable
from ledger.store import bulk, copies, evidence, tables
from ledger.store.books import Books, load_deployment
from ledger.store.columns import among
from ledger.store.database import Database

ADDRESS = "0x" + "ab" * 20
SPEC = Deployment(
    chain_id=1, start_block=1, token=ADDRESS, contracts={"AgentFactory": "0x" + "01" * 20, "Workflow": "0x" + "02" * 20}
)


@pytest.fixture
def database(database_url):
    with closing(Database(database_url)) as database:
        enrol(database, "test", SPEC)
        yield database


def add_readings(database, readings):
    with database.write() as connection:
        bulk.append(Books(connection, load_deployment(connection, "test")), tables.readings, readings)


def test_the_migrations_build_the_tables_that_the_models_describe(database):
    assert copies.all_tables()
    with database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), SQLModel.metadata) == []


def test_a_database_from_a_newer_version_is_refused_untouched(database):
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(LedgerError, match="newer"):
        database.migrate()
    with database.read() as connection:
        assert connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar() == "9999"


def test_every_uint256_comes_back_exactly_in_bulk_writes_of_any_size(database):
    amounts = [0, 2**63 - 1, 2**63, 2**256 - 1, *(3**power for power in range(1, 160))]
    readings = [Reading("royalty", amount, 1, "tab\tline\nslash\\ é", amount) for amount in amounts]
    add_readings(database, readings)
    with database.books("test") as books:
        assert evidence.latest_readings(books) == {("royalty", each.subject): each for each in readings}


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_the_planner_knows_of_rows_before_they_are_committed(database):
    with database.write() as connection:
        books = Books(connection, load_deployment(connection, "test"))
        bulk.append(books, tables.readings, [Reading("royalty", number, 1, ADDRESS, 0) for number in range(5000)])
        plan = f"EXPLAIN (FORMAT JSON) SELECT * FROM readings WHERE deployment_id = {books.deployment.id}"
        assert connection.exec_driver_sql(plan).scalar()[0]["Plan"]["Plan Rows"] == 5000


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_many_keys_are_sought_and_not_compared_with_every_new_row(database):
    with database.write() as connection:
        books = Books(connection, load_deployment(connection, "test"))
        moved = [Movement(number, 1, 1, "0x", 0, "stray", ADDRESS, ADDRESS, 1, ADDRESS) for number in range(5000)]
        bulk.append(books, tables.movements, moved)
        wanted = among(tables.movements.c.position, select(func.generate_series(1, 1000)))
        query = select(tables.movements).filter_by(deployment_id=books.deployment.id).where(wanted)
        sql = query.compile(connection, compile_kwargs={"literal_binds": True})
        plan = connection.exec_driver_sql(f"EXPLAIN (FORMAT JSON) {sql}").scalar()[0]["Plan"]
        assert plan["Plan Rows"] <= 10 and "Filter" not in plan


def test_a_snapshot_does_not_see_a_later_commit(database):
    with database.books("test") as books:
        add_readings(database, [Reading("treasury", 0, 1, ADDRESS, 0)])
        assert evidence.latest_readings(books) == {}
    with database.books("test") as books:
        assert len(evidence.latest_readings(books)) == 1


def test_a_write_that_fails_leaves_nothing(database):
    with pytest.raises(KeyboardInterrupt), database.write() as connection:
        books = Books(connection, load_deployment(connection, "test"))
        bulk.append(books, tables.readings, [Reading("treasury", 0, 1, ADDRESS, 0)])
        raise KeyboardInterrupt
    with database.books("test") as books:
        assert evidence.latest_readings(books) == {}


def test_a_commit_that_fails_leaves_nothing_for_the_next_one(database):
    def interrupt(_):
        raise KeyboardInterrupt

    event.listen(database.engine, "commit", interrupt, once=True)
    with pytest.raises(KeyboardInterrupt):
        add_readings(database, [Reading("treasury", 0, 1, ADDRESS, 0)])
    add_readings(database, [])
    with database.books("test") as books:
        assert evidence.latest_readings(books) == {}


@pytest.mark.parametrize("url", ["mysql://host/books", "sqlite:///:memory:", "://"])
def test_other_databases_are_refused(url):
    with pytest.raises(BadInput):
        Database(url)


def test_a_file_that_is_no_database_is_named_and_left_alone(tmp_path):
    file = tmp_path / "notes.txt"
    file.write_text("not a database\n" * 100)
    with closing(Database(f"sqlite:///{file}")) as database, pytest.raises(Unavailable, match=r"notes\.txt"):
        database.migrate()
    assert file.read_text() == "not a database\n" * 100
