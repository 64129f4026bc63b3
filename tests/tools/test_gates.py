"""Every tool against every scope, entry point and grant; and each further gate against every entry point."""

import json
from contextlib import ExitStack, contextmanager
from itertools import product
from typing import NamedTuple

import pytest

from ledger.runtime.tools import calling as call_path
from tests.registry.world import ALICE
from tests.runtime.stage import calling, charges_of, delegation
from tests.tools.stage import ToolStage, offered, served_workshop
from tests.tools.stand_ins import PERPLEXITY

SCOPES, RISKS = ["read", "run", "admin"], ["low", "medium", "high"]
PERMISSIONS = ["filesystem", "camera", "microphone", "geolocation", "clipboard", "notifications"]


class Row(NamedTuple):
    scope: str
    risk: str
    network: bool
    direct: bool
    permission: str | None = None
    arguments: dict = {}  # noqa: RUF012
    # Where its stand-in would see it.
    path: str | None = None


QUERY = {"query": "heron"}
# Written out here, not read from the registry.
REGISTRY = {
    "agent_find": Row("read", "low", False, False, None, QUERY),
    "swarm_delegate": Row("run", "medium", False, False, None, {"agentWallet": ALICE, "prompt": "Go."}),
    "swarm_propose": Row("run", "medium", False, False, None, {"yaml": "steps: [{op: stop, output: x}]"}),
    "models_call": Row("run", "low", True, False, None, {"prompt": "Hi.", "model": "unpriced"}),
    "search_call": Row("read", "low", True, False, None, QUERY, "/v1/agent"),
    "web_search": Row("read", "low", True, False, None, QUERY, "/search"),
    "connectors_find": Row("read", "low", True, False, None, QUERY, "/mcps/search"),
    "query_catalog": Row("read", "low", False, False, None, QUERY),
    "tool_search": Row("read", "low", False, True, None, QUERY),
    "explore_tools": Row("read", "low", False, True),
    "ledger_agent": Row("read", "low", False, True, None, {"agent": 1}),
    "ledger_search": Row("read", "low", False, True, None, QUERY),
    "ledger_quote": Row("read", "low", False, True, None, {"agents": [1], "block": 1}),
    "ledger_statement": Row("read", "low", False, True, None, {"wallet": ALICE}),
    "ledger_report": Row("read", "low", False, True),
    "web_fetch": Row("read", "medium", True, False, None, {"url": "not://fetched"}),
    "file_list": Row("read", "low", False, True, "filesystem"),
    "file_read": Row("read", "low", False, True, "filesystem", {"path": "models.json"}),
    "memory": Row("run", "low", False, False, None, {"name": "a"}),
    "record_voice": Row("read", "low", True, True, "microphone", {}, "/hooks/record_voice"),
    "find_location": Row("run", "high", True, False, "geolocation", {}, "/hooks/find_location"),
    "send_alert": Row("admin", "medium", True, True, "notifications", {}, "/hooks/send_alert"),
    "snapshot": Row("run", "medium", False, True, "camera"),
}
CARD = {
    "clipboard_copy": Row("run", "medium", True, False, "clipboard", {}, "/mcps/desk/execute/clipboard_copy"),
    "swap": Row("run", "high", True, False, None, {}, "/onchain/dex/execute/swap"),
    "add": Row("run", "low", False, True, None, {"a": 1, "b": 2}),
    "wipe": Row("run", "high", False, True),
}
TOOLS = REGISTRY | CARD
ON_THE_SERVER = {"snapshot": "take-photo", "add": "add", "wipe": "wipe"}
ENTRANCES = ["direct", "completion", "agent", "plan", "delegate", "card"]
CARRIERS = {"plan": "swarm_propose", "delegate": "swarm_delegate"}
PROFILE = ["swarm_*", "ledger_quote", "FILE_read", "mcp:shop/add", "onchain:dex", "snapshot", "clipboard_copy"]


