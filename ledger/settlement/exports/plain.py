"""The ledger's own layouts: JSON and CSV."""

from collections.abc import Iterator
from functools import cache, partial

from pydantic import TypeAdapter

from ledger.models.reports import OperatorReport
from ledger.models.statements import AgentSums, Line, PeriodAnswer
from ledger.models.values import checksum, iso_time
from ledger.settlement.breakdowns import by_agent
from ledger.settlement.exports.cells import csv_bytes, inert
from ledger.settlement.exports.subject import Columns, Subject, currency
from ledger.settlement.lines import Explained, figure, lines_of
from ledger.settlement.memo import build_memo
from ledger.settlement.tables import plain, report_tables

CSV_HEADER = (
    "time,block,tx,log_index,kind,from,to,payer,agent_id,workflow_id,lease_id,rfa_id,"
    "received,paid,earned,self_funded,currency,explanation"
)


def statement_csv(subject: Subject) -> Iterator[bytes]:
    yield f"{CSV_HEADER}\r\n".encode()
    yield from subject.rendered(partial(_csv_rows, subject), lambda name: inert(name).replace('"', '""'))


def _csv_rows(subject: Subject, chunk: list[Explained]) -> bytes:
    """Rows are put together here, since only the explanation can need quotes and `csv` would take twice as long."""
    money, rows = currency(subject.statement), []
    last: object = None
    for line, explanation in chunk:
        # The shares of one mint differ only in their places, agents and amounts.
        run = (line.workflow_id, line.sender, line.recipient) if line.kind == "license_share" else line.position
        if run != last:
            last, where = run, f"{iso_time(line.time)},{line.block},{line.tx},"
            parties = f",{line.kind},{checksum(line.sender)},{checksum(line.recipient)},{checksum(line.payer)},"
            ids = f",{line.workflow_id or ''},{line.lease_id or ''},{line.rfa_id or ''}"
            around_amounts = _around_amounts(subject.columns(line), money)
        amounts = figure(line.amount).join(around_amounts)
        rows.append(f'{where}{line.log_index}{parties}{line.agent_id or ""}{ids}{amounts}{explanation}"\r\n')
    return "".join(rows).encode()


@cache
def _around_amounts(columns: Columns, money: str) -> list[str]:
    """The text from the ids to the explanation, cut wherever the amount stands."""
    return f',{",".join("#" if counts else "" for counts in columns)},{money},"'.split("#")


def statement_json(subject: Subject) -> Iterator[bytes]:
    """The statement, with `memo`, `by_agent` and `lines` added."""
    asked = subject.books, subject.wallet, subject.period
    memo = build_memo(*asked).model_dump_json(exclude=set(PeriodAnswer.model_fields), ensure_ascii=True)
    agents = TypeAdapter(list[AgentSums]).dump_json(by_agent(*asked, limit=None).items, ensure_ascii=True)
    totals = subject.statement.model_dump_json(ensure_ascii=True).removesuffix("}")
    yield f'{totals},\n"memo":{memo},\n"by_agent":{agents.decode()},\n"lines":['.encode()
    adapter, separator = TypeAdapter(Line), b"\n"
    for chunk in subject.chunks():
        yield separator + b",\n".join([adapter.dump_json(x, by_alias=True, ensure_ascii=True) for x in lines_of(chunk)])
        separator = b",\n"
    yield b"\n]}\n"


def report_json(report: OperatorReport) -> Iterator[bytes]:
    yield f"{report.model_dump_json(indent=2, ensure_ascii=True)}\n".encode()


def report_csv(report: OperatorReport) -> Iterator[bytes]:
    """One figure a row, so that tables of different shapes fit one header and a pivot table can take them apart."""
    yield csv_bytes([("table", "row", "column", "amount", "currency")])
    for table in report_tables(report):
        yield csv_bytes(
            (table.title, inert(str(label)), column, plain(cell), currency(report))
            for label, *cells in table.rows
            for column, cell in zip(table.header, cells, strict=True)
        )
