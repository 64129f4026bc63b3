"""A wallet's totals by agent and by workflow. The first page scans the wallet's lines; later ones do not."""

from collections.abc import Sequence
from functools import cached_property
from heapq import nlargest
from typing import Any, Literal

from ledger.books.accounts import is_earned, total_up
from ledger.books.periods import ALL_TIME, Period
from ledger.books.records import MovementKind, Side
from ledger.models.statements import AgentSums, PeriodPage, WorkflowSums
from ledger.models.values import DEFAULT_PAGE_SIZE, parse_address
from ledger.settlement.coverage import cover
from ledger.settlement.naming import agent_names
from ledger.settlement.paging import Bookmark, page_of_ranking
from ledger.store import entities
from ledger.store.books import Books
from ledger.store.breakdowns import Breakdown, break_down

Column = Literal["agent_id", "workflow_id"]
# An id, its number of lines, and its amounts.
Group = tuple[int | None, int, dict[tuple[MovementKind, Side], int]]


def by_agent(
    books: Books,
    wallet: str,
    period: Period = ALL_TIME,
    cursor: str | None = None,
    limit: int | None = DEFAULT_PAGE_SIZE,
) -> PeriodPage[AgentSums]:
    """Highest `earned` first. With no limit, all of them."""
    groups, fields = _page(books, wallet, period, "agent_id", cursor, limit)
    names = agent_names(books, (group[0] for group in groups))
    items = [
        AgentSums(agent_id=agent_id, name=names.get(agent_id), lines=lines, **total_up(amounts)._asdict())
        for agent_id, lines, amounts in groups
    ]
    return PeriodPage[AgentSums](**fields, items=items)


def by_workflow(
    books: Books,
    wallet: str,
    period: Period = ALL_TIME,
    cursor: str | None = None,
    limit: int | None = DEFAULT_PAGE_SIZE,
) -> PeriodPage[WorkflowSums]:
    """Highest `earned` first. With no limit, all of them."""
    groups, fields = _page(books, wallet, period, "workflow_id", cursor, limit)
    titles = entities.workflow_titles(books, (group[0] or 0 for group in groups))
    items = [
        WorkflowSums(workflow_id=number, title=titles.get(number or 0), lines=lines, **total_up(amounts)._asdict())
        for number, lines, amounts in groups
    ]
    return PeriodPage[WorkflowSums](**fields, items=items)


def _page(
    books: Books, wallet: str, period: Period, column: Column, cursor: str | None, limit: int | None
) -> tuple[Sequence[Group], dict[str, Any]]:
    wallet = parse_address(wallet)
    final, _, stamp = cover(books, period)
    at = Bookmark.of(books, final, cursor)
    rows, next_cursor = page_of_ranking(
        books, (wallet, column), at, limit, lambda span: _Ranking(break_down(books, wallet, span, column))
    )
    return rows, stamp | {"next_cursor": next_cursor}


class _Ranking:
    """The lines that have no id come last. Most readers stop at the first page, which takes no sort of them all."""

    def __init__(self, whole: Breakdown) -> None:
        *others, largest = sorted([{}, *(sums for key, sums in whole.amounts.items() if is_earned(*key))], key=len)
        self._whole, self._earned = whole, dict.fromkeys(whole.lines, 0)
        self._earned.update(largest)
        for sums in others:
            for number, amount in sums.items():
                self._earned[number] += amount
        if 0 in self._earned:
            self._earned[0] = -1

    def __len__(self) -> int:
        return len(self._earned)

    def __getitem__(self, part: slice) -> list[Group]:
        numbers = self._order[part] if part.start or part.stop is None else self._highest(part.stop)
        lines, amounts = self._whole
        return [
            (each or None, lines[each], {key: sums[each] for key, sums in amounts.items() if each in sums})
            for each in numbers
        ]

    @cached_property
    def _order(self) -> list[int]:
        return self._highest(len(self))

    def _highest(self, count: int) -> list[int]:
        return nlargest(count, sorted(self._earned), key=self._earned.__getitem__)  # ties stay in the order of ids
