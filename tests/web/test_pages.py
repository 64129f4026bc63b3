"""The pages over HTTP, on a modelled chain with every trap. The model's own figures are the referee."""

import re
from collections import Counter
from itertools import groupby

import pytest
from fastapi.testclient import TestClient

from bench.chain import Chain, Node
from ledger.books.periods import parse_period
from ledger.config import write_settings
from ledger.models.values import checksum
from ledger.store import tables
from tests.settlement.referee import lines_of, right_sums, traded
from tests.simulation import referee
from tests.support.ledger import Ledger
from tests.support.served import site_of
from tests.web.browsing import figure, links, text_of


@pytest.fixture(scope="module")
def site(odd_ledger):
    return TestClient(site_of(odd_ledger))


def crawl(site, each_kind=3, start="/"):
    """Follows a few links of each shape from `start`, and yields every reply."""
    waiting, seen, shapes = [start], set(), Counter()
    while waiting:
        reply = site.get(waiting.pop())
        yield reply
        for link in links(reply) if "text/html" in reply.headers["content-type"] else ():
            link = link.partition("#")[0]
            shape = re.sub(r"0x\w+|(?<=[/=])[0-9][-\w.]*", "N", link)
            is_form = link.startswith(("/build/review", "/build/card"))
            if link.startswith("/") and link not in seen and shapes[shape] < each_kind and not is_form:
                seen.add(link)
                shapes[shape] += 1
                waiting.append(link)


def test_every_link_leads_somewhere_on_both_databases(database_url, tmp_path):
    replies = list(crawl(TestClient(site_of(traded(tmp_path, database_url, blocks=120))), each_kind=1))
    assert [str(reply.url) for reply in replies if reply.status_code != 200] == []
    pages = [reply for reply in replies if "text/html" in reply.headers["content-type"]]
    assert {reply.url.path.split("/")[1] for reply in pages} == {"", "market", "wallets", "tx", "build", "verify"}
    for reply in pages:
        assert reply.headers["content-security-policy"].startswith("default-src 'none';")
        assert "<script>" not in reply.text and "\0" not in reply.text
        assert all(re.match(r"/(?!/)|#|$|https://testnet\.snowtrace\.io/", link) for link in links(reply))


@pytest.mark.parametrize(("period", "timezone"), [("all", "UTC"), ("2026-02", "Pacific/Auckland")])
def test_a_statement_shows_the_right_totals_and_every_line(odd_ledger, site, period, timezone):
    wallet = odd_ledger.wallets[1]
    lines = lines_of(odd_ledger.final, wallet, parse_period(period, timezone))
    right, reply = right_sums(lines, wallet), site.get(f"/wallets/{wallet}?period={period}&timezone={timezone}")
    assert [figure(reply, name) for name in ("Earned", "Net", "Self-funded")] == [
        right[name] for name in ("earned", "net", "self_funded")
    ]
    later = lines_of(odd_ledger.truth.movements[len(odd_ledger.final) :], wallet, parse_period(period, timezone))
    assert figure(reply, "Pending") == sum(each.amount for each in later if each.recipient == wallet)
    shown = []
    while reply:
        shown += re.findall(r'<td class="wide tight"><a class="hex" href="/tx/(\w+)', reply.text)
        reply = next((site.get(link) for link in links(reply) if "cursor=" in link), None)
    assert shown == [each.tx for each in lines] != []


def test_two_dates_make_a_period(odd_ledger, site):
    reply = site.get(f"/wallets/{odd_ledger.wallets[0]}?first=2026-01-10&last=2026-02-03")
    assert "<option selected>2026-01-10..2026-02-03</option>" in reply.text


@pytest.mark.parametrize("period", ["all", "2026-02"])
def test_the_overview_agrees_with_the_operators_report(site, period):
    reply, report = site.get(f"/?period={period}"), site.get(f"/v1/reports/operator?period={period}").json()
    shown = [figure(reply, name) for name in ("Volume", "Treasury fees", "Dust")]
    assert shown == [int(report[name]) for name in ("volume", "treasury_fees", "dust")]
    bars = re.findall(r'value="(\d+)"', reply.text.partition("The same as a table")[2].partition("</table>")[0])
    assert sum(map(int, bars)) == figure(reply, "Mints") == int(report["by_kind"]["license_payment"])


