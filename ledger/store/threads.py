"""What an agent remembers of a user: the turns of each thread, and notes that outlast threads."""

import json
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, delete, func, insert, select

from ledger.store import prepared
from ledger.store.run_tables import notes, turns


class Owner(NamedTuple):
    """The key is part of it, so that naming a user gives no key what another key's runs said."""

    key_id: str
    agent: str
    user: str


_NOTES = (
    select(notes.c.name, notes.c.content)
    .filter_by(**{name: bindparam(name) for name in Owner._fields})
    .order_by(notes.c.name)
)


def recent_messages(connection: Connection, owner: Owner, thread: str, most: int, length: int) -> list[dict[str, Any]]:
    """The last `most` turns, or as many of them as fit in `length` characters, oldest first."""
    found = select(turns.c.messages).filter_by(**owner._asdict(), thread=thread).order_by(turns.c.place.desc())
    messages: list[dict[str, Any]] = []
    for turn in connection.scalars(found.limit(most)).all():
        if (length := length - len(turn)) < 0:
            break
        messages[:0] = json.loads(turn)
    return messages


def add_turn(connection: Connection, owner: Owner, thread: str, messages: list[dict[str, Any]]) -> None:
    where = {**owner._asdict(), "thread": thread}
    place = (connection.scalar(select(func.max(turns.c.place)).filter_by(**where)) or 0) + 1
    connection.execute(insert(turns), {**where, "place": place, "messages": json.dumps(messages, ensure_ascii=False)})


def read_notes(connection: Connection, owner: Owner) -> dict[str, str]:
    return dict(prepared.fetch(connection, _NOTES, owner._asdict()))


def put_note(connection: Connection, owner: Owner, name: str, content: str) -> None:
    """An empty note is deleted."""
    connection.execute(delete(notes).filter_by(**owner._asdict(), name=name))
    if content:
        connection.execute(insert(notes), {**owner._asdict(), "name": name, "content": content})
