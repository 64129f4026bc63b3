"""Claims to wallets and the listings of agents: what they are made from, and how they are kept."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, and_, bindparam, case, cast, delete, exists, func, select, union

from ledger.books.evidence import Block
from ledger.books.records import AgentUri
from ledger.store import bulk, tables
from ledger.store.books import Books, Query, in_deployment, select_record
from ledger.store.card_tables import Claim, Listing, Subject, cards, claims, listings
from ledger.store.cards import delete_by, rows_by
from ledger.store.columns import as_values, values_of

ROWS_AT_ONCE = 5000

_keys = values_of("keys")
_id = cast(_keys.c.value, BigInteger)
# The sum keeps SQLite from walking the primary key, which starts with the deployment, in place of a better index.
_HERE = claims.c.deployment_id + 0 == bindparam("deployment")


def earlier_claim(table: Any) -> Any:
    """The condition that the wallet of a listing or a claim was claimed before, in any deployment."""
    rival = claims.alias()
    return exists().where(
        rival.c.wallet == table.c.wallet, rival.c.stands == bindparam("yes", True), rival.c.rank < table.c.rank
    )


def uris_after(books: Books, block: int) -> Iterator[list[AgentUri]]:
    """The URIs that agents were given after `block`, in runs of whole blocks."""
    uris = tables.agent_uris
    while True:
        later = in_deployment(uris), uris.c.block > block
        ahead = select(uris.c.block).where(*later).order_by(uris.c.block).offset(ROWS_AT_ONCE).limit(1)
        reach = books.run(ahead).scalar()
        last = books.deployment.indexed_block if reach is None else reach
        yield [AgentUri(*row) for row in books.run(select_record(uris, AgentUri).where(*later, uris.c.block <= last))]
        if reach is None:
            return
        block = reach


class WorkflowUri(NamedTuple):
    workflow_id: int
    block: int
    time: int
    uri: str


def unclaimed_workflows(books: Books) -> list[WorkflowUri]:
    """The next workflows that have no claim yet. A workflow's URI never changes."""
    mints, details = tables.mints, tables.workflow_details
    newest = select(claims.c.subject).where(in_deployment(claims), claims.c.kind == "workflow")
    after = books.run(newest.order_by(claims.c.subject.desc()).limit(1)).scalar() or 0
    uri = select(details.c.uri).where(in_deployment(details), details.c.workflow_id == mints.c.workflow_id)
    found = select(mints.c.workflow_id, mints.c.block, mints.c.time, uri.scalar_subquery())
    found = found.where(in_deployment(mints), mints.c.workflow_id > after).order_by(mints.c.workflow_id)
    return [WorkflowUri(*row) for row in books.run(found.limit(ROWS_AT_ONCE)) if row[3] is not None]


def agents_changed_after(books: Books, block: int) -> list[int]:
    """Agents that the chain changed after `block`, and those whose listing was written for a later block."""
    sources = (tables.agents, "id"), (tables.licenses, "agent_id"), (listings, "agent_id")
    found = (select(table.c[name]).where(in_deployment(table), table.c.block > block) for table, name in sources)
    return sorted(books.run(union(*found)).scalars())


def block_times(books: Books, blocks: Iterable[int]) -> dict[int, int]:
    return {row.block: row.time for row in rows_by(books, tables.blocks, Block, "block", blocks)}


def delete_after(books: Books, block: int) -> int:
    return books.run(delete(claims).where(in_deployment(claims), claims.c.block > block)).rowcount


def add(books: Books, new: Sequence[Claim]) -> None:
    bulk.append(books, claims, new)


@cache
def _of_cards() -> Query:
    return select_record(claims, Claim).select_from(
        _keys.outerjoin(claims, and_(claims.c.card == _keys.c.value, _HERE))
    )


def of_cards(books: Books, keys: Iterable[str]) -> list[Claim]:
    return [Claim(*row) for row in books.fetch(_of_cards(), keys=as_values(set(keys))) if row[0] is not None]


def replace_of_cards(books: Books, judged: Sequence[Claim]) -> None:
    delete_by(books, claims, "card", {claim.card for claim in judged})
    add(books, judged)


