"""Every creator's totals for a period. The cost follows the number of creators, not of their lines."""

from ledger.books.accounts import CREATOR_KINDS, Totals, dust, total_up
from ledger.books.periods import ALL_TIME, Period
from ledger.models.reports import Creator, CreatorsReport
from ledger.models.values import DEFAULT_PAGE_SIZE
from ledger.settlement.coverage import cover
from ledger.settlement.paging import Bookmark, page_of_ranking
from ledger.store import money
from ledger.store.books import Books
from ledger.store.money import Span


def report_creators(
    books: Books, period: Period = ALL_TIME, cursor: str | None = None, limit: int | None = DEFAULT_PAGE_SIZE
) -> CreatorsReport:
    """Highest `earned` first. With no limit, all of them."""
    final, _, stamp = cover(books, period, CREATOR_KINDS)
    at = Bookmark.of(books, final, cursor)
    rows, next_cursor = page_of_ranking(books, "creators", at, limit, lambda span: _rank(books, span))
    of_contract = money.amounts(books, books.deployment.contracts["Workflow"], at.span)
    return CreatorsReport(
        **stamp,
        treasury_fees=of_contract.get(("treasury_fee", "paid"), 0),
        dust=dust(of_contract),
        items=[
            Creator(wallet=wallet, received=totals.received, earned=totals.earned, self_funded=totals.self_funded)
            for wallet, totals in rows
        ],
        next_cursor=next_cursor,
    )


def _rank(books: Books, span: Span) -> list[tuple[str, Totals]]:
    wallets = money.amounts_by_wallet(books, CREATOR_KINDS, span, "received", "self_funded")
    totals = ((wallet, total_up(amounts, CREATOR_KINDS)) for wallet, amounts in wallets.items())
    return sorted((row for row in totals if row[1].received), key=lambda row: (-row[1].earned, row[0]))
