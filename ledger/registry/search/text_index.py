"""The full-text index, kept by tantivy. Processes on one host share it, and whichever finds it behind feeds it."""

import shutil
import threading
from contextlib import nullcontext
from itertools import chain
from pathlib import Path

import msgspec
from filelock import FileLock
from tantivy import Document, Index, Query, Schema, SchemaBuilder, Searcher

from ledger.registry.directory import Directory
from ledger.registry.search import feed
from ledger.registry.search.feed import Marks
from ledger.registry.search.words import fold, stem_analyzer, word_analyzer

WRITER_BYTES = 50_000_000
# The place of the document that holds the marks, so that they are committed with what they describe.
_MARKS = 0


def _schema() -> Schema:
    builder = SchemaBuilder()
    builder.add_integer_field("place", indexed=True, fast=True)
    builder.add_bytes_field("marks", stored=True)
    builder.add_text_field("wallet", tokenizer_name="raw", index_option="basic")
    builder.add_text_field("name", tokenizer_name="stems", index_option="freq")
    builder.add_text_field("stems", tokenizer_name="stems", index_option="freq")
    # Prefixes and typos are matched against whole words.
    builder.add_text_field("words", tokenizer_name="words", index_option="basic")
    return builder.build()


SCHEMA = _schema()


class TextIndex:
    def __init__(self, folder: Path | None) -> None:
        """With no folder it is kept in memory."""
        self._folder, self._turn = folder, threading.Lock()
        self._shared_turn = FileLock(folder.with_suffix(".lock")) if folder else nullcontext()
        self._index: Index | None = None
        self._marks: Marks = {}

    def searcher(self, directory: Directory) -> Searcher:
        """One that knows every card of the directory's snapshot."""
        with self._turn:
            if self._index is None or feed.is_behind(self._marks, directory):
                with self._shared_turn:
                    try:
                        self._index = self._catch_up(self._index or self._open(), directory)
                    except ValueError:  # tantivy's word for files that are damaged or gone
                        self._discard()
                        self._index = self._catch_up(self._open(), directory)
            return self._index.searcher()

    def _open(self) -> Index:
        if self._folder:
            self._folder.mkdir(parents=True, exist_ok=True)
        index = Index(SCHEMA, str(self._folder) if self._folder else None)
        index.config_reader("manual")
        index.register_tokenizer("stems", stem_analyzer())
        index.register_tokenizer("words", word_analyzer())
        return index

    def _discard(self) -> None:
        self._index = None
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)

    def _catch_up(self, index: Index, directory: Directory) -> Index:
        index.reload()
        searcher = index.searcher()
        hits = searcher.search(Query.term_query(SCHEMA, "place", _MARKS, "basic"), 1).hits
        marks = msgspec.json.decode(searcher.doc(hits[0][1])["marks"][0], type=Marks) if hits else {}
        changed = feed.changes(directory, marks, 2000)
        if first := next(changed, None):
            with index.writer(WRITER_BYTES, num_threads=1) as writer:
                for entry in chain(first, chain.from_iterable(changed)):
                    if hits:
                        writer.delete_documents_by_term("place", entry.place)
                    name, rest = fold(entry.name), fold(f"{entry.description} {entry.abilities} {entry.model}")
                    document = Document(wallet=entry.wallet, name=name, stems=[name, rest], words=[name, rest])
                    document.add_integer("place", entry.place)
                    writer.add_document(document)
                writer.delete_documents_by_term("place", _MARKS)
                writer.add_document(Document(place=_MARKS, marks=msgspec.json.encode(marks)))
            index.reload()
        self._marks = marks
        return index
