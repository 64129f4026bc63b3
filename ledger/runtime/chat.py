"""One metered turn of a chat model."""

from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any

from ledger.models.errors import Unavailable
from ledger.models.runs import Usage
from ledger.registry.cards import Json
from ledger.runtime.budget import Stopped
from ledger.runtime.catalog import Model
from ledger.runtime.execution import Execution
from ledger.runtime.inference import NotAnswered, decode, encode
from ledger.runtime.meter import Call
from ledger.runtime.retry import retrying

BYTES_PER_TOKEN = 4
# What a server's chat template may put around the messages.
TEMPLATE_TOKENS = 128
MAX_REPORTED_TOKENS = 10**9


@dataclass
class Turn:
    """A model's reply, gathered from one body or from many chunks."""

    pieces: list[str] = field(default_factory=list)
    calls: dict[Any, Json] = field(default_factory=dict)
    finish_reason: str | None = None
    reported: Any = None
    has_begun: bool = False
    hidden_bytes: int = 0
    usage: Usage = field(default_factory=Usage)
    is_estimate: bool = False

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    @property
    def tool_calls(self) -> list[Json]:
        return list(self.calls.values())

    @property
    def message(self) -> Json:
        if self.calls:
            return {"role": "assistant", "content": self.text or None, "tool_calls": self.tool_calls}
        return {"role": "assistant", "content": self.text}

    def add(self, chunk: Any) -> str:
        """Returns the text that is new."""
        chunk = _object(chunk)
        self.reported = chunk.get("usage") or self.reported
        choices = _list(chunk.get("choices"))
        choice = _object(choices[0] if choices else None)
        said = _object(choice.get("delta") or choice.get("message"))
        self.has_begun |= bool(choice)
        self.finish_reason = choice.get("finish_reason") or self.finish_reason
        self.hidden_bytes += len(_text(said.get("reasoning_content") or said.get("reasoning")).encode())
        for part in map(_object, _list(said.get("tool_calls"))):
            place = part.get("index") if "delta" in choice else None
            self._add_call(place if isinstance(place, int) else len(self.calls), part)
        content = said.get("content") or said.get("refusal")
        text = "".join(_text(_object(part).get("text")) for part in _list(content)) or _text(content)
        self.pieces.append(text)
        return text

    def _add_call(self, place: int, part: Json) -> None:
        new = {"id": _text(part.get("id")) or f"call_{place}", "type": "function"}
        others = {name: value for name, value in part.items() if name != "index"}
        function = self.calls.setdefault(place, others | new | {"function": {"name": "", "arguments": ""}})["function"]
        given = _object(part.get("function"))
        arguments = given.get("arguments")
        function["name"] = function["name"] or _text(given.get("name"))
        function["arguments"] += encode(arguments).decode() if isinstance(arguments, dict) else _text(arguments)


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _text(value: Any) -> str:
    """Without the lone surrogates that JSON allows and UTF-8 does not."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else ""


def headers_for(execution: Execution, call: Call) -> dict[str, str]:
    """In headers, since OpenAI's own server refuses a body with fields that it does not know."""
    identity = execution.identity
    known = {
        "Content-Type": "application/json",
        "Idempotency-Key": call.id,
        "x-agent-wallet": identity.get("agentWallet"),
        "x-user-address": identity.get("userAddress"),
        "x-compose-run-id": identity["composeRunId"],
        "x-run-id": execution.meter.run.id,
        "x-execution-run-id": execution.id,
        "x-parent-run-id": execution.parent and execution.parent.id,
    }
    return {name: value for name, value in known.items() if value}


def note_usage(call: Call, reported: Any, sent_bytes: int, made_bytes: int) -> None:
    """Charge what the server reported. Whatever it left out is estimated from the text, and labelled so."""
    usage = _object(reported)
    given = _tokens(usage.get("prompt_tokens", usage.get("input_tokens")))
    made = _tokens(usage.get("completion_tokens", usage.get("output_tokens")))
    if given:
        # Some servers count reasoning only in the total.
        made = max(made, _tokens(usage.get("total_tokens")) - given)
    reasoned = _tokens(_object(usage.get("completion_tokens_details")).get("reasoning_tokens"))
    has_output = bool(made or not made_bytes or (given and usage.get("completion_tokens") == 0))
    call.used(
        "reported" if given and has_output else "estimated",
        given or min(call.most_input, -(-sent_bytes // BYTES_PER_TOKEN)),
        made if has_output else min(call.most_output, -(-made_bytes // BYTES_PER_TOKEN)),
        reasoned,
    )


def _tokens(value: Any) -> int:
    return int(value) if type(value) in (int, float) and 0 <= value <= MAX_REPORTED_TOKENS else 0


async def chat(
    execution: Execution,
    model: Model,
    body: Json,
    *,
    most_input: int | None = None,
    most_output: int | None = None,
    streamed: bool = False,
) -> Turn:
    """`body` holds the messages and tools. No token is shorter than a byte, which bounds the input by default."""
    server, turn, size = execution.runtime.server, Turn(), len(encode(body))
    call = Call("model", model.subject, model.token_lines, most_input or size + TEMPLATE_TOKENS)
    call.most_output = min(most_output or model.max_output_tokens, model.max_output_tokens)

    async def attempt() -> None:
        request = body | {"model": model.id, model.output_limit_field: call.most_output}
        headers = headers_for(execution, call)
        if not streamed:
            turn.add(decode(await server.post("/chat/completions", request, headers)))
            return
        request |= {"stream": True, "stream_options": {"include_usage": True}}
        try:
            async with aclosing(server.stream("/chat/completions", request, headers)) as chunks:
                async for chunk in chunks:
                    if text := turn.add(chunk):
                        execution.tell("delta", text=text)
        except NotAnswered as error:
            # What has been passed on cannot be taken back, so there is no second attempt.
            raise (Unavailable(str(error)) if turn.has_begun else error) from None

    async with execution.meter.charging(execution, call):
        try:
            await retrying(call.watching(attempt))
        except Unavailable:
            call.failed()
            raise
        finally:
            if turn.has_begun or turn.reported:
                made = len(turn.text.encode()) + turn.hidden_bytes + sum(len(encode(each)) for each in turn.tool_calls)
                note_usage(call, turn.reported, size, made)
    if not turn.has_begun:
        raise Unavailable(f"The reply of {model.id} is not a chat completion.")
    if turn.finish_reason == "length" and call.cut_by:
        raise Stopped(call.cut_by, f"The reply was cut at {call.most_output:,} tokens, all that was left to pay for.")
    turn.usage, turn.is_estimate = call.usage, call.metering == "estimated"
    return turn
