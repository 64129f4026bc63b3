"""The evaluation's cards and queries, and a ledger that holds the cards."""

import json
import time
from base64 import b64encode
from pathlib import Path
from typing import NamedTuple

from ledger.books.evidence import Block
from ledger.books.records import Agent, AgentUri, Changes
from ledger.config import Config, load_config, write_settings
from ledger.registry.refresh import refresh_cards
from ledger.registry.wallets import agent_dna_hash, derive_wallet
from ledger.store import bulk, cards, changes, tables
from ledger.store.database import Database

CHAIN_ID, NAME = 31337, "local"
MODELS = ("heron-small", "heron-large", "kestrel-2", "plover-mini")


class Question(NamedTuple):
    kind: str
    text: str
    answer: str


def _rows(name: str) -> list[list[str]]:
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
    return [line.split(" | ") for line in lines if not line.startswith("#")]


def questions(*, for_tuning: bool) -> list[Question]:
    return [Question(*row) for row in _rows("tuning.txt" if for_tuning else "held_out.txt")]


def catalogue() -> list[dict]:
    made = []
    for number, (name, description, abilities) in enumerate(_rows("cards.txt")):
        listed, _, tools = abilities.partition("; ")
        skills, model = listed.split(", "), MODELS[number % len(MODELS)]
        dna_hash = agent_dna_hash(skills, CHAIN_ID, model)
        card = {"name": name, "description": description, "skills": skills, "model": model, "framework": "manowar"}
        card["plugins"] = [{"registryId": skill, "tools": tools.split(", ")} for skill in skills if ":" in skill]
        identity = {"dnaHash": dna_hash, "walletAddress": derive_wallet(dna_hash, number, "agent")}
        made.append(card | identity | {"walletTimestamp": number, "chain": CHAIN_ID})
    return made


def ledger_of(folder: Path, agent_cards: list[dict], **settings: object) -> tuple[Config, Database]:
    """The agents are written straight into the books. Their cards, in `data:` URIs, are read as any others are."""
    creator, contracts = "0x" + "a" * 40, {"AgentFactory": "0x" + "1" * 40, "Workflow": "0x" + "2" * 40}
    spec = {"chain_id": CHAIN_ID, "start_block": 1, "token": "0x" + "3" * 40, "contracts": contracts}
    write_settings(folder / "ledger.toml", {"deployments": {NAME: spec}, **settings})
    config, added = load_config(folder / "ledger.toml"), Changes()
    database = Database(config.database_url)
    database.migrate()
    for number, card in enumerate(agent_cards, 1):
        uri = "data:application/json;base64," + b64encode(json.dumps(card).encode()).decode()
        added.agents.append(Agent(number, 1, 1, creator, creator))
        added.agent_uris.append(AgentUri(number, 1, 0, number, 0, uri))
    with database.write() as connection:
        changes.put_deployment(connection, NAME, config.deployments[NAME])
    with cards.changing(database, NAME) as books:
        books.deployment.indexed_block, books.deployment.reached_at = 1, time.time()
        bulk.append(books, tables.blocks, [Block(1, "0x", 0)])
        changes.append_changes(books, added)
        changes.save_deployment(books)
    refresh_cards(config, database, NAME)
    return config, database
