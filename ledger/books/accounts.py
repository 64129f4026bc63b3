"""Double entry: each movement is posted to its sender and its recipient, with running totals."""

from collections.abc import Iterable, Mapping
from operator import attrgetter
from typing import NamedTuple

from ledger.books.records import Account, Changes, Movement, MovementKind, Posting, Side
from ledger.models.values import KINDS, Kind

NOT_INCOME = frozenset({"license_payment", "rfa_escrow", "rfa_refund", "stray"})
CREATOR_KINDS: tuple[Kind, ...] = ("license_share", "lease_creator_share", "lease_leaser_share", "rfa_reward")
RECEIVING_SIDES: tuple[Side, ...] = ("received", "self_funded")
# Each trade once: a mint by its payment and not by its shares, and an RFA when it is rewarded.
VOLUME_KINDS: frozenset[Kind] = frozenset(
    {"license_payment", "lease_creator_share", "lease_leaser_share", "rfa_reward", "distribution"}
)

AccountKey = tuple[str, MovementKind, Side]
# The latest posting of each account that is in memory.
Balances = dict[AccountKey, Posting]
Amounts = Mapping[tuple[MovementKind, Side], int]


def receiving_side(kind: MovementKind, recipient: str, payer: str) -> Side:
    """Income that a wallet paid for itself, as when a builder mints her own agent, is not earned."""
    return "self_funded" if recipient == payer and kind not in NOT_INCOME else "received"


def is_earned(kind: MovementKind, side: Side) -> bool:
    return side == "received" and kind not in NOT_INCOME


def wallets_of(movements: Iterable[Movement]) -> set[str]:
    return {wallet for movement in movements for wallet in (movement.sender, movement.recipient)}


def post(changes: Changes, balances: Balances) -> None:
    """Add the postings of the movements in `changes`. `balances` must hold every account of their wallets."""
    postings = changes.postings
    for movement in changes.movements:
        kind, position = movement.kind, movement.position
        debit: AccountKey = (movement.sender, kind, "paid")
        credit = (movement.recipient, kind, receiving_side(kind, movement.recipient, movement.payer))
        for key in (debit, credit):
            if (last := balances.get(key)) is None:
                # An account is numbered after its first posting, so a replay gives it the same id.
                last = Posting(2 * position + (key is credit), position, 0)
                changes.accounts.append(Account(*key, last.account_id, movement.block))
            total = last.total + movement.amount
            balances[key] = posting = Posting(last.account_id, position, total, movement.agent_id, movement.workflow_id)
            postings.append(posting)
    postings.sort(key=attrgetter("account_id"))  # in index order, they are written faster


class Totals(NamedTuple):
    received: dict[Kind, int]
    paid: dict[Kind, int]
    earned: int
    self_funded: int
    net: int


def total_up(amounts: Amounts, kinds: Iterable[Kind] = KINDS) -> Totals:
    """A wallet's totals over `kinds`, from the amounts of its accounts. Kinds that sum to 0 are left out."""
    received: dict[Kind, int] = {}
    paid: dict[Kind, int] = {}
    earned = self_funded = 0
    for kind in kinds:
        from_others, from_self = amounts.get((kind, "received"), 0), amounts.get((kind, "self_funded"), 0)
        if from_others or from_self:
            received[kind] = from_others + from_self
        if amount := amounts.get((kind, "paid"), 0):
            paid[kind] = amount
        earned += from_others if is_earned(kind, "received") else 0
        self_funded += from_self
    return Totals(received, paid, earned, self_funded, sum(received.values()) - sum(paid.values()))


def balance(amounts: Amounts) -> int:
    """All that came in less all that went out, strays included."""
    return sum(-amount if side == "paid" else amount for (_, side), amount in amounts.items())


def dust(workflow_contract: Amounts) -> int:
    """What mints left in the Workflow contract."""
    paid_out = sum(workflow_contract.get((kind, "paid"), 0) for kind in ("treasury_fee", "license_share"))
    return workflow_contract.get(("license_payment", "received"), 0) - paid_out


def escrow(rfa_contract: Amounts) -> int:
    """What the RFA contract holds for open requests."""
    paid_out = sum(rfa_contract.get((kind, "paid"), 0) for kind in ("rfa_reward", "rfa_refund"))
    return rfa_contract.get(("rfa_escrow", "received"), 0) - paid_out
