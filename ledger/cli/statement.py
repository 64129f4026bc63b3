"""`statement` and `report`: what was received and paid in a period."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from ledger.cli.options import (
    ConfigOption,
    DeploymentOption,
    JsonOption,
    OfflineOption,
    PeriodOption,
    TimezoneOption,
)

if TYPE_CHECKING:
    from ledger.books.periods import Period, Step
    from ledger.store.books import Books

_AGENTS_SHOWN = 20
_VIEWS = ("agent", "workflow", "day", "month", "year", "line")
_FORMAT_OF_SUFFIX = {"txt": "table", "bean": "beancount", "journal": "hledger"}

OutputOption = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write here. Its ending can name the format.")
]


def statement(
    wallet: Annotated[str, typer.Argument(metavar="WALLET")],
    period: PeriodOption = None,
    timezone: TimezoneOption = None,
    by: Annotated[str | None, typer.Option(metavar="WHAT", help=f"List it all by {', '.join(_VIEWS)}.")] = None,
    format: Annotated[
        str | None,
        typer.Option(metavar="F", help="table, json, csv, xlsx, pdf, beancount, hledger, koinly, quickbooks or xero."),
    ] = None,
    output: OutputOption = None,
    allow_testnet: Annotated[
        bool, typer.Option("--allow-testnet", help="Export test money to koinly, quickbooks or xero.")
    ] = False,
    json: JsonOption = False,
    offline: OfflineOption = False,
    deployment: DeploymentOption = None,
    config: ConfigOption = None,
) -> None:
    """Show or export what a wallet earned, received and paid.

    Example: manowar-ledger statement 0xWALLET --period 2026-03 --output march.pdf
    """
    from ledger.books.periods import parse_period
    from ledger.cli.output import print_json
    from ledger.cli.session import reading
    from ledger.models.errors import BadInput
    from ledger.models.values import parse_address, quoted
    from ledger.settlement.statements import build_statement

    _warn_if_mistyped(wallet)
    wallet, asked, layout = parse_address(wallet), parse_period(period, timezone), _layout(format, output, json)
    view = by and by.strip().lower().removesuffix("s")
    if view and view not in _VIEWS:
        raise BadInput(f"A statement cannot be listed by {quoted(by)}. Choose from {', '.join(_VIEWS)}.")
    if view and (layout != "table" or (json and view == "line")):
        raise BadInput("--by chooses a table. The formats json, csv and xlsx hold every line with its agent and time.")
    with reading(config, deployment, offline) as books:
        if layout != "table":
            from ledger.cli.figures import save
            from ledger.settlement.exports import export_statement

            export = export_statement(books, wallet, asked, layout, allow_testnet=allow_testnet, with_runs=True)
            save(export.content, output, export.notes, is_binary=layout in ("xlsx", "pdf"))
            return
        with _printing_to(output):
            if view == "line":
                _print_lines(books, wallet, asked)
            elif view:
                _print_breakdown(books, wallet, asked, view, json)
            elif json:
                print_json(build_statement(books, wallet, asked, with_runs=True))
            else:
                _print_statement(books, wallet, asked)


def report(
    period: PeriodOption = None,
    timezone: TimezoneOption = None,
    format: Annotated[str | None, typer.Option(metavar="F", help="table, json, csv or xlsx.")] = None,
    output: OutputOption = None,
    json: JsonOption = False,
    offline: OfflineOption = False,
    deployment: DeploymentOption = None,
    config: ConfigOption = None,
) -> None:
    """Show every creator's totals, treasury fees, dust and a trial balance.

    Example: manowar-ledger report --period 2026-Q1
    """
    from ledger.books.periods import parse_period
    from ledger.cli.figures import print_period, save
    from ledger.cli.session import reading
    from ledger.settlement.exports import export_report
    from ledger.settlement.operator import report_operator
    from ledger.settlement.tables import report_remarks, report_tables

    asked, layout = parse_period(period, timezone), _layout(format, output, json)
    with reading(config, deployment, offline) as books:
        if json or layout != "table":
            export = export_report(books, asked, "json" if json else layout)
            save(export.content, output, () if json else export.notes, is_binary=layout == "xlsx")
            return
        found = report_operator(books, asked)
    with _printing_to(output):
        print_period("Report", found, report_tables(found), report_remarks(found))


def _warn_if_mistyped(wallet: str) -> None:
    """One wrong digit gives a complete statement of nothing. Mixed letter case is a checksum that shows it."""
    from ledger.cli.output import warn
    from ledger.models.values import checksum, parse_address

    right, typed = checksum(parse_address(wallet))[2:], wallet.strip()[2:]
    if typed not in (right, right.lower(), right.upper()):
        warn("The letter case of this address is not its checksum, so a digit may be mistyped. Check it.")


def _layout(format: str | None, output: Path | None, json: bool) -> str:
    """`--json` prints the body behind a table, so it counts as one."""
    from ledger.models.errors import BadInput

    if format is not None:
        layout = format.strip().lower()
        if json and layout != "json":
            raise BadInput("Choose either --json or --format.")
        return layout
    if json or output is None or not output.suffix:
        return "table"
    *_, last_but_one, last = output.name.lower().split(".")
    if last == "csv" and last_but_one in ("koinly", "quickbooks", "xero"):
        return last_but_one
    return _FORMAT_OF_SUFFIX.get(last, last)


@contextmanager
def _printing_to(output: Path | None) -> Iterator[None]:
    if output is None:
        yield
        return
    from contextlib import redirect_stdout
    from io import TextIOWrapper

    from ledger.cli.figures import destination

    with destination(output) as file, TextIOWrapper(file, "utf-8") as text, redirect_stdout(text):
        yield


def _print_statement(books: Books, wallet: str, period: Period) -> None:
    from ledger.cli.figures import print_period
    from ledger.settlement.breakdowns import by_agent
    from ledger.settlement.memo import build_memo
    from ledger.settlement.statements import build_statement
    from ledger.settlement.tables import agents_table, memo_tables, remarks, statement_tables

    found = build_statement(books, wallet, period, with_runs=True)
    tables = [
        *statement_tables(found),
        agents_table(by_agent(books, wallet, period, limit=None).items, _AGENTS_SHOWN),
        *memo_tables(build_memo(books, wallet, period), _AGENTS_SHOWN),
    ]
    print_period(f"Statement of {found.wallet}", found, tables, remarks(found))


def _print_breakdown(books: Books, wallet: str, period: Period, view: str, json: bool) -> None:
    from ledger.cli.figures import print_period
    from ledger.cli.output import print_json
    from ledger.models.statements import PeriodAnswer
    from ledger.models.values import checksum
    from ledger.settlement.breakdowns import by_agent, by_workflow
    from ledger.settlement.statements import earnings_over_time
    from ledger.settlement.tables import agents_table, remarks, sums_table, workflows_table

    found: PeriodAnswer
    if view == "agent":
        found = agents = by_agent(books, wallet, period, limit=None)
        table = agents_table(agents.items)
    elif view == "workflow":
        found = workflows = by_workflow(books, wallet, period, limit=None)
        table = workflows_table(workflows.items)
    else:
        found = history = earnings_over_time(books, wallet, period, cast("Step", view))
        table = sums_table(f"By {view}", ((row.period, row) for row in history.items))
    if json:
        print_json(found)
    else:
        print_period(f"Statement of {checksum(wallet)}", found, [table], remarks(found))


def _print_lines(books: Books, wallet: str, period: Period) -> None:
    from ledger.cli.figures import print_period
    from ledger.cli.output import print_table, say
    from ledger.models.values import iso_time, usdc
    from ledger.settlement.lines import explained_chunks
    from ledger.settlement.statements import build_statement
    from ledger.settlement.tables import remarks, statement_tables
    from ledger.store.money import spans_of

    found = build_statement(books, wallet, period, with_runs=True)
    print_period(f"Statement of {found.wallet}", found, statement_tables(found), remarks(found))
    for chunk in explained_chunks(books, wallet, spans_of(books, period)[0], list):
        rows = [
            (
                iso_time(line.time),
                *(usdc(line.amount) if party == wallet else "" for party in (line.recipient, line.sender)),
                explanation,
            )
            for line, explanation in chunk
        ]
        say()
        print_table([("Time", "Received", "Paid", "How"), (), *rows], right=(1, 2))
