"""Rules for the events of workflows: the mint and its payment, ownership and membership."""

from ledger.books import events
from ledger.books.evidence import Log
from ledger.books.journal import Journal, Transfer
from ledger.books.pricing import split_mint
from ledger.books.records import Agent, Mint, Workflow
from ledger.books.state import Gap
from ledger.models.values import ZERO_ADDRESS


def transferred(journal: Journal, log: Log, event: events.WorkflowTransferred) -> None:
    workflows = journal.state.workflows
    if event.sender == ZERO_ADDRESS:
        if journal.minting is not None:
            journal.end_transaction(log.block)
        new = Workflow(event.workflow_id, log.block, log.block, event.recipient, event.recipient)
        journal.minting = workflows.add(new)
        journal.licensed.clear()
        return
    workflow = workflows.edit(event.workflow_id, log.block)
    if workflow.owner != event.sender:
        reason = f"workflow {workflow.id} was sent by a wallet that was not seen to own it"
        raise Gap(reason, workflow.created_block, log.block)
    workflow.owner = event.recipient


def child_nested(journal: Journal, log: Log, event: events.ChildNested) -> None:
    if event.collection != journal.factory:
        return
    workflow = journal.state.workflows.edit(event.workflow_id, log.block)
    if not journal.licensed or journal.licensed[-1] != event.agent_id:
        raise Gap(f"agent {event.agent_id} joined workflow {workflow.id} without a license", log.block, log.block)
    if event.agent_id in workflow.agent_ids:
        reason = f"agent {event.agent_id} joined workflow {workflow.id} again and was not seen to leave"
        raise Gap(reason, workflow.created_block, log.block)
    workflow.agent_ids += (event.agent_id,)


def agent_added(journal: Journal, log: Log, event: events.AgentAdded) -> None:
    """Of the ways to add an agent after the mint, only this one raises the stored total."""
    workflow = _edit_with_member(journal, log, event.workflow_id, event.agent_id)
    workflow.total_price += journal.state.agents.get(event.agent_id, log.block).price


def child_unnested(journal: Journal, log: Log, event: events.ChildUnnested) -> None:
    if event.collection != journal.factory:
        return
    workflow = _edit_with_member(journal, log, event.workflow_id, event.agent_id)
    agent = journal.state.agents.get(event.agent_id, log.block)
    if agent.price > workflow.total_price:
        reason = f"agent {agent.id} left workflow {workflow.id} at a price that would have reverted"
        raise Gap(reason, min(agent.created_block, workflow.created_block), log.block)
    workflow.total_price -= agent.price
    # The contract moves the last agent into the gap.
    *others, last = workflow.agent_ids
    workflow.agent_ids = tuple([last if member == agent.id else member for member in others])


def lease_terms_set(journal: Journal, log: Log, event: events.LeaseTermsSet) -> None:
    workflow = journal.state.workflows.edit(event.workflow_id, log.block)
    workflow.lease_enabled, workflow.lease_days, workflow.lease_percent = event.enabled, event.days, event.percent


def minted(journal: Journal, log: Log, event: events.WorkflowMinted) -> None:
    """No event gives a mint's amounts, so the prices predict them and the transfers must agree."""
    block = log.block
    workflow, journal.minting = journal.minting, None
    if workflow is None or workflow.id != event.workflow_id or tuple(journal.licensed) != workflow.agent_ids:
        raise Gap(f"the mint of workflow {event.workflow_id} lacks some of its logs", block, block)
    agents = [journal.state.agents.get(agent_id, block) for agent_id in workflow.agent_ids]
    prices = tuple([agent.price for agent in agents])
    split, treasury = split_mint(prices), None
    if split.total:
        treasury = _book_payment(journal, log, event, agents, split.total, split.fee, split.shares)
        if treasury is None:
            split = split_mint(prices, has_treasury=False)
    elif agents and any(moved.amount and moved.sender == journal.workflow_contract for _, moved in journal.transfers):
        since = min([agent.created_block for agent in agents])
        raise Gap(f"the mint of workflow {workflow.id} paid for agents that were seen to be free", since, block)
    workflow.creator, workflow.total_price = event.payer, split.total
    journal.changes.mints.append(
        Mint(
            workflow.id, block, journal.times[block], log.tx, event.payer, event.title, event.units, split.total,
            treasury, split.fee, split.dust, workflow.agent_ids, prices, split.shares,
        )
    )  # fmt: skip


def _book_payment(
    journal: Journal,
    log: Log,
    event: events.WorkflowMinted,
    agents: list[Agent],
    total: int,
    fee: int,
    shares: tuple[int, ...],
) -> str | None:
    """Match the transfers from the last one back, since strays may come first. Returns who got the fee."""
    purpose, payer, workflow_id = f"the mint of workflow {event.workflow_id}", event.payer, event.workflow_id
    since = min([agent.created_block for agent in agents])
    paid = [
        (agent, journal.take_transfer(log, purpose, agent.creator, share, since))
        for agent, share in zip(reversed(agents), reversed(shares), strict=True)
        if agent.price  # a priced agent gets a transfer even when its share is 0
    ]
    fee_transfer: Transfer | None = None
    if fee and journal.transfers and journal.transfers[-1][1].amount == fee:
        fee_transfer = journal.transfers.pop()
    payment = journal.take_transfer(log, purpose, journal.workflow_contract, total, since)
    # Without a treasury the fee stays in the contract. A lost fee log looks the same, except for the hole it leaves.
    if fee and fee_transfer is None and payment[0].log_index + 1 != paid[-1][1][0].log_index:
        raise Gap(f"the treasury fee of {purpose} was not seen", log.block, log.block)

    journal.book(payment, "license_payment", payer, None, workflow_id)
    if fee_transfer:
        journal.book(fee_transfer, "treasury_fee", payer, None, workflow_id, mint_total=total)
    for agent, transfer in reversed(paid):
        journal.book(transfer, "license_share", payer, agent.id, workflow_id, price=agent.price, mint_total=total)
    return fee_transfer[1].recipient if fee_transfer else None


def _edit_with_member(journal: Journal, log: Log, workflow_id: int, agent_id: int) -> Workflow:
    workflow = journal.state.workflows.edit(workflow_id, log.block)
    if agent_id not in workflow.agent_ids:
        raise Gap(f"agent {agent_id} was not seen to join workflow {workflow_id}", workflow.created_block, log.block)
    return workflow