def test_an_agent_shows_each_of_its_prices_and_its_clones(odd_ledger, site):
    truth, clones = odd_ledger.truth, 0
    states = [truth.agents(block) for block in range(truth.head + 1)]
    for agent in site.get("/v1/agents").json()["items"]:
        reply = site.get(f"/market/agents/{agent['id']}")
        prices = [price for price, _ in groupby(state[agent["id"]].price for state in states if agent["id"] in state)]
        table = reply.text.partition("Price history")[2].partition("</table>")[0]
        assert list(map(int, re.findall(r'value="(\d+)"', table))) == prices[::-1]
        assert (agent["card_problem"] or "Runs").replace("`", "") in text_of(reply)
        if agent["parent_id"]:
            clones += 1
            assert f"#{agent['parent_id']}, its parent" in text_of(reply)
            assert f"#{agent['id']}, a clone" in text_of(site.get(f"/market/agents/{agent['parent_id']}"))
    assert clones


def test_the_search_box_goes_to_the_right_place(odd_ledger, site):
    agent = next(each for each in site.get("/v1/agents").json()["items"] if not each["card_problem"])
    workflow, wallet, tx = site.get("/workflows").json()["workflows"][0], odd_ledger.wallets[0], odd_ledger.final[0].tx
    for typed, place in {
        f" {agent['card_wallet'].upper()}\u200b\n": f"/market/agents/{agent['id']}",
        workflow["walletAddress"]: f"/market/workflows/{workflow['workflowId']}",
        wallet[2:]: f"/wallets/{checksum(wallet)}",
        f"eip155:43113:{wallet}": f"/wallets/{checksum(wallet)}",
        tx: f"/tx/{tx}",
        f"https://testnet.snowtrace.io/tx/{tx}?chainid=43113": f"/tx/{tx}",
        "Workflow #2": "/market/workflows/2",
        "lease 1": "/market/leases/1",
        "": "/market/agents",
    }.items():
        reply = site.get("/search", params={"q": typed})
        assert (reply.status_code, reply.url.path) == (200, place)
    assert {"/market/agents/1", "/market/workflows/1", "/market/leases/1"} <= set(links(site.get("/search?q=1")))
    assert f"/market/agents/{agent['id']}" in links(site.get("/search", params={"q": agent["name"], "all": 1}))
    for typed in ("qqqqzzzz", "%", "9" * 78, "q\0q", "z" * 20_000):
        assert "Nothing matches" in text_of(site.get("/search", params={"q": typed}))


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/market/agents/9999", 404, "There is no agent 9999"),
        ("/market/workflows/" + "9" * 77, 404, "There is no workflow"),
        ("/market/leases/x", 400, "whole number"),
        ("/market/agents?page=0", 400, "page"),
        ("/wallets/0x12", 400, "not an address"),
        ("/wallets/WALLET?period=2026-13", 400, "no such month"),
        ("/wallets/WALLET?view=agents&cursor=1", 400, "not a cursor"),
        ("/wallets/WALLET/closed/1", 404, "no closed statement"),
        ("/?timezone=Mars", 400, "not a time zone"),
        ("/?deployment=other", 400, "There is no deployment"),
        ("/search?q=0x" + "a" * 39, 400, "has 39 digits"),
        ("/tx/0x" + "0" * 64, 404, "logged nothing"),
        ("/build?agent=-1", 400, "whole number"),
        ("/build?" + "agent=1&" * 1001, 400, "1000"),
        ("/build/review?payer=WALLET", 400, "at least one agent"),
        ("/build/review?agent=1&payer=me", 400, "not an address"),
        ("/build/review?agent=1&payer=WALLET&lease_days=3", 400, "turns leasing on"),
        ("/nowhere", 404, "no page at this address"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_failure_is_a_page_that_names_the_cause(odd_ledger, site, path, status, cause):
    reply = site.get(path.replace("WALLET", odd_ledger.wallets[0]), headers={"Accept": "text/html"})
    assert reply.status_code == status
    assert cause in text_of(reply)


def test_a_hash_that_only_begins_like_a_known_one_is_not_found(odd_ledger, site):
    with odd_ledger.books() as books:
        [(tx,), *_] = referee.rows(books, tables.events, ["tx"])
    assert site.get(f"/tx/{tx}", follow_redirects=False).status_code == 303
    assert site.get(f"/tx/{tx[:20]}{'0' * 46}").status_code == 404


def test_programs_still_get_problem_details(site):
    for path, accept in (("/nowhere", "*/*"), ("/v1/nowhere", "text/html")):
        assert site.get(path, headers={"Accept": accept}).json()["status"] == 404
    assert site.post("/verify", content=b" " * 25_000_001).status_code == 413


def test_empty_syncing_stale_and_failed_each_say_so(tmp_path):
    chain = Chain(1)
    ledger = Ledger.over(Node(chain), tmp_path)
    ledger.database.migrate()
    site = TestClient(site_of(ledger))
    assert site.get("/").status_code == 503 and "has not been indexed yet" in text_of(site.get("/"))
    ledger.sync()
    assert {reply.status_code for reply in crawl(site)} == {200}
    assert "No workflow has been minted yet" in text_of(site.get("/"))
    assert "No transfers in this period" in text_of(site.get(f"/wallets/{chain.wallets[0]}"))
    assert "Waiting for block 99" in text_of(site.get(f"/tx/0x{'1' * 64}?block=99"))

    for change, words in (
        ({"reached_at": 1.0}, "may be out of date"),
        ({"head_block": chain.head + 1200}, "1,200 blocks behind the chain"),
        ({"problem": "The node is away."}, "The last sync failed. The node is away."),
    ):
        assert words not in text_of(site.get("/market/agents"))
        with ledger.database.write() as connection:
            connection.execute(tables.deployments.update().values(change))
        assert words in text_of(site.get("/market/agents"))
    assert site.get(f"/build/review?agent=1&payer={chain.wallets[0]}").status_code == 503


def test_a_price_that_rose_after_the_quote_is_refused(market, tmp_path):
    creator, builder = market.wallets[:2]
    agent = market.mint_agent(creator, 100)
    ledger = Ledger.at(market.url, market.deployment, tmp_path)
    ledger.sync()
    site = TestClient(site_of(ledger))
    budget = re.search(r'name="budget" value="(\d+)"', site.get(f"/build?agent={agent}").text)[1]
    review = f"/build/review?agent={agent}&payer={builder}&title=A&force=true&budget={budget}"
    download = next(link for link in links(site.get(review)) if "transactions.json" in link)
    assert site.get(download).json()["quote"]["total"] == "100"

    market.send(creator, "AgentFactory", "updatePrice", agent, 101)
    ledger.sync()
    assert "over the budget" in text_of(site.get(review)) and 'id="sign"' not in site.get(review).text
    assert site.get(download).status_code == 400


def test_links_keep_the_deployment(odd_ledger, market, tmp_path):
    fields = {"chain_id", "start_block", "token", "contracts"}
    second = odd_ledger.config.deployments["test"].model_dump(mode="json", include=fields)
    deployments = {
        "first": {"rpc": market.url, **market.deployment.model_dump(exclude_none=True)},
        "second": {"rpc": odd_ledger.url, **second},
    }
    write_settings(tmp_path / "ledger.toml", {"database": "ledger.db", "deployments": deployments})
    ledger = Ledger(tmp_path / "ledger.toml")
    ledger.sync()
    site = TestClient(site_of(ledger))
    assert "0 agents" in text_of(site.get("/"))
    for path in ("/", "/market/workflows/1", "/build", f"/wallets/{odd_ledger.wallets[0]}"):
        reply = site.get(path, params={"deployment": "second"})
        main = reply.text.partition("<footer")[0]
        assert all("deployment=second" in link for link in re.findall(r'<a [^>]*href="(/[^"]*)"', main))
        assert main.count("<form") == main.count('name="deployment" value="second"')
