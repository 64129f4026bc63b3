"""Metered calls to models that make embeddings, images and speech."""

from base64 import b64encode
from collections.abc import Callable
from typing import Any

from ledger.models.errors import BadInput, Unavailable
from ledger.models.runs import Attachment, Usage
from ledger.registry.cards import Json
from ledger.runtime.catalog import Model
from ledger.runtime.chat import TEMPLATE_TOKENS, headers_for, note_usage
from ledger.runtime.execution import Execution
from ledger.runtime.inference import decode
from ledger.runtime.meter import Call
from ledger.runtime.retry import retrying
from ledger.settlement.runs.prices import MILLION, Line

MAX_ATTACHMENTS = 20


async def embed(execution: Execution, model: Model, prompt: str) -> tuple[Any, Usage]:
    call = Call("model", model.subject, model.token_lines, len(prompt.encode()) + TEMPLATE_TOKENS)
    body = {"model": model.id, "input": prompt, "encoding_format": "float"}
    reply = await _post(execution, call, "/embeddings", body, _by_tokens(call, prompt, 0))
    if not isinstance(vector := _first(reply).get("embedding"), list):
        raise Unavailable(f"The reply of {model.id} holds no embedding.")
    return vector, call.usage


async def draw(execution: Execution, model: Model, prompt: str) -> tuple[Any, Usage]:
    _require_room(execution)
    if model.usd_per_image is None:
        size = len(prompt.encode()) + TEMPLATE_TOKENS
        call = Call("model", model.subject, model.token_lines, size, model.max_output_tokens, is_divisible=False)
        count = _by_tokens(call, prompt, 10 * model.max_output_tokens)
    else:
        call = _at_fixed_price(model, Line("images", "usd_per_image", 1, model.usd_per_image))
        count = _as_asked(call)
    image = _first(
        await _post(execution, call, "/images/generations", {"model": model.id, "prompt": prompt, "n": 1}, count)
    )
    content, url = (image[name] if isinstance(image.get(name), str) else None for name in ("b64_json", "url"))
    if not (content or url):
        raise Unavailable(f"The reply of {model.id} holds no image.")
    return _attach(execution, Attachment(kind="image", model=model.id, base64=content, url=url)), call.usage


async def speak(execution: Execution, model: Model, prompt: str) -> tuple[Any, Usage]:
    _require_room(execution)
    price = model.usd_per_1m_characters or 0
    call = _at_fixed_price(model, Line("characters", "usd_per_1m_characters", len(prompt), price, MILLION))
    body = {"model": model.id, "input": prompt, "voice": model.voice, "response_format": "mp3"}
    sound = await _post(execution, call, "/audio/speech", body, _as_asked(call))
    return _attach(execution, Attachment(kind="audio", model=model.id, base64=b64encode(sound).decode())), call.usage


async def _post(execution: Execution, call: Call, path: str, body: Json, count: Callable[[bytes], None]) -> bytes:
    server = execution.runtime.server
    async with execution.meter.charging(execution, call):
        try:
            reply = await retrying(call.watching(lambda: server.post(path, body, headers_for(execution, call))))
        except Unavailable:
            call.failed()
            raise
        count(reply)
    return reply


def _at_fixed_price(model: Model, line: Line) -> Call:
    return Call("model", model.subject, lambda given, made: [line])


def _as_asked(call: Call) -> Callable[[bytes], None]:
    return lambda reply: call.used("reported")


def _by_tokens(call: Call, prompt: str, made_bytes: int) -> Callable[[bytes], None]:
    def count(reply: bytes) -> None:
        body = decode(reply)
        note_usage(call, body.get("usage") if isinstance(body, dict) else None, len(prompt.encode()), made_bytes)

    return count


def _first(reply: bytes) -> Json:
    match decode(reply):
        case {"data": [dict() as item, *_]}:
            return item
    return {}


def _require_room(execution: Execution) -> None:
    if len(execution.attachments) >= MAX_ATTACHMENTS:
        raise BadInput(f"A run can make at most {MAX_ATTACHMENTS} images and sounds.")


def _attach(execution: Execution, attachment: Attachment) -> Json:
    """The bytes go to the user with the reply. The agent is told only that they will."""
    execution.attachments.append(attachment)
    link = {"url": attachment.url} if attachment.url else {}
    return {"attachment": len(execution.attachments) - 1, "kind": attachment.kind, **link}
