"""The registry over HTTP, and the commands that show it."""

import json

import pytest

from ledger.api.tool_access import numbers_of
from ledger.config import load_config
from ledger.models.errors import BadInput
from ledger.models.tools import Registration
from ledger.runtime.tools.toolbox import Toolbox
from ledger.store import tools as stored
from tests.registry.world import ALICE
from tests.tools.stage import offered

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}


def assert_problem(reply, status, words):
    assert (reply.status_code, reply.headers["content-type"]) == (status, "application/problem+json"), reply.text
    assert reply.json()["status"] == status and words in reply.json()["detail"]


def test_every_failure_has_its_status_and_its_remedy(stage):
    assert_problem(stage.call("nothing"), 404, "no tool named 'nothing'")
    assert_problem(stage.get("/v1/tools/nothing"), 404, "no tool named")
    assert_problem(stage.get("/v1/mcps/nothing"), 404, "no MCP server")
    assert_problem(stage.call("web_search", {"query": "x"}), 409, "agent_loop")
    assert_problem(stage.call("file_list"), 503, "`files` in [tools]")
    assert_problem(stage.send("/v1/tools/ledger_agent/call", {"agent": 1}), 400, "args")
    assert_problem(stage.call("ledger_agent", {"agnet": 1}), 400, "agent: Field required")
    assert_problem(
        stage.call("ledger_report", key=stage.new_key(user=ALICE), userAddress="0x" + "b" * 40), 403, "one user"
    )
    for reply in (
        stage.get("/v1/tools", "mlk_wrong"),
        stage.get("/v1/mcps", "mlk_wrong"),
        stage.call("x", key="mlk_wrong"),
    ):
        assert_problem(reply, 401, "unknown")
        assert "mlk_wrong" not in reply.text
    assert_problem(stage.client.delete("/v1/tools/x", headers=stage.headers()), 403, "scope admin")
    # What is not there is the agent, not the tool.
    missed = stage.call("ledger_agent", {"agent": 99})
    assert (missed.status_code, missed.json()["success"]) == (200, False) and "99" in missed.json()["error"]


@pytest.mark.parametrize("odd", ['"\\ud800"', "NaN", "1e999", "[" * 300 + "]" * 300], ids=lambda odd: odd[:8])
def test_json_that_could_not_be_passed_on_is_refused(stage, odd):
    stage.register("ping")
    headers = stage.headers(stage.admin, **{"Content-Type": "application/json"})
    for path in ("/v1/tools/ping/call", "/v1/tools/register", "/v1/run"):
        assert_problem(stage.client.post(path, content=f'{{"args": {{"a": {odd}}}}}', headers=headers), 400, "it holds")
    assert "not finite" in stage.loop(("ping", '{"a": NaN}'), include_daemon_tools=["run"])[0]["error"]
    assert not stage.service.seen


def test_the_version_is_compared_as_numbers_before_any_work(stage):
    stage.register("ping")
    body = {"model": "heron-1", "message": "Hi."}
    for path, sent in (("/v1/tools/ping/call", {"args": {}}), ("/v1/run", body), (f"/agent/{stage.caller}/chat", body)):
        assert_problem(stage.send(path, sent, **{"X-Omnius-Min-Version": "999.0"}), 412, "Upgrade")
        assert_problem(stage.send(path, sent, **{"X-Omnius-Min-Version": "new"}), 400, "such as 1.2.0")
    assert not (stage.service.seen or stage.asked or stage.bill()["runs"])
    assert stage.send("/v1/tools/ping/call", {"args": {}}, **{"X-Omnius-Min-Version": "v0.0.99"}).status_code == 200
    assert numbers_of("1.0.9") < numbers_of("1.0.10") < numbers_of("1.1") == numbers_of(" v1.1.0-beta.2 ")
    assert [numbers_of(text) for text in ("", "1..2", "-1", "1,2", "١")] == [None] * 5


def test_only_listed_origins_reach_a_tool(make_stage):
    stage = make_stage(origins=["HTTPS://App.Example:443/"])
    stage.register("ping")
    for origin in ("https://app.example.evil.example", "http://app.example", "null"):
        assert_problem(stage.send("/v1/tools/ping/call", {"args": {}}, Origin=origin), 403, "origins")
        assert_problem(stage.send(f"/agent/{stage.caller}/chat", {"message": "Hi."}, Origin=origin), 403, "origins")
    assert not (stage.service.seen or stage.asked)
    asking = {"Origin": "https://app.example", "Access-Control-Request-Method": "POST"}
    preflight = stage.client.options("/v1/run", headers=asking | {"Access-Control-Request-Headers": "authorization"})
    called = stage.send("/v1/tools/ping/call", {"args": {}}, Origin="https://app.example")
    for reply in (preflight, called):
        assert (reply.status_code, reply.headers["access-control-allow-origin"]) == (200, "https://app.example")
    assert stage.client.get("/v1/status", headers={"Origin": "https://other.example"}).status_code == 200


