"""The `semantic` extra: a vector for each card, so that a task put in other words finds its agent."""

import re
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import numpy
from fastembed import TextEmbedding
from fastembed.common.model_description import ModelSource, PoolingType
from filelock import FileLock, Timeout
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from usearch.index import Index

from ledger.models.errors import Unavailable
from ledger.registry.directory import Directory
from ledger.registry.search import feed
from ledger.registry.search.feed import Entry, Marks

MODEL, DIMENSIONS = "Xenova/all-MiniLM-L6-v2", 384
MODEL_FILES = ("onnx/model.onnx", "config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json")
# The model was trained on short texts, and a long one would hold up the rest.
MAX_EMBEDDED_LENGTH = 600
CARDS_AT_ONCE = 8
# A sentence and a list of tags are read apart, since the model makes less of the two run together.
DESCRIPTION_WEIGHT = 0.7


@cache
def load_model(may_download: bool) -> TextEmbedding:
    paths = [try_to_load_from_cache(MODEL, name) for name in MODEL_FILES]
    if not all(isinstance(path, str) for path in paths):
        if not may_download:
            raise Unavailable(f"The model {MODEL} has not been downloaded yet.")
        try:
            paths = [hf_hub_download(MODEL, name) for name in MODEL_FILES]
        except Exception as error:  # its HTTP client's errors share no base with its own
            raise Unavailable(f"The model {MODEL} could not be downloaded ({type(error).__name__}).") from None
    if all(known["model"] != MODEL for known in TextEmbedding.list_supported_models()):
        TextEmbedding.add_custom_model(MODEL, PoolingType.MEAN, True, ModelSource(hf=MODEL), DIMENSIONS)
    folder = str(Path(str(paths[-1])).parent)
    return TextEmbedding(MODEL, cache_dir=folder, threads=1, specific_model_path=folder)


def _empty() -> Index:
    return Index(ndim=DIMENSIONS, metric="cos", dtype="i8", expansion_search=128)


class Meanings:
    """A file holds the marks on its first line, and then the index. One process at a time adds to it."""

    def __init__(self, model: TextEmbedding, path: Path | None) -> None:
        self._model, self._path, self._turn = model, path, threading.Lock()
        self._index, self._read_at = _empty(), 0
        self.marks: Marks = {}

    def catch_up(self, snapshot: Callable[[], Any], seconds: float, stop: threading.Event) -> bool:
        """Embed new cards for about this long, and say whether none is left. `snapshot` opens a directory."""
        self._read()
        with snapshot() as directory:
            if not feed.is_behind(self.marks, directory):
                return True
        try:
            with FileLock(f"{self._path}.lock", timeout=0) if self._path else threading.Lock():
                self._read()
                deadline, is_done, is_changed = time.monotonic() + seconds, False, False
                while not (is_done or stop.is_set() or time.monotonic() > deadline):
                    with snapshot() as directory:
                        is_done, count = self._embed_some(directory)
                    is_changed |= count > 0
                if is_changed:
                    self._write()
                return is_done
        except Timeout:
            return False

    def _embed_some(self, directory: Directory, lists: int = 10) -> tuple[bool, int]:
        """Only a few at a time, since a snapshot that is held for long keeps the database from tidying up."""
        count = 0
        with closing(feed.changes(directory, self.marks, CARDS_AT_ONCE)) as changed:
            for count, entries in enumerate(changed, 1):
                if count > lists:
                    return False, count
                read = [entry for entry in entries if entry.name or entry.description.strip() or entry.abilities]
                vectors = self._vectors_of(read)
                with self._turn:
                    for entry in entries:
                        if entry.place in self._index:
                            self._index.remove(entry.place)
                    if read:
                        self._index.add([entry.place for entry in read], vectors, threads=1)
        return True, count

    def _vectors_of(self, entries: list[Entry]) -> Any:
        # Most names are fanciful, and would lead the model astray. They are found as words.
        said = [entry.description.strip() or entry.abilities or entry.name for entry in entries]
        listed = [entry.abilities or text for entry, text in zip(entries, said, strict=True)]
        first, second = (self._embed(re.sub("[_-]", " ", text) for text in texts) for texts in (said, listed))
        return DESCRIPTION_WEIGHT * first + (1 - DESCRIPTION_WEIGHT) * second

    def _embed(self, texts: Iterable[str]) -> Any:
        return numpy.array(list(self._model.embed([text[:MAX_EMBEDDED_LENGTH] for text in texts])), numpy.float32)

    def likeness(self, text: str, limit: int, also: Iterable[int]) -> dict[int, float]:
        """The cosine between the text and its nearest cards, and those of `also` that have been embedded."""
        query = self._embed([text])[0]
        with self._turn:
            if not len(self._index):
                return {}
            nearest = self._index.search(query, min(limit, len(self._index)), threads=1).keys.tolist()
            asked = numpy.array(list({*nearest, *also}), numpy.uint64)
            places = asked[self._index.contains(asked)]
            vectors = numpy.array(self._index.get(places, "f32"))
        cosines = (vectors * query).sum(axis=1) / numpy.linalg.norm(vectors, axis=1)
        return dict(zip(places.tolist(), cosines.tolist(), strict=True))

    def _read(self) -> None:
        """Take up what another process has written. A damaged file counts as none."""
        try:
            if not self._path or (written_at := self._path.stat().st_mtime_ns) == self._read_at:
                return
            self._read_at, index = written_at, _empty()
            with self._path.open("rb") as file:
                marks = msgspec.json.decode(file.readline(), type=Marks)
                index.load(file.read())
        except OSError, ValueError, RuntimeError, msgspec.DecodeError:
            return
        with self._turn:
            self._index, self.marks = index, marks

    def _write(self) -> None:
        if self._path:
            draft = self._path.with_suffix(".draft")
            with self._turn:
                content = self._index.save()
            with draft.open("wb") as file:
                file.writelines([msgspec.json.encode(self.marks), b"\n", content or b""])
            self._read_at = draft.replace(self._path).stat().st_mtime_ns
