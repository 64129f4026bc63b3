"""A wallet's totals for a period. Each costs a few index seeks, however many lines the wallet has."""

from itertools import islice

from ledger.books.accounts import total_up
from ledger.books.periods import ALL_TIME, Period, Step, divide
from ledger.models.errors import BadInput
from ledger.models.statements import Flows, History, PeriodSums, Statement
from ledger.models.values import parse_address
from ledger.settlement.coverage import cover
from ledger.settlement.payees import unsafe_payees
from ledger.settlement.runs.accrued import accrued_figures
from ledger.store import money, movements
from ledger.store.books import Books

MAX_STEPS = 1500


def build_statement(books: Books, wallet: str, period: Period = ALL_TIME, *, with_runs: bool = False) -> Statement:
    """What a wallet received and paid in the finalized blocks of a period, and apart from that in later ones.

    `with_runs` adds its accrued fees, which are no fact of the chain and so are not public.
    """
    wallet = parse_address(wallet)
    final, pending, stamp = cover(books, period)
    stamp["warnings"] += [f"This address is {what}." for what in unsafe_payees(books, [wallet]).values()]
    totals, later = (total_up(money.amounts(books, wallet, span)) for span in (final, pending))
    stamp |= accrued_figures(books, wallet, period, final) if with_runs else {}
    return Statement(
        **stamp, **totals._asdict(), wallet=wallet, pending=Flows(received=later.received, paid=later.paid)
    )


def earnings_over_time(books: Books, wallet: str, period: Period = ALL_TIME, step: Step = "month") -> History:
    """The statement's totals for each day, month or year from the wallet's first line on. They add up to it."""
    wallet = parse_address(wallet)
    final, _, stamp = cover(books, period)
    history = History(**stamp, wallet=wallet, items=[])
    first_lines = movements.page(books, wallet, final, limit=1)
    if not first_lines:
        return history
    end = (books.deployment.finalized_time or books.deployment.indexed_time or 0) + 1
    steps = divide(first_lines[0].time, min(end, period.end or end), period.timezone, step)
    parts = list(islice(steps, MAX_STEPS + 1))
    if len(parts) > MAX_STEPS:
        raise BadInput(f"That would be over {MAX_STEPS:,} {step}s. Choose a shorter period or a longer step.")
    ends = [min(block, final.end) for block in money.first_blocks_from(books, [part.end or end for part in parts])]
    for part, amounts in zip(parts, money.amounts_between(books, wallet, [final.first, *ends]), strict=True):
        history.items.append(PeriodSums(period=part.name, **total_up(amounts)._asdict()))
    return history
