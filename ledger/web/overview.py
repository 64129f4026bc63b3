"""The marketplace at a glance, and its creators by earnings."""

from collections import Counter

from fastapi import Request, Response

from ledger.api.service import CursorQuery
from ledger.books.accounts import CREATOR_KINDS, VOLUME_KINDS
from ledger.books.periods import Period
from ledger.books.records import Agent, Lease, Workflow
from ledger.models.reports import CreatorsReport
from ledger.models.statements import History
from ledger.settlement.creators import report_creators
from ledger.settlement.exports import REPORT_FORMATS
from ledger.settlement.statements import earnings_over_time
from ledger.settlement.workflows import describe_workflows
from ledger.store import entities, money
from ledger.store.books import Books
from ledger.web.charts import bar_chart
from ledger.web.periods import AskedPeriod, picker
from ledger.web.visit import page_router, visiting

LEADERS = 6
CREATORS_PER_PAGE = 50

router = page_router()


@router.get("/")
def show_overview(request: Request, period: AskedPeriod) -> Response:
    with visiting(request) as (visit, books):
        chosen = picker(books, period)
        # Every mint is paid to the Workflow contract, so its history is the marketplace's.
        history = earnings_over_time(books, books.deployment.contracts["Workflow"], period, chosen.step)
        report = report_creators(books, period, limit=None)
        counts = {kind.__name__: entities.newest(books, kind)[0] for kind in (Agent, Workflow, Lease)}
        return visit.render(
            "overview.html",
            books,
            picker=chosen,
            report=report.model_copy(update={"items": report.items[:LEADERS]}),
            volume=_volume(books, period, history, report),
            chart=bar_chart([(each.period, each.received.get("license_payment", 0)) for each in history.items]),
            counts=counts,
            newest=describe_workflows(books, range(counts["Workflow"], 0, -1)[:LEADERS]),
            formats=REPORT_FORMATS,
        )


def _volume(books: Books, period: Period, mints: History, creators: CreatorsReport) -> Counter[str]:
    """The operator's volume by kind, without that report's scan, and reading only what the page has not read yet."""
    volume: Counter[str] = Counter(license_payment=sum(each.received.get("license_payment", 0) for each in mints.items))
    for creator in creators.items:
        volume.update({kind: amount for kind, amount in creator.received.items() if kind in VOLUME_KINDS})
    unread = VOLUME_KINDS - {"license_payment", *CREATOR_KINDS}
    for amounts in money.amounts_by_wallet(books, unread, money.spans_of(books, period)[0], "paid").values():
        for (kind, _), amount in amounts.items():
            volume[kind] += amount
    return volume


@router.get("/wallets")
def show_creators(request: Request, period: AskedPeriod, cursor: CursorQuery = None) -> Response:
    with visiting(request) as (visit, books):
        report = report_creators(books, period, cursor, CREATORS_PER_PAGE)
        return visit.render("creators.html", books, picker=picker(books, period), report=report, cursor=cursor)
