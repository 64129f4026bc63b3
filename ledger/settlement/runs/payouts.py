"""Prepare one batch of what creators are owed, as unsigned EIP-3009 authorizations.

A batch stays open until each authorization is paid or has expired in a final block. Only then can another be opened,
so no debt is ever in two authorizations that the token would both accept.
"""

import time
from typing import Any, Literal, NamedTuple

from ledger.books.payouts import payout_nonce
from ledger.config import Config
from ledger.models.errors import BadInput, Incomplete, Unavailable
from ledger.models.payouts import Authorization, PayoutBatch, Withheld
from ledger.models.values import checksum, iso_time, usdc
from ledger.settlement.payees import unsafe_payees
from ledger.settlement.runs.accrued import market_of, paid_before
from ledger.store import accruals
from ledger.store.accruals import Payout
from ledger.store.books import Books, load_deployment
from ledger.store.database import Database

VALID_SECONDS = 7 * 86400
_TYPES = {
    "EIP712Domain": "string name,string version,uint256 chainId,address verifyingContract",
    "TransferWithAuthorization": "address from,address to,uint256 value,uint256 validAfter,uint256 validBefore,"
    "bytes32 nonce",
}

Status = Literal["unpaid", "pending", "paid", "expired"]


class _Debt(NamedTuple):
    creator: str
    amount: int
    paid: int
    withheld_because: str | None


def prepare_payout(config: Config, database: Database, name: str) -> PayoutBatch:
    """The open batch, or else a new one. The books must be fresh."""
    from ledger.chain.node import Node
    from ledger.chain.token import Token

    spec = config.deployments[name]
    if not spec.paying_wallets:
        raise BadInput(f'No paying wallet is configured. Add PayingWallet = "0x..." to the contracts of {name}.')
    with database.books(name) as books:
        if not books.deployment.covers(spec):
            raise Unavailable(f"{name} has not been indexed with its paying wallet yet. Run `manowar-ledger sync`.")
        last = accruals.last_batch(books.connection, market_of(books))
        statuses = [_status(books, each) for each in last]
        if _is_open(statuses):
            return show_payout(books)
        if not (debts := [debt for debt in _debts(books) if not debt.withheld_because]):
            return show_payout(books)
        expired = [each for each, status in zip(last, statuses, strict=True) if status == "expired"]
        unaccounted = [each for each in expired if not accruals.is_nonce_logged(books, each)]
        market, now = market_of(books), max(int(time.time()), books.deployment.indexed_time or 0)

    payer = spec.paying_wallets[-1]
    with Node.of(spec) as node:
        token = Token(node, spec)
        are_used = token.are_used([(each.payer, each.nonce) for each in unaccounted])
        _require_unused(unaccounted, are_used, spec.start_block)
        domain, balance = token.domain(), token.balance_of(payer)
    # By the clock, so that a database restored from a backup never gives a number, and so a nonce, twice.
    number = max(int(time.time()), last[0].batch + 1 if last else 0)
    batch = [
        Payout(
            market, number, debt.creator, payer, debt.amount,
            payout_nonce(spec.contracts["Workflow"], number, debt.creator), now + VALID_SECONDS, debt.paid, *domain,
        )
        for debt in debts
    ]  # fmt: skip
    with database.write(in_turn=True) as connection:
        # Whoever opened one meanwhile has opened it for both.
        if accruals.last_batch(connection, market) == last:
            accruals.add_batch(connection, batch)
    with database.read() as connection:
        shown = show_payout(Books(connection, load_deployment(connection, name)))
    if balance < shown.total:
        shown.warnings.append(f"{checksum(payer)} holds {usdc(balance)}, too little to pay them all.")
    return shown


def show_payout(books: Books) -> PayoutBatch:
    """The open batch if there is one, and what is owed beside it. It opens none."""
    last = accruals.last_batch(books.connection, market_of(books))
    statuses = [_status(books, each) for each in last]
    batch = list(zip(last, statuses, strict=True)) if _is_open(statuses) else []
    debts = _debts(books)
    covered = {each.creator: each.amount for each, status in batch if status == "unpaid"}
    payable = [max(0, debt.amount - covered.get(debt.creator, 0)) for debt in debts if not debt.withheld_because]
    return PayoutBatch(
        **books.stamp(),
        batch=last[0].batch if batch else None,
        payer=last[0].payer if batch else None,
        token=books.deployment.token,
        total=sum(each.amount for each, _ in batch),
        valid_before=iso_time(last[0].valid_before) if batch else None,
        authorizations=[
            Authorization(
                creator=each.creator,
                amount=each.amount,
                nonce=each.nonce,
                status=status,
                typed_data=_typed(books, each),
            )
            for each, status in batch
        ],
        withheld=[
            Withheld(creator=debt.creator, amount=debt.amount, reason=f"It is {debt.withheld_because}.")
            for debt in debts
            if debt.withheld_because
        ],
        not_in_a_batch=sum(payable),
        warnings=[
            f"{checksum(debt.creator)} has turned out to be {debt.withheld_because}. Do not sign its authorization."
            for debt in debts
            if debt.withheld_because and debt.creator in covered
        ],
    )


def _debts(books: Books) -> list[_Debt]:
    """A payout that is not final yet counts as paid here, so that it is not offered again."""
    market, end = market_of(books), books.deployment.indexed_block + 1
    creators = accruals.creators(books.connection, market)
    unsafe, debts = unsafe_payees(books, creators), []
    for creator in creators:
        paid = paid_before(books, creator, end)
        if (owed := accruals.total_before(books.connection, market, creator) - paid) > 0:
            debts.append(_Debt(creator, owed, paid, unsafe.get(creator)))
    return debts


def _status(books: Books, payout: Payout) -> Status:
    deployment = books.deployment
    if paid_before(books, payout.creator, deployment.finalized_block + 1) > payout.paid_before:
        return "paid"
    if paid_before(books, payout.creator, deployment.indexed_block + 1) > payout.paid_before:
        return "pending"
    return "expired" if (deployment.finalized_time or 0) >= payout.valid_before else "unpaid"


def _is_open(statuses: list[Status]) -> bool:
    return not {"unpaid", "pending"}.isdisjoint(statuses)


def _require_unused(expired: list[Payout], are_used: list[bool], start_block: int) -> None:
    """A node that lost a payout's log would otherwise have its creator paid twice."""
    for payout, is_used in zip(expired, are_used, strict=True):
        if is_used:
            raise Incomplete(
                f"The token says that the authorization for {checksum(payout.creator)} in batch {payout.batch} was "
                "used, and the books show no such payment. No batch is opened until they do: run "
                f"`manowar-ledger sync --from {start_block}`, or from any block before the payment."
            )


def _typed(books: Books, payout: Payout) -> dict[str, Any]:
    return {
        "types": {
            name: [dict(zip(("type", "name"), member.split(), strict=True)) for member in members.split(",")]
            for name, members in _TYPES.items()
        },
        "primaryType": "TransferWithAuthorization",
        "domain": {
            "name": payout.token_name,
            "version": payout.token_version,
            "chainId": books.deployment.chain_id,
            "verifyingContract": checksum(books.deployment.token),
        },
        "message": {
            "from": checksum(payout.payer),
            "to": checksum(payout.creator),
            "value": str(payout.amount),
            "validAfter": "0",
            "validBefore": str(payout.valid_before),
            "nonce": payout.nonce,
        },
    }
