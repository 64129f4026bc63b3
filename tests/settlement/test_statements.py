from collections import OrderedDict, defaultdict
from datetime import timedelta
from functools import partial
from zoneinfo import available_timezones

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from ledger.books.periods import ALL_TIME, local_day, parse_period
from ledger.books.records import Notice
from ledger.settlement import breakdowns
from ledger.settlement.breakdowns import by_agent, by_workflow
from ledger.settlement.creators import report_creators
from ledger.settlement.lines import list_lines
from ledger.settlement.statements import build_statement, earnings_over_time
from ledger.store import bulk, tables
from ledger.store.books import Books
from tests.settlement.referee import FINALITY_LAG, every_page, lines_of, right_sums, sums_of, traded

ZONES = st.sampled_from(sorted(available_timezones() - {"localtime", "EST", "MST"}))
# Days after the chain's first. It runs from January to April, across the spring's changes of the clocks.
CUTS = st.lists(st.integers(-2, 120), min_size=3, max_size=3, unique=True).map(sorted)


def party(ledger, number):
    contracts = ledger.truth.addresses.contracts
    return [*ledger.wallets, ledger.truth.addresses.treasury, contracts["Workflow"], contracts["RFA"]][number]


def between(ledger, first, end, zone):
    day = local_day(ledger.truth.times[0], "UTC")
    return parse_period(f"{day + timedelta(first)}..{day + timedelta(end - 1)}", zone)


def test_the_trade_crosses_daylight_saving_and_has_every_kind(trade):
    assert {local_day(each.time, "UTC").month for each in trade.final} >= {1, 2, 3, 4}
    assert len({each.kind for each in trade.final}) == 9


@settings(max_examples=60)
@given(st.integers(0, 12), CUTS, ZONES)
@example(11, [60, 66, 90], "America/Havana")
@example(11, [86, 87, 88], "Europe/Paris")
@example(11, [93, 94, 95], "Australia/Lord_Howe")
def test_adjoining_periods_add_up_to_their_union_in_any_time_zone(either, number, cuts, zone):
    wallet, (first, middle, end) = party(either, number), cuts
    periods = [between(either, *days, zone) for days in ((first, middle), (middle, end), (first, end))]
    with either.books() as books:
        before, after, union = (build_statement(books, wallet, period) for period in periods)
    assert sums_of(before, after) == sums_of(union)
    assert sums_of(before) == right_sums(lines_of(either.final, wallet, periods[0]), wallet)


@settings(max_examples=20)
@given(st.integers(0, 12), CUTS, ZONES, st.integers(7, 60))
def test_lines_and_each_breakdown_add_up_to_the_totals(either, number, cuts, zone, limit):
    wallet, period = party(either, number), between(either, cuts[0], cuts[2], zone)
    right = lines_of(either.final, wallet, period)
    with either.books() as books:
        totals = sums_of(build_statement(books, wallet, period))
        lines = every_page(partial(list_lines, books, wallet, period, limit=limit))
        assert [(x.tx, x.log_index, x.amount) for x in lines] == [(x.tx, x.log_index, x.amount) for x in right]
        assert totals == right_sums(right, wallet)
        for step in ("day", "month"):
            assert sums_of(*earnings_over_time(books, wallet, period, step).items) == totals
        for breakdown, key in ((by_agent, "agent_id"), (by_workflow, "workflow_id")):
            rows, groups = every_page(partial(breakdown, books, wallet, period, limit=limit)), defaultdict(list)
            for line in right:
                groups[getattr(line, key)].append(line)
            found = {getattr(row, key): (row.lines, sums_of(row)) for row in rows}
            assert found == {name: (len(group), right_sums(group, wallet)) for name, group in groups.items()}
            earned = [row.earned for row in rows if getattr(row, key)]
            assert earned == sorted(earned, reverse=True)


def test_each_month_of_a_history_is_that_months_statement(either):
    wallet = either.wallets[0]
    with either.books() as books:
        months = earnings_over_time(books, wallet, parse_period(None, "Asia/Tokyo")).items
        assert [month.period for month in months] == ["2026-01", "2026-02", "2026-03", "2026-04"]
        for month in months:
            assert sums_of(month) == sums_of(build_statement(books, wallet, parse_period(month.period, "Asia/Tokyo")))


def test_blocks_that_are_not_final_are_only_pending(either):
    wallet = party(either, 11)
    later = right_sums(either.truth.movements[len(either.final) :], wallet)
    with either.books() as books:
        statement = build_statement(books, wallet)
    assert later["paid"]
    assert (statement.pending.received, statement.pending.paid) == (later["received"], later["paid"])
    assert sums_of(statement) == right_sums(either.final, wallet)


