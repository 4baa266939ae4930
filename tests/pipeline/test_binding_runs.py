"""Whole commands under binding acts."""

import csv
import json
from contextlib import contextmanager
from pathlib import Path

import pytest

import negotiation
from negotiation import UserError, load_settings
from negotiation.commands.running import for_run
from negotiation.commands.serve import open_service
from negotiation.evaluation.stage.stored import read_episodes
from negotiation.runtime.store.folder import RunFolder
from tests.report.test_page import Parser
from tests.samples import PARTS
from tests.serving.endpoint import listening
from tests.tiny_planner import save_tiny_planner_base

TASK, EVERY_CASE = f"task={PARTS.folder}/task.yaml", f"data.test={PARTS.folder}/cases.csv"


pytestmark = pytest.mark.usefixtures("short_tuning")


@pytest.fixture
def evaluate(tmp_path, without_ray):
    return lambda *overrides, out="run": negotiation.evaluate(
        load_settings(None, [f"out={tmp_path / out}", *overrides])
    )


def means(metrics, agent, *names):
    return [metrics["agents"][agent][name]["mean"] for name in names]


def test_terms_bench_needs_no_data_and_no_model_and_plays_both_roles(evaluate, tmp_path, capsys):
    asked = ["task=terms-bench", "agents=[fixed-30,random,script]", "limit=40"]
    metrics = evaluate(*asked)
    assert (metrics["protocol"]["counterpart"], metrics["protocol"]["judge"], metrics["ranking"]["metric"]) == (
        "reactive",
        None,
        "se",
    )
    assert all(means(metrics, name, "violations", "false_agreement") == [0, 0] for name in metrics["agents"])
    figures = metrics["agents"]["script"]
    assert figures["se"]["n"] + figures["false_agreement"]["n"] == 40 and "of" not in figures["se"]
    played = read_episodes(RunFolder(str(tmp_path / "run")))["script"]
    assert len({(each.role, bool(each.opening.messages)) for each in played}) == 4
    assert evaluate(*asked) == metrics and "Already played" in capsys.readouterr().err
    assert {each.role for each in _played(evaluate, tmp_path, *asked, "side=seller")["script"]} == {None}


def _played(evaluate, tmp_path, *overrides):
    evaluate(*overrides, out="other")
    return read_episodes(RunFolder(str(tmp_path / "other")))


def test_the_language_changes_no_outcome_and_the_report_charts_each_dialogue(evaluate, tmp_path):
    with (PARTS.folder / "cases.csv").open() as given, (tmp_path / "english.csv").open("w") as english:
        rows = list(csv.DictReader(given))
        csv.writer(english).writerows([rows[0], *((row | {"language": "en"}).values() for row in rows)])
    # An untuned script makes too few deals with manners to compare the languages on.
    metrics = evaluate(TASK, EVERY_CASE, "agents=[script]", "manners=false")
    assert (
        means(metrics, "script", "violations", "false_agreement") == [0, 0]
        and means(metrics, "script", "agreement")[0] > 0.5
    )
    assert any("script is untuned" in note for note in metrics["notes"])
    other = _played(evaluate, tmp_path, TASK, f"data.test={tmp_path}/english.csv", "agents=fixed-30", "manners=false")
    evaluate(TASK, EVERY_CASE, "agents=[script,fixed-30]", "report.private=true")
    own = read_episodes(RunFolder(str(tmp_path / "run")))
    assert [each.scores for each in own["fixed-30"]] == [each.scores for each in other["fixed-30"]]
    assert any("Angebot" in each.turns[0].text for each in own["fixed-30"])
    (parser := Parser()).feed((tmp_path / "run/report.html").read_text())
    cards = parser.open[0].all(".episode")
    assert len(cards) == 60 and all("Own limit" in card.one(".bargain").text for card in cards)
    deals = [card for card in cards if card.attributes["data-outcome"] == "success"]
    assert deals and all(len(card.all(".deal")) == 2 and card.all(".best") for card in deals)


def test_script_is_among_the_default_agents_of_a_deal_alone(tmp_path):
    def agents(*overrides):
        return for_run(load_settings(None, [f"out={tmp_path}", *overrides])).setup.settings.agents

    assert agents() == agents(TASK) == ("script", "standard", "dmna-no-dpo", "dmna")
    assert agents("acts=text") == agents("task=donation") == ("standard", "dmna-no-dpo", "dmna")


def test_any_agent_can_be_the_counterpart(evaluate):
    metrics = evaluate("agents=[fixed-1,fixed-30]", "counterpart=script", "limit=10")
    assert metrics["protocol"]["counterpart"] == "script"
    assert means(metrics, "fixed-1", "violations") == [0] and means(metrics, "fixed-30", "agreement") == [1]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ([TASK, "acts=text"], "acts=text cannot play task=parts"),
        (["acts=text", "agents=script"], "script plays by binding acts, and acts=text rules that out"),
        (["task=donation", "agents=script"], "task=donation has no deal"),
        (["acts=text", "counterpart=league"], "counterpart=league plays only by binding acts"),
        (["counterpart=leage"], "Did you mean league?"),
        (["counterpart=prodsp"], "counterpart=prodsp needs .*planner"),
        (["protocol=ppdpp"], "protocol=ppdpp belongs to the papers' protocol.* Add acts=text"),
    ],
)
def test_what_cannot_be_played_is_refused_before_any_work(evaluate, overrides, message):
    with pytest.raises(UserError, match=message):
        evaluate(*overrides)


@contextmanager
def served(settings):
    with open_service(settings, "terminal") as service, listening(service) as url:
        yield f"{url}/v1"


@pytest.mark.ray
def test_a_served_agent_plays_either_seat_as_it_does_in_process(local_ray, server, on_server, tmp_path):
    def scores(out, *overrides):
        negotiation.evaluate(on_server(TASK, "eval.quality=false", f"out={tmp_path / out}", *overrides, acts=None))
        return [[each.scores for each in own] for own in read_episodes(RunFolder(str(tmp_path / out))).values()]

    with served(on_server(TASK, "agents=fixed-30", "side=supplier", acts=None)) as url:
        against = scores("remote", "agents=fixed-10", f"counterpart={url}#fixed-30")
    assert against == scores("local", "agents=fixed-10", "counterpart=fixed-30")
    assert [each["violation"] for each in against[0]] == [0] * 9 and any(each.get("se") for each in against[0])
    with served(on_server(TASK, "agents=fixed-30", acts=None)) as url:
        local, remote = scores("both", f"agents=[fixed-30,'{url}#fixed-30']")
    assert local == remote
    # Every message carried its act, the opening too, so nothing was read.
    assert not [body for body in server.bodies if "discuss terms" in json.dumps(body)]


@pytest.mark.ray
def test_a_planner_of_moves_is_trained_and_plays_with_no_chat_model(local_ray, tmp_path):
    settings = [f"out={tmp_path}/run", "task=terms-bench", "agents=prodsp", "wording=template", "limit=4"]
    settings += [f"planner.name={save_tiny_planner_base(tmp_path / 't5')}", "planner.scripted_dialogues=4"]
    metrics = negotiation.run(load_settings(None, [*settings, "ppo.updates=2", "ppo.episodes=4"]))
    assert metrics["counts"]["prodsp"]["moves"] and means(metrics, "prodsp", "violations") == [0]
    assert "offer-20" in json.loads(Path(tmp_path, "run/planner/config.json").read_text())["planner"]["strategies"]
