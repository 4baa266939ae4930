"""Which commands play with manners, and what their records make of the last word."""

import json
from pathlib import Path

import pytest

import negotiation
from negotiation import UserError, load_settings
from negotiation.commands.export import export_agent
from negotiation.commands.resolve import resolve
from negotiation.evaluation.stage.stored import read_episodes
from negotiation.runtime.store.folder import RunFolder
from tests.samples import PARTS

OWN = f"task={PARTS.file}"
pytestmark = pytest.mark.usefixtures("without_ray", "short_tuning")


@pytest.fixture(autouse=True)
def _in_its_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def evaluated(*overrides):
    return negotiation.evaluate(load_settings(None, ["limit=20", "eval.max_turns=2", *overrides]))


def has_manners(*overrides):
    return resolve(load_settings(None, [*overrides, "agents=generalist"])).task.has_manners


def acts_in(folder):
    return [[turn.act for turn in each.turns] for each in read_episodes(RunFolder(folder))["generalist"]]


def test_they_are_on_for_a_users_task_and_a_folder_keeps_to_what_it_was_made_with():
    assert has_manners(OWN) and not has_manners("task=bargain") and has_manners("task=bargain", "manners=true")
    evaluated(OWN, "agents=generalist", "manners=false", "out=rude")
    assert not has_manners(OWN, "out=rude")
    with pytest.raises(UserError, match="made with manners"):
        evaluated(OWN, "agents=generalist", "manners=true", "out=rude")


@pytest.mark.parametrize("manners", ["true", "false"])
def test_weights_and_exports_play_as_their_run_did(manners):
    evaluated(OWN, "agents=generalist", f"manners={manners}", "out=run")
    export_agent(load_settings(None, ["out=run"]), Path("export"))
    assert has_manners(OWN, "out=export") == (manners == "true")
    for source in ("run", "export"):
        evaluated(f"weights={source}", OWN, f"out=from-{source}")
        assert acts_in(f"from-{source}") == acts_in("run")
    assert max(map(len, acts_in("run"))) == 2 + (manners == "true")


def test_the_last_word_is_shown_and_counts_as_no_turn():
    metrics = evaluated(OWN, "agents=fixed-1", "out=run")
    episodes = read_episodes(RunFolder("run"))["fixed-1"]
    assert any(each.success and len(each.turns) == 3 for each in episodes)
    turns = [min(2, len(each.turns)) if each.success else 2 for each in episodes]
    assert metrics["agents"]["fixed-1"]["at"]["mean"] == pytest.approx(sum(turns) / len(turns))
    assert "3 turns" in Path("run/report.html").read_text()


def test_in_a_tournament_each_agent_has_the_last_word_in_its_own_games():
    negotiation.tournament(load_settings(None, [OWN, "agents=[generalist,fixed-1]", "limit=4", "eval.max_turns=2"]))
    rounds = [json.loads(each.read_text()) for each in Path("runs/default/tournament").glob("*/*/run.json")]
    assert len(rounds) == 4 and all(each["settings"]["manners"] for each in rounds)
    for side in ("buyer", "supplier"):
        assert 3 in map(len, acts_in(f"runs/default/tournament/{side}/fixed-1"))