def test_later_pages_scan_nothing_and_a_first_page_is_never_old(tmp_path, monkeypatch):
    ledger, scans, scan = traded(tmp_path, blocks=120), [], breakdowns.break_down
    monkeypatch.setattr(breakdowns, "break_down", lambda *arguments: scans.append(1) or scan(*arguments))
    wallet = party(ledger, 11)
    with ledger.books() as books:
        first, whole = by_workflow(books, wallet, limit=2), by_workflow(books, wallet, limit=None)
    ledger.node.chain.mine(2 * FINALITY_LAG)
    ledger.sync()
    with ledger.books() as books:
        rest = by_workflow(books, wallet, cursor=first.next_cursor, limit=1000)
        assert (first.items + rest.items, len(scans)) == (whole.items, 1)
        assert sums_of(*by_workflow(books, wallet, limit=None).items) == sums_of(build_statement(books, wallet))
        # Another process has no such ranking at hand, and must come to the same page.
        monkeypatch.setattr("ledger.settlement.paging._rankings", OrderedDict())
        assert by_workflow(books, wallet, cursor=first.next_cursor, limit=1000).items == rest.items


def test_a_breakdown_is_the_same_if_the_database_joins_values_in_another_order(trade, monkeypatch):
    def reversing(books, query, **parameters):
        rows = fetch(books, query, **parameters)
        if "id" not in parameters or "after" not in parameters:
            return rows
        return [(last, *(",".join((text or "").split(",")[::-1]) for text in texts)) for last, *texts in rows]

    def every_breakdown():
        monkeypatch.setattr("ledger.settlement.paging._rankings", OrderedDict())
        with trade.books() as books:
            return [by_workflow(books, wallet, limit=None).items for wallet in trade.wallets]

    fetch, right = Books.fetch, every_breakdown()
    monkeypatch.setattr(Books, "fetch", reversing)
    assert every_breakdown() == right


JANUARY = parse_period("2026-01")


def january_with(ledger, **state):
    with ledger.books() as books:
        return build_statement(Books(books.connection, replace(books.deployment, **state)), ledger.wallets[0], JANUARY)


def test_a_period_is_complete_from_the_first_final_second_past_its_end(trade):
    assert january_with(trade, finalized_time=JANUARY.end).complete
    short = january_with(trade, finalized_time=JANUARY.end - 1)
    assert not short.complete
    assert "final only up to" in short.incomplete_because[0]
    with trade.books() as books:
        assert not build_statement(books, trade.wallets[0], ALL_TIME).complete


@pytest.mark.parametrize(
    ("state", "is_complete"), [({}, True), ({"reached_at": None}, False), ({"verified_block": 3}, False)]
)
def test_a_failed_sync_is_always_named_and_spoils_what_it_could_affect(trade, state, is_complete):
    statement = january_with(trade, problem="No answer.", **state)
    assert statement.complete == is_complete
    assert statement.incomplete_because + statement.warnings == ["The last sync failed: No answer."]


def test_a_contract_that_is_not_configured_is_named_where_it_matters(trade):
    with trade.books() as books:
        kept = {name: at for name, at in books.deployment.contracts.items() if name not in ("Lease", "Distributor")}
        without = Books(books.connection, replace(books.deployment, contracts=kept))
        statement, report = build_statement(without, trade.wallets[0]), report_creators(without)
    assert [warning.split()[1] for warning in statement.warnings] == ["Lease", "Distributor"]
    assert [warning.split()[1] for warning in report.warnings] == ["Lease"]


def test_an_unknown_event_is_named_and_an_unreadable_one_spoils_later_periods(tmp_path):
    ledger = traded(tmp_path, blocks=280)
    february = next(block for block, time in enumerate(ledger.truth.times) if time >= JANUARY.end)
    notices = [Notice(5, 0, 0, "Lease", "0xabcd", False), Notice(february, 0, 0, "RFA", "RFACreated", True)]
    with ledger.books() as books, ledger.database.write() as connection:
        bulk.append(Books(connection, books.deployment), tables.notices, notices)
    with ledger.books() as books:
        before, after = (build_statement(books, ledger.wallets[0], parse_period(p)) for p in ("2026-01", "2026-02"))
    assert (before.complete, after.complete) == (True, False)
    assert "0xabcd" in before.warnings[0]
    assert "RFACreated" in after.incomplete_because[0]
