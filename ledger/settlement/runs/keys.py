"""Who may run and read what. A key is 256 random bits, so a plain hash is enough to store."""

import secrets
import time
from hashlib import sha256
from typing import get_args

from msgspec.structs import replace
from sqlalchemy import Connection

from ledger.models.errors import BadInput, Forbidden, NotFound, Unauthorized
from ledger.models.runs import KeyInfo, KeyList
from ledger.models.values import Risk, Scope, iso_time, parse_address, printable, quoted, usdc
from ledger.store import keys
from ledger.store.database import Database
from ledger.store.keys import Key

SCOPES: tuple[Scope, ...] = get_args(Scope)
RISKS: tuple[Risk, ...] = get_args(Risk)
DEFAULT_MONTHLY_LIMIT = 10_000_000
MAX_MONTHLY_LIMIT = 10**15
LOCAL_KEY = "local"
SECRET_PREFIX = "mlk_"


def month_of(seconds: float) -> str:
    return time.strftime("%Y-%m", time.gmtime(seconds))


def allows(key: Key, scope: Scope) -> bool:
    return SCOPES.index(key.scope) >= SCOPES.index(scope)


def require_scope(key: Key, scope: Scope) -> None:
    if not allows(key, scope):
        raise Forbidden(f"This needs a key with the scope {scope}, and key {key.id} has {key.scope}.")


def create_key(
    database: Database,
    scope: str,
    name: str = "",
    user: str | None = None,
    limit: int = DEFAULT_MONTHLY_LIMIT,
    profile: str | None = None,
    max_risk: str = "high",
) -> tuple[Key, str]:
    """The key and its secret, which is never shown again."""
    chosen = next((each for each in SCOPES if each == scope.strip().lower()), None)
    if chosen is None:
        raise BadInput(f"{quoted(scope)} is not a scope. Choose read, run or admin.")
    user = None if user is None else parse_address(user)
    key = Key(secrets.token_hex(6), printable(name.strip())[:100], chosen, user, _checked(limit), int(time.time()))
    if (risk := next((each for each in RISKS if each == max_risk.strip().lower()), None)) is None:
        raise BadInput(f"{quoted(max_risk)} is not a level of risk. Choose low, medium or high.")
    key = replace(key, profile=profile, max_risk=risk)
    secret = f"{SECRET_PREFIX}{key.id}_{secrets.token_hex(32)}"
    with database.write() as connection:
        keys.add(connection, key, _hash(secret))
    return key, secret


def authenticate(database: Database, secret: str | None, scope: Scope) -> Key:
    if not secret or not secret.strip():
        raise Unauthorized(
            "This needs a key: send `Authorization: Bearer KEY`. `manowar-ledger keys create` makes one."
        )
    with database.glance() as connection:
        key = keys.by_hash(connection, _hash(secret.strip()))
    if key is None or key.revoked_at is not None:
        raise Unauthorized("The key is unknown or has been revoked.")
    require_scope(key, scope)
    return key


def local_key(database: Database) -> Key:
    """What the command line runs under. Whoever can open the database could make a key anyway."""
    with database.write(in_turn=True) as connection:
        key = keys.by_id(connection, LOCAL_KEY)
        if key is None:
            key = Key(LOCAL_KEY, "the command line", "run", None, DEFAULT_MONTHLY_LIMIT, int(time.time()))
            keys.add(connection, key, None)
    if key.revoked_at is not None:
        raise Unauthorized("The command line's own key has been revoked. Put another key in LEDGER_KEY.")
    return key


def find_key(connection: Connection, key_id: str, reader: Key | None = None) -> Key:
    """Only an admin finds another key than its own. No reader means the operator."""
    key_id = key_id.strip().lower()
    if key_id.startswith(SECRET_PREFIX):
        key_id = key_id.split("_")[1]  # a whole secret was given, and must not come back in a message
    key = keys.by_id(connection, key_id) if key_id.isalnum() and may_read(reader, key_id) else None
    if key is None:
        raise NotFound(f"There is no key {quoted(key_id, 20)}. `manowar-ledger keys list` shows them.")
    return key


def may_read(reader: Key | None, key_id: str) -> bool:
    return reader is None or reader.id == key_id or allows(reader, "admin")


def revoke_key(database: Database, key_id: str) -> Key:
    with database.write() as connection:
        key = find_key(connection, key_id)
        keys.change(connection, key.id, revoked_at=key.revoked_at or int(time.time()))
    return key


def set_limit(database: Database, key_id: str, limit: int) -> Key:
    with database.write() as connection:
        key = find_key(connection, key_id)
        keys.change(connection, key.id, monthly_limit=_checked(limit))
    return key


def list_keys(connection: Connection) -> KeyList:
    month = month_of(time.time())
    return KeyList(
        items=[
            KeyInfo(
                id=key.id,
                name=key.name,
                scope=key.scope,
                user=key.user,
                monthly_limit=key.monthly_limit,
                used_this_month=keys.used(connection, key.id, month) or 0,
                created=iso_time(key.created_at),
                revoked=iso_time(key.revoked_at),
                profile=key.profile,
                max_risk=key.max_risk,
            )
            for key in keys.every(connection)
        ]
    )


def _checked(limit: int) -> int:
    if limit > MAX_MONTHLY_LIMIT:
        raise BadInput(f"A monthly limit can be at most {usdc(MAX_MONTHLY_LIMIT)}.")
    return limit


def _hash(secret: str) -> str:
    return sha256(secret.encode(errors="replace")).hexdigest()
