"""What is not paid for twice: replies, and dialogues that another judge scores."""

import asyncio
import stat
from pathlib import Path

import pytest

import negotiation
from negotiation.config import ModelSettings
from negotiation.evaluation.stage.stored import read_episodes
from negotiation.llm.client.cache import ReplyCache
from negotiation.llm.client.probe import probed
from negotiation.runtime.store.folder import RunFolder
from negotiation.tasks.corpora.layouts import read_corpus
from tests.fake_server import completion, failure

SMALL = ["task=donation", "agents=standard", "limit=4", "eval.max_turns=3"]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.delenv("NEGOTIATION_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/negotiation/replies"


def beyond_the_probe(server):
    sent, server.bodies = server.bodies, []
    probes = ("Answer with the letter A.", "Make up a sentence.")
    return [body for body in sent if body["messages"][-1]["content"] not in probes]


def figures(metrics):
    return {name: each for name, each in metrics["agents"]["standard"].items() if name != "seconds_per_turn"}


@pytest.mark.ray
def test_a_second_evaluation_sends_only_the_probe_unless_the_model_or_seed_is_another(
    local_ray, cache, on_server, server
):
    first = negotiation.evaluate(on_server(*SMALL, "out=one", "workers=2"))
    assert (count := len(beyond_the_probe(server))) > 50
    second = negotiation.evaluate(on_server(*SMALL, "out=two"))
    assert beyond_the_probe(server) == [] and figures(second) == figures(first)
    assert any("The reply cache answered" in note for note in second["notes"])
    assert stat.S_IMODE(cache.stat().st_mode) == 0o700

    negotiation.evaluate(on_server(*SMALL, "out=seeded", "seed=1"))
    assert beyond_the_probe(server)
    negotiation.evaluate(on_server(*SMALL, "out=uncached", "cache.enabled=false"))
    assert len(beyond_the_probe(server)) == count

    # Other weights under the same name, of which the server says nothing.
    def other(body):
        return (200, completion(body | {"seed": "other"})) if "Make up" in str(body["messages"]) else None

    server.interfere = other
    negotiation.evaluate(on_server(*SMALL, "out=swapped"))
    assert len(beyond_the_probe(server)) == count


def test_a_model_that_shows_no_handwriting_is_not_cached(cache, server):
    server.interfere = lambda body: failure(400, "No.") if "Make up" in str(body["messages"]) else None
    assert (
        asyncio.run(
            probed("models.default", ModelSettings(name="fake", base_url=server.url), cache=ReplyCache(1))
        ).cache
        is None
    )


def test_models_that_differ_only_in_their_odds_share_nothing(cache):
    def model(odds):
        return ReplyCache(1).of_model("address", "A sentence.", {"A": odds})

    model(0.5).put("request", b"reply")
    assert [model(odds).get("request") for odds in (0.5005, 0.52)] == [b"reply", None]


def test_it_is_bounded_and_a_damaged_one_only_misses(cache, monkeypatch):
    small = ReplyCache(0.001)
    for number in range(100):
        small.put(number, bytes(50_000))
    assert sum(each.stat().st_size for each in cache.rglob("*") if each.is_file()) < 1_200_000
    assert (small.get(0), small.get(99)) == (None, bytes(50_000))
    (cache / "cache.db").write_bytes(b"not a database" * 500)
    ReplyCache(2).put(1, b"reply")
    assert ReplyCache(2).get(1) is None


@pytest.mark.ray
def test_another_judge_scores_stored_episodes_beside_the_first(local_ray, on_server, server):
    old = negotiation.evaluate(on_server(*SMALL, "out=run"))["agents"]["standard"]
    beyond_the_probe(server)
    twin = negotiation.load_settings(None, ["out=run", "models.judge.name=twin"])
    new = negotiation.score(twin)["agents"]["standard"]
    assert {body["model"] for body in beyond_the_probe(server)} == {"twin"}
    assert all(new[f"{name} by twin"] == new[name] == old[name] for name in ("sr", "at", "empathy"))
    negotiation.score(twin)
    assert beyond_the_probe(server) == []

    def convinced(body):
        body["messages"][-1]["content"] = "Persuadee: convinced\n\n" + body["messages"][-1]["content"].split("\n\n")[-1]

    server.interfere = convinced
    metrics = negotiation.score(negotiation.load_settings(None, ["out=run", "models.judge.name=easy"]))
    new = metrics["agents"]["standard"]
    assert (new["sr by easy"]["mean"], new["at by easy"]["mean"], new["sr"]) == (1, 1, old["sr"])
    assert "easy: The judge got only" in metrics["caveats"]["standard"]["sr by easy"][0]


def test_episodes_are_read_as_dialogues(command):
    command("evaluate", "agents=fixed-30")
    episodes = read_episodes(RunFolder("run"))["fixed-30"]
    for path in ("run", "run/episodes", "run/episodes/fixed-30"):
        records = read_corpus(Path(path)).records
        assert [each.messages[2].text for each in records] == [each.turns[0].text for each in episodes]
    again = command("evaluate", "agents=fixed-30", "out=again", "data.test=run")
    assert {each.listing for each in read_episodes(RunFolder("again"))["fixed-30"]} == {
        each.listing for each in episodes
    }
    assert again["counts"]["fixed-30"]["episodes"] == 6
