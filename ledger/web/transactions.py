"""One transaction: what it minted, the money that it moved and the events that it logged."""

import re
from collections import Counter
from typing import Annotated

from fastapi import Query, Request, Response

from ledger.models.errors import BadInput, NotFound
from ledger.models.values import quoted
from ledger.settlement.lines import explain, lines_of
from ledger.settlement.workflows import describe_workflows
from ledger.store import browsing
from ledger.web.visit import page_router, visiting

MAX_MINTS_SHOWN = 10
MAX_LINES_SHOWN = 100

router = page_router()


@router.get("/tx/{tx}")
def show_transaction(request: Request, tx: str, block: Annotated[int | None, Query(ge=0, lt=2**38)] = None) -> Response:
    """`block` tells a transaction that the index has yet to reach from one that it will never have."""
    tx = tx.strip().lower()
    if not re.fullmatch("0x[0-9a-f]{64}", tx):
        raise BadInput(f"{quoted(tx)} is not a transaction hash: it should be 0x and 64 hexadecimal digits.")
    with visiting(request) as (visit, books):
        indexed = books.deployment.indexed_block
        if block is not None and block > indexed:
            return visit.render("transaction_awaited.html", books, tx=tx, block=block)
        events = [] if block is None else browsing.events_of(books, tx, block)
        if block is None or not events:
            if (found := browsing.block_of(books, tx)) is None:
                raise NotFound(f"Up to block {indexed:,}, the marketplace's contracts logged nothing in {tx}.")
            return visit.redirect(f"/tx/{tx}", block=found)
        moved, minted = browsing.movements_of(books, tx, block), browsing.minted_in(books, tx, block)
        return visit.render(
            "transaction.html",
            books,
            tx=tx,
            block=block,
            time=browsing.time_of(books, block),
            events=Counter(events),
            workflows=describe_workflows(books, minted[:MAX_MINTS_SHOWN]),
            lines=lines_of(explain(books, moved[:MAX_LINES_SHOWN])),
            transfers=len(moved),
        )
