"""The one path of a tool call: find, gates, consent, arguments, metering, retry, and compaction."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from ledger.models.errors import BadInput, ConsentRequired, LedgerError, NotFound
from ledger.models.values import quoted
from ledger.registry.cards import Json, parse
from ledger.runtime.execution import Execution
from ledger.runtime.retry import NotSent, Transient, retrying
from ledger.runtime.tools import gates
from ledger.runtime.tools.compaction import compact
from ledger.runtime.tools.consent import is_granted, permission_in_error
from ledger.runtime.tools.external.schemas import check_arguments
from ledger.runtime.tools.registry import Tool, ToolFailed

log = logging.getLogger(__name__)


class UnknownTool(NotFound):
    def __init__(self, name: str) -> None:
        super().__init__(f"There is no tool named {quoted(name)}.")


@dataclass
class ToolResult:
    """`value` is whole, for plans and HTTP. `text` is what a model is given."""

    value: Any
    # What was raised, if anything was. HTTP turns it into a status.
    failure: LedgerError | None = None
    tool: Tool | None = None

    @property
    def success(self) -> bool:
        return not (isinstance(self.value, dict) and self.value.get("success") is False)

    @property
    def error(self) -> str | None:
        return None if self.success else str(self.value.get("error") or "The tool failed.")

    @cached_property
    def text(self) -> str:
        return compact(self.value, self.tool.result_chars if self.tool else None)


async def call_tool(execution: Execution, name: str, arguments: Json | str, entrance: gates.Entrance) -> ToolResult:
    """Any failure is a result that an agent can act on. `arguments` may be the JSON text that a model wrote."""
    try:
        tool = execution.card_tools.get(name) or execution.runtime.tools.find(name)
    except LedgerError as error:
        return _failed(error, None)
    return await call(execution, tool, arguments, entrance) if tool else _failed(UnknownTool(name), None)


async def call(execution: Execution, tool: Tool, arguments: Json | str, entrance: gates.Entrance) -> ToolResult:
    try:
        value = await _run(execution, tool, await admit(execution, tool, arguments, entrance))
    except LedgerError as error:
        return _failed(error, tool)
    except Exception:
        log.exception("The tool %s failed.", tool.name)
        return _failed(LedgerError(f"{tool.name} failed unexpectedly. The ledger's log has the details."), tool)
    # A tool that stands for another answers with that one's result.
    return value if isinstance(value, ToolResult) else ToolResult(value, None, tool)


async def admit(execution: Execution, tool: Tool, arguments: Json | str, entrance: gates.Entrance) -> Json:
    """All that can refuse a call before it runs or is charged for. Returns the arguments."""
    gates.check(execution, tool, entrance)
    if tool.permission and not await is_granted(execution, tool.permission):
        raise ConsentRequired(tool.name, tool.permission)
    parsed = parse(arguments.encode().strip() or b"{}") if isinstance(arguments, str) else arguments
    if parsed is None:
        raise BadInput("The arguments should be a JSON object.")
    if tool.is_external:
        check_arguments(tool, parsed)
    return parsed


async def _run(execution: Execution, tool: Tool, arguments: Json) -> Any:
    if not tool.is_external:
        return await _metered(execution, tool, arguments)
    # Counted for each key, so that one key's failures cannot block a tool for the others.
    which = execution.caller.key.id, tool.source, tool.action or tool.name
    try:
        with execution.runtime.tools.breaker.guarding(which, tool.name):
            return await _metered(execution, tool, arguments)
    except ToolFailed as error:
        implied = permission_in_error(str(error))
        if implied and not error.details and not await is_granted(execution, implied):
            raise ConsentRequired(tool.name, implied, f"It said: {error}") from None
        raise


async def _metered(execution: Execution, tool: Tool, arguments: Json) -> Any:
    """Around the attempts, so that a call that is tried again is charged once."""
    attempt = partial(tool.run, execution, arguments)
    if tool.charge is None:
        return await _attempted(tool, attempt)
    charge = tool.charge(arguments)
    async with execution.meter.charging(execution, charge):
        try:
            value = await _attempted(tool, charge.watching(attempt))
        except LedgerError:
            charge.failed()
            raise
        # A tool may report its failure inside a reply that looks like any other.
        if ToolResult(value).success:
            charge.used("reported")
        else:
            charge.failed()
    return value


def _attempted(tool: Tool, attempt: Callable[[], Awaitable[Any]]) -> Awaitable[Any]:
    if tool.repeatable:
        return retrying(attempt, Transient)
    # A built-in tool may have done part of its work before one of its requests could not be sent.
    return retrying(attempt, NotSent) if tool.is_external else attempt()


def _failed(error: LedgerError, tool: Tool | None) -> ToolResult:
    value: Json = {"success": False, "error": str(error)}
    if isinstance(error, ConsentRequired):
        value |= error.as_json()
    return ToolResult(value | (error.details if isinstance(error, ToolFailed) else {}), error, tool)
