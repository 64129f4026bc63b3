"""Every creator's totals for a period. The cost follows the number of creators, not of their lines."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from ledger.books.accounts import CREATOR_KINDS, RECEIVING_SIDES, VOLUME_KINDS, dust, is_earned, total_up
from ledger.books.periods import ALL_TIME, Period
from ledger.models.reports import Creator, CreatorsReport
from ledger.models.values import DEFAULT_PAGE_SIZE
from ledger.settlement.coverage import cover
from ledger.settlement.paging import Bookmark, page_of_ranking
from ledger.store import money
from ledger.store.books import Books
from ledger.store.money import Amounts, Span

Ranked = Sequence[tuple[str, Amounts]]
_RECEIVED = frozenset(product(CREATOR_KINDS, RECEIVING_SIDES))
_EARNED = [account for account in _RECEIVED if is_earned(*account)]


def report_creators(
    books: Books, period: Period = ALL_TIME, cursor: str | None = None, limit: int | None = DEFAULT_PAGE_SIZE
) -> CreatorsReport:
    """Highest `earned` first. With no limit, all of them."""
    final, _, stamp = cover(books, period, CREATOR_KINDS)
    at = Bookmark.of(books, final, cursor)
    rows, next_cursor = page_of_ranking(
        books, "creators", at, limit, lambda span: _rank(money.receipts_by_wallet(books, CREATOR_KINDS, span))
    )
    return _report(books, at.span, stamp, rows, next_cursor)


def leaders_and_volume(books: Books, period: Period, leaders: int) -> tuple[CreatorsReport, Counter[str]]:
    """The report's first few, and the operator's volume by kind without that report's scan. One reading gives both."""
    final, _, stamp = cover(books, period, CREATOR_KINDS)
    wallets = money.receipts_by_wallet(books, {*CREATOR_KINDS, *VOLUME_KINDS}, final)
    volume: Counter[str] = Counter()
    for amounts in wallets.values():
        for (kind, _), amount in amounts.items():
            if kind in VOLUME_KINDS:
                volume[kind] += amount
    return _report(books, final, stamp, _rank(wallets)[:leaders], None), volume


def _report(books: Books, span: Span, stamp: dict[str, Any], rows: Ranked, next_cursor: str | None) -> CreatorsReport:
    of_contract = money.amounts(books, books.deployment.contracts["Workflow"], span)
    return CreatorsReport(
        **stamp,
        treasury_fees=of_contract.get(("treasury_fee", "paid"), 0),
        dust=dust(of_contract),
        items=[
            Creator(wallet=wallet, received=totals.received, earned=totals.earned, self_funded=totals.self_funded)
            for wallet, totals in ((wallet, total_up(amounts, CREATOR_KINDS)) for wallet, amounts in rows)
        ],
        next_cursor=next_cursor,
    )


def _rank(wallets: Mapping[str, Amounts]) -> Ranked:
    earned = {
        wallet: sum([amounts.get(account, 0) for account in _EARNED])
        for wallet, amounts in wallets.items()
        if not _RECEIVED.isdisjoint(amounts)
    }
    return [(wallet, wallets[wallet]) for wallet in sorted(sorted(earned), key=earned.__getitem__, reverse=True)]
