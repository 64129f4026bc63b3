"""Seeded random trees of calls, with failures, cancellations and crashes. The scripted model keeps its own accounts."""

import asyncio
import json
import signal
import subprocess
import sys
from collections import Counter
from contextlib import closing, contextmanager, suppress
from fractions import Fraction
from itertools import count
from math import ceil
from random import Random

from ledger.demo.model import Raw, Say
from ledger.models.errors import Unavailable
from ledger.models.runs import RunRequest
from ledger.models.values import checksum
from ledger.runtime.execution import Caller
from ledger.runtime.runs import run_wallet
from ledger.runtime.service import Runtime
from ledger.settlement.runs.booking import recover
from ledger.settlement.runs.keys import authenticate
from ledger.store.database import Database
from tests.registry.world import ALICE, BOB, MALLORY, wait_until
from tests.runtime.stage import calling, delegation, used_by

CAST = {"A": (ALICE, 0), "B": (ALICE, 1), "C": (BOB, 7), "D": (BOB, 100), "E": (MALLORY, 33)}
SEEDS = 25
FATES = ("whole", "cancelled", "crash", "lost commit", "unconfirmed commit")


class FailingDatabase(Database):
    """Its write number `at` fails. After a crash so does every later one, as if the process were gone."""

    fate, at, writes = "whole", 0, 0

    @contextmanager
    def write(self, **options):
        self.writes += 1
        is_now = self.writes == self.at
        with super().write(**options) as connection:
            yield connection
            if (self.fate == "crash" and self.writes >= self.at) or (self.fate == "lost commit" and is_now):
                raise Unavailable("The disk is gone.")
        if self.fate == "unconfirmed commit" and is_now:
            raise Unavailable("The connection broke.")


class Referee:
    """Plays every agent. A prompt is a seed, from which the agent's behaviour follows."""

    def __init__(self, wallets):
        self.wallets, self.answered, self.on_call = wallets, {}, lambda: None

    def __call__(self, asked):
        self.on_call()
        dice = Random(f"{asked.prompt} {len(asked.results)}")
        if (roll := dice.random()) < 0.1:
            return Raw({}, dice.choice([400, 503]))
        if roll < 0.14:
            raise ConnectionError
        usage = dice.randint(1, 1500), dice.randint(1, min(3000, asked.body["max_completion_tokens"]))
        self.answered[asked.headers["idempotency-key"]] = usage, asked.agent
        has_work = asked.agent and not asked.results
        calls = [self.tool_call(dice) for _ in range(dice.choice([0, 1, 2, 2]) if has_work else 0)]
        return Say("Done.", calls, usage)

    def tool_call(self, dice):
        def task(name):
            wallet = dice.choice(self.wallets)
            return {"op": "task", "saveAs": name, "agentWallet": wallet, "prompt": str(dice.random())}

        branches = [{"steps": [task(name)]} for name in "ab"]
        fanout = {"op": "fanout", "saveAs": "c", "branches": branches, "gather": dice.choice(["all", "first"])}
        return dice.choice(
            [
                delegation(dice.choice(self.wallets), str(dice.random())),
                delegation(dice.choice(self.wallets), str(dice.random()), budget={"maxTokens": 9000}),
                ("models_call", {"model": "finch", "prompt": str(dice.random())}),
                ("swarm_propose", {"yaml": {"steps": [fanout]}}),
            ]
        )

    def price(self, charge, owed, above=None):
        """Add what a charge and those below it should cost to `owed`. Returns what providers charged."""
        if charge["kind"] == "agent":
            base = sum(self.price(each, owed, charge["name"]) for each in charge["children"])
            creator, percent = CAST[charge["name"]]
            owed[checksum(creator)] += ceil(Fraction(base * percent, 100))
        elif charge["metering"] == "reported":
            # Taken out, so that a second charge for the call would find nothing.
            (given, made), speaker = self.answered.pop(charge["id"])
            assert speaker in (above, "")
            base = ceil(given * Fraction("0.4")) + ceil(made * Fraction("1.6"))
            owed["providers"] += base
        else:
            assert charge["metering"] == "unanswered" or charge["id"] not in self.answered
            self.answered.pop(charge["id"], None)
            base = 0
        owed["platform"] += ceil(Fraction(base, 100))
        return base


