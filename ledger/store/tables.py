"""The tables of the chain's books: the deployments, their evidence, and what is derived from it.

Evidence and derived rows carry their deployment and block. There are no foreign keys, so that derived rows can be
replaced at will and bulk writes stay cheap.
"""

from sqlalchemy import Double, Index, LargeBinary, Table, UniqueConstraint
from sqlmodel import Field, SQLModel

from ledger.store.columns import CLUSTERED, PlainText, number, number_list, table_of, text, uint256


def _index(table: str, *columns: str) -> Index:
    return Index(f"{table}_by_{columns[0]}", "deployment_id", *columns)


class DeploymentRow(SQLModel, table=True):
    __tablename__ = "deployments"
    __table_args__ = (UniqueConstraint("name", name="deployments_by_name"),)
    id: int | None = Field(default=None, primary_key=True)
    name: str = text()
    chain_id: int = number()
    start_block: int = number()
    token: str = text()
    # A JSON object from contract name to address: what the stored logs cover.
    contracts: str = text()
    delegation: str | None = text()
    generation: int | None = Field()
    # Raised by each commit of the indexer, and compared before the next.
    revision: int = number()
    head_block: int | None = number()
    indexed_block: int = number()
    indexed_time: int | None = number()
    finalized_block: int = number()
    finalized_time: int | None = number()
    # The last block at which counters and balances matched the contracts.
    verified_block: int = number()
    # Up to here the logs were old when read, or have been read twice.
    reread_block: int = number()
    # When, by the wall clock, the head that the index has reached was read.
    reached_at: float | None = Field(sa_type=Double)
    problem: str | None = Field(sa_type=PlainText)
    audited_block: int | None = number()
    audit_passed: bool | None = Field()
    # For the metrics.
    rpc_calls: int = number()
    rpc_errors: int = number()
    reorganisations: int = number()


class _OfDeployment(SQLModel):
    deployment_id: int = Field(primary_key=True)


# Evidence


class BlockRow(_OfDeployment, table=True):
    """Blocks with logs, and checkpoints. The newest may lie past the indexed block, if getters were read there."""

    __tablename__ = "blocks"
    __table_args__ = (_index("blocks", "time", "block"), CLUSTERED)
    block: int = number(key=True)
    hash: str = text()
    time: int = number()


class EventRow(_OfDeployment, table=True):
    __tablename__ = "events"
    __table_args__ = CLUSTERED
    block: int = number(key=True)
    tx_index: int = number(key=True)
    log_index: int = number(key=True)
    tx: str = text()
    contract: str = text()
    name: str = text()
    topics: bytes = Field(sa_type=LargeBinary)
    data: bytes = Field(sa_type=LargeBinary)


class WorkflowDetailsRow(_OfDeployment, table=True):
    """What only a workflow's getter tells, as it was read at `block`."""

    __tablename__ = "workflow_details"
    __table_args__ = (_index("workflow_details", "block"), CLUSTERED)
    workflow_id: int = number(key=True)
    block: int = number()
    description: str = text()
    banner: str = text()
    uri: str = text()
    lease_enabled: bool
    lease_days: int = uint256()
    lease_percent: int


class ReadingRow(_OfDeployment, table=True):
    """State that no event reports. A row is added at the block where a new value is first seen."""

    __tablename__ = "readings"
    __table_args__ = CLUSTERED
    name: str = text(key=True)
    subject: int = uint256(key=True)
    block: int = number(key=True)
    address: str = text()
    value: int = uint256()


# Derived. Each table holds the record of the same name in `ledger.books.records`.


class _Version(_OfDeployment):
    id: int = number(key=True)
    block: int = number(key=True)
    created_block: int = number()


class AgentRow(_Version, table=True):
    __tablename__ = "agents"
    __table_args__ = (*(_index("agents", name) for name in ("block", "creator", "owner", "agent_wallet")), CLUSTERED)
    creator: str = text()
    owner: str = text()
    agent_wallet: str | None = text()
    origin: str = text()
    price: int = uint256()
    supply: int = uint256()
    creator_fee: int = uint256()
    cloneable: bool
    parent_id: int | None = number()
    dna_hash: str | None = text()
    card_dna_hash: str | None = text()
    reserved_for: tuple[int, ...] = number_list()


class AgentUriRow(_OfDeployment, table=True):
    __tablename__ = "agent_uris"
    __table_args__ = (_index("agent_uris", "block"), CLUSTERED)
    agent_id: int = number(key=True)
    block: int = number(key=True)
    tx_index: int = number(key=True)
    log_index: int = number(key=True)
    time: int = number()
    uri: str = text()


class LicenseRow(_OfDeployment, table=True):
    __tablename__ = "licenses"
    __table_args__ = (_index("licenses", "block"), CLUSTERED)
    agent_id: int = number(key=True)
    block: int = number(key=True)
    number: int = Field(primary_key=True)
    workflow_id: int | None = Field()


class UnpaidLicenseRow(_OfDeployment, table=True):
    __tablename__ = "unpaid_licenses"
    __table_args__ = (_index("unpaid_licenses", "block"), CLUSTERED)
    creator: str = text(key=True)
    block: int = number(key=True)
    agent_id: int = number(key=True)
    time: int = number()
    number: int = Field(primary_key=True)
    workflow_id: int | None = Field()
    price: int = uint256()
    tx: str = text()


