"""What the indexes are fed: the text of each card that has changed since they last looked."""

from collections.abc import Generator
from typing import Any, NamedTuple

import msgspec

from ledger.registry.cards import text_of
from ledger.registry.directory import Directory
from ledger.store import card_directory
from ledger.store.card_directory import AGENT_BITS

MAX_INDEXED_LENGTH = 10_000
_LAST_AGENT = (1 << AGENT_BITS) - 1

# For each deployment, the version and the agent up to which an index has been fed.
Marks = dict[int, tuple[int, int]]


class Entry(NamedTuple):
    """All but `place` are empty for an agent whose card is not at hand."""

    place: int
    wallet: str = ""
    name: str = ""
    description: str = ""
    # Its skills, connectors and tools.
    abilities: str = ""
    model: str = ""


class _Card(msgspec.Struct, rename="camel"):
    name: str = ""
    description: str = ""
    model: str = ""
    wallet_address: Any = None
    skills: list[str] = msgspec.field(default_factory=list)
    plugins: list[dict[str, Any]] = msgspec.field(default_factory=list)


_decode = msgspec.json.Decoder(_Card).decode


def is_behind(marks: Marks, directory: Directory) -> bool:
    return any(marks.get(each.id, (0, 0)) < (each.version or 0, _LAST_AGENT) for each in directory.progress)


def changes(directory: Directory, marks: Marks, at_once: int) -> Generator[list[Entry]]:
    """Moves `marks` past each list once the next is asked for."""
    for each in directory.progress:
        mark = marks.get(each.id, (0, 0))
        while rows := card_directory.changed_after(directory.connection, each.id, mark, at_once):
            yield [_entry(row.place, row.members) for row in rows]
            mark = marks[each.id] = rows[-1].version, rows[-1].place & _LAST_AGENT
        marks[each.id] = max(mark, (each.version or 0, _LAST_AGENT))


def _entry(place: int, members: str | None) -> Entry:
    if members is None:
        return Entry(place)
    card = _decode(f"{{{members}}}")
    parts = [*card.skills]
    for plugin in card.plugins:
        parts += [plugin["registryId"], plugin["name"], text_of(plugin.get("description"))]
        parts += [text_of(tool.get(key)) for tool in plugin.get("tools", ()) for key in ("name", "description")]
    bare = {part.removeprefix("mcp:").removeprefix("onchain:").lower(): None for part in parts if part}
    half = MAX_INDEXED_LENGTH // 2
    wallet = text_of(card.wallet_address).lower()[:42]
    return Entry(place, wallet, card.name[:200], card.description[:half], ", ".join(bare)[:half], card.model[:200])