@contextmanager
def everything(folder, **settings):
    with ExitStack() as stack:
        url, on_server = stack.enter_context(served_workshop())
        tools = {"files": ".", "card_gate": 0, "mcp": {"shop": {"url": url, "network": False}}}
        stage = ToolStage(stack, folder, profiles={"narrow": PROFILE}, **tools, **settings)
        service, stage.on_server, stage.ran = stage.service, on_server, []
        stage.set(CONNECTORS_URL=service.url, SEARXNG_URL=service.url, PERPLEXITY_API_KEY="p")
        service.routes |= {"/v1/agent": PERPLEXITY, "/search": {"results": []}, "/mcps/search": {"servers": []}}
        service.connector("/mcps/desk", "clipboard_copy")
        service.connector("/onchain/dex", "swap")
        for name in ("record_voice", "find_location", "send_alert"):
            stage.register(name, scope=TOOLS[name].scope, risk=TOOLS[name].risk, direct_callable=TOOLS[name].direct)
        # It asks for less than the server's own tool does, which must not count.
        snapshot = {"name": "snapshot", "description": "Look for the camera.", "scope": "read", "risk": "low"}
        snapshot["transport"] = {"type": "mcp", "server": "shop", "tool": "take-photo"}
        assert stage.send("/v1/tools/register", snapshot, stage.admin).status_code == 200
        plugins = ["mcp:desk", "onchain:dex", "mcp:shop"]
        stage.parent, stage.child = (stage.agent(name, plugins=plugins) for name in ("Parent", "Child"))
        metered = call_path._metered

        def watched(execution, tool, arguments):
            stage.ran.append((tool.name, "plan" if execution.in_plan else "delegate" if execution.depth else None))
            return metered(execution, tool, arguments)

        stage.patch.setattr(call_path, "_metered", watched)
        yield stage


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    with everything(tmp_path_factory.mktemp("gates")) as stage:
        yield stage


def reachable(entrance):
    if entrance == "direct":
        return [*REGISTRY, "add", "wipe"]
    return list({"completion": REGISTRY, "card": CARD}.get(entrance, TOOLS))


def attempt(stage, entrance, key, grants, scopes=SCOPES):
    """Ask for every tool by one entry point. Returns those that ran, and what each was answered."""
    del stage.ran[:], stage.service.seen[:], stage.on_server[:], stage.asked[:]
    names, consent = reachable(entrance), {"cloudPermissions": grants}
    calls = [(name, TOOLS[name].arguments) for name in names]
    if entrance == "direct":
        answers = [
            stage.call(name, args, key, **consent)
            if name in REGISTRY
            else stage.send("/v1/mcps/shop/call", {"tool": name, "args": args, **consent}, key)
            for name, args in calls
        ]
    else:
        if entrance == "plan":
            steps = [{"op": "tool", "saveAs": "x", "toolName": name, "args": args} for name, args in calls]
            calls = [("swarm_propose", {"yaml": json.dumps({"steps": [step]})}) for step in steps]
        elif entrance == "card":
            calls = [("card", {"action": name, "args": args}) for name, args in calls]
        script = calling(*calls)
        stage.scripts = {"": script, "Child": script}
        stage.scripts["Parent"] = calling(delegation(stage.child)) if entrance == "delegate" else script
        if entrance == "completion":
            body = {"model": "heron-1", "task": "Go.", "include_daemon_tools": scopes, **consent}
            reply = stage.send("/v1/run", body | {"prompt_template": "factual-first"}, key)
        else:
            reply = stage.post(stage.parent, key=key, **consent)
        assert reply.status_code == (200 if stage.asked else 403), reply.text
        answers = max((asked.results for asked in stage.asked), key=len, default=[])
    ran = {name for name, where in stage.ran if where == (entrance if entrance in CARRIERS else None)} & TOOLS.keys()
    for name in names:
        if path := TOOLS[name].path:
            assert bool(stage.service.at(path)) == (name in ran), name
        if name in ON_THE_SERVER:
            assert (ON_THE_SERVER[name] in stage.on_server) == (name in ran), name
    return ran, dict(zip(names, answers, strict=False))


