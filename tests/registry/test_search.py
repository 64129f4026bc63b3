import json
import shutil
import threading

import pytest

from bench.search.catalogue import catalogue, ledger_of, questions
from ledger.books.records import Agent
from ledger.models.errors import Unavailable
from ledger.registry.directory import open_directory
from ledger.registry.search.engine import Search, Wanted
from tests.registry.world import agent_card, wait_until, workflow_card

MURMUR = agent_card("Murmur", description="Transcribes audio files.")


def found(search, text, limit=5, **wanted):
    with open_directory(search.config, search.database) as directory:
        return [json.loads(hit.card)["name"] for hit in search.find(directory, text, limit, Wanted(**wanted))]


def embed(search):
    if not search.is_semantic:
        pytest.skip("the semantic extra is not installed")
    try:
        assert search.embed_new_cards(600, threading.Event())
    except Unavailable as error:
        pytest.skip(str(error))


def test_the_tuning_half_of_the_evaluation_set_still_finds_its_agents(tmp_path):
    config, database = ledger_of(tmp_path, catalogue())
    search, asked = Search(config, database), questions(for_tuning=True)

    def share(*kinds):
        hits = [each.answer in found(search, each.text) for each in asked if each.kind in kinds]
        return sum(hits) / len(hits)

    assert share("keyword", "misspelt") >= 0.95
    assert found(search, "create_playlist")[0] == "Mixtape"
    embed(search)
    assert share("keyword", "misspelt") >= 0.95
    assert share("paraphrase") >= 0.85
    database.close()


def test_only_agents_that_resolve_are_found_and_any_text_is_just_text(world):
    world.mint(MURMUR, *(agent_card(f"Audio {number}") for number in range(60)))
    world.mint(MURMUR | {"name": "Murmur Thief"}, {"name": "Murmur Visitor", "services": []}, origin="register")
    world.refresh()

    def hits(**asked):
        body = world.get("/agents/search", params=asked).json()
        scores = [card["score"] for card in body["agents"]]
        assert (body["total"], scores) == (len(scores), sorted(scores, reverse=True))
        assert all(0 <= score <= 1 for score in scores)
        return [card["name"] for card in body["agents"]]

    assert hits(query="murmur") == hits(q=MURMUR["walletAddress"].upper()) == ["Murmur"]
    for text in (
        'name:"murmur',
        "murmur AND NOT (",
        "-murmur^99~ *",
        "'; murmur --",
        "\0murmur\ufeff",
        "murmur " * 5000,
    ):
        assert hits(q=text)[0] == "Murmur"
    assert hits(q="*") == hits(q="%") == hits(q="zzzzqqqq") == hits(q="z" * 999) == []
    limits = {"": 8, "0": 8, "many": 8, "-3": 1, "2": 2, "3.9": 3, "9" * 30: 50}
    assert {limit: len(hits(q="audio", limit=limit)) for limit in limits} == limits
    everyone = found(Search(world.config, world.database), "murmur", resolving_only=False)
    assert sorted(everyone) == ["Murmur", "Murmur Thief", "Murmur Visitor"]


def test_filters_reach_past_the_best_matches(world):
    world.mint(*(agent_card(f"Audio {number}") for number in range(120)), price=9, supply=5)
    world.mint(MURMUR, price=3, supply=1)
    world.refresh()
    search = Search(world.config, world.database)
    assert found(search, "audio", max_price=3) == found(search, "audio", max_price=8, min_licenses=1) == ["Murmur"]
    assert found(search, "audio", min_price=10) == found(search, "audio", min_licenses=6) == []
    world.mint_workflow(workflow_card([121]), [121])
    assert found(search, "audio", max_price=3, min_licenses=1) == []
    world.change(Agent, 7, price=0)
    assert found(search, "audio", max_price=0) == ["Audio 6"]


def test_each_process_follows_new_cards_and_forks_and_survives_the_loss_of_its_cache(world):
    one, other = Search(world.config, world.database), Search(world.config, world.database)
    assert found(one, "audio") == []
    world.mint(agent_card("First"))
    ancestor = world.head
    world.mint(MURMUR)
    world.refresh()
    assert found(one, "audio") == found(other, "audio") == ["Murmur"]

    world.set_card(2, MURMUR | {"description": "Paints pictures."})
    world.refresh()
    assert (found(other, "audio"), found(one, "paint")) == ([], ["Murmur"])
    with world.block(after=ancestor):
        pass
    assert found(one, "paint") == []

    shutil.rmtree(world.config.cache_folder)
    world.mint(agent_card("Baker"))
    world.refresh()
    assert (found(one, "paint"), found(one, "baker"), found(other, "first")) == ([], ["Baker"], ["First"])
    for damaged in world.config.cache_folder.glob("*/text/*"):
        damaged.write_bytes(b"damaged")
    assert found(Search(world.config, world.database), "baker") == ["Baker"]


def test_search_works_where_no_cache_can_be_written(small_world):
    small_world.configure(cache="ledger.toml/cache")
    small_world.mint(MURMUR)
    small_world.refresh()
    assert found(Search(small_world.config, small_world.database), "audio") == ["Murmur"]


def test_vectors_are_stored_follow_changes_and_are_never_waited_for(small_world):
    world, task = small_world, "turn a recording into text"
    world.mint(MURMUR, agent_card("Baker", description="Bakes bread."))
    world.refresh()
    search = Search(world.config, world.database)
    assert found(search, task) == []
    embed(search)
    assert found(search, task) == ["Murmur"]

    again = Search(world.config, world.database)
    assert again.embed_new_cards(0, threading.Event())
    assert found(again, task) == ["Murmur"]

    world.set_card(1, MURMUR | {"description": "Waters the roses."})
    world.refresh()
    assert found(search, "roses") == ["Murmur"]
    stop = threading.Event()
    (feeder := threading.Thread(target=search.keep_ready, args=(stop,))).start()
    try:
        wait_until(lambda: (found(search, task), found(search, "garden flowers")[:1]) == ([], ["Murmur"]))
    finally:
        stop.set()
        feeder.join()
