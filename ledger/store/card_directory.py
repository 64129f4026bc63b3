"""The directory's queries, which span deployments."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    Connection,
    and_,
    bindparam,
    case,
    cast,
    exists,
    false,
    func,
    literal_column,
    or_,
    select,
    true,
    tuple_,
)

from ledger.store import prepared, tables
from ledger.store.books import Query
from ledger.store.card_claims import earlier_claim
from ledger.store.card_tables import UNTRIED, cards, claims, listings, states, texts
from ledger.store.columns import as_values, values_of
from ledger.store.database import Database

# A listing's place is one number, with its deployment above these bits and its agent below.
AGENT_BITS = 40

_keys = values_of("keys")
_place = listings.c.deployment_id * literal_column(f"CAST({1 << AGENT_BITS} AS BIGINT)") + listings.c.agent_id
_members = (
    select(texts.c.members)
    .where(texts.c.deployment_id == listings.c.deployment_id, texts.c.key == listings.c.card)
    .correlate(listings)
    .scalar_subquery()
)
_served = (
    literal_column("'{'")
    .concat(_members)
    .concat(literal_column("','"))
    .concat(listings.c.terms)
    .concat(literal_column("'}'"))
)


class Progress(NamedTuple):
    """How far a deployment's index and its cards have come. The last five are None before cards are looked at."""

    id: int
    name: str
    chain_id: int
    revision: int
    reached_at: float | None
    version: int | None
    block: int | None
    started: int | None
    is_complete: bool | None
    newest_untried_at: float | None


@cache
def _progress() -> Query:
    known = tables.deployments
    untried = select(cards.c.seen_at).where(cards.c.deployment_id == known.c.id, cards.c.due_at == UNTRIED)
    found = select(
        known.c.id,
        known.c.name,
        known.c.chain_id,
        known.c.revision,
        known.c.reached_at,
        states.c.version,
        states.c.block,
    )
    found = found.add_columns(
        states.c.started, states.c.is_complete, untried.order_by(cards.c.block.desc()).limit(1).scalar_subquery()
    )
    return found.select_from(known.outerjoin(states, states.c.deployment_id == known.c.id)).order_by(known.c.id)


def progress(connection: Connection) -> list[Progress]:
    return [Progress(*row) for row in prepared.fetch(connection, _progress(), {})]


def _among(table: Any, deployments: tuple[int, ...]) -> Any:
    # Hidden in a CASE, it is taken to hold for many rows, and no planner prefers the primary key to a better index.
    listed = table.c.deployment_id.in_([literal_column(f"{each:d}") for each in deployments or (0,)])
    return case((listed, true()), else_=false()).is_(true())


@cache
def _resolves(deployments: tuple[int, ...]) -> Any:
    conditions = [_among(listings, deployments), listings.c.problem.is_(None), ~earlier_claim(listings)]
    if len(deployments) > 1:
        # Deployments that share a factory share its agents, which are listed once.
        twin = listings.alias()
        same = twin.c.wallet == listings.c.wallet, twin.c.rank == listings.c.rank, twin.c.problem.is_(None)
        conditions.append(
            ~exists().where(*same, _among(twin, deployments), twin.c.deployment_id < listings.c.deployment_id)
        )
    return and_(*conditions)


@cache
def _by_wallet(deployments: tuple[int, ...]) -> Query:
    card = select(_served).where(listings.c.wallet == _keys.c.value, _resolves(deployments)).limit(1).correlate(_keys)
    return select(_keys.c.value, card.scalar_subquery()).select_from(_keys)


def by_wallet(connection: Connection, deployments: tuple[int, ...], wallets: Iterable[str]) -> dict[str, str]:
    """The JSON of the card that each wallet resolves to."""
    rows = prepared.fetch(connection, _by_wallet(deployments), {"keys": as_values(wallets)})
    return {wallet: card for wallet, card in rows if card}


def peek(
    database: Database, deployments: tuple[int, ...], wallets: Sequence[str]
) -> tuple[dict[str, str], list[Progress]]:
    """Cards and then progress, with no transaction to pay for. They agree if no version has changed meanwhile."""
    with database.glance() as connection:
        return by_wallet(connection, deployments, wallets) if wallets else {}, progress(connection)


