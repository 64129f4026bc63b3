import stat

import pytest

from bench.chain import Chain, Node
from ledger.indexer.jobs import enrol
from ledger.store import copies
from tests.support.ledger import Ledger


def contents(ledger):
    """Every row, but for the mark that tells a copy from its original."""
    with ledger.database.read() as connection:
        return {
            table.name: sorted(repr({**row, "started": 0}) for row in connection.execute(table.select()).mappings())
            for table in copies.all_tables()
        }


@pytest.fixture
def synced(tmp_path, database_url):
    chain = Chain(seed=5)
    chain.mine(60)
    ledger = Ledger.over(Node(chain), tmp_path, database_url)
    ledger.sync()
    return ledger


@pytest.mark.parametrize("target", ["sqlite", "postgresql"])
def test_a_backup_taken_beside_a_writer_restores_whole_and_goes_on(synced, target, postgres, tmp_path):
    file = tmp_path / "backup.db"
    with synced.database.writer_lock(synced.name), synced.database.write() as unfinished:
        before = contents(synced)
        unfinished.exec_driver_sql("DELETE FROM movements")
        assert synced.run("backup", file).status == 0
        unfinished.rollback()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    saved = file.read_bytes()

    with postgres.database() as empty:
        restored = Ledger.over(synced.node, tmp_path / "new", empty if target == "postgresql" else None)
        outcome = restored.run("restore", file)
        assert outcome.status == 0, outcome.err
        assert contents(restored) == before and before["movements"]
        assert file.read_bytes() == saved

        synced.node.chain.mine(10)
        assert restored.run("audit").status == 0
        restored.sync()
        assert restored.run("audit", "--json").json()["block"] == synced.node.chain.head
        enrol(restored.database, "another", restored.config.deployments[restored.name])


def test_neither_command_overwrites_anything(synced, tmp_path):
    file, before = tmp_path / "backup.db", contents(synced)
    synced.run("backup", file)

    assert "already exists" in synced.run("backup", file).err
    assert "already holds books" in synced.run("restore", file).err
    assert contents(synced) == before
    assert synced.run("restore", file, "--database", "restored.db").status == 0


def test_a_database_of_a_newer_version_is_not_backed_up(synced, tmp_path):
    with synced.database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    outcome = synced.run("backup", tmp_path / "backup.db")
    assert outcome.status == 2 and "newer Manowar Ledger" in outcome.err
    assert not (tmp_path / "backup.db").exists()


@pytest.mark.parametrize(("content", "cause"), [(b"", "is not a backup"), (b"text" * 999, "Ledger, since it is not")])
def test_a_file_that_is_no_backup_is_refused(tmp_path, content, cause):
    (tmp_path / "backup.db").write_bytes(content)
    outcome = Ledger.over(Node(Chain(seed=1)), tmp_path).run("restore", tmp_path / "backup.db")
    assert outcome.status == 2 and cause in outcome.err
    assert not (tmp_path / "ledger.db").exists()
