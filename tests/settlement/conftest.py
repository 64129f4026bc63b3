import pytest

from tests.settlement.referee import traded


@pytest.fixture(scope="session")
def trade(tmp_path_factory):
    """Shared, so a test must not change its books or its chain."""
    return traded(tmp_path_factory.mktemp("trade"))


@pytest.fixture(scope="session")
def _trade_on_postgresql(tmp_path_factory, postgres):
    with postgres.database("migrated") as url:
        yield traded(tmp_path_factory.mktemp("trade"), url)


@pytest.fixture(scope="session", params=["trade", "_trade_on_postgresql"], ids=["sqlite", "postgresql"])
def either(request):
    """`trade`, on each database."""
    return request.getfixturevalue(request.param)


@pytest.fixture(autouse=True)
def _small_chunks(monkeypatch):
    """So that a few hundred lines cross many chunk boundaries."""
    monkeypatch.setattr("ledger.store.movements._LINES_PER_QUERY", 23)
    monkeypatch.setattr("ledger.store.breakdowns._ROWS_PER_QUERY", 7)
