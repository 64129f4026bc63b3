"""The records of runs. No chain can give them back, so no rebuild or fork touches them.

A `market` is a chain id and a Workflow contract, which outlast the name that a deployment is configured under.
"""

from sqlalchemy import Index, LargeBinary
from sqlmodel import Field, SQLModel

from ledger.store.columns import CLUSTERED, number, table_of, text, uint256


class KeyRow(SQLModel, table=True):
    __tablename__ = "keys"
    __table_args__ = (Index("keys_by_hash", "hash", unique=True),)
    id: str = text(key=True)
    # The command line's own key has none, so nobody can present it.
    hash: str | None = text()
    name: str = text()
    scope: str = text()
    user: str | None = text()
    monthly_limit: int = number()
    created_at: int = number()
    revoked_at: int | None = number()
    profile: str | None = text()
    max_risk: str = text()


class SpendingRow(SQLModel, table=True):
    """What a key's runs of one month have cost, and what is held for those still running."""

    __tablename__ = "key_spending"
    __table_args__ = CLUSTERED
    key_id: str = text(key=True)
    month: str = text(key=True)
    used: int = number()


class RunRow(SQLModel, table=True):
    __tablename__ = "runs"
    __table_args__ = (
        Index("runs_by_key", "key_id", "started_at", "id"),
        Index("runs_by_idempotency_key", "key_id", "idempotency_key", unique=True),
        Index("runs_by_runner", "runner"),
    )
    id: str = text(key=True)
    key_id: str = text()
    subject: str = text()
    started_at: int = number()
    chain_id: int | None = number()
    user: str | None = text()
    label: str | None = text()
    idempotency_key: str | None = text()
    request_hash: str | None = text()
    # The number of the lock that its process holds, for as long as it runs.
    runner: int | None = number()
    status: str = text()
    ended_at: int | None = number()
    total: int = uint256()


class ReplyRow(SQLModel, table=True):
    """Kept only where the request had an idempotency key."""

    __tablename__ = "run_replies"
    run_id: str = text(key=True)
    content: bytes = Field(sa_type=LargeBinary)


class ChargeRow(SQLModel, table=True):
    __tablename__ = "charges"
    run_id: str = text(key=True)
    place: int = number(key=True)
    parent: int | None = number()
    kind: str = text()
    subject: str = text()
    execution: str = text()
    metering: str = text()
    name: str | None = text()
    market: str | None = text()
    creator: str | None = text()
    fee_percent: int | None = number()
    # What it takes from the key's limit until the run ends.
    held: int = number()
    provider: int = uint256()
    platform: int = uint256()
    creator_fee: int = uint256()
    input_tokens: int = number()
    output_tokens: int = number()
    reasoning_tokens: int = number()
    # Line items, as JSON.
    lines: str = text()


class AccrualRow(SQLModel, table=True):
    """A creator's fee for one run, with her running total. Times never fall as places rise."""

    __tablename__ = "accruals"
    __table_args__ = CLUSTERED
    market: str = text(key=True)
    creator: str = text(key=True)
    time: int = number(key=True)
    place: int = number(key=True)
    run_id: str = text()
    amount: int = uint256()
    total: int = uint256()


class _OfUser(SQLModel):
    key_id: str = text(key=True)
    agent: str = text(key=True)
    # Empty where the request named none.
    user: str = text(key=True)


class TurnRow(_OfUser, table=True):
    __tablename__ = "thread_turns"
    thread: str = text(key=True)
    place: int = number(key=True)
    # The question and the answer, as JSON.
    messages: str = text()


class NoteRow(_OfUser, table=True):
    __tablename__ = "notes"
    name: str = text(key=True)
    content: str = text()


class PayoutRow(SQLModel, table=True):
    """One authorization of a batch, as it was prepared."""

    __tablename__ = "payouts"
    market: str = text(key=True)
    batch: int = number(key=True)
    creator: str = text(key=True)
    payer: str = text()
    amount: int = uint256()
    nonce: str = text()
    valid_before: int = number()
    # What the chain showed her to have been paid by then.
    paid_before: int = uint256()
    token_name: str = text()
    token_version: str = text()


class RegisteredToolRow(SQLModel, table=True):
    __tablename__ = "registered_tools"
    __table_args__ = (Index("registered_tools_by_version", "version", unique=True),)
    name: str = text(key=True)
    version: int = number()
    definition: str | None = text()


registered_tools = table_of(RegisteredToolRow)
keys, spending = table_of(KeyRow), table_of(SpendingRow)
runs, replies, charges = table_of(RunRow), table_of(ReplyRow), table_of(ChargeRow)
accruals, payouts = table_of(AccrualRow), table_of(PayoutRow)
turns, notes = table_of(TurnRow), table_of(NoteRow)
