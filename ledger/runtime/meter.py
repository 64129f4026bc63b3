"""Meter one run. No call is made until the most that it can cost is held, in its budgets and on its key."""

import asyncio
import json
from bisect import bisect_right
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import count

from msgspec.structs import replace
from sqlalchemy import Connection

from ledger.models.runs import ChargeKind, Metering, StopReason, Usage
from ledger.models.values import usdc
from ledger.runtime.budget import Stopped
from ledger.runtime.execution import Agent, Execution
from ledger.runtime.inference import NotAnswered
from ledger.runtime.recorder import Recorder
from ledger.settlement.runs import booking
from ledger.settlement.runs.prices import PLATFORM_PERCENT, Line, most_with_fees, percent_up
from ledger.store import runs
from ledger.store.runs import Entry, Run

# A free model costs no money, so money alone would not end a run that keeps branching.
MAX_CHARGES = 2000
_TRIES_AT_THE_LIMIT = 5


class KeyExhausted(Stopped):
    """The key's own limit, not a budget of the run."""


@dataclass
class Call:
    """A call to be charged for. `price` gives its lines for so many input and output tokens."""

    kind: ChargeKind
    subject: str
    price: Callable[[int, int], Sequence[Line]]
    most_input: int = 0
    # If it is divisible, the meter lowers this to what the budgets allow, and says in `cut_by` which of them did.
    most_output: int = 0
    is_divisible: bool = True
    cut_by: StopReason | None = None
    # Set by the meter. It is the same for each attempt, so it serves as an idempotency key.
    id: str = ""
    metering: Metering = "unanswered"
    usage: Usage = field(default_factory=Usage)
    was_unanswered: bool = False

    @property
    def least_output(self) -> int:
        return min(1, self.most_output) if self.is_divisible else self.most_output

    def watching[Value](self, attempt: Callable[[], Awaitable[Value]]) -> Callable[[], Awaitable[Value]]:
        """The same attempt, with a note taken if it goes unanswered."""

        async def watched() -> Value:
            try:
                return await attempt()
            except NotAnswered:
                self.was_unanswered = True
                raise

        return watched

    def failed(self) -> None:
        """An attempt that went unanswered may still be billed, however a later one failed."""
        self.metering = "unanswered" if self.was_unanswered else "failed"

    def used(self, metering: Metering, given: int = 0, made: int = 0, reasoned: int = 0) -> None:
        """Say what it took. A call that never does is listed as unanswered."""
        self.metering = metering
        self.usage = Usage(input_tokens=given, output_tokens=made, reasoning_tokens=reasoned, total_tokens=given + made)


