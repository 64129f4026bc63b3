"""MCP both ways, with the official SDK at the other end."""

import asyncio
import sys
from pathlib import Path

import httpx2
import psutil
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError
from sqlalchemy import text

from tests.registry.world import wait_until
from tests.runtime.stage import charges_of
from tests.settlement.referee import traded
from tests.tools import workshop
from tests.tools.stage import offered, served_workshop

TIME = {"command": sys.executable, "args": ["-m", "mcp_server_time", "--local-timezone", "UTC"], "network": False}
NOON = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}


def call(stage, server, tool, args=None, key=None, **more):
    return stage.send(f"/v1/mcps/{server}/call", {"tool": tool, "args": args or {}, **more}, key)


def test_the_mcp_project_s_time_server_over_stdio(make_stage):
    stage = make_stage(off_device=False, mcp={"Time": TIME | {"description": "Time zones.", "usd_per_call": 0.001}})
    assert stage.get("/v1/mcps/time", stage.new_key("read")).status_code == 403
    assert [(each["name"], each["connected"]) for each in stage.get("/v1/mcps").json()["data"]] == [("time", False)]

    shown = stage.get("/v1/mcps/time").json()
    assert shown["connected"] and {tool["name"] for tool in shown["tools"]} == {"get_current_time", "convert_time"}
    assert call(stage, "time", "convert_time", NOON).json()["output"]["time_difference"] == "+9.0h"
    failed = call(stage, "time", "get_current_time", {"timezone": "Mars/Base"}).json()
    assert not failed["success"] and "Mars/Base" in failed["error"]
    assert (call(stage, "time", "convert_time").status_code, call(stage, "time", "nothing").status_code) == (400, 404)

    wallet = stage.agent("Clock", plugins=["mcp:time"])
    found, converted = stage.agent_does(wallet, "Clock", ("connectors_find", {"query": "zone"}), ("convert_time", NOON))
    assert found[0]["bindingId"] == "mcp:time" and "T21:00:00+09:00" in converted["target"]["datetime"]
    assert offered(stage.asked[0])["convert_time"]["parameters"]["required"] == list(NOON)
    (charge,) = (each for each in charges_of(stage.reply) if each["kind"] == "connector")
    assert (charge["subject"], charge["finalAmountWei"]) == ("mcp:time/convert_time", "1010")


def test_a_program_gets_no_secrets_is_started_again_and_ends_with_the_ledger(make_stage):
    server = {"command": sys.executable, "args": [workshop.__file__], "env": {"TOKEN": "${SHOP_TOKEN}"}}
    stage = make_stage(mcp={"shop": server})
    stage.set(SHOP_TOKEN="meant for it", GEMINI_API_KEY="not meant for it")
    first = call(stage, "shop", "about").json()["output"]
    assert first["variables"]["TOKEN"] == "meant for it" and "GEMINI_API_KEY" not in first["variables"]
    psutil.Process(first["pid"]).kill()
    wait_until(lambda: not psutil.pid_exists(first["pid"]))
    second = call(stage, "shop", "about").json()["output"]
    stage.stack.close()
    assert second["pid"] != first["pid"] and not psutil.pid_exists(second["pid"])


def test_a_server_over_streamable_http(make_stage):
    with served_workshop() as (url, calls):
        stage = make_stage(mcp={"shop": {"url": url}, "shy": {"url": url, "direct_callable": False}})
        assert call(stage, "shop", "add", {"a": 2, "b": 3}).json() == {"success": True, "output": {"result": 5}}
        picture = call(stage, "shop", "take-photo", cloudPermissions=["camera"]).json()["output"]
        assert picture == [{"type": "image", "data": "cGl4ZWxz", "mimeType": "image/png"}]
        assert call(stage, "shy", "add", {"a": 2, "b": 3}).status_code == 409
        assert call(stage, "shop", "complain", {"text": "Wrong."}).json()["success"] is False
        assert call(stage, "shop", "complain", {"text": "Network down."}).status_code == 503
        stage.patch.setattr("ledger.runtime.tools.external.actions.CALL_SECONDS", 0.5)
        assert "did not answer within" in call(stage, "shop", "dawdle").json()["detail"]
        assert calls == ["add", "take-photo", *["complain"] * 4, "dawdle"]
        assert "wipe high risk" in " ".join(stage.run("show", "mcp:shop").out.split())
        stage.stack.close()


def test_a_server_that_is_not_there_is_named_and_its_agent_still_runs(make_stage, caplog):
    servers = {"gone": {"command": "./no-such-program"}, "quits": {"command": sys.executable, "args": ["-c", ""]}}
    stage = make_stage(mcp=servers | {"unset": {"url": "${NO_SUCH_VARIABLE}"}})
    stage.world.settings["tools"]["mcp"]["wrong"] = {"url": f"{stage.service.url}/mcp?key=hidden"}
    stage.world.configure()
    causes = {"gone": "not found", "quits": "cannot be started", "unset": "NO_SUCH_VARIABLE", "wrong": "wrong"}
    for name, cause in causes.items():
        reply = stage.get(f"/v1/mcps/{name}")
        assert reply.status_code == 503 and cause in reply.json()["detail"] and "hidden" not in reply.text
    assert stage.chat(stage.agent("Hopeful", plugins=[f"mcp:{name}" for name in causes]))["success"]
    assert "hidden" not in caplog.text


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    return traded(tmp_path_factory.mktemp("books"), blocks=120)


