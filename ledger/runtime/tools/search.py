"""`search_call` and `web_search`. A provider that is not set up is named, and no other is asked in its place."""

import os
from functools import partial
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from ledger.models.errors import BadInput, Unavailable
from ledger.models.runs import Camel
from ledger.registry.cards import Json, text_of
from ledger.runtime.catalog import Model
from ledger.runtime.chat import note_usage
from ledger.runtime.execution import Execution
from ledger.runtime.meter import Call
from ledger.runtime.retry import retrying
from ledger.runtime.tools.calling import ToolResult, call_tool
from ledger.runtime.tools.providers import MAX_SEARCHES, PROVIDERS
from ledger.runtime.tools.registry import Tool, typed_tool
from ledger.runtime.tools.services import objects_in, url_variable
from ledger.settlement.runs.prices import Line

MAX_QUERY = 4000
MAX_OUTPUT_TOKENS = 2048
MAX_LINKS = 8
# A provider adds the pages that it finds to the input, and cannot be told how many tokens to stop at.
HELD_INPUT_TOKENS = 20_000
SEARCH_SECONDS, LINKS_SECONDS = 60, 20


class Query(Camel):
    query: str = Field(pattern=r"\S", max_length=MAX_QUERY)


class Search(Query):
    mode: Annotated[
        Literal["general", "openai", "gemini"], BeforeValidator(lambda mode: str(mode or "general").strip().lower())
    ] = "general"


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


async def _priced_model(execution: Execution, mode: str) -> Model:
    name = _variable(f"SEARCH_{mode.upper()}_MODEL") or PROVIDERS[mode].model
    try:
        model = await execution.runtime.catalog.get(name)
    except BadInput:
        model = None
    if model is None or model.usd_per_search is None or not model.has_price("text"):
        raise Unavailable(
            f"The search mode {mode} needs a price for the model {name}: input_usd_per_1m, output_usd_per_1m and "
            "usd_per_search, in the file that LEDGER_MODELS_FILE names."
        )
    return model


async def search(execution: Execution, asked: Search) -> Json:
    provider = PROVIDERS[asked.mode]
    if not (key := _variable(provider.key_variable)):
        raise Unavailable(
            f"The search mode {asked.mode} needs {provider.key_variable}, which is unset. No other provider was asked."
        )
    model, searches = await _priced_model(execution, asked.mode), MAX_SEARCHES
    url = (url_variable(f"SEARCH_{asked.mode.upper()}_URL") or provider.url).removesuffix("/v1").removesuffix("/v1beta")

    def price(given: int, made: int) -> list[Line]:
        return [
            *model.token_lines(given, made),
            Line("searches", "usd_per_search", searches, model.usd_per_search or 0),
        ]

    async def attempt() -> Json:
        path, headers, body = provider.request(key, model.id, asked.query, call.most_output)
        services = execution.runtime.tools.services
        return (
            await services.send(provider.name, "POST", url + path, SEARCH_SECONDS, headers=headers, json=body)
        ).object()

    most_output = min(MAX_OUTPUT_TOKENS, model.max_output_tokens)
    call = Call("search", model.subject, price, HELD_INPUT_TOKENS, most_output, is_divisible=False)
    async with execution.meter.charging(execution, call):
        try:
            answer = provider.read(await retrying(call.watching(attempt)))
        except Unavailable as error:
            call.failed()
            raise type(error)(str(error).replace(key, "[key]")) from None
        searches = answer.searches
        if answer.text or searches or answer.usage.get("input_tokens"):
            note_usage(call, answer.usage, len(asked.query.encode()), len(answer.text.encode()))
        else:
            call.failed()
    if not answer.text.strip():
        raise Unavailable(f"{provider.name} gave no answer to this search.")
    about = {"success": True, "mode": asked.mode, "model": model.id, "searches": searches}
    return about | {"text": answer.text, "citations": answer.citations}


async def _links(url: str, execution: Execution, asked: Query) -> Json:
    what, parameters = "SearXNG at SEARXNG_URL", {"q": asked.query, "format": "json"}
    services = execution.runtime.tools.services
    reply = await services.send(what, "GET", f"{url.removesuffix('/search')}/search", LINKS_SECONDS, params=parameters)
    if reply.status == 403:
        raise Unavailable(f"{what} answered 403. Add json to `search.formats` in its settings.")
    links = [
        {"url": each["url"], "title": text_of(each.get("title")), "snippet": text_of(each.get("content"))[:500]}
        for each in objects_in(reply.object().get("results"))
        if text_of(each.get("url"))
    ]
    return {"success": True, "results": links[:MAX_LINKS]}


async def _general(execution: Execution, asked: Query) -> ToolResult:
    return await call_tool(execution, "search_call", {"query": asked.query}, "loop")


def tools() -> list[Tool]:
    """`web_search` is SearXNG where there is one, and else `search_call` in its usual mode."""
    searxng, key = url_variable("SEARXNG_URL"), PROVIDERS["general"].key_variable
    reads: Json = {"scope": "read", "network": True, "result_chars": 12_000}
    return [
        typed_tool(
            "search_call",
            "Answer a question from a search of the web, with sources.",
            Search,
            search,
            use="search the web",
            **reads,
        ),
        typed_tool(
            "web_search",
            "Search the web for pages. web_fetch reads one.",
            Query,
            partial(_links, searxng) if searxng else _general,
            repeatable=bool(searxng),
            missing=None if searxng or _variable(key) else f"Set SEARXNG_URL or {key}.",
            **reads,
        ),
    ]