class WorkflowRow(_Version, table=True):
    __tablename__ = "workflows"
    __table_args__ = (*(_index("workflows", name) for name in ("block", "creator", "owner")), CLUSTERED)
    creator: str = text()
    owner: str = text()
    agent_ids: tuple[int, ...] = number_list()
    total_price: int = uint256()
    lease_enabled: bool | None = Field()
    lease_days: int | None = uint256()
    lease_percent: int | None = Field()


class MintRow(_OfDeployment, table=True):
    __tablename__ = "mints"
    # The second lets a memo add up dust without reading whole mints.
    __table_args__ = (_index("mints", "block"), _index("mints", "workflow_id", "dust"), CLUSTERED)
    workflow_id: int = number(key=True)
    block: int = number()
    time: int = number()
    tx: str = text()
    payer: str = text()
    title: str = text()
    units: int = uint256()
    total: int = uint256()
    treasury: str | None = text()
    treasury_fee: int = uint256()
    dust: int = uint256()
    agent_ids: tuple[int, ...] = number_list()
    prices: tuple[int, ...] = number_list()
    shares: tuple[int, ...] = number_list()


class LeaseRow(_Version, table=True):
    __tablename__ = "leases"
    __table_args__ = (*(_index("leases", name) for name in ("block", "workflow_id", "leaser", "creator")), CLUSTERED)
    workflow_id: int = number()
    leaser: str = text()
    creator: str = text()
    creator_percent: int
    start_time: int = number()
    end_time: int = uint256()
    terminated: bool


class RfaRow(_Version, table=True):
    __tablename__ = "rfas"
    __table_args__ = (_index("rfas", "block"), CLUSTERED)
    workflow_id: int | None = number()
    publisher: str = text()
    offer: int = uint256()
    title: str = text()
    status: str = text()
    agent_id: int | None = number()


class MovementRow(_OfDeployment, table=True):
    __tablename__ = "movements"
    __table_args__ = CLUSTERED
    position: int = number(key=True)
    block: int = number()
    time: int = number()
    tx: str = text()
    log_index: int = number()
    kind: str = text()
    sender: str = text()
    recipient: str = text()
    amount: int = uint256()
    payer: str = text()
    agent_id: int | None = number()
    workflow_id: int | None = number()
    lease_id: int | None = number()
    rfa_id: int | None = number()
    price: int | None = uint256()
    mint_total: int | None = uint256()


class AccountRow(_OfDeployment, table=True):
    __tablename__ = "accounts"
    __table_args__ = (_index("accounts", "block"), CLUSTERED)
    wallet: str = text(key=True)
    kind: str = text(key=True)
    side: str = text(key=True)
    id: int = number()
    block: int = number()


class PostingRow(_OfDeployment, table=True):
    __tablename__ = "postings"
    __table_args__ = CLUSTERED
    account_id: int = number(key=True)
    position: int = number(key=True)
    total: int = uint256()
    agent_id: int | None = number()
    workflow_id: int | None = number()


class TransactionRow(_OfDeployment, table=True):
    __tablename__ = "transactions"
    __table_args__ = CLUSTERED
    prefix: str = text(key=True)
    block: int = number(key=True)


class ForeignPayoutRow(_OfDeployment, table=True):
    __tablename__ = "foreign_payouts"
    __table_args__ = (_index("foreign_payouts", "block"), CLUSTERED)
    recipient: str = text(key=True)
    block: int = number(key=True)
    tx_index: int = number(key=True)
    log_index: int = number(key=True)
    item: int = Field(primary_key=True)
    time: int = number()
    tx: str = text()
    token: str = text()
    amount: int = uint256()


class RoyaltyChangeRow(_OfDeployment, table=True):
    __tablename__ = "royalty_changes"
    __table_args__ = CLUSTERED
    block: int = number(key=True)
    tx_index: int = number(key=True)
    log_index: int = number(key=True)
    token_id: int = uint256()


class NoticeRow(_OfDeployment, table=True):
    __tablename__ = "notices"
    __table_args__ = CLUSTERED
    block: int = number(key=True)
    tx_index: int = number(key=True)
    log_index: int = number(key=True)
    contract: str = text()
    event: str = text()
    is_known_event: bool


deployments = table_of(DeploymentRow)
blocks = table_of(BlockRow)
events = table_of(EventRow)
workflow_details = table_of(WorkflowDetailsRow)
readings = table_of(ReadingRow)
agents = table_of(AgentRow)
agent_uris = table_of(AgentUriRow)
licenses = table_of(LicenseRow)
unpaid_licenses = table_of(UnpaidLicenseRow)
workflows = table_of(WorkflowRow)
mints = table_of(MintRow)
leases = table_of(LeaseRow)
rfas = table_of(RfaRow)
movements = table_of(MovementRow)
accounts = table_of(AccountRow)
postings = table_of(PostingRow)
transactions = table_of(TransactionRow)
foreign_payouts = table_of(ForeignPayoutRow)
royalty_changes = table_of(RoyaltyChangeRow)
notices = table_of(NoticeRow)


def _partial_index(table: Table, column: str, *others: str) -> None:
    """Of the few rows that have a value in `column`, so that the rest cost no more to write."""
    columns, has_value = table.c["deployment_id", column, *others], table.c[column].is_not(None)
    Index(f"{table.name}_by_{column}", *columns, sqlite_where=has_value, postgresql_where=has_value)


_partial_index(agents, "parent_id")
_partial_index(movements, "lease_id", "position")
