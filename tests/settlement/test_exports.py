import csv
import io
import json
import re
import threading
from collections import Counter
from datetime import datetime
from decimal import Decimal
from subprocess import run
from zoneinfo import ZoneInfo

import openpyxl
import pypdf
import pytest
from beancount import loader
from beancount.core.data import Transaction
from hypothesis import given, settings
from hypothesis import strategies as st

from ledger.books.periods import ALL_TIME, parse_period
from ledger.models.errors import BadInput
from ledger.models.values import KINDS, decimal_usdc
from ledger.settlement.exports import export_statement
from ledger.settlement.statements import build_statement
from tests.settlement.referee import named, program, recorded, sums_of, traded
from tests.support.ledger import Ledger

KIND_OF_ACCOUNT = {kind.title().replace("_", ""): kind for kind in KINDS}
PERIODS = st.builds(
    parse_period,
    st.sampled_from([None, "2026-01", "2026-03", "2026-Q1", "2026-03-07..2026-03-30", "2025"]),
    st.sampled_from(["UTC", "America/Havana", "Asia/Kathmandu", "Pacific/Kiritimati"]),
)


def exported(ledger, wallet, period, format):
    with ledger.books() as books:
        export = export_statement(books, wallet, period, format, allow_testnet=True)
        return b"".join(export.content), export.notes


def rows_of(content):
    return list(csv.DictReader(io.StringIO(content.decode(), newline="")))


def units(figure):
    whole, _, fraction = format(Decimal(str(figure or 0)), "f").partition(".")
    assert not fraction[6:].strip("0")
    return int(whole + fraction[:6].ljust(6, "0"))


def sums_of_columns(rows):
    """From rows of kind, received, paid, earned and self-funded."""
    received, paid = Counter(), Counter()
    for row in rows:
        received[row[0]] += units(row[1])
        paid[row[0]] += units(row[2])
    sums = {"received": dict(+received), "paid": dict(+paid), "net": received.total() - paid.total()}
    return sums | {"earned": sum(units(row[3]) for row in rows), "self_funded": sum(units(row[4]) for row in rows)}


def sums_of_postings(postings):
    """From accounts and amounts. What is received is a credit."""
    rows = []
    for account, number in postings:
        root, figure = account.partition(":")[0], str(number).lstrip("-")
        if root != "Assets":
            received, paid = (figure, 0) if str(number).startswith("-") else (0, figure)
            income = (received if root == name else 0 for name in ("Income", "Equity"))
            rows.append((KIND_OF_ACCOUNT[account.rpartition(":")[2]], received, paid, *income))
    return sums_of_columns(rows)


def read_beancount(content):
    entries, errors, _ = loader.load_string(content.decode())
    assert errors == []
    transactions = [entry for entry in entries if isinstance(entry, Transaction)]
    postings = [(x.account, format(x.units.number, "f")) for entry in transactions for x in entry.postings]
    return transactions, sums_of_postings(postings)


def read_hledger(content):
    def ask(*arguments):
        command = [program("hledger"), "-f", "-", *arguments]
        done = run(command, input=content, capture_output=True, env={"LC_ALL": "C.UTF-8"})
        assert (done.returncode, done.stderr) == (0, b"")
        return done.stdout

    ask("check", "--strict", "ordereddates")
    postings = rows_of(ask("print", "-O", "csv"))
    return postings, sums_of_postings((posting["account"], posting["amount"]) for posting in postings)


def read_xlsx(content):
    book = openpyxl.load_workbook(io.BytesIO(content))
    sheets = [book[name] for name in book.sheetnames if name.startswith("Lines")]
    return book, [row for sheet in sheets for row in sheet.iter_rows(min_row=2, values_only=True)]


def read_pdf(content):
    return "\n".join(page.extract_text() for page in pypdf.PdfReader(io.BytesIO(content)).pages)


