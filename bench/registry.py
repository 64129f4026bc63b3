"""Time lookups, lists and search over HTTP as the number of agents grows, and check the answers."""

import argparse
import json
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from http.client import HTTPConnection
from pathlib import Path
from random import Random
from statistics import quantiles
from tempfile import TemporaryDirectory
from urllib.parse import quote

from bench.chain.cards import AUDIENCES, SKILLS, SUBJECTS
from bench.chain.state import Agent
from bench.harness.errors import expect
from bench.harness.http import Client, load
from bench.harness.ledger import Ledger, new_ledger
from bench.harness.node import ServedChain, served_chain
from bench.harness.postgres import postgres
from bench.harness.report import progress

LOGS_PER_AGENT = 8
# A server loads the model in the background, and searches by words until it has.
MODEL_LOAD_SECONDS = 15
DATABASES = {"sqlite": "SQLite", "postgresql": "PostgreSQL"}
Figures = dict[str, str]


def latency(paths: Iterable[str], ask: Callable[[str], object]) -> str:
    took = []
    for path in paths:
        started = time.perf_counter()
        ask(path)
        took.append((time.perf_counter() - started) * 1000)
    cuts = quantiles(took, n=100, method="inclusive")
    return f"{cuts[49]:.2f} / {cuts[98]:.2f}"


def lookups(client: Client, agents: dict[int, Agent], dice: Random) -> Figures:
    paths = {f"/agent/{agent.card.wallet}": (number, str(agent.price)) for number, agent in agents.items()}
    shuffled = dice.sample(list(paths), len(paths))
    figures = {"Lookup, first time: p50 / p99 ms": latency(shuffled[:2000], client.fetch)}
    for path in shuffled[1000:3000]:
        card = client.ask(path)
        expect(path, (card["agentId"], card["licensePrice"]), paths[path])
    unknown = [f"/agent/0x{dice.randbytes(20).hex()}" for _ in range(2000)]
    figures["Lookup, miss: p50 / p99 ms"] = latency(unknown, lambda path: expect(path, client.send(path)[0], 404))
    # The first run starts with most cards not yet in the server's cache.
    for name in ("from cold", "again"):
        result = load(client, shuffled[::-1], 8)
        figures[f"Lookup, 32 connections, {name}: a second"] = f"{result.per_second:,.0f}"
        figures[f"Lookup, 32 connections, {name}: p50 / p99 ms"] = f"{result.p50_ms:.2f} / {result.p99_ms:.2f}"
    return figures


def searches(client: Client, agents: dict[int, Agent], dice: Random) -> Figures:
    """The model's cards share a small vocabulary, so each word is in thousands of them: a hard case for ranking."""

    def misspelt(word: str) -> str:
        place = dice.randrange(1, len(word) - 1)
        return word[:place] + word[place + 1 :]

    for number in dice.sample(list(agents), 50):
        name = agents[number].card.name
        hits = client.ask(f"/agents/search?q={quote(f'{name} {number}')}")["agents"]
        expect(f"a search for agent {number}", number in [hit["agentId"] for hit in hits], True)
    kinds = {
        "keywords": lambda: f"{dice.choice(SKILLS)} {dice.choice(SUBJECTS)}",
        "misspelt": lambda: f"{misspelt(dice.choice(SKILLS))} {misspelt(dice.choice(AUDIENCES))}",
        "a sentence": lambda: f"something to help {dice.choice(AUDIENCES)} go through {dice.choice(SUBJECTS)} quickly",
    }
    return {
        f"Search, {kind}: p50 / p99 ms": latency(
            (f"/agents/search?q={quote(make())}" for _ in range(400)), client.fetch
        )
        for kind, make in kinds.items()
    }


def lists(client: Client, agents: dict[int, Agent]) -> Figures:
    pages = [f"/agents?limit=50&sort={sort}" for sort in ("name", "newest", "price-low", "price-high")]
    figures = {"A page of 50: p50 / p99 ms": latency(pages * 10, client.fetch)}
    connection, started = HTTPConnection(client.url.removeprefix("http://")), time.perf_counter()
    connection.request("GET", "/agents")
    reply = connection.getresponse()
    first_byte, body = time.perf_counter() - started, reply.read()
    figures["All agents: first byte ms / last byte s"] = (
        f"{first_byte * 1000:.0f} / {time.perf_counter() - started:.1f}"
    )
    connection.close()
    expect("/agents", sorted(card["agentId"] for card in json.loads(body)["agents"]), sorted(agents))
    return figures


def embed_all(ledger: Ledger) -> None:
    import threading

    from ledger.config import load_config
    from ledger.registry.search.engine import Search
    from ledger.store.database import Database

    config = load_config(ledger.config_file)
    database = Database(config.database_url)
    Search(config, database).embed_new_cards(float("inf"), threading.Event())
    database.close()


def measure(chain: ServedChain, ledger: Ledger, is_semantic: bool) -> Figures:
    agents = {number: agent for number, agent in chain.truth.agents().items() if agent.card.resolves}
    ledger.run("sync")
    seconds, fetched = ledger.fetch_cards().seconds, chain.traffic().card_requests
    figures = {"Agents that resolve": f"{len(agents):,}", "Fetch and judge all cards: s": f"{seconds:.1f}"}
    figures["Build the text index: s"] = f"{ledger.run('search', 'audit', '--words-only').seconds:.1f}"
    if is_semantic:
        embed_all(ledger)
    with ledger.serving() as client:
        figures |= searches(client, agents, Random(1)) | lookups(client, agents, Random(2)) | lists(client, agents)
    if is_semantic:
        ledger.search_by_meaning(True)
        with ledger.serving() as client:
            time.sleep(MODEL_LOAD_SECONDS)
            figures |= {f"By meaning too. {row}": cell for row, cell in searches(client, agents, Random(1)).items()}
    expect("the count of requests for cards", chain.traffic().card_requests, fetched)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.registry", description=__doc__)
    parser.add_argument("--agents", type=int, nargs="+", default=[10_000, 100_000], help="about how many")
    parser.add_argument("--databases", nargs="+", choices=DATABASES, default=list(DATABASES))
    parser.add_argument("--semantic", action="store_true", help="also time search by meaning, after a long wait")
    parser.add_argument("--seed", type=int, default=1)
    options, columns = parser.parse_args(), {}
    with ExitStack() as stack:
        server = stack.enter_context(postgres()) if "postgresql" in options.databases else None
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="bench-")))
        for size in sorted(options.agents):
            with served_chain(options.seed, size * LOGS_PER_AGENT, scratch, "many-agents") as chain:
                for database in options.databases:
                    progress(f"The registry, with about {size:,} agents on {DATABASES[database]}.")
                    with new_ledger(
                        chain.url, chain.truth.deployment(), server if database != "sqlite" else None
                    ) as ledger:
                        figures = measure(chain, ledger, options.semantic)
                    columns[f"{DATABASES[database]}, {size:,}"] = figures
                    progress(str(figures))
    print(f"| Registry | {' | '.join(columns)} |\n| --- |{' ---: |' * len(columns)}")
    for row in next(iter(columns.values())):
        print(f"| {row} | {' | '.join(column[row] for column in columns.values())} |")


if __name__ == "__main__":
    main()
