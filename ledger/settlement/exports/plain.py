"""The ledger's own layouts: JSON and CSV."""

from collections.abc import Iterator

from pydantic import TypeAdapter

from ledger.models.reports import OperatorReport
from ledger.models.statements import AgentSums, Line, PeriodAnswer
from ledger.models.values import checksum, decimal_usdc, iso_time
from ledger.settlement.breakdowns import by_agent
from ledger.settlement.exports.cells import csv_bytes, inert
from ledger.settlement.exports.subject import Subject, currency
from ledger.settlement.lines import lines_of
from ledger.settlement.memo import build_memo
from ledger.settlement.tables import plain, report_tables

CSV_HEADER = (
    "time,block,tx,log_index,kind,from,to,payer,agent_id,workflow_id,lease_id,rfa_id,"
    "received,paid,earned,self_funded,currency,explanation"
)


def statement_csv(subject: Subject) -> Iterator[bytes]:
    """Rows are put together here, since only the explanation can need quotes and `csv` would take twice as long."""
    yield f"{CSV_HEADER}\r\n".encode()
    money = currency(subject.statement)
    # The lines of one mint differ only in their places, agents and amounts.
    alike: object = None
    for chunk in subject.chunks(lambda name: inert(name).replace('"', '""')):
        rows = []
        for line, explanation in chunk:
            if alike != (shared := (line.block, line.kind, line.sender, line.recipient, line.payer)):
                alike, when = shared, f"{iso_time(line.time)},{line.block}"
                parties = f"{line.kind},{checksum(line.sender)},{checksum(line.recipient)},{checksum(line.payer)}"
                received, paid, earned, self_funded = subject.columns(line)
            amount = decimal_usdc(line.amount)
            rows.append(
                f"{when},{line.tx},{line.log_index},{parties},"
                f"{line.agent_id or ''},{line.workflow_id or ''},{line.lease_id or ''},{line.rfa_id or ''},"
                f"{amount if received else ''},{amount if paid else ''},"
                f'{amount if earned else ""},{amount if self_funded else ""},{money},"{explanation}"\r\n'
            )
        yield "".join(rows).encode()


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
