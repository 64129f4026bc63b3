"""What the rules write. Each record carries its block, so undoing a fork is deleting what came after."""

from typing import Literal

from msgspec import Struct, field

from ledger.models.values import Kind

Origin = Literal["mint", "register", "clone", "warp"]
RfaStatus = Literal["open", "fulfilled", "cancelled"]
# A stray transfer is on nobody's statement. It is booked so that the contracts' balances can be proved.
MovementKind = Kind | Literal["stray"]
Side = Literal["received", "self_funded", "paid"]

POSITION_BITS = 24


def first_position(block: int) -> int:
    """A movement's position orders it in its deployment: the block in the high bits, a count in the low ones."""
    return block << POSITION_BITS


class Record(Struct, gc=False):
    pass


class Version(Record):
    """An entity as it stood at the end of `block`."""

    id: int
    block: int
    created_block: int


class Agent(Version):
    creator: str
    owner: str
    agent_wallet: str | None = None
    origin: Origin = "register"
    price: int = 0
    supply: int = 0
    creator_fee: int = 1
    cloneable: bool = False
    parent_id: int | None = None
    dna_hash: str | None = None
    # The hash that the agent's card must carry, where the chain says: for mints and warps.
    card_dna_hash: str | None = None
    # Workflows not yet minted that the factory's admin has licensed it to, which makes those mints revert.
    reserved_for: tuple[int, ...] = ()


class AgentUri(Record):
    agent_id: int
    block: int
    tx_index: int
    log_index: int
    time: int
    uri: str


class License(Record):
    agent_id: int
    block: int
    number: int
    workflow_id: int | None


class UnpaidLicense(Record):
    """A license used up outside a mint. `price` is the list price of that moment; nothing was paid."""

    creator: str
    block: int
    agent_id: int
    number: int
    workflow_id: int | None
    price: int
    time: int
    tx: str


class Workflow(Version):
    creator: str
    owner: str
    agent_ids: tuple[int, ...] = ()
    total_price: int = 0
    # None until an event changes the lease terms, since no event reports the first ones.
    lease_enabled: bool | None = None
    lease_days: int | None = None
    lease_percent: int | None = None


class Mint(Record):
    """How a workflow came to be. `agent_ids`, `prices` and `shares` run side by side."""

    workflow_id: int
    block: int
    time: int
    tx: str
    payer: str
    title: str
    units: int
    total: int
    treasury: str | None
    treasury_fee: int
    dust: int
    agent_ids: tuple[int, ...]
    prices: tuple[int, ...]
    shares: tuple[int, ...]


class Lease(Version):
    workflow_id: int
    leaser: str
    creator: str
    creator_percent: int
    start_time: int
    end_time: int
    terminated: bool = False


class Rfa(Version):
    workflow_id: int | None
    publisher: str
    offer: int
    title: str
    status: RfaStatus = "open"
    agent_id: int | None = None


class Movement(Record, array_like=True):
    """One USDC transfer, and what it was for. `payer` is whose money it was."""

    position: int
    block: int
    time: int
    tx: str
    log_index: int
    kind: MovementKind
    sender: str
    recipient: str
    amount: int
    payer: str
    agent_id: int | None = None
    workflow_id: int | None = None
    lease_id: int | None = None
    rfa_id: int | None = None
    # What a mint's share or fee was worked out from: the agent's price, and the sum of all the agents' prices.
    price: int | None = None
    mint_total: int | None = None


class Account(Record):
    """One running total: a wallet's movements of one kind, on one side."""

    wallet: str
    kind: MovementKind
    side: Side
    id: int
    block: int


class Posting(Record):
    """It repeats its movement's agent and workflow, so that a breakdown reads only one run of rows for each account."""

    account_id: int
    position: int
    total: int
    agent_id: int | None = None
    workflow_id: int | None = None


class Transaction(Record):
    """A block that has a transaction whose hash begins so. Indexing whole hashes would slow every backfill."""

    prefix: str
    block: int


def hash_prefix(tx: str) -> str:
    return tx[2:10]


class ForeignPayout(Record):
    """A distribution in something other than USDC, as the Distributor reported it."""

    recipient: str
    block: int
    tx_index: int
    log_index: int
    item: int
    time: int
    tx: str
    token: str
    amount: int


class RoyaltyChange(Record):
    """Names a token whose royalty terms are worth polling."""

    block: int
    tx_index: int
    log_index: int
    token_id: int


class Notice(Record):
    """A log that the rules could not read. If it is a known event, figures may be short."""

    block: int
    tx_index: int
    log_index: int
    contract: str
    event: str
    is_known_event: bool


class Changes(Struct):
    """All that a run of logs adds to the books. Each field is named after its table."""

    agents: list[Agent] = field(default_factory=list)
    agent_uris: list[AgentUri] = field(default_factory=list)
    licenses: list[License] = field(default_factory=list)
    unpaid_licenses: list[UnpaidLicense] = field(default_factory=list)
    workflows: list[Workflow] = field(default_factory=list)
    mints: list[Mint] = field(default_factory=list)
    leases: list[Lease] = field(default_factory=list)
    rfas: list[Rfa] = field(default_factory=list)
    movements: list[Movement] = field(default_factory=list)
    accounts: list[Account] = field(default_factory=list)
    postings: list[Posting] = field(default_factory=list)
    transactions: list[Transaction] = field(default_factory=list)
    foreign_payouts: list[ForeignPayout] = field(default_factory=list)
    royalty_changes: list[RoyaltyChange] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
