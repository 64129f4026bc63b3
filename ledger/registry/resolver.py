"""Resolve wallets at the rate at which a server is asked, from a cache that is checked on every call."""

from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha1

from msgspec import Struct

from ledger.config import Config
from ledger.models.errors import LedgerError, Unavailable
from ledger.registry.directory import miss, open_directory
from ledger.store import card_directory
from ledger.store.card_directory import Progress
from ledger.store.database import Database

MAX_CACHED_BYTES = 128_000_000


class Rendered(Struct, gc=False):
    content: bytes
    etag: bytes


def etag_of(content: bytes) -> bytes:
    return b'"%s"' % sha1(content, usedforsecurity=False).hexdigest()[:24].encode()


class Resolver:
    """For one thread."""

    def __init__(self, config: Config, database: Database) -> None:
        self.config, self.database = config, database
        self._cards: dict[str, Rendered] = {}
        self._size = 0
        self._deployments: tuple[int, ...] = ()
        self._versions: object = None

    def resolve(self, wallets: Sequence[str]) -> tuple[dict[str, Rendered], LedgerError]:
        """The JSON of each card that was found, and the answer for the other wallets."""
        found = {wallet: self._cards[wallet] for wallet in wallets if wallet in self._cards}
        progress = None
        with suppress(Unavailable):  # the pooled connection may be dead, and a snapshot then takes a new one
            others = [wallet for wallet in wallets if wallet not in found]
            read, progress = card_directory.peek(self.database, self._deployments, others)
        if progress is None or _versions_of(progress) != self._versions:
            with open_directory(self.config, self.database) as directory:
                read = card_directory.by_wallet(directory.connection, directory.ids, wallets)
            found, progress = {}, directory.stored
            self._cards, self._size = {}, 0
            self._deployments, self._versions = directory.ids, _versions_of(progress)
        for wallet, card in read.items():
            content = card.encode()
            found[wallet] = Rendered(content, etag_of(content))
            if self._size + len(content) <= MAX_CACHED_BYTES:
                self._cards[wallet] = found[wallet]
                self._size += len(content)
        return found, miss("Agent", self.config.deployments, progress)


def _versions_of(progress: list[Progress]) -> object:
    return [(each.id, each.version) for each in progress]
