"""What every export of a statement starts from."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from ledger.books.accounts import is_earned, receiving_side
from ledger.books.periods import Period
from ledger.books.records import Movement, MovementKind
from ledger.models.statements import Statement
from ledger.models.values import Answer
from ledger.settlement.lines import Escape, Explained, explained_chunks
from ledger.store.books import Books
from ledger.store.money import Span


class Columns(NamedTuple):
    """Which of a statement's figures a line counts in. A transfer to oneself is both received and paid."""

    received: bool
    paid: bool
    earned: bool
    self_funded: bool


class Subject(NamedTuple):
    books: Books
    wallet: str
    period: Period
    span: Span
    statement: Statement
    # A writer may add to these before it returns its content.
    notes: list[str]

    def chunks(self) -> Iterator[list[Explained]]:
        return self.rendered(list)

    def rendered[Piece](self, render: Callable[[list[Explained]], Piece], escape: Escape = str) -> Iterator[Piece]:
        return explained_chunks(self.books, self.wallet, self.span, render, escape)

    def columns(self, line: Movement) -> Columns:
        wallet = self.wallet
        return _columns(line.kind, line.recipient == wallet, line.sender == wallet, line.recipient == line.payer)


@cache
def _columns(kind: MovementKind, is_received: bool, is_paid: bool, is_own_money: bool) -> Columns:
    side = receiving_side(kind, "recipient", "recipient" if is_own_money else "another")
    return Columns(is_received, is_paid, is_received and is_earned(kind, side), is_received and side == "self_funded")


def currency(answer: Answer) -> str:
    """Test money gets a name of its own, so that no tool adds it to real money."""
    return "TESTUSDC" if answer.testnet else "USDC"
