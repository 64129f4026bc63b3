"""The one search box: work out what was typed, and go there."""

import re

from fastapi import Request, Response

from ledger.books.records import Agent, Lease, Version, Workflow
from ledger.models.agents import AgentInfo
from ledger.models.errors import BadInput, NotFound
from ledger.models.values import is_address, printable, quoted
from ledger.registry.agents import describe_agents
from ledger.registry.directory import Directory
from ledger.registry.lookup import find_agent
from ledger.registry.roles import describe_wallet
from ledger.registry.search.engine import MAX_QUERY_LENGTH, Search, Wanted
from ledger.settlement.workflows import describe_workflows
from ledger.store import entities
from ledger.store.books import Books
from ledger.web.visit import Visit, page_router, visiting

HITS = 12
# An address or a hash, alone or in a link to an explorer or a CAIP-10 id.
_HEXADECIMAL = re.compile(r"(?:\S*[/:])?(?:0x)?([0-9a-f]{64}|[0-9a-f]{40})(?:[/?#@]\S*)?", re.IGNORECASE)
_NUMBERED = re.compile(r"(agent|workflow|lease)?\s*#?([0-9]{1,78})", re.IGNORECASE)

router = page_router()


@router.get("/search")
def show_results(request: Request, q: str = "") -> Response:
    text = tidy(q)
    with visiting(request) as (visit, books):
        if not text:
            return visit.redirect("/market/agents")
        if found := _HEXADECIMAL.fullmatch(text):
            value = f"0x{found[1].lower()}"
            return visit.redirect(_home_of(books, value) if is_address(value) else f"/tx/{value}")
        if re.fullmatch("0x[0-9a-f]{20,}", text, re.IGNORECASE):
            raise BadInput(f"{quoted(text)} has {len(text) - 2} digits. An address has 40, and a transaction hash 64.")
        if numbered := _NUMBERED.fullmatch(text):
            return _by_number(visit, books, text, numbered[1], int(numbered[2]))
        titled = request.app.state.titles[books.deployment.name].holding(books, text, HITS)
        if not titled and "all" not in request.query_params and (agent_id := _only_agent(books, text)):
            return visit.redirect(f"/market/agents/{agent_id}", q=text)
        agents, workflows = find_agents(visit, books, text, HITS), describe_workflows(books, titled)
        return visit.render("search.html", books, q=text, agents=agents, workflows=workflows, lease_id=None)


def tidy(text: str) -> str:
    return printable(text[:MAX_QUERY_LENGTH].replace("\u200b", "").replace("\ufeff", "")).strip()


def find_agents(visit: Visit, books: Books, text: str, limit: int) -> list[AgentInfo]:
    """The agent that the text names, if any, and then the best matches. Those that do not run come last."""
    search: Search = visit.request.app.state.search
    named = [agent_id] if (agent_id := _only_agent(books, text)) else []
    if named and (is_address(text) or _NUMBERED.fullmatch(text)):
        return describe_agents(books, named)
    directory = Directory(books.connection, visit.config.deployments)
    hits = search.find(directory, text, limit, Wanted(deployment=books.deployment.name, resolving_only=False))
    agents = describe_agents(books, list(dict.fromkeys([*named, *(hit.agent_id for hit in hits)]))[:limit])
    return sorted(agents, key=lambda agent: agent.card_problem is not None and agent.id not in named)


def _only_agent(books: Books, text: str) -> int | None:
    try:
        return find_agent(books, text)
    except NotFound, BadInput:
        return None


def _home_of(books: Books, address: str) -> str:
    roles = describe_wallet(books, address)
    if roles.card_of:
        return f"/market/agents/{roles.card_of[0]}"
    if roles.card_of_workflows:
        return f"/market/workflows/{roles.card_of_workflows[0]}"
    return f"/wallets/{roles.address}"


def _by_number(visit: Visit, books: Books, text: str, noun: str | None, number: int) -> Response:
    kinds: dict[str, type[Version]] = {"agent": Agent, "workflow": Workflow, "lease": Lease}
    nouns = [noun.lower()] if noun else [name for name in kinds if number in entities.all_ids(books, kinds[name])]
    if len(nouns) == 1:
        return visit.redirect(f"/market/{nouns[0]}s/{number}")
    agents, workflows = describe_agents(books, [number]), describe_workflows(books, [number])
    lease_id = number if "lease" in nouns else None
    return visit.render("search.html", books, q=text, agents=agents, workflows=workflows, lease_id=lease_id)