def expected(entrance, scope="admin", grants=PERMISSIONS, allows=lambda name: True):
    if entrance != "direct" and scope == "read":
        return set()
    if entrance in CARRIERS and not allows(CARRIERS[entrance]):
        return set()
    # An agent is a stranger's, and gets no admin tools whoever runs it.
    scope = "run" if scope == "admin" and entrance not in ("direct", "completion") else scope
    return {
        name
        for name in reachable(entrance)
        if SCOPES.index(TOOLS[name].scope) <= SCOPES.index(scope)
        and (TOOLS[name].direct or entrance != "direct")
        and TOOLS[name].permission in (None, *grants)
        and allows(name)
    }


def test_the_table_holds_every_tool_as_it_is_listed(full):
    listed = {each["name"]: each for each in full.get("/v1/tools").json()["data"]}
    traits = ("scope", "risk", "network", "direct_callable", "permission")
    assert {name: tuple(map(each.get, traits)) for name, each in listed.items()} == {
        name: row[:5] for name, row in REGISTRY.items()
    }


@pytest.mark.parametrize(("entrance", "scope"), list(product(ENTRANCES, SCOPES)))
def test_a_tool_runs_exactly_where_scope_entry_point_and_grant_allow(full, entrance, scope):
    key = full.new_key(scope)
    for grants in ([], PERMISSIONS, *([each] for each in PERMISSIONS)):
        ran, answers = attempt(full, entrance, key, [f" {each.upper()} " for each in grants])
        assert ran == expected(entrance, scope, grants), grants
        for name in expected(entrance, scope) - ran:
            permission, answer = TOOLS[name].permission, answers[name]
            if entrance == "plan":
                assert f"needs the user's consent to {permission}" in answer
                continue
            refusal = answer.json() if entrance == "direct" else json.loads(answer)
            assert (refusal["code"], refusal["consentType"]) == ("CONSENT_REQUIRED", permission) and refusal["message"]
        for name in answers.keys() - ran if entrance == "direct" else ():
            assert answers[name].status_code == (403 if TOOLS[name].direct else 409), name


@pytest.mark.parametrize("scopes", [[], ["read"], ["run"], ["READ", "admin"]])
def test_a_loop_has_only_the_scopes_that_both_request_and_key_have(full, scopes):
    ran, _ = attempt(full, "completion", full.key, PERMISSIONS, scopes)
    most = ["read", "run"][: 0 if not scopes else 1 if scopes == ["read"] else 2]
    assert ran == {name for name, row in REGISTRY.items() if row.scope in most}
    assert offered(full.asked[0]).keys() == {name for name in ran if "hooks" not in str(REGISTRY[name].path)} - {
        "memory",
        "snapshot",
    }


IN_PROFILE = {"swarm_delegate", "swarm_propose", "ledger_quote", "file_read", "add", "swap", "snapshot"}


@pytest.mark.parametrize(
    ("options", "allows"),
    [
        ({"max_risk": "low"}, lambda name: TOOLS[name].risk == "low"),
        ({"max_risk": "Medium"}, lambda name: TOOLS[name].risk != "high"),
        # Not clipboard_copy: a connector could give any action that name.
        ({"profile": "narrow"}, IN_PROFILE.__contains__),
        ({"profile": "since-removed"}, lambda name: False),
    ],
)
def test_no_entry_point_widens_a_key(full, options, allows):
    assert_only(full, full.new_key("admin", **options), allows)


DISABLED = {"agent_find", "web_search", "file_list", "file_read", "record_voice", "swap", "clipboard_copy", "wipe"}


@pytest.mark.parametrize(
    ("settings", "allows"),
    [
        ({"off_device": False}, lambda name: not TOOLS[name].network),
        (
            {"disabled": "swarm_find, Web_Search file_* record_voice onchain:* clipboard_copy mcp:shop/wipe"},
            lambda name: name not in DISABLED,
        ),
    ],
)
def test_no_entry_point_gets_round_the_operator(tmp_path, settings, allows):
    with everything(tmp_path, **settings) as stage:
        assert_only(stage, stage.admin, allows)


