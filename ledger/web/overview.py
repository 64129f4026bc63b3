"""The marketplace at a glance, and its creators by earnings."""

from fastapi import Request, Response

from ledger.api.service import CursorQuery
from ledger.books.records import Agent, Lease, Workflow
from ledger.settlement.creators import leaders_and_volume, report_creators
from ledger.settlement.exports import REPORT_FORMATS
from ledger.settlement.statements import earnings_over_time
from ledger.settlement.workflows import describe_workflows
from ledger.store import entities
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
        report, volume = leaders_and_volume(books, period, LEADERS)
        counts = {kind.__name__: entities.newest(books, kind)[0] for kind in (Agent, Workflow, Lease)}
        return visit.render(
            "overview.html",
            books,
            picker=chosen,
            report=report,
            volume=volume,
            chart=bar_chart([(each.period, each.received.get("license_payment", 0)) for each in history.items]),
            counts=counts,
            newest=describe_workflows(books, range(counts["Workflow"], 0, -1)[:LEADERS]),
            formats=REPORT_FORMATS,
        )


@router.get("/wallets")
def show_creators(request: Request, period: AskedPeriod, cursor: CursorQuery = None) -> Response:
    with visiting(request) as (visit, books):
        report = report_creators(books, period, cursor, CREATORS_PER_PAGE)
        return visit.render("creators.html", books, picker=picker(books, period), report=report, cursor=cursor)
