"""Turn events, in log order, into records. The same logs always give the same books."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ledger.books import agents, events, payments, payouts, workflows
from ledger.books.events import Event
from ledger.books.evidence import Log
from ledger.books.journal import Journal
from ledger.books.records import Changes, Notice, RoyaltyChange, Transaction, hash_prefix
from ledger.books.state import State
from ledger.models.deployment import Deployment

Entry = tuple[Log, Event]


def touched_ids(entries: Sequence[Entry], field: str) -> set[int]:
    """The ids that events name in `field`, whose entities must be loaded before the fold."""
    return {getattr(event, field, 0) for _, event in entries}


def transactions_of(logs: Sequence[Log]) -> list[Transaction]:
    """From all logs, since a transaction may have only such as mean nothing to the books."""
    places = {(log.tx, log.block) for log in logs}
    return [Transaction(*place) for place in sorted({(hash_prefix(tx), block) for tx, block in places})]


def fold(deployment: Deployment, state: State, entries: Sequence[Entry], times: Mapping[int, int]) -> Changes:
    """Apply whole blocks of events to `state`. After a `Gap` the state is spoiled and must be thrown away."""
    journal = Journal(deployment, state, times)
    tx, block = "", 0
    for log, event in entries:
        if log.tx != tx or log.block != block:
            journal.end_transaction(block)
            tx, block = log.tx, log.block
        _RULES[type(event)](journal, log, event)
    journal.end_transaction(block)
    for table, series in state.series.items():
        setattr(journal.changes, table, series.take_versions())
    return journal.changes


def _token_moved(journal: Journal, log: Log, event: events.TokenMoved) -> None:
    if journal.authorization is None or not payouts.takes_transfer(journal, (log, event)):
        journal.transfers.append((log, event))


def _unreadable(journal: Journal, log: Log, event: events.Unreadable) -> None:
    name = log.name or f"0x{log.topics[:32].hex()}"
    journal.changes.notices.append(Notice(log.block, log.tx_index, log.log_index, log.contract, name, bool(log.name)))


def _royalty_set(journal: Journal, log: Log, event: events.RoyaltySet) -> None:
    """Royalty terms also change without an event, so the indexer reads them from the contract."""
    journal.changes.royalty_changes.append(RoyaltyChange(log.block, log.tx_index, log.log_index, event.token_id))


_RULES: dict[type[Event], Callable[[Journal, Log, Any], None]] = {
    events.TokenMoved: _token_moved,
    events.AuthorizationUsed: payouts.authorization_used,
    events.Unreadable: _unreadable,
    events.RoyaltySet: _royalty_set,
    events.AgentTransferred: agents.transferred,
    events.AgentUriSet: agents.uri_set,
    events.AgentDnaSet: agents.dna_set,
    events.AgentMinted: agents.minted,
    events.AgentCloned: agents.cloned,
    events.AgentWarped: agents.warped,
    events.AgentWalletSet: agents.wallet_set,
    events.AgentRepriced: agents.repriced,
    events.AgentLicensed: agents.licensed,
    events.LicenseRevoked: agents.license_revoked,
    events.WorkflowTransferred: workflows.transferred,
    events.WorkflowMinted: workflows.minted,
    events.ChildNested: workflows.child_nested,
    events.ChildUnnested: workflows.child_unnested,
    events.AgentAdded: workflows.agent_added,
    events.LeaseTermsSet: workflows.lease_terms_set,
    events.LeaseCreated: payments.lease_created,
    events.LeaseTerminated: payments.lease_terminated,
    events.LeaseFeePaid: payments.lease_fee_paid,
    events.RfaCreated: payments.rfa_created,
    events.RfaFulfilled: payments.rfa_fulfilled,
    events.RfaCancelled: payments.rfa_cancelled,
    events.CurrencyNamed: payments.currency_named,
    events.Distributed: payments.distributed,
}
