"""Time the search of a large registry and what a direct call adds, over HTTP, and check every answer."""

import argparse
import json
from collections.abc import Callable
from contextlib import closing
from http.client import HTTPConnection
from itertools import product
from random import Random
from statistics import median, quantiles
from typing import Any

from bench.chain.truth import Truth
from bench.harness.errors import expect
from bench.harness.ledger import Ledger
from bench.registry import Figures
from bench.runtime import exchange, on_each_database, use_model
from ledger.demo.model import Asked, Raw, Say, running_model

FEW = 50
SEARCH_TARGET_MS, CALL_TARGET_MS = 10, 2
WARM_UP = 20
VERBS = ("create", "update", "delete", "list", "search", "export", "approve", "archive", "merge", "validate")
NOUNS = (
    *("invoice", "ticket", "customer", "order", "payment", "message", "event", "contact", "project", "comment"),
    *("product", "refund", "contract", "shipment", "coupon", "survey", "meeting", "budget", "lead", "receipt"),
)
# Every description shares these words, so that a search has the whole registry to rank.
FILLER = "record in the workspace of the current user, and return its id, its status and the fields that changed"

Ask = Callable[[str, object], tuple[float, Any]]


class StandIn:
    """The model, and every registered tool's callback."""

    def __init__(self) -> None:
        self.prompt_bytes = 0

    def __call__(self, asked: Asked) -> Say | Raw:
        if asked.path.endswith("/hook"):
            return Raw({"success": True, "output": asked.body["args"]})
        self.prompt_bytes = len(json.dumps(asked.body))
        return Say("Done.")


def catalogue(size: int) -> list[tuple[str, str, str]]:
    services = [f"service{number}" for number in range(-(-size // (len(VERBS) * len(NOUNS))))]
    return list(product(services, VERBS, NOUNS))[:size]


def register(ask: Ask, tools: list[tuple[str, str, str]], callback_url: str) -> None:
    for service, verb, noun in tools:
        tool = {"name": f"{service}_{verb}_{noun}", "description": f"In {service}, {verb} a {noun} {FILLER}."}
        tool["parameters"] = {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}
        ask("/v1/tools/register", tool | {"transport": {"type": "http", "callback_url": callback_url}})


def first_prompt(ask: Ask, stand_in: StandIn) -> int:
    ask("/v1/run", {"model": "model", "task": "Go.", "include_daemon_tools": ["run"]})
    return stand_in.prompt_bytes


def spread(times: list[float]) -> str:
    cuts = quantiles(times[WARM_UP:], n=100, method="inclusive")
    return f"{cuts[49]:.2f} / {cuts[98]:.2f}"


def searches(ask: Ask, tools: list[tuple[str, str, str]]) -> Figures:
    times = []
    for service, verb, noun in tools:
        query = f"{verb} the {noun} record of the current user in {service}"
        took, reply = ask("/v1/tools/tool_search/call", {"args": {"query": query}})
        expect(f"the search for {query}", reply["output"]["tools"][0]["name"], f"{service}_{verb}_{noun}")
        times.append(took)
    return {f"`tool_search`, whole request: p50 / p99 ms (target under {SEARCH_TARGET_MS})": spread(times)}


def calls(ask: Ask, tools: list[tuple[str, str, str]], agents: int, hook_port: int) -> Figures:
    """Each call is paired with the same work asked for without the registry."""
    own, plain, relayed, hooked = [], [], [], []
    with closing(HTTPConnection("127.0.0.1", hook_port)) as hook:
        for number, tool in enumerate(tools):
            agent, args = number % agents + 1, {"id": number}
            took, reply = ask("/v1/tools/ledger_agent/call", {"args": {"agent": agent}})
            route_took, routed = ask(f"/v1/agents/{agent}", None)
            expect(f"the tool's agent {agent}", reply["output"], routed)
            own.append(took)
            plain.append(route_took)
            took, reply = ask(f"/v1/tools/{'_'.join(tool)}/call", {"args": args})
            expect("a registered tool", reply, {"success": True, "output": args})
            relayed.append(took)
            hooked.append(exchange(hook, "/v1/hook", {"args": args}, {})[0])

    def added(with_registry: list[float], without: list[float]) -> str:
        return f"{median(a - b for a, b in zip(with_registry[WARM_UP:], without[WARM_UP:], strict=True)):.2f}"

    return {
        "`ledger_agent`, whole request: p50 / p99 ms": spread(own),
        f"What that adds to its route: p50 ms (target under {CALL_TARGET_MS})": added(own, plain),
        "A registered tool, whole request: p50 / p99 ms": spread(relayed),
        "What that adds to its callback, a second HTTP hop included: p50 ms": added(relayed, hooked),
    }


def measure(ledger: Ledger, truth: Truth, options: argparse.Namespace) -> Figures:
    headers = {"Authorization": f"Bearer {ledger.run('keys', 'create', '--scope', 'admin').output.strip()}"}
    tools = catalogue(options.tools)
    sample = Random(options.seed).choices(tools, k=options.repeats + WARM_UP)
    with running_model(stand_in := StandIn()) as server:
        use_model(ledger, server.url, ["model"], f'tools = {{ callback_hosts = ["{server.url}"] }}\n')
        with ledger.serving() as client, closing(HTTPConnection(client.url.removeprefix("http://"))) as connection:

            def ask(path: str, body: object) -> tuple[float, Any]:
                return exchange(connection, path, body, headers)

            register(ask, tools[:FEW], f"{server.url}/hook")
            small = first_prompt(ask, stand_in)
            register(ask, tools[FEW:], f"{server.url}/hook")
            large = first_prompt(ask, stand_in)
            expect("the size of the first prompt", large, small)
            figures = {f"First prompt with {FEW} / {len(tools):,} tools: bytes": f"{small:,} / {large:,}"}
            return figures | searches(ask, sample) | calls(ask, sample, len(truth.agents()), server.server_port)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.tools", description=__doc__)
    parser.add_argument("--tools", type=int, default=5000, help="to register")
    parser.add_argument("--repeats", type=int, default=500, help="of each timed request")
    on_each_database(parser, "Tools, with {tools:,} registered", measure)


if __name__ == "__main__":
    main()