@settings(max_examples=10)
@given(st.integers(0, 9), PERIODS)
def test_every_export_adds_up_to_the_statement(trade, number, period):
    wallet = trade.wallets[number]
    with trade.books() as books:
        statement = build_statement(books, wallet, period)
    right = sums_of(statement)

    def file(format):
        return exported(trade, wallet, period, format)[0]

    columns = ("kind", "received", "paid", "earned", "self_funded")
    assert sums_of_columns([[row[name] for name in columns] for row in rows_of(file("csv"))]) == right
    assert sums_of_columns([row[1:6] for row in read_xlsx(file("xlsx"))[1]]) == right
    assert read_beancount(file("beancount"))[1] == right

    body = json.loads(file("json"))
    assert body.items() >= statement.model_dump(mode="json").items()
    signs = [((x["to"] == statement.wallet) - (x["from"] == statement.wallet), x["amount"]) for x in body["lines"]]
    assert sum(sign * int(amount) for sign, amount in signs) == statement.net
    assert sum(int(row["earned"]) for row in body["by_agent"]) == statement.earned

    koinly = rows_of(file("koinly"))
    assert sum(units(row["Received Amount"]) - units(row["Sent Amount"]) for row in koinly) == statement.net
    assert sum(units(row["Received Amount"]) for row in koinly if row["Tag"] == "income") == statement.earned
    assert all(bool(row["Received Amount"]) != bool(row["Sent Amount"]) for row in koinly)

    for bank in ("quickbooks", "xero"):
        content, notes = exported(trade, wallet, period, bank)
        brought_in, carried_on = map(units, re.findall(r"-?[0-9]+\.[0-9]{6}", notes[-1]))
        amounts = [row["Amount"] for row in rows_of(content)]
        assert all(re.fullmatch(r"-?[0-9]+\.[0-9]{2}", amount) and units(amount) for amount in amounts)
        assert sum(map(units, amounts)) == statement.net + brought_in - carried_on
        assert max(abs(brought_in), abs(carried_on)) < 20_000


@settings(max_examples=5)
@given(st.integers(0, 9), PERIODS)
def test_the_hledger_journal_and_the_pdf_add_up_to_the_statement(trade, number, period):
    wallet = trade.wallets[number]
    with trade.books() as books:
        statement = build_statement(books, wallet, period)
    text = re.sub(r"\s", "", read_pdf(exported(trade, wallet, period, "pdf")[0]))
    assert f"Earned{decimal_usdc(statement.earned)}USDC" in text
    assert f"Net{decimal_usdc(statement.net)}USDC" in text
    assert read_hledger(exported(trade, wallet, period, "hledger")[0])[1] == sums_of(statement)


def test_monthly_bank_files_hold_the_same_cents_as_the_quarters(trade):
    def rows(period):
        return rows_of(exported(trade, trade.wallets[0], parse_period(period), "xero")[0])

    assert rows("2026-01") + rows("2026-02") + rows("2026-03") == rows("2026-Q1") != []


@pytest.mark.parametrize("format", ["koinly", "quickbooks", "xero"])
def test_layouts_that_cannot_label_test_money_refuse_it(trade, format):
    with trade.books() as books, pytest.raises(BadInput, match="--allow-testnet"):
        export_statement(books, trade.wallets[0], format=format)


def test_lines_that_a_sheet_cannot_hold_go_on_in_the_next(trade, monkeypatch):
    whole = read_xlsx(exported(trade, trade.wallets[0], ALL_TIME, "xlsx")[0])[1]
    monkeypatch.setattr("ledger.settlement.exports.spreadsheets.ROWS_PER_SHEET", 41)
    book, rows = read_xlsx(exported(trade, trade.wallets[0], ALL_TIME, "xlsx")[0])
    assert rows == whole
    assert (book["Lines"].max_row, book["Lines 2"]["B1"].value) == (41, "Kind")


def test_the_real_tools_accept_the_journals_of_every_wallet_of_a_recording(tmp_path):
    bean_check, _ = program("bean-check"), program("hledger")
    with recorded("busy", tmp_path) as (ledger, expected):
        journals = {
            wallet: [exported(ledger, wallet, ALL_TIME, format)[0] for format in ("beancount", "hledger")]
            for wallet in expected["wallets"]
        }
    assert len(journals) > 10
    for wallet, (for_beancount, for_hledger) in journals.items():
        (tmp_path / "journal").write_bytes(for_beancount)
        done = run([bean_check, "--no-cache", tmp_path / "journal"], capture_output=True)
        assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
        for _, sums in (read_beancount(for_beancount), read_hledger(for_hledger)):
            for side in ("received", "paid"):
                right = {kind: int(amount) for kind, amount in expected["wallets"][wallet][side].items()}
                assert sums[side] == {kind: right[kind] for kind in KINDS if right.get(kind)}


def test_a_journal_that_lacks_one_base_unit_fails_its_own_assertion(trade):
    content = exported(trade, trade.wallets[0], parse_period("2026-01"), "beancount")[0].decode()
    net = re.search(r"(-?[0-9.]+) ~ 0", content)[1]
    assert loader.load_string(content.replace(f"{net} ~", f"{decimal_usdc(units(net) + 1)} ~"))[1]