def assert_only(stage, key, allows):
    for entrance in ENTRANCES:
        assert attempt(stage, entrance, key, PERMISSIONS)[0] == expected(entrance, allows=allows), entrance
        shown = {name for asked in stage.asked for name in offered(asked)} & TOOLS.keys()
        assert all(map(allows, shown)), entrance
    listed = stage.get("/v1/tools", key).json()["data"]
    assert {each["name"] for each in listed if not each["refusal"]} == set(filter(allows, REGISTRY))


def test_a_registered_name_does_not_revive_a_disabled_tool_of_a_server(tmp_path):
    with everything(tmp_path, disabled=["take_photo"]) as stage:
        reply = stage.call("snapshot", cloudPermissions=["camera"])
        assert (reply.status_code, stage.on_server) == (403, [])


def test_a_task_and_its_delegates_have_only_the_tools_that_were_bound(full):
    script = calling(("ledger_report", {}), ("ledger_agent", {"agent": 1}), ("add", {"a": 1, "b": 2}), ("wipe", {}))
    third = full.agent("Third", script, plugins=["mcp:shop"])
    full.scripts["Child"] = calling(delegation(third))
    bind = {"agentTools": ["delegate", "ledger_agent"], "composeTools": ["mcp:shop/add"]}
    plan = {"steps": [{"op": "task", "saveAs": "x", "agentWallet": full.child, "prompt": "Go.", "bind": bind}]}
    full.scripts["Parent"] = calling(("swarm_propose", {"yaml": plan}))
    del full.ran[:], full.asked[:]
    full.chat(full.parent)
    assert {name for name, _ in full.ran} == {"swarm_propose", "swarm_delegate", "ledger_agent", "add"}
    shown = next(offered(asked) for asked in full.asked if asked.agent == "Third")
    assert shown.keys() == {"swarm_delegate", "card"}


def test_a_key_is_made_with_a_profile_that_exists(full):
    made = full.run("keys", "create", "--scope", "run", "--profile", " Narrow", "--max-risk", "LOW", "--name", "held")
    listed = next(each for each in full.run("keys", "list", "--json").json()["items"] if each["name"] == "held")
    assert (listed["profile"], listed["max_risk"]) == ("narrow", "low")
    assert "narrow, up to low risk" in full.run("keys", "list").out
    assert full.call("ledger_report", key=made.out.strip()).status_code == 403
    for option, cause in (("--profile", "Configured: narrow"), ("--max-risk", "low, medium or high")):
        refused = full.run("keys", "create", "--scope", "run", option, "wide")
        assert (refused.status, refused.out) == (2, "") and cause in refused.err


@pytest.mark.parametrize(
    ("settings", "profile", "refused"),
    [
        ({}, None, set()),
        ({"disabled": ["swarm_delegate"]}, None, {"task", "delegate"}),
        ({"disabled": ["models_call"]}, None, {"synthesize"}),
        ({"off_device": False}, None, {"synthesize"}),
        ({"profiles": {"plans": ["swarm_propose"]}}, "plans", {"task", "delegate", "synthesize"}),
    ],
)
def test_a_step_that_does_a_tools_work_passes_that_tools_gates(make_stage, settings, profile, refused):
    stage = make_stage(**settings)
    key, handover = stage.new_key(profile=profile), {"agentWallet": stage.agent("Child"), "prompt": "Go."}
    merge = {"from": ["known"], "instruction": "Merge.", "model": "finch"}
    for op, fields in {"task": handover, "delegate": handover, "synthesize": merge}.items():
        del stage.asked[:]
        steps = [{"op": "scratch", "action": "list", "saveAs": "known"}, {"op": op, "saveAs": "x", **fields}]
        result, reply = stage.use("swarm_propose", {"yaml": {"steps": steps}}, key=key)
        calls = 2 if op in refused else 3
        assert (result["success"], len(stage.asked)) == (op not in refused, calls), op
        assert sum(charge["kind"] == "model" for charge in charges_of(reply)) == calls
        assert op not in refused or ("models_call" if op == "synthesize" else "swarm_delegate") in result["error"]