class Meter:
    def __init__(self, recorder: Recorder, run: Run) -> None:
        self.run, self._recorder = run, recorder
        self.is_written = self.has_charges = False
        self._places = 0
        # The places of the agents that are known to be in the books.
        self._recorded: set[int] = set()
        # Numbers the delegations that have no name of their own.
        self.next_number = count(1).__next__
        self._unsaved: dict[int, Callable[[Connection], None]] = {}
        self._settled = asyncio.Event()

    def enter(self, agent: Agent, execution_id: str, above: Entry | None) -> Entry:
        """An agent's charge. It is recorded with the first call below it, so a refusal leaves nothing."""
        entry = self._entry(agent.kind, f"{agent.kind}:{agent.wallet}", execution_id, above)
        entry.name, entry.market = agent.name[:200], agent.market
        entry.creator, entry.fee_percent = agent.creator, agent.fee_percent
        return entry

    def _entry(self, kind: ChargeKind, subject: str, execution_id: str, above: Entry | None) -> Entry:
        if self._places >= MAX_CHARGES:
            raise Stopped("error", f"A run can make at most {MAX_CHARGES:,} calls to models and agents.")
        self._places += 1
        return Entry(self.run.id, self._places, above.place if above else None, kind, subject, execution_id)

    @asynccontextmanager
    async def charging(self, execution: Execution, call: Call) -> AsyncIterator[None]:
        """Make the call inside, with all its attempts. However that ends, it is charged once."""
        agents = [each.entry for each in execution.chain() if each.entry]
        percents = [agent.fee_percent or 0 for agent in agents]

        def cost(output: int) -> int:
            return most_with_fees(sum(line.amount for line in call.price(call.most_input, output)), percents)

        entry = self._entry(call.kind, call.subject, execution.id, execution.entry)
        call.id = f"{self.run.id}-{entry.place}"
        await self._fit(execution, call, cost)
        tokens, money = call.most_input + call.most_output, cost(call.most_output)
        execution.budget.take(tokens, money, 1)
        try:
            call.metering = "failed"
            await self._hold(execution, call, entry, agents, cost)
            call.metering = "unanswered"
            yield
        finally:
            settled = _priced(entry, call, percents)
            execution.budget.take(call.usage.total_tokens - tokens, settled.held - money, -1)
            execution.budget.count(call.usage)
            self._settled.set()
            self._save(settled, entry.held)

    async def _fit(self, execution: Execution, call: Call, cost: Callable[[int], int]) -> None:
        """Wait while other calls hold what this one needs, since most of a hold comes back."""
        while True:
            tokens, money = call.most_input + call.most_output, cost(call.most_output)
            short = [each for each in execution.budget.chain() if each.tokens_left < tokens or each.money_left < money]
            if not any(budget.calls_under_way for budget in short):
                break
            self._settled.clear()
            await self._settled.wait()
        for budget in short:
            if not _cut(call, "budget_tokens", lambda output: call.most_input + output, budget.tokens_left):
                left, needed = max(0, budget.tokens_left), call.most_input + call.least_output
                raise Stopped(
                    "budget_tokens", f"The budget has {left:,} tokens left, and the call may take {needed:,}."
                )
            if not _cut(call, "budget_money", cost, budget.money_left):
                raise Stopped("budget_money", _too_dear("The budget", budget.money_left, cost(call.least_output)))

    async def _hold(
        self, execution: Execution, call: Call, entry: Entry, agents: list[Entry], cost: Callable[[int], int]
    ) -> None:
        agents = [agent for agent in agents if agent.place not in self._recorded]
        for _ in range(_TRIES_AT_THE_LIMIT):
            entry.held, self.is_written = cost(call.most_output), True
            left = await self._recorder.write(partial(booking.hold, run=self.run, call=entry, agents=agents))
            if left is None or not _cut(call, "budget_money", cost, left):
                break
        if left is not None:
            key, needed = f"Key {self.run.key_id}", cost(call.least_output)
            reason = f"{key} can spend no more." if left < 0 else _too_dear(f"{key}'s monthly limit", left, needed)
            raise KeyExhausted("budget_money", f"{reason} `manowar-ledger keys list` shows where it stands.")
        self._recorded.update(agent.place for agent in agents)
        if not self.has_charges:
            self.has_charges = True
            list(execution.chain())[-1].tell("start")

    def _save(self, settled: Entry, was_held: int) -> None:
        """The run goes on meanwhile. If the write fails, closing repeats it."""
        self._unsaved[settled.place] = step = partial(booking.settle, run=self.run, call=settled, was_held=was_held)
        written = self._recorder.write(step, may_wait=True)
        written.add_done_callback(lambda done: done.exception() or self._unsaved.pop(settled.place))

    def close(self, connection: Connection, status: str, reply: bytes | None = None) -> tuple[Run, list[Entry]]:
        """The last step of a run, for the recorder. It can be written any number of times."""
        for settle in list(self._unsaved.values()):
            settle(connection)
        if runs.status(connection, self.run.id) is None:
            booking.open_run(connection, self.run)
        return booking.close(connection, self.run.id, status, reply)


def _priced(entry: Entry, call: Call, percents: list[int]) -> Entry:
    usage, has_usage = call.usage, call.metering in ("reported", "estimated")
    lines = call.price(usage.input_tokens, usage.output_tokens) if has_usage else ()
    lines = [line for line in lines if line.amount]
    provider = sum(line.amount for line in lines)
    return replace(
        entry,
        metering=call.metering,
        held=entry.held if call.metering == "unanswered" else most_with_fees(provider, percents),
        provider=provider,
        platform=percent_up(provider, PLATFORM_PERCENT),
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        reasoning_tokens=usage.reasoning_tokens,
        lines=json.dumps(lines),
    )


def _cut(call: Call, reason: StopReason, cost: Callable[[int], int], left: int) -> bool:
    """Lower the call's output to what `left` pays for. False if it pays for none."""
    output = bisect_right(range(call.most_output + 1), left, key=cost) - 1
    if output < call.least_output:
        return False
    if output < call.most_output:
        call.most_output, call.cut_by = output, reason
    return True


def _too_dear(what: str, left: int, needed: int) -> str:
    return f"{what} has {usdc(max(0, left))} left, and the call may cost {usdc(needed)}."