NAMES = [
    "翻訳エージェント",
    "Переводчик",
    '=HYPERLINK("x"),"y',
    "a;=1+1 | b:c",
    'back\\" #panic() $x$ *y*',
    "<r><t>x</t></r>",
    "no font \U00013000",
]
HUGE_PRICE = 10**21 + 10


def test_names_stay_text_and_amounts_stay_exact_in_every_format(market, tmp_path):
    creator, builder = market.wallets[0], market.wallets[-1]
    market.send(builder, "USDC", "mint", [builder], HUGE_PRICE)
    prices = [3_333_333, 6_000_000, 1, 1, 1, 1, HUGE_PRICE]
    agents = [market.mint_agent(creator, price, uri=named(name)) for name, price in zip(NAMES, prices, strict=True)]
    for members in (agents[:2], agents[2:6], agents[6:]):
        market.mint_workflow(members)
    minted_at = market.time()
    market.finalize()
    ledger, period = Ledger.at(market.url, market.deployment, tmp_path), parse_period("2026-01", "Asia/Tokyo")
    ledger.sync()

    def file(format):
        return exported(ledger, creator, period, format)[0]

    sentences = [line["explanation"] for line in json.loads(file("json"))["lines"]]
    assert sentences[0] == (
        "agent 1 翻訳エージェント in workflow 1: 3.333333 of 9.333333, less 10% treasury fee, rounded down"
    )
    assert all(f" {name} in workflow" in sentence for name, sentence in zip(NAMES, sentences, strict=True))
    inert = [sentence.replace(";=", ";'=") for sentence in sentences]
    assert [row["explanation"] for row in rows_of(file("csv"))] == inert
    assert [row["Description"] for row in rows_of(file("koinly"))] == inert
    assert [entry.narration for entry in read_beancount(file("beancount"))[0]] == sentences

    book, rows = read_xlsx(file("xlsx"))
    assert [row[6] for row in rows] == sentences
    assert not any(cell.data_type == "f" for sheet in book for row in sheet for cell in row)
    assert (rows[0][2], rows[-1][2]) == (2.999999, "900000000000000.000009")
    assert rows[-1][0] == datetime.fromtimestamp(minted_at, ZoneInfo("Asia/Tokyo")).replace(tzinfo=None)

    content, notes = exported(ledger, creator, period, "pdf")
    assert all(name in read_pdf(content) for name in NAMES[1:6])
    page = read_pdf(content)
    assert all("No installed font" in text for text in (notes[-1], page)) or NAMES[6] in page

    described = {posting["description"] for posting in read_hledger(file("hledger"))[0]}
    assert all(any(text.endswith(sentence.replace(";", ",")) for text in described) for sentence in sentences)


def test_a_pdf_keeps_a_japanese_name_where_a_font_has_it(market, tmp_path):
    if not run([program("fc-list"), ":lang=ja"], capture_output=True).stdout:
        pytest.skip("fonts-noto-cjk is not installed")
    market.mint_workflow([market.mint_agent(market.wallets[0], 10, uri=named(NAMES[0]))])
    market.finalize()
    ledger = Ledger.at(market.url, market.deployment, tmp_path)
    ledger.sync()
    content, notes = exported(ledger, market.wallets[0], ALL_TIME, "pdf")
    assert NAMES[0] in run([program("pdftotext"), "-", "-"], input=content, capture_output=True).stdout.decode()
    assert not any("font" in note for note in notes)


def test_no_thread_runs_between_the_pieces_of_an_export_and_a_failure_to_read_ahead_is_raised(either, monkeypatch):
    with either.books() as books:
        content = export_statement(books, books.deployment.contracts["Workflow"]).content
        for _ in range(3):
            assert next(content) and "lines" not in [thread.name for thread in threading.enumerate()]
        monkeypatch.setattr("ledger.store.movements._next", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            next(content)


def test_a_share_that_lacks_its_price_is_not_explained_with_a_wrong_one(tmp_path):
    ledger = traded(tmp_path, blocks=60)
    asked = "statement", ledger.config.deployments[ledger.name].contracts["Workflow"], "--offline", "--format", "csv"
    right = ledger.run(*asked).out
    with ledger.database.write() as connection:
        connection.exec_driver_sql("UPDATE movements SET price = NULL, mint_total = NULL")
    outcome = ledger.run(*asked)
    assert outcome.status == 2 and "Run `manowar-ledger rebuild`" in outcome.err
    ledger.run("rebuild")
    assert ledger.run(*asked).out == right