def test_a_registered_tool_is_called_back_seen_by_other_processes_and_removed(make_stage, database_url):
    stage = make_stage(database_url)
    other, transport = Toolbox(stage.world.config, stage.database), {"type": "http", "auth_header": "Bearer hook"}
    transport["callback_url"] = f"{stage.service.url}/hooks/Weather?token=hidden"
    rows = {"rows": list(range(1000))}
    stage.register(
        "Weather", "Tells the rain.", {"success": True, "output": rows}, parameters=CITY, transport=transport
    )

    assert stage.call("weather", {"city": "Oslo"}, session_id="s1").json() == {"success": True, "output": rows}
    assert_problem(stage.call("Weather", {"city": 5}), 400, "$.city")
    (seen,) = stage.service.seen
    assert seen.body == {"name": "Weather", "args": {"city": "Oslo"}, "session_id": "s1"}
    assert seen.headers["authorization"] == "Bearer hook"
    shown = stage.get("/v1/tools?q=raining")
    assert [each["name"] for each in shown.json()["data"]] == ["Weather"] and "hidden" not in shown.text
    assert other.get("Weather").parameters == CITY

    stage.register("Weather", "Tells the snow.", {"success": False, "error": "No snow."})
    assert stage.call("Weather").json() == {"success": False, "output": None, "error": "No snow."}
    assert (other.search("rain", 5), len(other.search("snow", 5))) == ([], 1)
    assert stage.client.delete("/v1/tools/WEATHER", headers=stage.headers(stage.admin)).status_code == 204
    assert (stage.call("Weather").status_code, other.find("Weather")) == (404, None)


def test_what_cannot_be_registered(stage):
    url = stage.service.url

    def attempt(key=stage.admin, callback=f"{url}/x", **more):
        body = {"name": "new", "description": "New.", "transport": {"type": "http", "callback_url": callback}}
        return stage.send("/v1/tools/register", body | more, key)

    assert_problem(attempt(stage.key), 403, "scope admin")
    for name in ("ledger_quote", "Web_Fetch", "delegate", "card"):
        assert_problem(attempt(name=name), 409, "built-in")
    for callback in (url.replace("http:", "https:"), url.replace("127.0.0.1", "localhost"), f"{url}@other.example/"):
        assert_problem(attempt(callback=callback), 403, "callback_hosts")
    assert_problem(attempt(callback="file:///x"), 400, "http://")
    assert_problem(attempt(name="two words"), 400, "name")
    assert_problem(attempt(description=" "), 400, "description")
    assert_problem(attempt(parameters={"type": "object", "required": 5}), 400, "$.required")
    assert_problem(attempt(parameters={"title": "x" * 50_000}), 400, "50,000")
    assert_problem(attempt(parameters={"$schema": "http://[x"}), 400, "$schema")
    assert_problem(attempt(scopes="admin"), 400, "scopes")
    assert_problem(attempt(usdPerCall="0.01"), 400, "usdPerCall")
    assert_problem(attempt(usd_per_call="cheap"), 400, "not an amount")
    assert_problem(attempt(transport={"type": "mcp", "server": "x", "command": "ls"}), 400, "command")
    assert_problem(attempt(transport={"type": "mcp", "server": "x"}), 404, "no MCP server")
    assert_problem(stage.client.delete("/v1/tools/web_fetch", headers=stage.headers(stage.admin)), 409, "disabled")
    assert stage.get("/v1/tools/new").status_code == 404 and not stage.service.seen
    stage.patch.setattr("ledger.runtime.tools.toolbox.MAX_REGISTERED", 1)
    assert attempt().status_code == attempt().status_code == 200
    assert_problem(attempt(name="second"), 409, "limit")


def test_a_callback_is_not_followed_elsewhere_and_a_schema_fetches_nothing(stage):
    url = stage.service.url
    stage.register("moved", answer=(307, {}, {"location": f"{url}/other"}), parameters={"$ref": f"{url}/schema"})
    assert_problem(stage.call("moved"), 503, "answered 307")
    stage.patch.setattr("ledger.runtime.tools.services.MAX_REPLY_BYTES", 100)
    stage.register("huge", answer={"text": "x" * 100})
    assert_problem(stage.call("huge"), 503, "more than the limit")
    stage.runtime.tools.callback_origins.clear()
    assert_problem(stage.call("huge"), 403, "callback_hosts")
    assert [seen.path for seen in stage.service.seen] == ["/hooks/moved", "/hooks/huge"]


