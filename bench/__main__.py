"""Time the ledger on generated chains, on both databases, and print Markdown tables with the targets."""

import argparse
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.harness.backfill import time_backfill
from bench.harness.errors import BenchError
from bench.harness.ledger import new_ledger
from bench.harness.node import FAST, ROOT, chain_size, served_chain
from bench.harness.postgres import Postgres, postgres
from bench.harness.report import Report, progress, setting
from bench.parts import contention, reading, syncing, upkeep
from bench.parts.site import Site

# In the order in which they run on each synced ledger.
SITE_PARTS = {
    "backfill": syncing.backfill,
    "rebuild": upkeep.rebuild,  # before there are cards, since the backfill that it is compared with has none
    "startup": reading.startup,
    "cards": syncing.cards,
    "latency": reading.latency,
    "audit": upkeep.audit,
    "report": upkeep.creators,
    "close": upkeep.close,
    "contention": contention.contention,
}
# Modules of this package that are benchmarks of their own and print their own tables.
PROGRAMS = ("registry", "statements", "pages", "runtime", "tools")
PARTS = (*SITE_PARTS, "busy", *PROGRAMS)
DATABASES = {"sqlite": "SQLite", "postgresql": "PostgreSQL"}


def sites(options: argparse.Namespace, server: Postgres | None) -> Iterator[Site]:
    for size in sorted(options.logs):
        progress(f"Loading a chain of {size:,} logs, or generating it the first time.")
        with TemporaryDirectory(prefix="bench-") as scratch, served_chain(options.seed, size, Path(scratch)) as chain:
            for database in options.databases:
                its_server = server if database == "postgresql" else None
                with new_ledger(chain.url, chain.truth.deployment(), its_server) as ledger:
                    backfill = time_backfill(chain, FAST, lambda: ledger.run("sync"))
                    name = DATABASES[database]
                    yield Site(options.seed, size, chain, name, its_server, ledger, backfill, options.repeats)


@contextmanager
def noting_failure(failures: list[str], what: str) -> Iterator[None]:
    """One failed part costs none of the others' figures."""
    try:
        yield
    except (BenchError, subprocess.CalledProcessError) as error:
        failures.append(f"Failed: {what}. {error}")
        progress(failures[-1])


def measure(options: argparse.Namespace) -> list[str]:
    """Returns the failures. A missed target is a figure, not a failure."""
    report, failures = Report(), []
    chosen = {*options.only, "cards"} if "latency" in options.only else set(options.only)
    with ExitStack() as stack, noting_failure(failures, "the set-up"):
        server = stack.enter_context(postgres()) if "postgresql" in options.databases else None
        print(setting(options.seed, server), end="\n\n", flush=True)
        for site in stack.enter_context(closing(sites(options, server))) if chosen & SITE_PARTS.keys() else ():
            for name, part in SITE_PARTS.items():
                if name in chosen:
                    with noting_failure(failures, f"{name} at {site.case}"):
                        part(report, site)
            chosen.discard("startup")  # the same everywhere
    if "busy" in chosen:
        with noting_failure(failures, "busy"):
            syncing.busy(report)
    print(report.markdown(), flush=True)
    passed_on = ["--seed", str(options.seed), "--databases", *options.databases]
    for program in PROGRAMS:
        if program in chosen and find_spec(f"bench.{program}"):
            with noting_failure(failures, program):
                subprocess.run([sys.executable, "-m", f"bench.{program}", *passed_on], cwd=ROOT, check=True)
    return failures


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument(
        "--logs", type=chain_size, nargs="+", default=[100_000, 1_000_000], help="the sizes of the chains"
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--databases", nargs="+", choices=DATABASES, default=list(DATABASES))
    parser.add_argument(
        "--repeats", type=int, choices=range(1, 21), default=5, metavar="N", help="of each quick command"
    )
    if failures := measure(parser.parse_args()):
        sys.exit("\n".join(failures))


if __name__ == "__main__":
    main()