@dataclass(frozen=True)
class Filters:
    """Prices and counts are keys as listings hold them. Of each group of tags, a listing must have one."""

    deployments: tuple[int, ...]
    creator: str | None = None
    cloneable: bool | None = None
    min_price: str | None = None
    max_price: str | None = None
    min_left: str | None = None
    tags: tuple[tuple[str, ...], ...] = ()
    places: tuple[int, ...] | None = None
    # False takes in agents that do not resolve.
    resolving_only: bool = True

    def conditions(self) -> Iterator[Any]:
        if self.creator is not None:
            yield listings.c.creator == self.creator
        if self.cloneable is not None:
            yield listings.c.cloneable == self.cloneable
        if self.min_price is not None:
            yield listings.c.price_key >= self.min_price
        if self.max_price is not None:
            yield listings.c.price_key <= self.max_price
        if self.min_left is not None:
            yield or_(listings.c.left_key.is_(None), listings.c.left_key >= self.min_left)
        for group in self.tags:
            yield or_(*(listings.c.tags.contains(tag, autoescape=True) for tag in group))
        if self.places is not None:
            places = values_of("places")
            yield _place.in_(select(cast(places.c.value, BigInteger)).params(places=as_values(self.places)))
        yield _resolves(self.deployments) if self.resolving_only else _among(listings, self.deployments)


def count(connection: Connection, filters: Filters) -> int:
    return int(connection.execute(select(func.count()).select_from(listings).where(*filters.conditions())).scalar_one())


Position = tuple[str, int, int]


def page(
    connection: Connection, filters: Filters, column: str, is_falling: bool, after: Position | None, limit: int
) -> list[tuple[Position, str]]:
    """Cards in the order of a key column, each with the position from which to go on."""
    order = listings.c[column], listings.c.deployment_id, listings.c.agent_id
    found = select(*order, _served).where(*filters.conditions())
    if after:
        found = found.where(tuple_(*order) < after if is_falling else tuple_(*order) > after)
    found = found.order_by(*(key.desc() if is_falling else key for key in order)).limit(limit)
    return [((key, deployment, agent), card) for key, deployment, agent, card in connection.execute(found).all()]


@lru_cache(maxsize=64)
def _at_places(filters: Filters) -> Query:
    asked = cast(_keys.c.value, BigInteger)
    here = listings.c.deployment_id == asked // (1 << AGENT_BITS), listings.c.agent_id == asked % (1 << AGENT_BITS)
    card = select(_served).where(*here, *filters.conditions()).correlate(_keys).scalar_subquery()
    return select(asked, card).select_from(_keys)


def at_places(connection: Connection, filters: Filters, places: Sequence[int]) -> dict[int, str]:
    """The cards of those listings that pass the filters."""
    return {
        place: card
        for place, card in connection.execute(_at_places(filters), {"keys": as_values(places)}).all()
        if card
    }


class Changed(NamedTuple):
    place: int
    version: int
    problem: str | None
    members: str | None


def changed_after(connection: Connection, deployment: int, after: tuple[int, int], limit: int) -> list[Changed]:
    """Listings whose card or problem changed after a version and an agent's id, in that order."""
    order = listings.c.version, listings.c.agent_id
    found = select(_place, listings.c.version, listings.c.problem, _members).where(
        listings.c.deployment_id == deployment
    )
    found = found.where(
        tuple_(*order) > tuple_(bindparam("version", after[0], BigInteger), bindparam("id", after[1], BigInteger))
    )
    return [Changed(*row) for row in connection.execute(found.order_by(*order).limit(limit))]


def _resolving_workflows() -> Any:
    return and_(claims.c.kind == "workflow", claims.c.problem.is_(None), ~earlier_claim(claims))


def workflow_with_wallet(connection: Connection, deployments: tuple[int, ...], wallet: str) -> tuple[int, int] | None:
    """Its deployment and its id."""
    found = select(claims.c.deployment_id, claims.c.subject).where(
        claims.c.wallet == wallet, _among(claims, deployments)
    )
    row = connection.execute(found.where(_resolving_workflows()).limit(1)).first()
    return (row[0], row[1]) if row else None


def workflows_after(connection: Connection, deployment: int, after: int, limit: int) -> list[int]:
    found = select(claims.c.subject).where(claims.c.deployment_id == deployment, claims.c.subject > after)
    return list(
        connection.execute(found.where(_resolving_workflows()).order_by(claims.c.subject).limit(limit)).scalars()
    )
