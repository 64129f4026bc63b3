"""Leases, the fees paid on them, and how a further fee would split."""

from collections.abc import Sequence

from ledger.books.pricing import LeaseStatus, lease_fee_overflows, lease_status, split_lease_fee
from ledger.books.records import Lease, Workflow
from ledger.models.errors import BadInput, NotFound
from ledger.models.market import LeaseAnswer, LeaseFees, LeaseInfo, LeaseSplitAnswer
from ledger.models.statements import Line
from ledger.models.values import DEFAULT_PAGE_SIZE, MAX_UINT256, Page, checksum, iso_time, quoted
from ledger.settlement.lines import explain, lines_of
from ledger.settlement.paging import check_limit, page_of_ids, read_cursor
from ledger.settlement.payees import unsafe_payees
from ledger.store import entities, movements
from ledger.store.books import Books


def get_lease(books: Books, lease_id: int) -> LeaseAnswer:
    return LeaseAnswer(**books.stamp(), **dict(_describe(books, [_load(books, lease_id)])[0]))


def list_leases(
    books: Books, cursor: str | None = None, limit: int = DEFAULT_PAGE_SIZE, *, workflow_id: int | None = None
) -> Page[LeaseInfo]:
    """All leases, or one workflow's, oldest first."""
    _require_contract(books)
    if workflow_id is None:
        listed: Sequence[int] = entities.all_ids(books, Lease)
    elif entities.load(books, Workflow, [workflow_id]):
        listed = entities.ids_where(books, Lease, "workflow_id", workflow_id)
    else:
        raise NotFound(f"There is no workflow {quoted(workflow_id)} at block {books.deployment.indexed_block}.")
    ids, next_cursor = page_of_ids(listed, cursor, limit)
    leases = entities.load(books, Lease, ids)
    items = _describe(books, [leases[number] for number in ids])
    return Page[LeaseInfo](**books.stamp(), items=items, next_cursor=next_cursor)


def list_lease_fees(
    books: Books, lease_id: int, cursor: str | None = None, limit: int = DEFAULT_PAGE_SIZE
) -> Page[Line]:
    """The transfers of a lease's fees, oldest first, up to the indexed block."""
    after = read_cursor(cursor)[0] if cursor else -1
    found = movements.of_lease(books, _load(books, lease_id).id, after, check_limit(limit) + 1)
    next_cursor = str(found[limit - 1].position) if len(found) > limit else None
    return Page[Line](**books.stamp(), items=lines_of(explain(books, found[:limit])), next_cursor=next_cursor)


def preview_lease_fee(books: Books, lease_id: int, amount: int) -> LeaseSplitAnswer:
    if not 0 <= amount <= MAX_UINT256:
        raise BadInput("A fee must lie between 0 and 2^256-1 base units.")
    lease = _load(books, lease_id)
    problem = None
    if (status := _status(books, lease)) != "active":
        problem = f"Lease {lease.id} is {status}, so it takes no more fees."
    elif lease_fee_overflows(amount, lease.creator_percent):
        problem = "That fee overflows the contract's arithmetic."
    unsafe = unsafe_payees(books, [lease.creator, lease.leaser])
    return LeaseSplitAnswer(
        **books.stamp(),
        **split_lease_fee(amount, lease.creator_percent)._asdict(),
        lease_id=lease.id,
        workflow_id=lease.workflow_id,
        amount=amount,
        creator=lease.creator,
        creator_percent=lease.creator_percent,
        leaser=lease.leaser,
        payable=problem is None,
        problem=problem,
        warnings=[
            f"The {role}'s share goes to {checksum(address)}, {unsafe[address]}."
            for role, address in (("creator", lease.creator), ("leaser", lease.leaser))
            if address in unsafe
        ],
    )


def _require_contract(books: Books) -> None:
    if "Lease" not in books.deployment.contracts:
        raise BadInput(f"The Lease contract of {books.deployment.name} is not configured, so no lease is known.")


def _load(books: Books, lease_id: int) -> Lease:
    _require_contract(books)
    lease = entities.load(books, Lease, [lease_id]).get(lease_id)
    if lease is None:
        raise NotFound(f"There is no lease {quoted(lease_id)} at block {books.deployment.indexed_block}.")
    return lease


def _status(books: Books, lease: Lease) -> LeaseStatus:
    return lease_status(terminated=lease.terminated, end_time=lease.end_time, now=books.deployment.indexed_time or 0)


def _describe(books: Books, leases: Sequence[Lease]) -> list[LeaseInfo]:
    paid = movements.lease_totals(books, (lease.id for lease in leases))
    described = []
    for lease in leases:
        to_creator, to_leaser = paid[lease.id, "lease_creator_share"], paid[lease.id, "lease_leaser_share"]
        described.append(
            LeaseInfo(
                id=lease.id,
                workflow_id=lease.workflow_id,
                leaser=lease.leaser,
                creator=lease.creator,
                creator_percent=lease.creator_percent,
                start_time=iso_time(lease.start_time),
                end_time=iso_time(lease.end_time),
                status=_status(books, lease),
                fees=LeaseFees(creator_share=to_creator, leaser_share=to_leaser, total=to_creator + to_leaser),
            )
        )
    return described
