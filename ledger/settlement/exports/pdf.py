"""The statement as a page for an accountant. Typst sets it, and gets all text as data, never as markup."""

import json
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from ledger.books.periods import Step, local_day
from ledger.models.values import checksum, decimal_usdc, printable
from ledger.settlement.breakdowns import by_agent
from ledger.settlement.exports.subject import Subject
from ledger.settlement.lines import explain
from ledger.settlement.memo import build_memo
from ledger.settlement.statements import earnings_over_time
from ledger.settlement.tables import (
    Table,
    agents_table,
    memo_tables,
    period_words,
    plain,
    statement_tables,
    sums_table,
    words,
)
from ledger.store import movements

TEMPLATE = Path(__file__).with_name("statement.typ")
MAX_LINES = 1000
MAX_TABLE_ROWS = 24
_NO_FONT = (
    "No installed font has some characters of a name, so they show as boxes. "
    "Where the PDF is made, install fonts such as fonts-noto-core and fonts-noto-cjk."
)


def statement_pdf(subject: Subject) -> Iterator[bytes]:
    import typst

    content = _content(subject)

    def typeset(**options: Any) -> Iterator[bytes]:
        inputs, time = {"statement": json.dumps(content)}, subject.books.deployment.indexed_time or 0
        return iter([typst.compile(TEMPLATE, sys_inputs=inputs, timestamp=time, pdf_tags=False, **options)])

    try:
        return typeset(pdf_standards="a-2b")
    except typst.TypstError:
        # The archival standard forbids a character that no font has. A stranger's name must not stop a statement.
        subject.notes.append(_NO_FONT)
        content["notes"].append(_NO_FONT)
        return typeset()


def _content(subject: Subject) -> dict[str, Any]:
    statement, deployment = subject.statement, subject.books.deployment
    result, *tables = _tables(subject)
    facts = {
        "Wallet": statement.wallet,
        "Period": _days(subject),
        "Network": f"{statement.deployment}, chain {statement.chain_id}, final up to block {statement.finalized_block}",
        "Currency": f"{'Test ' if statement.testnet else ''}USDC, token {checksum(deployment.token)}",
        "Status": "Complete" if statement.complete else "Not complete",
    }
    lines = movements.page(subject.books, subject.wallet, subject.span, limit=MAX_LINES + 1)
    too_many = [f"There are over {MAX_LINES:,} lines, so they are not listed. The CSV and XLSX exports hold them all."]
    zone, listed = ZoneInfo(subject.period.timezone), []
    for line, explanation in explain(subject.books, lines if len(lines) <= MAX_LINES else []):
        received, paid, _, self_funded = subject.columns(line)
        listed.append(
            {
                "time": datetime.fromtimestamp(line.time, zone).strftime("%Y-%m-%d %H:%M"),
                "kind": words(line.kind) + (", self-funded" if self_funded else ""),
                "explanation": explanation,
                "source": f"{line.tx}, log {line.log_index}",
                "received": decimal_usdc(line.amount) if received else "",
                "paid": decimal_usdc(line.amount) if paid else "",
            }
        )
    return {
        "wallet": statement.wallet,
        "period": period_words(statement),
        "testnet": statement.testnet,
        "facts": list(facts.items()),
        "notes": [*map(printable, subject.notes), *(too_many if len(lines) > MAX_LINES else [])],
        "results": _as_text(result)["rows"],
        "tables": [_as_text(table) for table in tables if table.rows],
        "lines": listed,
    }


def _tables(subject: Subject) -> Iterator[Table]:
    asked = subject.books, subject.wallet, subject.period
    yield from statement_tables(subject.statement)
    steps: tuple[Step, ...] = ("month", "year")
    for step in steps:
        history = earnings_over_time(*asked, step).items
        if len(history) <= MAX_TABLE_ROWS:
            if len(history) > 1:
                yield sums_table(f"By {step}", ((row.period, row) for row in history))
            break
    yield agents_table(by_agent(*asked, limit=None).items, MAX_TABLE_ROWS)
    yield from memo_tables(build_memo(*asked), MAX_TABLE_ROWS)


def _days(subject: Subject) -> str:
    _, timezone, start, end = subject.period
    if start is None or end is None:
        return f"All time ({timezone})"
    return f"{local_day(start, timezone)} to {local_day(end - 1, timezone)}, both days included ({timezone})"


def _as_text(table: Table) -> dict[str, Any]:
    rows = [list(map(plain, row)) for row in table.rows]
    return {"title": table.title, "header": table.header, "rows": rows, "total": list(map(plain, table.total or ()))}
