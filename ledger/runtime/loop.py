"""The agent loop: ask the model, run the tools that it calls, and ask again until it answers."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from ledger.models.errors import LedgerError
from ledger.models.runs import StopReason
from ledger.registry.cards import Json
from ledger.runtime.budget import Stopped
from ledger.runtime.catalog import Model
from ledger.runtime.chat import TEMPLATE_TOKENS, chat
from ledger.runtime.execution import Execution
from ledger.runtime.inference import encode
from ledger.runtime.meter import KeyExhausted
from ledger.runtime.tools.calling import ToolResult, call_tool
from ledger.runtime.tools.surface import guidance, offer_tools
from ledger.store import threads

MAX_CALLS_PER_BATCH = 32


@dataclass
class Outcome:
    stop_reason: StopReason = "aborted"
    output: str = ""
    error: str | None = None
    # What was said and done after the prompt.
    messages: list[Json] = field(default_factory=list)
    wall_ms: int = 0
    is_key_exhausted: bool = False

    @property
    def success(self) -> bool:
        return self.stop_reason == "completed"


@asynccontextmanager
async def within(wall_ms: int | None) -> AsyncIterator[None]:
    try:
        if wall_ms == 0:
            raise TimeoutError
        async with asyncio.timeout(None if wall_ms is None else min(wall_ms / 1000, 10**6)):
            yield
    except TimeoutError:
        raise Stopped("budget_wall", f"The budget of {wall_ms} ms is used up.") from None


async def run_agent(execution: Execution, model: Model, messages: list[Json], more_instructions: str = "") -> Outcome:
    """One turn of an agent, or of a plain model with tools. A failure is an outcome; only a cancellation raises."""
    outcome, started = Outcome(), time.monotonic()
    asked, most = execution.budget.limits.max_wall_ms, execution.runtime.turn_limits.wall_ms
    try:
        async with within(most if asked is None else min(asked, most)):
            await offer_tools(execution)
            system = _instructions(execution, more_instructions)
            opening = [{"role": "system", "content": system}] if system else []
            outcome.output = await _converse(execution, model, opening + messages, outcome.messages)
        outcome.stop_reason = "completed"
    except LedgerError as error:
        outcome.stop_reason, outcome.error = error.reason if isinstance(error, Stopped) else "error", str(error)
        outcome.is_key_exhausted = isinstance(error, KeyExhausted)
    outcome.wall_ms = round((time.monotonic() - started) * 1000)
    return outcome


def _instructions(execution: Execution, more: str) -> str:
    parts = [execution.agent.instructions if execution.agent else "", more, guidance(execution)]
    if execution.has_memory:
        with execution.runtime.database.glance() as connection:
            notes = threads.read_notes(connection, execution.owner)
        parts.append(f"Your notes about this user: {encode(notes).decode()}" if notes else "")
    return "\n\n".join(filter(None, parts))


async def _converse(execution: Execution, model: Model, opening: list[Json], said: list[Json]) -> str:
    limits, failures = execution.runtime.turn_limits, 0
    streamed = execution.depth == 0 and execution.caller.listen is not None
    # Tokens that the server has counted already, less the bytes that they stood for.
    known = 0
    for batches in range(limits.tool_batches + 1):
        tools = [tool.schema for tool in execution.offered.values()]
        body = execution.sampling | {"messages": opening + said} | ({"tools": tools} if tools else {})
        size = len(encode(body))
        turn = await chat(execution, model, body, most_input=known + size + TEMPLATE_TOKENS, streamed=streamed)
        known = known if turn.is_estimate else turn.usage.input_tokens - size
        said.append(turn.message)
        if not (calls := turn.tool_calls):
            execution.finish_reason = turn.finish_reason
            return turn.text
        if batches == limits.tool_batches:
            break
        if len(calls) > MAX_CALLS_PER_BATCH:
            raise Stopped(
                "error", f"The model made {len(calls)} tool calls at once. The limit is {MAX_CALLS_PER_BATCH}."
            )
        execution.budget.take_batch(len(calls))
        results = await _run_batch(execution, calls)
        said += [
            {"role": "tool", "tool_call_id": call["id"], "content": result.text}
            for call, result in zip(calls, results, strict=True)
        ]
        failures = 0 if any(result.success for result in results) else failures + 1
        if failures >= limits.failures_in_row:
            raise Stopped("error", f"{failures} batches of tools failed in a row. The last said: {results[0].error}")
    raise Stopped("budget_tool_batches", f"One turn can run at most {limits.tool_batches} batches of tools.")


async def _run_batch(execution: Execution, calls: list[Json]) -> list[ToolResult]:
    async def run(call: Json) -> ToolResult:
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        execution.tell("tool_call", id=call["id"], name=name, arguments=arguments)
        result = await call_tool(execution, name, arguments, "loop")
        execution.tell("tool_result", id=call["id"], name=name, success=result.success, content=result.text)
        return result

    if len(calls) == 1:
        return [await run(calls[0])]
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(run(call)) for call in calls]
    return [task.result() for task in tasks]
