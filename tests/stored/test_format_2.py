"""What users stored with release 2 opens whole. These tests use only the command, the routes and the exported names.
`make.py` says what the archive holds."""

import json
import shutil
from contextlib import contextmanager

import pyarrow.parquet as pq
import pytest

import negotiation
from negotiation import load_settings
from tests.serving.endpoint import Caller, service_of
from tests.stored.archives import acts_against, answer, as_operator, means, results, served, succeeds, unpack

COMMANDS = {"run": negotiation.run, "eval": negotiation.evaluate, "sweep": negotiation.sweep}
WITH_A_TINY_PLANNER = ["prodsp", "terms", "own-data"]


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return unpack(2, tmp_path)


def read(file):
    return json.loads(file.read_text())


def at(server):
    return f"models.default.base_url={server.url}"


def again(stored, server, name, *more, command=None):
    """The command that made a folder."""
    own, *settings = read(stored / "commands.json")[name]
    return COMMANDS[command or own](load_settings(None, [*settings, at(server), *more]))


@contextmanager
def in_this_process(stored, *settings):
    """The routes of `negotiate serve`, without the wait for Ray."""
    with service_of(*settings) as running, Caller(*running) as client:
        yield client


BOTH_WAYS = pytest.mark.parametrize(
    "serve", [in_this_process, pytest.param(served, marks=[pytest.mark.ray, pytest.mark.slow])]
)


def holds(shown, kept):
    """Whether all that was `kept` is still shown. Fields may have been added, and messages after the last."""
    if isinstance(kept, dict):
        return isinstance(shown, dict) and all(key in shown and holds(shown[key], kept[key]) for key in kept)
    if isinstance(kept, list):
        return isinstance(shown, list) and len(shown) >= len(kept) and all(map(holds, shown, kept))
    return shown == kept


def acts_in(episodes):
    """By episode, both sides' acts in each turn."""
    return {
        row["index"]: [(turn["act"], turn.get("reply_act")) for turn in json.loads(row["transcript"])]
        for row in pq.read_table(episodes).to_pylist()
    }


@pytest.mark.parametrize("name", [*WITH_A_TINY_PLANNER, "test-only", "dmna", "sweep/test/*"])
def test_the_report_gives_the_same_figures(stored, name):
    (run,) = stored.glob(name)
    before, protocol = means(run), read(run / "metrics.json")["protocol"]
    for derived in ("metrics.json", "report.html"):
        (run / derived).unlink()
    written = negotiation.write_report(load_settings(None, [f"out={run}"]))
    assert before and {key: means(run)[key] for key in before} == pytest.approx(before)
    assert holds(written["protocol"], protocol) and (run / "report.html").exists()


@pytest.mark.parametrize("name", [*WITH_A_TINY_PLANNER, "test-only", "dmna", "sweep"])
def test_the_same_command_finds_nothing_left_to_do(stored, server, name):
    before = results(stored / name)
    again(stored, server, name)
    assert results(stored / name) == before and not server.bodies


def test_a_tiny_planner_that_was_never_trained_goes_on_from_the_generalist(stored, server):
    for unfinished in ("planner", "episodes"):
        shutil.rmtree(stored / "prodsp" / unfinished)
    start = (stored / "prodsp/planner-supervised/model.safetensors").read_bytes()
    again(stored, server, "prodsp")
    assert read(stored / "prodsp/planner/config.json")["model_type"] == "tiny-packages"
    assert (stored / "prodsp/planner-supervised/model.safetensors").read_bytes() == start
    assert means(stored / "prodsp")["prodsp", "se"] > 0.5


def test_its_searches_are_never_mixed_with_todays(stored, server):
    before = results(stored / "dmna/searches")
    negotiation.mine(load_settings(None, [*read(stored / "commands.json")["dmna"][1:], at(server), "limit=5"]))
    assert set(results(stored / "dmna/superseded/1/searches").values()) == set(before.values())
    assert pq.read_table(stored / "dmna/searches").num_rows == 5


def test_a_folder_keeps_its_splits_after_a_command_that_names_no_training_data(stored, server):
    before = results(stored / "own-data")
    again(stored, server, "own-data", "agents=prodsp", "data.train=null", command="eval")
    again(stored, server, "own-data")
    assert results(stored / "own-data") == before


@pytest.mark.parametrize("name", WITH_A_TINY_PLANNER)
def test_its_planner_and_script_play_the_same_episodes(stored, server, name):
    episodes = stored / name / "episodes"
    before = {agent: acts_in(episodes / agent) for agent in ("prodsp", "script")}
    shutil.rmtree(episodes)
    again(stored, server, name, command="eval")
    assert {agent: acts_in(episodes / agent) for agent in before} == before


@BOTH_WAYS
@pytest.mark.parametrize("out", ["prodsp", "terms", "prodsp-agent", "terms-agent"])
def test_its_planner_answers_the_same_offers_with_the_same_moves(stored, server, serve, out):
    """Served from its run folder, and as it was exported. No coded opponent takes part, so theirs may change."""
    probes = read(stored / "moves.json")[out.removesuffix("-agent")]
    with serve(stored, f"out={out}", "agents=prodsp", "manners=false", at(server)) as client:
        acts = [acts_against(client, each["start"], each["offers"])[1] for each in probes]
    assert acts == [each["acts"] for each in probes]


@BOTH_WAYS
@pytest.mark.parametrize("name", ["prodsp", "terms", "support"])
def test_all_that_was_kept_of_a_conversation_is_still_shown(stored, server, serve, name):
    kept = read(stored / "conversations.json")[name]
    with serve(stored, *kept["settings"], at(server)) as client:
        for title, views in kept["conversations"].items():
            for view, route in (("caller", "conversations"), ("operator", "operator/conversations")):
                key = as_operator(stored / name) if view == "operator" else None
                shown = answer(client, f"/v1/{route}/{views[view]['id']}", headers=key)
                for field in views[view].keys() & {"messages", "deal", "written", "facts", "private", "case", "flag"}:
                    assert holds(shown[field], views[view][field]), (title, view, field, shown[field])


@pytest.mark.ray
def test_a_half_finished_run_keeps_its_work_and_does_the_rest(stored, server, local_ray):
    run = stored / "half-finished"
    before = results(run)
    assert 0 < len(acts_in(run / "episodes/standard")) < 12
    metrics = again(stored, server, "half-finished")
    assert results(run).items() > before.items() and not (run / "superseded").exists()
    assert {agent: each["sr"]["n"] for agent, each in metrics["agents"].items()} == dict.fromkeys(
        ("script", "prodsp", "standard"), 12
    )


@pytest.mark.ray
@pytest.mark.slow
def test_its_policy_plays_the_same_episodes(stored, server):
    before = acts_in(stored / "dmna/episodes/dmna")
    shutil.rmtree(stored / "dmna/episodes")
    succeeds(stored, "eval", *read(stored / "commands.json")["dmna"][1:], at(server))
    assert acts_in(stored / "dmna/episodes/dmna") == before


@pytest.mark.ray
@pytest.mark.slow
@pytest.mark.parametrize(("name", "agent"), [("dmna", "dmna"), ("own-data", "prodsp"), ("sweep/test/*", "standard")])
def test_its_agent_is_served(stored, server, name, agent):
    with served(stored, f"out={next(stored.glob(name))}", "data.test=cases.csv", at(server)) as client:
        _, acts = acts_against(client, {"model": agent, "case": "bike"}, [{"price": 390}])
    assert acts and all(terms.get("price", 0) <= 347 for _, terms in acts)