def test_a_priced_call_is_charged_once_across_attempts_and_repeats(make_stage, database_url):
    stage = make_stage(database_url)
    stage.register("paid", usd_per_call="0.01", idempotent=True)
    stage.service.in_turn("/hooks/paid", (503, {}), (429, {}), {"answer": 42})
    first, again = (stage.send("/v1/tools/paid/call", {"args": {}}, **{"Idempotency-Key": "a"}) for _ in range(2))
    assert first.json() == again.json() and first.json()["output"] == {"answer": 42}
    assert (first.json()["receipt"]["finalAmountWei"], len(stage.service.seen)) == ("10100", 3)
    assert_problem(stage.send("/v1/tools/paid/call", {"args": {"b": 1}}, **{"Idempotency-Key": "a"}), 409, "different")
    assert stage.call("paid").json()["receipt"]["finalAmountWei"] == "10100"

    refusal = {"success": False, "error": "No."}
    for answer in (refusal, {"success": True, "output": refusal}):
        stage.service.routes["/hooks/paid"] = answer
        failed = stage.call("paid").json()
        assert (failed["success"], failed["receipt"]["finalAmountWei"]) == (False, "0")
    assert_problem(stage.call("paid", key=stage.new_key(limit=10_099)), 402, "monthly limit")
    assert (stage.bill()["total"], len(stage.service.seen)) == ("20200", 6)


def test_the_first_prompt_does_not_grow_with_the_registry_and_a_search_adds_only_its_finds(stage):
    def first_prompts():
        del stage.asked[:]
        stage.loop(include_daemon_tools=["run"])
        stage.chat(stage.caller)
        return [asked.body for asked in stage.asked]

    def fill(numbers):
        transport = {"type": "http", "callback_url": f"{stage.service.url}/hooks/any"}
        with stage.database.write() as connection:
            for each in numbers:
                tool = Registration(name=f"t{each}", description=f"Gauge {each} of the river.", transport=transport)
                stored.put(connection, tool.name, tool.model_dump_json())
        return stage.get("/v1/tools?limit=1").json()["pagination"]["total"]

    few, prompts = fill(range(50)), first_prompts()
    assert fill(range(50, 5000)) == few + 4950 and first_prompts() == prompts

    stage.service.routes["/hooks/any"] = "high"
    searches = [("tool_search", {"query": f"gauge {each}", "limit": 20}) for each in (10, 20)]
    calls = [
        ("explore_tools", {}),
        ("tool_search", {"query": "river gauge 4321", "limit": 2}),
        ("t4321", {}),
        *searches,
    ]
    groups, found, level, *_ = stage.loop(*calls, include_daemon_tools=["run"])
    assert {"name": "registered", "tools": 5000} in groups["groups"] and level == '"high"'
    assert found["tools"][0] == {"name": "t4321", "description": "Gauge 4321 of the river."}
    first, searched = offered(stage.asked[-6]), offered(stage.asked[-4])
    assert searched.keys() - first.keys() == {each["name"] for each in found["tools"]}
    assert len(offered(stage.asked[-1])) <= len(first) + 24


def test_discover_and_show(stage):
    stage.register("weather", "Tells the \x1b[31mrain.", parameters=CITY)
    found = stage.run("discover", "price", "a", "workflow", "--json").json()
    assert found[0]["id"] == "ledger_quote" and "api" in {each["kind"] for each in found}
    assert stage.run("discover", "quotes", "--kind", "API").out.split()[:2] == ["POST", "/v1/quotes"]
    assert stage.run("discover", "zzzz", "--kind", "tool").status == stage.run("show", "zzzz").status == 1
    assert stage.run("show", "weather", "--json").json() == stage.get("/v1/tools/weather").json()
    shown = stage.run("show", "Weather").out
    assert "/v1/tools/weather/call" in shown and "city  string  required" in shown and "\x1b" not in shown
    assert "only in an agent loop" in stage.run("show", "web_search").out
    assert "what_if" in stage.run("show", "post", "/v1/quotes").out


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("[tools]\ndisable = []", "tools.disable"),
        ('[tools]\norigins = ["*"]', "an origin is"),
        ('[tools.mcp.a]\ncommand = "x"\nurl = "http://x"', "either a command or a url"),
        ('[tools.mcp."a/b"]\ncommand = "x"', "pattern"),
        ('[tools.mcp.a]\ncommand = "x"\nusd_per_call = 0.0000001', "6 decimals"),
    ],
)
def test_a_mistake_in_the_settings_is_named(tmp_path, table, words):
    path = tmp_path / "ledger.toml"
    contracts = json.dumps(ALICE)
    path.write_text(
        f"{table}\n[deployments.a]\nchain_id = 1\nstart_block = 1\ntoken = {contracts}\n"
        f"contracts = {{AgentFactory = {contracts}, Workflow = {contracts.replace('a', 'b')}}}\n"
    )
    with pytest.raises(BadInput, match=words):
        load_config(path)


@pytest.mark.parametrize("refusal", [(400, {}), (503, {}), {"success": False, "error": "No."}], ids=str)
@pytest.mark.parametrize("was_cut", [True, False])
def test_a_call_that_was_cut_off_once_is_unanswered_however_it_fails_at_last(stage, refusal, was_cut):
    def answer(_):
        if was_cut and len(stage.service.seen) == 1:
            raise ConnectionError
        return refusal

    stage.register("ping", answer=answer, idempotent=True, usd_per_call="0.01")
    stage.call("ping")
    bill = stage.get("/v1/bill").json()
    assert (bill["runs"], bill["total"], bill["unanswered_calls"]) == (1, "0", int(was_cut))
