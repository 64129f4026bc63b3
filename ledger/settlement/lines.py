"""The lines of a statement, each with a sentence that says how it came about."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from ledger.background import Background
from ledger.books.periods import ALL_TIME, Period
from ledger.books.pricing import TREASURY_FEE_PERCENT
from ledger.books.records import Lease, Movement
from ledger.models.errors import LedgerError
from ledger.models.statements import Line, PeriodPage
from ledger.models.values import DEFAULT_PAGE_SIZE, checksum, decimal_usdc, iso_time, parse_address
from ledger.settlement.coverage import cover
from ledger.settlement.naming import agent_names, titled
from ledger.settlement.paging import check_limit, read_cursor
from ledger.store import entities, movements
from ledger.store.books import Books
from ledger.store.money import Span

Explained = tuple[Movement, str]
Escape = Callable[[str], str]

_LESS_FEE = f"less {TREASURY_FEE_PERCENT}% treasury fee, rounded down"
_MAX_REMEMBERED = 50_000
# Prices and shares recur, and the lines of one mint share its time.
figure = lru_cache(maxsize=1 << 13)(decimal_usdc)
timestamp = lru_cache(maxsize=1)(iso_time)


def list_lines(
    books: Books, wallet: str, period: Period = ALL_TIME, cursor: str | None = None, limit: int = DEFAULT_PAGE_SIZE
) -> PeriodPage[Line]:
    """A page of a wallet's finalized lines, oldest first."""
    wallet = parse_address(wallet)
    final, _, stamp = cover(books, period)
    after = read_cursor(cursor)[0] if cursor else -1
    found = movements.page(books, wallet, final, after=after, limit=check_limit(limit) + 1)
    next_cursor = str(found[limit - 1].position) if len(found) > limit else None
    return PeriodPage[Line](**stamp, items=lines_of(explain(books, found[:limit])), next_cursor=next_cursor)


def explained_chunks[Piece](
    books: Books, wallet: str, span: Span, render: Callable[[list[Explained]], Piece], escape: Escape = str
) -> Iterator[Piece]:
    """All of a wallet's lines in a span, a bounded number at a time.

    The database finds the next lines while these are explained and rendered, so `render` must not read the books.
    Nothing runs between two pieces, so the caller may use the snapshot then, or end it.
    """
    reader = _FactReader(books, escape)
    chunks = map(reader.read, movements.chunks(books, wallet, span))
    facts = next(chunks, None)
    while facts:
        coming = Background(lambda: next(chunks, None), "lines")
        try:
            piece = render(_explained(facts))
        finally:
            coming.join()
        facts = coming.outcome.result()
        yield piece


def explain(books: Books, lines: Sequence[Movement]) -> list[Explained]:
    return _explained(_FactReader(books).read(lines))


def lines_of(explained: Sequence[Explained]) -> list[Line]:
    return [
        Line(
            line.block, timestamp(line.time), line.tx, line.log_index,
            line.kind,  # type: ignore[arg-type]  # a stray is on nobody's statement
            checksum(line.sender), checksum(line.recipient), line.amount, checksum(line.payer),
            line.agent_id, line.workflow_id, line.lease_id, line.rfa_id, explanation,
        )
        for line, explanation in explained
    ]  # fmt: skip


class _Facts(NamedTuple):
    """Some lines, and all that their sentences tell."""

    lines: Sequence[Movement]
    agents: dict[int | None, str]
    lease_percents: dict[int, int]


class _FactReader:
    """An agent's name is the only part of a sentence that a stranger wrote, so only that goes through `escape`."""

    def __init__(self, books: Books, escape: Escape = str) -> None:
        self._books, self._escape = books, escape
        self._agents: dict[int | None, str] = {}
        self._percents: dict[int, int] = {}

    def read(self, lines: Sequence[Movement]) -> _Facts:
        books = self._books
        if len(self._agents) + len(self._percents) > _MAX_REMEMBERED:
            self._agents, self._percents = {}, {}  # not cleared, since earlier lines may still need them
        agents, percents = self._agents, self._percents
        for agent_id, name in agent_names(books, {line.agent_id for line in lines}.difference(agents)).items():
            agents[agent_id] = self._escape(titled("agent", agent_id or 0, name))
        if leases := {line.lease_id for line in lines if line.lease_id}.difference(percents):
            percents |= {each.id: each.creator_percent for each in entities.load(books, Lease, leases).values()}
        return _Facts(lines, agents, percents)


def _explained(facts: _Facts) -> list[Explained]:
    lines, agents, percents = facts
    explained: list[Explained] = []
    minted = None
    for line in lines:
        kind = line.kind
        if kind == "license_share":
            if line.workflow_id != minted:
                minted = line.workflow_id
                where, rest = f" in workflow {minted}: ", f" of {_mint_total(line)}, {_LESS_FEE}"
            sentence = f"{agents[line.agent_id]}{where}{figure(line.price)}{rest}"
        elif kind == "treasury_fee":
            sentence = (
                f"treasury fee of workflow {line.workflow_id}: "
                f"{TREASURY_FEE_PERCENT}% of {_mint_total(line)}, rounded down"
            )
        elif line.lease_id:
            sentence = _of_lease(line, percents[line.lease_id])
        elif line.rfa_id:
            sentence = _of_rfa(line, agents.get(line.agent_id))
        elif kind == "license_payment":
            sentence = f"mint of workflow {line.workflow_id}: the sum of its agents' prices"
        elif kind == "run_payout":
            sentence = "payout of creator fees that runs of this creator's agents had accrued"
        else:
            sentence = "distribution through the Distributor contract, which names no agent or workflow"
        explained.append((line, sentence))
    return explained


def _mint_total(line: Movement) -> str:
    if line.mint_total is None:
        raise LedgerError(f"An older version wrote block {line.block} after an upgrade. Run `manowar-ledger rebuild`.")
    return decimal_usdc(line.mint_total)


def _of_lease(line: Movement, percent: int) -> str:
    lease = f"lease {line.lease_id} of workflow {line.workflow_id}"
    if line.kind == "lease_creator_share":
        return f"{lease}: the creator's {percent}% of a fee, rounded down"
    return f"{lease}: the leaser's part of a fee, after the creator's {percent}%"


def _of_rfa(line: Movement, agent: str | None) -> str:
    rfa = f"RFA {line.rfa_id}" + (f" for workflow {line.workflow_id}" if line.workflow_id else "")
    if line.kind == "rfa_reward":
        return f"{rfa}: the whole offer, for {agent}"
    return f"{rfa}: " + ("the offer, put in escrow" if line.kind == "rfa_escrow" else "cancelled, the offer returned")
