"""Rank cards by their words and, with the `semantic` extra, by their meaning."""

import logging
import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from ledger.config import Config
from ledger.models.errors import BadInput, LedgerError
from ledger.models.values import is_address, printable
from ledger.registry.cards import Json
from ledger.registry.claims import sortable
from ledger.registry.directory import Directory, open_directory
from ledger.registry.search.text_index import TextIndex
from ledger.registry.search.text_query import best_places, build_query
from ledger.store import card_directory
from ledger.store.card_directory import AGENT_BITS, Filters
from ledger.store.database import Database

if TYPE_CHECKING:
    from ledger.registry.search.meanings import Meanings

# Raise it when the indexes' layout, the folding of words or the model changes.
CACHE_FORMAT = 2
MAX_QUERY_LENGTH = 1000
MIN_CANDIDATES = 50
# Words count for much when a card has them all, and for little when a sentence shares one with it by chance.
WORDS_WEIGHT, WORDS_POWER = 1.5, 4
# Unrelated texts come about this close.
MIN_LIKENESS = 0.2

log = logging.getLogger(__name__)


class Hit(NamedTuple):
    place: int
    score: float
    card: str

    @property
    def deployment_id(self) -> int:
        return self.place >> AGENT_BITS

    @property
    def agent_id(self) -> int:
        return self.place % (1 << AGENT_BITS)


class Wanted(NamedTuple):
    """Prices are in base units."""

    min_price: int | None = None
    max_price: int | None = None
    min_licenses: int = 0
    deployment: str | None = None
    resolving_only: bool = True

    def filters(self, directory: Directory) -> Filters:
        numbers = self.min_price, self.max_price, self.min_licenses or None
        lowest, highest, left = (None if number is None else sortable(number) for number in numbers)
        ids = tuple(each.id for each in directory.progress if self.deployment in (None, each.name))
        return Filters(ids, min_price=lowest, max_price=highest, min_left=left, resolving_only=self.resolving_only)


_ANY = Wanted()


def body_of(hits: list[Hit]) -> Json:
    """What `/agents/search` answers."""
    return {"agents": [msgspec.Raw(f'{hit.card[:-1]},"score":{hit.score}}}') for hit in hits], "total": len(hits)}


@dataclass
class _Indexes:
    identity: str
    folder: Path | None
    text: TextIndex
    meanings: Meanings | None = None


class Search:
    """Keep one for as long as the process lives."""

    def __init__(self, config: Config, database: Database) -> None:
        self.config, self.database = config, database
        self.is_semantic = config.semantic_search and all(find_spec(name) for name in ("fastembed", "usearch"))
        self._turn = threading.Lock()
        self._indexes: _Indexes | None = None

    def find(self, directory: Directory, text: str, limit: int, wanted: Wanted = _ANY) -> list[Hit]:
        """The best cards first. It waits for neither the model nor a backlog of vectors."""
        filters = wanted.filters(directory)
        hits, ranked, at_once = list[Hit](), self._ranked(directory, _tidy(text), limit), limit
        while len(hits) < limit and (scores := dict(islice(ranked, at_once))):
            cards = card_directory.at_places(directory.connection, filters, list(scores))
            hits += [Hit(place, round(score, 4), cards[place]) for place, score in scores.items() if place in cards]
            at_once = min(at_once * 4, 2000)
        return sorted(hits, key=lambda hit: -hit.score)[:limit]

    def matching(self, directory: Directory, text: str) -> list[int]:
        """The places of all the cards that have every word."""
        searcher = self._of(directory).text.searcher(directory)
        return list(best_places(searcher, build_query(searcher, _tidy(text)).every_word, searcher.num_docs + 1))

    def _ranked(self, directory: Directory, text: str, limit: int) -> Iterator[tuple[int, float]]:
        """Places with scores from 0 to 1, from ever wider searches, for as long as filters turn them down."""
        indexes = self._of(directory)
        searcher, meanings = indexes.text.searcher(directory), None if is_address(text) else indexes.meanings
        query, wanted, given = build_query(searcher, text), max(MIN_CANDIDATES, limit * 2), set[int]()
        while True:
            by_words = best_places(searcher, query.any_word, wanted)
            likeness = meanings.likeness(text, wanted, by_words) if meanings else {}
            alike = {place for place, cosine in likeness.items() if cosine >= MIN_LIKENESS}
            top = max(query.full_score, *by_words.values(), 0)
            scores = {
                place: _fuse(by_words.get(place, 0) / top, likeness.get(place)) for place in by_words.keys() | alike
            }
            yield from sorted(
                (each for each in scores.items() if each[0] not in given), key=lambda each: (-each[1], each[0])
            )
            if max(len(by_words), len(alike)) < wanted:
                return
            wanted, given = wanted * 8, given | scores.keys()

    def embed_new_cards(self, seconds: float, stop: threading.Event, *, may_download: bool = True) -> bool:
        """Load the model if need be, and embed for about this long. Returns whether every card now has its vector."""
        from ledger.registry.search.meanings import Meanings, load_model

        snapshot = partial(open_directory, self.config, self.database)
        with snapshot() as directory:
            indexes = self._of(directory)
        meanings = indexes.meanings or Meanings(load_model(may_download), indexes.folder and indexes.folder / "vectors")
        indexes.meanings = meanings
        return meanings.catch_up(snapshot, seconds, stop)

    def keep_ready(self, stop: threading.Event) -> None:
        """Feed the indexes in the background of a server, so that a search seldom finds them behind."""
        pause = 1.0
        while not stop.wait(pause):
            try:
                with open_directory(self.config, self.database) as directory:
                    has_cards = self._of(directory).text.searcher(directory).num_docs > 0
                pause = 1.0
                if has_cards and self.is_semantic and not self.embed_new_cards(30, stop):
                    pause = 0.1
            except Exception as error:
                log.warning("Search is not fully ready: %s", error, exc_info=not isinstance(error, LedgerError))
                pause = min(pause * 2 + 10, 600)

    def _of(self, directory: Directory) -> _Indexes:
        """Each database, and each life of one, has indexes of its own."""
        lives = [(each.id, each.started) for each in directory.progress]
        identity = sha256(repr((CACHE_FORMAT, self.database.label, lives)).encode()).hexdigest()[:16]
        with self._turn:
            if self._indexes is None or self._indexes.identity != identity:
                folder = _writable(self.config.cache_folder / identity) if any(each for _, each in lives) else None
                self._indexes = _Indexes(identity, folder, TextIndex(folder and folder / "text"))
            return self._indexes


def _writable(folder: Path) -> Path | None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    return folder if os.access(folder, os.W_OK) else None


def _tidy(text: str) -> str:
    if not text.strip():
        raise BadInput("q is required")
    return printable(text.strip()[:MAX_QUERY_LENGTH])


def _fuse(words: float, likeness: float | None) -> float:
    """A card with no vector yet is taken to be as alike as its words suggest."""
    alike = words * 0.6 if likeness is None else max(likeness, 0)
    return float((alike + WORDS_WEIGHT * words**WORDS_POWER) / (1 + WORDS_WEIGHT))