async def play(stage, referee, seed, fate):
    dice, calls, loop = Random(seed), count(), asyncio.get_running_loop()
    with closing(FailingDatabase(stage.world.config.database_url)) as database:
        async with Runtime(stage.world.config, database) as runtime:
            database.fate, database.at, last_call = fate, database.writes + dice.randint(1, 6), dice.randrange(4)
            caller, request = Caller(authenticate(database, stage.key, "run")), RunRequest(message=str(seed))
            once = dice.choice([None, str(seed)])
            run = asyncio.create_task(
                run_wallet(runtime, caller, runtime.cards.agent, dice.choice(referee.wallets), request, once)
            )
            referee.on_call = lambda: (
                fate == "cancelled" and next(calls) == last_call and loop.call_soon_threadsafe(run.cancel)
            )
            with suppress(Unavailable, asyncio.CancelledError):
                await run
            with suppress(Unavailable):
                await runtime.recorder.write(lambda connection: None)
            with suppress(Unavailable):
                await runtime.sweep()
    recover(stage.database)


def test_the_payer_owes_exactly_what_providers_platform_and_creators_are_owed(stored):
    referee = Referee([stored.agent(name, creator=creator, fee=fee) for name, (creator, fee) in CAST.items()])
    stored.scripts = dict.fromkeys([*CAST, ""], referee)
    stored.key = stored.new_key(limit=10**12)
    for seed in range(SEEDS):
        asyncio.run(play(stored, referee, seed, FATES[seed % len(FATES)]))

    everything, statuses = Counter(), Counter()
    for summary in stored.get("/v1/runs?limit=1000").json()["items"]:
        run, owed = stored.get(f"/v1/runs/{summary['id']}").json(), Counter()
        for charge in run["charges"]:
            referee.price(charge, owed)
        assert figures(run) == +owed and int(run["total"]) == int(summary["total"]) == owed.total()
        everything += owed
        statuses[run["status"]] += 1

    assert referee.answered == {}, "every call that was answered is on a receipt"
    assert statuses.keys() >= {"completed", "error", "aborted", "crashed"} and "running" not in statuses
    assert figures(stored.bill()) == everything
    assert used_by(stored, stored.key) == int(stored.bill()["total"]) == everything.total()
    for creator in (ALICE, BOB, MALLORY):
        assert int(stored.get(f"/v1/statements/{creator}").json()["accrued"]) == everything[checksum(creator)]


def figures(costs):
    named = {"providers": costs["providers"], "platform": costs["platform"], **costs["creators"]}
    return +Counter({name: int(amount) for name, amount in named.items()})


def test_a_process_that_is_killed_is_charged_once_for_what_it_had_done(stored):
    slow = stored.agent("Slow", stored.hang)
    middle = stored.agent("Middle", calling(delegation(slow), usage=(1234, 567)), creator=BOB, fee=10)
    top = stored.agent("Top", calling(delegation(middle), usage=(10_000, 2000)), fee=5)
    arguments = "run", top, "Hello.", "--offline", "--json", "--idempotency-key", "1"

    with subprocess.Popen([sys.executable, "-m", "ledger", *arguments, "--config", stored.world.path]) as process:
        try:
            wait_until(lambda: len(stored.asked) == 3, 120)
            assert stored.run("keys", "bill", "local", "--json").json()["running"] == 1
        finally:
            process.send_signal(signal.SIGKILL)

    again = stored.run(*arguments)
    assert again.status == 2 and "stopped during this run" in again.err
    assert json.loads(again.out)["receipt"]["finalAmountWei"] == "9363" and len(stored.asked) == 3
    assert used_by(stored, "local") == 9363


def test_a_runner_takes_back_the_lock_that_postgresql_dropped(make_stage, postgres, monkeypatch):
    monkeypatch.setattr("ledger.runtime.service.SWEEP_SECONDS", 0.02)
    with postgres.database("migrated") as url:
        stage = make_stage(url)
        wallet = stage.agent("Solo", lambda asked: recover(stage.database) or Say("Still here."))

        def holders(asked="pid"):
            here = "database = (SELECT oid FROM pg_database WHERE datname = current_database())"
            with stage.database.read() as connection:
                found = connection.exec_driver_sql(
                    f"SELECT {asked} FROM pg_locks WHERE locktype = 'advisory' AND {here}"
                )
                return set(found.scalars())

        assert stage.runtime.runner == 0
        first = holders()
        holders("pg_terminate_backend(pid)")
        wait_until(lambda: holders() - first)

        assert stage.get(f"/v1/runs/{stage.chat(wallet)['runId']}").json()["status"] == "completed"
        stage.stack.close()
