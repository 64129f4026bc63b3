"""What the rules share while they read a run of logs: the state, the output, and the transaction in hand."""

from collections.abc import Mapping

from ledger.books.events import AuthorizationUsed, TokenMoved
from ledger.books.evidence import Log
from ledger.books.records import Changes, Movement, MovementKind, Workflow, first_position
from ledger.books.state import Gap, State
from ledger.models.deployment import Deployment

Transfer = tuple[Log, TokenMoved]


class Journal:
    def __init__(self, deployment: Deployment, state: State, times: Mapping[int, int]) -> None:
        self.state, self.times = state, times
        self.token = deployment.token
        self.factory = deployment.contracts["AgentFactory"]
        self.workflow_contract = deployment.contracts["Workflow"]
        self.rfa_contract = deployment.contracts.get("RFA")
        self.paying_wallets = deployment.paying_wallets
        self.changes = Changes()
        self._position = -1
        # A call logs its transfers first and says what they were for afterwards, so they wait here.
        self.transfers: list[Transfer] = []
        # What one log of a call has begun and a later one must finish.
        self.unregistered_agent: int | None = None
        self.minting: Workflow | None = None
        self.licensed: list[int] = []
        self.currency: str | None = None
        self.authorization: AuthorizationUsed | None = None
        # Anyone can relay a payout, even from inside a mint, so they are booked last.
        self.payouts: list[Transfer] = []

    def take_transfer(self, log: Log, purpose: str, recipient: str | None, amount: int, since: int) -> Transfer:
        """The latest waiting transfer, which must be the one that the event speaks of."""
        if self.transfers:
            transfer = self.transfers.pop()
            if transfer[1].amount == amount and transfer[1].recipient == recipient:
                return transfer
        raise Gap(f"the transfers of {purpose} do not match it", since, log.block)

    def book(
        self,
        transfer: Transfer,
        kind: MovementKind,
        payer: str,
        agent_id: int | None = None,
        workflow_id: int | None = None,
        lease_id: int | None = None,
        rfa_id: int | None = None,
        price: int | None = None,
        mint_total: int | None = None,
    ) -> None:
        if self.transfers:
            self._book_strays()
        log, moved = transfer
        block = log.block
        self._position = position = max(self._position + 1, first_position(block))
        self.changes.movements.append(
            Movement(
                position, block, self.times[block], log.tx, log.log_index, kind, moved.sender, moved.recipient,
                moved.amount, payer, agent_id, workflow_id, lease_id, rfa_id, price, mint_total,
            )
        )  # fmt: skip

    def end_transaction(self, block: int) -> None:
        if self.unregistered_agent is not None:
            raise Gap(f"agent {self.unregistered_agent} was minted and not registered", block, block)
        if self.minting is not None:
            raise Gap(f"the mint of workflow {self.minting.id} has no last log", block, block)
        if self.currency is not None:
            raise Gap("a distribution has no list of recipients", block, block)
        if self.transfers:
            self._book_strays()
        self.licensed.clear()
        if self.paying_wallets:
            self._book_payouts(block)

    def _book_payouts(self, block: int) -> None:
        if self.authorization:
            raise Gap("a payout's authorization has no transfer", block, block)
        for transfer in self.payouts:
            self.book(transfer, "run_payout", transfer[1].sender)
        self.payouts.clear()

    def _book_strays(self) -> None:
        """Transfers that no event claimed. Anyone can send money in, or nothing out; nobody can take money out."""
        strays, self.transfers = self.transfers, []
        holders = (self.workflow_contract, self.rfa_contract)
        for log, moved in strays:
            if moved.sender in holders and moved.amount:
                raise Gap("money left a marketplace contract and no event says why", log.block, log.block)
            if moved.recipient in holders and moved.amount:
                self.book((log, moved), "stray", moved.sender)
