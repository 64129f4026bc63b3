"""Time and weigh every page on a generated chain, and print Markdown tables with the targets."""

import argparse
import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory
from urllib.parse import quote

from bench.chain import Truth
from bench.harness.http import Client
from bench.harness.ledger import new_ledger
from bench.harness.node import chain_size, served_chain
from bench.harness.postgres import Postgres, postgres
from bench.harness.report import Report, progress, setting

SAMPLES = 15
MAX_MILLISECONDS, MAX_KILOBYTES = 50, 200
VIEWS = ("lines", "agents", "workflows", "kinds", "apart", "holdings", "closed")


def pages(truth: Truth, client: Client, seed: int) -> Iterator[tuple[str, Sequence[str]]]:
    """Each page with addresses that differ, so that no kept ranking answers for it."""
    random = Random(seed)
    lines = Counter(movement.recipient for movement in truth.movements)
    earners = Counter(movement.recipient for movement in truth.movements if movement.kind == "license_share")
    sold = Counter(movement.agent_id for movement in truth.movements if movement.kind == "license_share")
    busiest = max(earners, key=lines.__getitem__)
    wallets = random.sample(sorted(earners), min(SAMPLES, len(earners)))
    days = sorted({datetime.fromtimestamp(movement.time, UTC).date() for movement in truth.movements})
    months = sorted({f"{day:%Y-%m}" for day in days})
    # Nearly all time, ending on another day each.
    spans = [f"{days[0]}..{day}" for day in days[-SAMPLES:]]
    agent_ids = random.choices(list(truth.agents()), k=SAMPLES)
    agents = [client.ask(f"/v1/agents/{each}") for each in agent_ids]
    workflow_ids = random.choices([each.workflow_id for each in truth.movements if each.workflow_id], k=SAMPLES)
    lease_ids = random.choices([each.lease_id for each in truth.movements if each.lease_id], k=SAMPLES)
    mints = [client.ask(f"/v1/workflows/{each}")["mint"] for each in workflow_ids]
    choices = ["&".join(f"agent={each}" for each in agent_ids[:size]) for size in range(1, SAMPLES + 1)]
    words = [quote(agent["description"] or "summarise a report") for agent in agents]

    yield "Overview", [f"/?period={span}" for span in spans]
    yield "Overview of a month", [f"/?period={month}" for month in months[-SAMPLES:]]
    yield "Creators", [f"/wallets?period={days[1]}..{day}" for day in days[-SAMPLES:]]
    yield "Agents", [f"/market/agents?page={page}" for page in range(1, SAMPLES + 1)]
    yield "Agent", [f"/market/agents/{each}" for each in agent_ids]
    yield "Agent, of those most licensed", [f"/market/agents/{each}" for each, _ in sold.most_common(SAMPLES)][::-1]
    yield "Workflows", [f"/market/workflows?page={page}" for page in range(1, SAMPLES + 1)]
    yield "Workflow", [f"/market/workflows/{each}" for each in workflow_ids]
    yield "Lease", [f"/market/leases/{each}" for each in lease_ids]
    yield "Transaction", [f"/tx/{mint['tx']}?block={mint['block']}" for mint in mints]
    yield "Search by words", [f"/search?all=1&q={text}" for text in words]
    yield "Search by address", [f"/search?q={agent['creator']}" for agent in agents]
    yield "Search by transaction", [f"/tx/{mint['tx']}" for mint in mints]
    yield "Price", [f"/build?{chosen}&q={text}" for chosen, text in zip(choices, words, strict=True)]
    yield "Review", [f"/build/review?{chosen}&title=A&force=true&payer={busiest}" for chosen in choices]
    yield "Verify", ["/verify"] * SAMPLES
    yield "Statement of a month", [f"/wallets/{each}?period={random.choice(months)}" for each in wallets]
    for view in VIEWS:
        yield f"Statement, {view}", [f"/wallets/{each}?view={view}" for each in wallets]
    for view in ("lines", "agents", "workflows", "apart"):
        name = f"Statement, {view}, of the busiest creator ({lines[busiest]:,} receipts)"
        yield name, [f"/wallets/{busiest}?view={view}&period={span}" for span in spans]


def measure(report: Report, truth: Truth, client: Client, seed: int, database: str) -> None:
    assets = set(re.findall(r'"(/static/[^"]+)"', client.fetch("/verify").decode()))
    shared = sum(len(client.fetch(path)) for path in assets)
    client.fetch("/agents/search?q=audit")  # waits for the search index, which a new server builds in the background
    for name, paths in pages(truth, client, seed):
        _load(client, paths[0])  # to compile its queries
        times, sizes = zip(*(_load(client, path) for path in paths[1:] or paths), strict=True)
        kilobytes = (max(sizes) + shared) / 1000
        holds = median(times) < MAX_MILLISECONDS and kilobytes < MAX_KILOBYTES
        cells = {"Median ms": median(times), "Slowest ms": max(times), "KB": kilobytes}
        report.row("Pages", {"Page": name, "Database": database, **cells, "Holds": "yes" if holds else "**no**"})


def _load(client: Client, path: str) -> tuple[float, int]:
    started = time.perf_counter()
    status, body = client.send(path)
    milliseconds = (time.perf_counter() - started) * 1e3
    return milliseconds, len(body if status in (200, 303) else client.fetch(path))


def _on(report: Report, options: argparse.Namespace, servers: dict[str, Postgres | None]) -> None:
    with (
        TemporaryDirectory(prefix="bench-") as scratch,
        served_chain(options.seed, options.logs, Path(scratch)) as chain,
    ):
        for database, server in servers.items():
            with new_ledger(chain.url, chain.truth.deployment(), server) as ledger:
                progress(f"Syncing {options.logs:,} logs and their cards into {database}.")
                ledger.fetch_cards()
                with ledger.serving() as client:
                    measure(report, chain.truth, client, options.seed, database)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.pages", description=__doc__)
    parser.add_argument("--logs", type=chain_size, default=1_000_000, help="the size of the chain")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--databases", nargs="+", choices=("sqlite", "postgresql"), default=["sqlite"])
    options, report = parser.parse_args(), Report()
    with ExitStack() as stack:
        server = stack.enter_context(postgres()) if "postgresql" in options.databases else None
        print(setting(options.seed, server), end="\n\n", flush=True)
        _on(report, options, {name: server if name == "postgresql" else None for name in options.databases})
    print(report.markdown())
    print(
        f"{options.logs:,} logs. Targets: a median under {MAX_MILLISECONDS} ms, and under {MAX_KILOBYTES} KB", end=" "
    )
    print("with the stylesheet, script and icon, uncompressed.")


if __name__ == "__main__":
    main()
