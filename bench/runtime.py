"""Time delegation over HTTP with a scripted model that answers at once, and check every charge."""

import argparse
import json
import time
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from threading import Barrier
from typing import Any

from bench.chain.cards import MODELS
from bench.chain.state import Agent
from bench.chain.truth import Truth
from bench.harness.errors import BenchError, expect
from bench.harness.ledger import Ledger, new_ledger
from bench.harness.node import served_chain
from bench.harness.postgres import postgres
from bench.harness.report import progress
from bench.registry import DATABASES, Figures
from ledger.demo.model import Asked, Say, running_model

HOPS = 3
HOP_TARGET_MS = 5
USAGE, CALL_COST = (1234, 567), 494 + 908
PRICES = {"input_usd_per_1m": "0.40", "output_usd_per_1m": "1.60"}


class Relay:
    """The model. A prompt lists wallets, and each agent hands the rest of the list to the first."""

    def __init__(self) -> None:
        self.asked: list[Asked] = []
        # Holds each run at its last agent until all are there, so that they are in fact under way together.
        self.meeting: Barrier | None = None

    def __call__(self, asked: Asked) -> Say:
        self.asked.append(asked)
        wallet, _, rest = asked.prompt.partition(" ")
        if rest and not asked.results:
            return Say(calls=[("swarm_delegate", {"agentWallet": wallet, "prompt": rest})], usage=USAGE)
        if self.meeting and not rest:
            self.meeting.wait()
        return Say("Done.", usage=USAGE)


def exchange(connection: HTTPConnection, path: str, body: object, headers: dict[str, str]) -> tuple[float, Any]:
    """Milliseconds, and the reply."""
    content, started = body and json.dumps(body).encode(), time.perf_counter()
    connection.request("POST" if body else "GET", path, content, {"Content-Type": "application/json", **headers})
    reply = connection.getresponse()
    answer, took = reply.read(), (time.perf_counter() - started) * 1000
    if reply.status != 200:
        raise BenchError(f"{path} answered {reply.status}: {answer[:300]!r}")
    return took, json.loads(answer)