@cache
def _current() -> Query:
    other, first = claims.alias(), claims.alias()

    def of_subject(table: Any) -> Any:
        return and_(in_deployment(table), table.c.kind == bindparam("kind"), table.c.subject == _id)

    latest = select(other.c.rank).where(of_subject(other)).order_by(other.c.rank.desc()).limit(1).correlate(_keys)
    since = select(first.c.rank).where(
        of_subject(first), first.c.stands, first.c.wallet.is_not_distinct_from(claims.c.wallet)
    )
    found = select_record(claims, Claim).add_columns(
        since.order_by(first.c.rank).limit(1).correlate(_keys, claims).scalar_subquery()
    )
    return found.select_from(
        _keys.outerjoin(claims, and_(of_subject(claims), claims.c.rank == latest.scalar_subquery()))
    )


def current(books: Books, kind: Subject, ids: Iterable[int]) -> dict[int, Claim]:
    """The claim of each one's current card, ranked as its first standing claim to the same wallet."""
    found = {}
    for *fields, since in books.fetch(_current(), keys=as_values(ids), kind=kind):
        if fields[0] is not None:
            claim = found[fields[1]] = Claim(*fields)
            claim.rank = since or claim.rank
    return found


class Holder(NamedTuple):
    deployment: str
    kind: Subject
    subject: int
    rank: str


@cache
def _holders() -> Query:
    deployments, first = tables.deployments, claims.alias()
    name = select(deployments.c.name).where(deployments.c.id == claims.c.deployment_id).scalar_subquery()
    lowest = select(first.c.rank).where(first.c.wallet == _keys.c.value, first.c.stands == bindparam("yes", True))
    lowest = lowest.order_by(first.c.rank).limit(1).correlate(_keys)
    matches = and_(
        claims.c.wallet == _keys.c.value,
        claims.c.stands == bindparam("yes", True),
        claims.c.rank == lowest.scalar_subquery(),
    )
    found = select(claims.c.wallet, name, claims.c.kind, claims.c.subject, claims.c.rank)
    return found.select_from(_keys.outerjoin(claims, matches))


def holders(books: Books, wallets: Iterable[str]) -> dict[str, Holder]:
    """Who claimed each wallet first. Deployments that share a factory share its claims, and then this one is named."""
    rows = [row for row in books.fetch(_holders(), keys=as_values(set(wallets))) if row[0] is not None]
    return {row[0]: Holder(*row[1:]) for row in sorted(rows, key=lambda row: row[1] == books.deployment.name)}


@cache
def _derived() -> Query:
    card = select(cards.c.form).where(cards.c.deployment_id == claims.c.deployment_id, cards.c.key == claims.c.card)
    derives = exists().where(claims.c.wallet == _keys.c.value, card.scalar_subquery().is_not(None)).correlate(_keys)
    return select(_keys.c.value, derives).select_from(_keys)


def derived_wallets(books: Books, addresses: Iterable[str]) -> set[str]:
    return {address for address, derives in books.fetch(_derived(), keys=as_values(addresses)) if derives}


def to_wallet(books: Books, wallet: str, limit: int) -> list[Claim]:
    """This deployment's claims to a wallet: first those that stand, then the others, each in chain order."""
    found = select_record(claims, Claim).where(claims.c.wallet == wallet, _HERE)
    return [Claim(*row) for row in books.run(found.order_by(claims.c.stands.desc(), claims.c.rank).limit(limit))]


def load_listings(books: Books, agent_ids: Iterable[int]) -> dict[int, Listing]:
    return {listing.agent_id: listing for listing in rows_by(books, listings, Listing, "agent_id", agent_ids)}


def replace_listings(books: Books, agent_ids: Iterable[int], new: Sequence[Listing]) -> None:
    delete_by(books, listings, "agent_id", agent_ids)
    bulk.append(books, listings, new)


def named(books: Books, name_key: str) -> list[int]:
    found = select(listings.c.agent_id).where(listings.c.name_key == name_key, in_deployment(listings))
    return sorted(books.run(found).scalars())


def count_problems(books: Books, kind: Subject) -> Counter[str | None]:
    """Agents or workflows by the problem of their current card: None if it resolves, "taken" for a lost wallet."""
    table, *only = (listings,) if kind == "agent" else (claims, claims.c.kind == kind)
    problem = func.coalesce(table.c.problem, case((earlier_claim(table), "taken"))).label("reason")
    each = select(problem).where(in_deployment(table), *only).subquery()
    return Counter({row[0]: row[1] for row in books.run(select(each.c.reason, func.count()).group_by(each.c.reason))})
