"""Workflows are found by title as a plain scan would find them, while the chain grows, forks and is replaced."""

from contextlib import closing
from random import Random

import pytest
from msgspec.structs import replace

from ledger.books.records import Mint
from ledger.indexer.jobs import enrol
from ledger.registry.search.titles import Titles
from ledger.store import bulk, changes, tables
from ledger.store.books import Books, load_deployment
from ledger.store.database import Database
from tests.store.test_schema import ADDRESS, SPEC


@pytest.fixture
def books(database_url, monkeypatch):
    monkeypatch.setattr("ledger.store.browsing._TITLES_PER_QUERY", 3)
    with closing(Database(database_url)) as database:
        enrol(database, "test", SPEC)
        with database.write() as connection:
            yield Books(connection, load_deployment(connection, "test"))


def with_titles(books, titles, *, after=0, final=10**6, chain="a"):
    """The books once all past `after` is undone and these are minted. A workflow's id is also its block."""
    changes.delete_derived_after(books, after)
    minted = [
        Mint(number, number, 0, f"{chain}{number}", ADDRESS, title, 1, 0, None, 0, 0, (), (), ())
        for number, title in enumerate(titles, after + 1)
    ]
    bulk.append(books, tables.mints, minted)
    return Books(books.connection, replace(books.deployment, finalized_block=final))


def test_letter_case_does_not_matter_in_any_script_and_no_match_spans_two_titles(books):
    books, titles = with_titles(books, ["ÉCOLE d'été", "", "Straße 100%", "one\nline", "ΣΟΦΟΣ"]), Titles()
    for words, right in {"école": [1], "STRASSE": [3], "%": [3], "one line": [4], "σοφος": [5], "% one": []}.items():
        assert titles.holding(books, words, 12) == right


def test_every_answer_equals_a_scan(books):
    random, titles, known, final = Random(5), Titles(), [], 0
    for step in range(40):
        is_restored = step % 10 == 9
        kept = random.randint(0 if is_restored else final, len(known))
        new = ["".join(random.choices("abC ", k=random.randrange(6))) for _ in range(random.randrange(8))]
        known = known[:kept] + new
        final = random.randint(min(final, kept), len(known))
        now = with_titles(books, new, after=kept, final=final, chain=f"{step}-")
        for words in ("a", "bc", "c a", "abab"):
            right = [number for number, title in enumerate(known, 1) if words in title.lower()]
            assert titles.holding(now, words, 5) == right[::-1][:5]
