"""Statements that run on the driver give what SQLAlchemy would."""

from contextlib import ExitStack, closing

import pytest
from msgspec import Struct
from msgspec.structs import asdict
from sqlalchemy import bindparam, insert, select, update

from ledger.books.records import Agent
from ledger.models.errors import Unavailable
from ledger.store import prepared
from ledger.store.database import Database
from ledger.store.tables import agents

MOST = 2**256 - 1
ROWS = [
    asdict(Agent(1, 5, 5, "100%s ?", "é", price=MOST, cloneable=True, reserved_for=(3, MOST))) | {"deployment_id": 1},
    asdict(Agent(2, 6, 6, "", "", parent_id=1)) | {"deployment_id": 1},
]


@pytest.fixture
def connection(database_url):
    with closing(Database(database_url)) as database:
        database.migrate()
        with database.write() as connection:
            assert prepared.change(connection, insert(agents), ROWS) == 2
            yield connection


def test_every_kind_of_column_is_written_and_read_back(connection):
    query = select(*agents.c[tuple(ROWS[0])]).where(agents.c.id.in_([1, 2])).order_by(agents.c.id)
    wanted = repr([tuple(row.values()) for row in ROWS])
    assert repr(prepared.fetch(connection, query, {})) == repr(connection.execute(query).all()) == wanted


class Priced(Struct, array_like=True):
    id: int
    creator: str
    price: int
    parent_id: int | None


@pytest.mark.parametrize("text", ['[1, "\\"]\n\t\x01', "é名😀", "null", "12", ""])
def test_many_records_come_back_exact_and_their_text_stays_text(connection, text):
    connection.execute(update(agents).values(creator=text))
    query = select(*agents.c[Priced.__struct_fields__]).where(agents.c.id > bindparam("after"))
    found = sorted(prepared.records(connection, Priced, query, {"after": 0}), key=lambda each: each.id)
    assert repr(found) == repr([Priced(1, text, MOST, None), Priced(2, text, 0, 1)])
    assert prepared.records(connection, Priced, query, {"after": 2}) == []


def test_parameters_are_converted_and_changed_rows_are_counted(connection):
    priced = agents.c.price == bindparam("was")
    assert prepared.first(connection, select(agents.c.id).where(priced), {"was": MOST}) == 1
    assert prepared.change(connection, update(agents).where(priced), [{"was": MOST, "price": 7}] * 2) == 1
    assert prepared.first(connection, select(agents.c.id).where(priced), {"was": MOST}) is None


def test_one_failure_clears_the_pool_of_a_server_that_has_restarted(postgres):
    def glance_together(count):
        with ExitStack() as stack:
            return [prepared.first(stack.enter_context(database.glance()), select(1), {}) for _ in range(count)]

    with postgres.database() as url, closing(Database(url)) as database:
        glance_together(4)
        postgres.stop()
        postgres.start()
        with pytest.raises(Unavailable):
            glance_together(1)
        assert glance_together(4) == [1] * 4