def questions(ledger):
    """Each tool's arguments, and the request whose body it must answer with."""
    wallet, period = ledger.client().get("/v1/reports/creators").json()["items"][0]["wallet"], "2026"
    name = next(each["name"] for each in ledger.client().get("/agents").json()["agents"])
    return {
        "ledger_agent": ({"agent": "2"}, "/v1/agents/2", None),
        "ledger_search": ({"query": name, "limit": 3}, f"/agents/search?q={name}&limit=3", None),
        "ledger_quote": ({"agents": ["1", 2], "what_if": ["7"]}, "/v1/quotes", {"agents": [1, 2], "what_if": [7]}),
        "ledger_statement": ({"wallet": wallet, "period": 2026}, f"/v1/statements/{wallet}?period={period}", None),
        "ledger_report": ({"limit": 2, "period": period}, f"/v1/reports/creators?limit=2&period={period}", None),
    }


def command(ledger, **variables):
    arguments = ["mcp", "--config", str(ledger.path)]
    program = str(Path(sys.executable).with_name("manowar-ledger"))
    return StdioServerParameters(command=program, args=arguments, env={"LEDGER_SEMANTIC_SEARCH": "false", **variables})


def test_the_official_client_lists_and_calls_our_tools_and_gets_what_the_routes_give(ledger, monkeypatch):
    # Or scores would depend on whether the server has loaded its model yet.
    monkeypatch.setenv("LEDGER_SEMANTIC_SEARCH", "false")
    key = ledger.run("keys", "create", "--scope", "read").out.strip()
    headers, asked = {"Authorization": f"Bearer {key}"}, questions(ledger)

    async def talk():
        async with Client(command(ledger, LEDGER_INFERENCE_URL="${UNSET}")) as client:
            listed = (await client.list_tools()).tools
            assert [tool.name for tool in listed] == list(asked) and all(t.annotations.read_only_hint for t in listed)
            assert "no agent" in (await client.call_tool("ledger_agent", {"agent": "999"})).content[0].text.lower()
            assert (await client.call_tool("ledger_quote", {})).is_error
            with pytest.raises(MCPError, match="no tool named"):
                await client.call_tool("tool_search", {"query": "x"})
            return {name: (await client.call_tool(name, each[0])).structured_content for name, each in asked.items()}

    over_mcp = asyncio.run(talk())
    with ledger.client() as client:
        for name, (arguments, path, body) in asked.items():
            routed = client.request("POST" if body else "GET", path, json=body, headers=headers)
            called = client.post(f"/v1/tools/{name}/call", json={"args": arguments}, headers=headers)
            assert routed.status_code == 200 and over_mcp[name] == called.json()["output"] == routed.json(), name
    assert over_mcp["ledger_search"]["agents"] and int(over_mcp["ledger_statement"]["earned"]) > 0


def test_the_command_catches_up_before_it_quotes_and_obeys_its_key(ledger):
    key = ledger.run("keys", "create", "--scope", "read").out.strip()

    async def talk():
        async with Client(command(ledger, LEDGER_KEY=key), mode="legacy") as client:
            ledger.node.chain.mine(3)
            with ledger.database.write() as connection:
                connection.execute(text("UPDATE deployments SET reached_at = 1"))
            quote = await client.call_tool("ledger_quote", {"agents": ["1"]})
            assert quote.structured_content["block"] == ledger.node.chain.head
            ledger.run("keys", "revoke", key)
            assert "revoked" in (await client.call_tool("ledger_report", {})).content[0].text

    asyncio.run(talk())


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_official_client_over_http_is_held_to_its_key(make_stage, mode):
    stage = make_stage(profiles={"pricing": ["ledger_quote"]})
    stage.world.mint({"name": "Scribe"}, price=1_500_000)
    headers = stage.headers(stage.new_key("read", profile="pricing"))

    async def talk(url):
        async with (
            httpx2.AsyncClient(headers=headers) as http,
            Client(streamable_http_client(f"{url}/v1/mcp", http_client=http), mode=mode) as client,
        ):
            assert [tool.name for tool in (await client.list_tools()).tools] == ["ledger_quote"]
            assert (await client.call_tool("ledger_quote", {"agents": ["1"]})).structured_content["total"] == "1500000"
            assert "not in the profile" in (await client.call_tool("ledger_report", {})).content[0].text

    with stage.served() as url:
        asyncio.run(talk(url))
    assert stage.send("/v1/mcp", {}, "mlk_wrong").status_code == 401
    assert stage.send("/v1/mcp", {}, Origin="https://other.example").status_code == 403