class Customer:
    """Works out for itself what each run should cost, at the default creator's fee of 1%."""

    def __init__(self, url: str, key: str) -> None:
        self._host, self._headers = url.removeprefix("http://"), {"Authorization": f"Bearer {key}"}
        self._costs: list[Counter[str]] = []

    def connect(self) -> HTTPConnection:
        return HTTPConnection(self._host, timeout=300)

    def run(self, connection: HTTPConnection, agents: list[Agent], once: str | None = None) -> float:
        first, *others = (agent.card.wallet for agent in agents)
        headers = self._headers | ({"Idempotency-Key": once} if once else {})
        took, reply = exchange(connection, f"/agent/{first}/chat", {"message": " ".join([*others, "end"])}, headers)
        calls = 2 * len(agents) - 1
        cost = Counter(providers=calls * CALL_COST, platform=calls * -(-CALL_COST // 100))
        for depth, agent in enumerate(agents):
            fee = -(-(calls - 2 * depth) * CALL_COST // 100)
            cost.update({"platform": fee, agent.creator.lower(): fee})
        expect("a run", (reply["error"], reply["receipt"]["finalAmountWei"]), (None, str(cost.total())))
        self._costs.append(cost)
        return took

    def check_the_books(self) -> None:
        owed = sum(self._costs, Counter())
        with closing(self.connect()) as connection:
            _, bill = exchange(connection, "/v1/bill", None, self._headers)
            expect("the bill", (bill["runs"], int(bill["total"])), (len(self._costs), owed.total()))
            for creator in owed.keys() - {"providers", "platform"}:
                _, statement = exchange(connection, f"/v1/statements/{creator}", None, self._headers)
                expect(f"the statement of {creator}", int(statement["accrued"]), owed[creator])


def hops(customer: Customer, agents: list[Agent], relay: Relay, model_port: int, repeats: int) -> Figures:
    """A hop adds two model calls: the child's, and the parent's after it."""
    with closing(customer.connect()) as connection:
        pairs = [
            (customer.run(connection, agents[:1]), customer.run(connection, agents[: HOPS + 1]))
            for _ in range(repeats + 20)
        ][20:]
    with closing(HTTPConnection("127.0.0.1", model_port)) as connection:
        model_ms = median(exchange(connection, each.path, each.body, {})[0] for each in relay.asked[-200:])
    alone = median(short for short, _ in pairs)
    cuts = quantiles(((long - alone) / HOPS for _, long in pairs), n=100, method="inclusive")
    return {
        "A run of one model call: p50 ms": f"{alone:.2f}",
        "A hop, with its two model calls: p50 / p99 ms": f"{cuts[49]:.2f} / {cuts[98]:.2f}",
        "The same model call, made directly: p50 ms": f"{model_ms:.2f}",
        f"A hop, less the model's time: p50 ms (target under {HOP_TARGET_MS})": f"{cuts[49] - 2 * model_ms:.2f}",
    }


def crowd(customer: Customer, agents: list[Agent], relay: Relay, runs: int) -> Figures:
    def run(number: int) -> float:
        with closing(customer.connect()) as connection:
            return customer.run(connection, [agents[(number + each) % len(agents)] for each in range(2)], str(number))

    relay.meeting, calls, started = Barrier(runs, timeout=120), len(relay.asked), time.perf_counter()
    with ThreadPoolExecutor(runs) as pool:
        list(pool.map(run, range(runs)))
    seconds = time.perf_counter() - started
    expect("the count of model calls", len(relay.asked) - calls, 3 * runs)
    return {f"{runs} runs at once, one hop each, no error and no lost charge: s": f"{seconds:.2f}"}


def use_model(ledger: Ledger, url: str, models: Iterable[str], more_settings: str = "") -> None:
    (ledger.folder / "models.json").write_text(json.dumps([{"id": name, **PRICES} for name in models]))
    settings = f'inference_url = "{url}"\nmodels_file = "models.json"\n{more_settings}'
    ledger.config_file.write_text(settings + ledger.config_file.read_text())


def measure(ledger: Ledger, truth: Truth, options: argparse.Namespace) -> Figures:
    agents = [agent for agent in truth.agents().values() if agent.card.resolves]
    key = ledger.run("keys", "create", "--scope", "run", "--limit", 10_000).output.strip()
    with running_model(relay := Relay()) as model:
        use_model(ledger, model.url, MODELS)
        with ledger.serving() as client:
            customer = Customer(client.url, key)
            figures = hops(customer, agents, relay, model.server_port, options.repeats)
            figures |= crowd(customer, agents, relay, options.runs)
            customer.check_the_books()
    return figures


def on_each_database(
    parser: argparse.ArgumentParser, title: str, measure: Callable[[Ledger, Truth, argparse.Namespace], Figures]
) -> None:
    """Print one column of figures for each. `title` may name options in braces."""
    parser.add_argument("--databases", nargs="+", choices=DATABASES, default=list(DATABASES))
    parser.add_argument("--seed", type=int, default=1)
    options, columns = parser.parse_args(), {}
    title = title.format_map(vars(options))
    with ExitStack() as stack:
        server = stack.enter_context(postgres()) if "postgresql" in options.databases else None
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="bench-")))
        chain = stack.enter_context(served_chain(options.seed, 2000, scratch, "many-agents"))
        for database in options.databases:
            progress(f"{title}, on {DATABASES[database]}.")
            with new_ledger(chain.url, chain.truth.deployment(), server if database != "sqlite" else None) as ledger:
                ledger.fetch_cards()
                columns[DATABASES[database]] = measure(ledger, chain.truth, options)
    print(f"| {title} | {' | '.join(columns)} |\n| --- |{' ---: |' * len(columns)}")
    for row in next(iter(columns.values())):
        print(f"| {row} | {' | '.join(column[row] for column in columns.values())} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.runtime", description=__doc__)
    parser.add_argument("--runs", type=int, default=200, help="at once")
    parser.add_argument("--repeats", type=int, default=200, help="of the timed chain of hops")
    on_each_database(parser, "Runtime, with a scripted model", measure)


if __name__ == "__main__":
    main()
