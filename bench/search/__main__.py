"""Print how often the right agent is among the first five hits, beside plain LIKE."""

import argparse
import json
import sqlite3
import threading
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.search.catalogue import catalogue, ledger_of, questions
from ledger.registry.directory import open_directory
from ledger.registry.search.engine import Search

FIRST = 5
Finder = Callable[[str], list[str]]


def like_finders(cards: list[dict]) -> dict[str, Finder]:
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE cards (name, text)")
    for card in cards:
        tools = [tool for plugin in card["plugins"] for tool in plugin["tools"]]
        text = " ".join([card["name"], card["description"], *card["skills"], *tools, card["model"]])
        database.execute("INSERT INTO cards VALUES (?, ?)", (card["name"], text))

    def having_most(parts: list[str]) -> list[str]:
        count = " + ".join(["(text LIKE '%' || ? || '%')"] * len(parts))
        query = f"SELECT name, {count} AS found FROM cards WHERE found ORDER BY found DESC, name LIMIT {FIRST}"
        return [name for name, _ in database.execute(query, parts)]

    return {
        "`LIKE '%query%'`": lambda text: having_most([text]),
        "`LIKE`, most words": lambda text: having_most(text.split()),
    }


def finder_of(search: Search) -> Finder:
    def find(text: str) -> list[str]:
        with open_directory(search.config, search.database) as directory:
            return [json.loads(hit.card)["name"] for hit in search.find(directory, text, FIRST)]

    return find


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.search", description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="use the tuning queries and list their misses")
    is_tuning, cards = parser.parse_args().tuning, catalogue()
    asked = questions(for_tuning=is_tuning)
    with TemporaryDirectory(prefix="bench-search-") as folder:
        config, database = ledger_of(Path(folder), cards)
        finders = like_finders(cards) | {"Words": finder_of(Search(config, database))}
        if (fused := Search(config, database)).is_semantic:
            fused.embed_new_cards(3600, threading.Event())
            finders["Words and meaning"] = finder_of(fused)
        print(f"{len(cards)} cards, {len(asked)} {'tuning' if is_tuning else 'held-out'} queries\n")
        print(f"| Queries | {' | '.join(finders)} |\n|{' --- |' * (len(finders) + 1)}")
        for kind in dict.fromkeys(question.kind for question in asked):
            these = [question for question in asked if question.kind == kind]
            counts = [sum(each.answer in find(each.text) for each in these) for find in finders.values()]
            print(f"| {len(these)} {kind} | {' | '.join(f'{count} ({count / len(these):.0%})' for count in counts)} |")
        for name in list(finders)[2:] if is_tuning else ():
            for each in asked:
                is_expected = each.kind != "paraphrase" or name != "Words"
                if is_expected and each.answer not in (found := finders[name](each.text)):
                    print(f"{name} missed {each.answer} for {each.text!r}: {', '.join(found)}")
        database.close()


if __name__ == "__main__":
    main()
