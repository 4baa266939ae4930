"""A command asks for no model that it will not call. Each role has a model of its own name on the fake server."""

import sys
from dataclasses import dataclass, field

import pytest

import negotiation
from negotiation import load_settings
from negotiation.cli import main
from negotiation.commands.export import export_agent
from negotiation.config.models import ModelRoles
from negotiation.llm.client.chat import connect
from negotiation.runtime.items import InProcess
from negotiation.stages import endpoints
from negotiation.stages.workspace import Workspace
from tests.conftest import ROOT
from tests.methods.test_run import corpus  # noqa: F401

ROLES = [role for role in ModelRoles.model_fields if role not in ("default", "policy", "writer", "reader")]
SMALL = ["limit=2", "eval.max_turns=3", "search.simulations=2", "search.rechecks=0"]
TERMS = f"task={ROOT}/tests/tasks/parts/task.yaml"
TINY = [
    "planner.name=tiny",
    "ppo.updates=1",
    "ppo.episodes=4",
    "ppo.validation_cases=2",
    "planner.scripted_dialogues=4",
]


def own_words():
    return lambda dialogue, act, strategy, note, seed: "Think it over."


@dataclass
class Watch:
    """By role. Probes and the judges' known cases are no calls here: they are made because a model is there."""

    asked: set = field(default_factory=set)
    called: set = field(default_factory=set)
    starts_ray: bool = False


@pytest.fixture
def watched(on_server, server, monkeypatch, short_tuning):
    """Runs a command, with its actors' work done in this process."""
    watch, probe = Watch(), endpoints.probe_servers

    def probing(workspace, roles):
        watch.asked |= {role.model.name for role in roles.by_name.values()}
        return probe(workspace, roles)

    def pool_for(job, own, pace):
        async def connected(item, _):
            async with connect(own) as models:
                before = len(server.bodies)
                result = await job(item, models)
            watch.called |= {body["model"] for body in server.bodies[before:]}
            return result

        return InProcess(connected)

    for module in ("stages.endpoints", "commands.running"):
        monkeypatch.setattr(f"negotiation.{module}.probe_servers", probing)
    monkeypatch.setattr("negotiation.stages.workspace.pool_for", pool_for)
    monkeypatch.setattr(Workspace, "start_ray", lambda self: setattr(watch, "starts_ray", True))
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(command, *overrides):
        watch.asked, watch.called, watch.starts_ray = set(), set(), False
        named = [f"models.{role}.name={role}" for role in ROLES if role != "dialogpt"]
        command(on_server(*SMALL, *named, "models.default.name=reader", *overrides))
        assert watch.asked == watch.called and watch.starts_ray == bool(watch.called)
        return watch.called

    return run


OWN = f"agents=own designs.own.writer={__name__}:own_words"


@pytest.mark.parametrize(
    ("overrides", "called"),
    [
        ("agents=[script,random,fixed-10]", ""),
        (f"agents=script counterpart=fixed-10 {TERMS}", ""),
        ("agents=script wording=model eval.quality=false", "actor"),
        ("agents=standard", "actor judge"),
        ("agents=dmna-no-dpo wording=template", "actor"),
        (f"agents=standard wording=template {TERMS}", "actor"),
        (f"agents=standard eval.quality=false {TERMS}", "actor reader"),
        ("agents=[ane,gdp-zero] wording=template", "actor adviser"),
        ("agents=dmna-one-critic eval.quality=false", "actor critic"),
        ("agents=script counterpart=standard wording=template", "actor"),
        ("agents=standard acts=text counterpart=rules eval.quality=false", "actor"),
        ("agents=always-ask task=donation", "counterpart judge"),
        (f"{OWN} designs.own.plan=script eval.quality=false", ""),
        (f"{OWN} acts=text counterpart=rules eval.quality=false", ""),
        (f"{OWN} task=donation designs.own.plan=experts", "adviser counterpart judge"),
    ],
)
def test_an_evaluation_asks_for_the_models_that_it_calls_and_for_none_when_it_is_done(watched, overrides, called):
    assert watched(negotiation.evaluate, *overrides.split()) == set(called.split())
    assert not watched(negotiation.evaluate, *overrides.split())
    assert not watched(negotiation.write_report)


def test_a_further_agent_needs_none_of_an_earlier_ones_models(watched):
    watched(negotiation.evaluate, "agents=standard")
    assert not watched(negotiation.evaluate, "agents=[standard,script]")


def test_training_against_coded_opponents_needs_no_model_and_no_ray(watched):
    assert not watched(negotiation.mine, "search.simulations=12", "limit=4")
    assert not watched(negotiation.run, "agents=[script,prodsp]", "wording=template", *TINY)


def test_predicting_a_corpus_needs_no_counterpart(watched, corpus):  # noqa: F811
    common = [*corpus, "acts=text", "agents=proactive"]
    assert watched(negotiation.evaluate, *common) == {"actor", "counterpart", "judge"}
    assert watched(negotiation.evaluate, *common, "eval.corpus_turns=2") == {"actor"}


@pytest.mark.parametrize(
    ("overrides", "has_words"),
    [
        ("agents=prodsp", False),
        ("agents=[script,prodsp] train_against=league+script+earlier+tests.counterparts.own_opponents:Grudging", False),
        ("agents=prodsp wording=auto", True),
        ("agents=prodsp models.actor.name=mine", True),
        ("agents=prodsp counterpart=llm", True),
        ("agents=[standard,prodsp]", True),
    ],
)
def test_the_tiny_planner_needs_a_model_only_where_words_are_wanted(tmp_path, capsys, overrides, has_words):
    with pytest.raises(SystemExit):
        main(["run", f"out={tmp_path}", "planner.name=tiny", *overrides.split(), "--dry-run"])
    printed = capsys.readouterr().out
    assert ("wording: template" in printed) == ("# Estimated model calls: 0" in printed) == (not has_words)


@pytest.mark.parametrize("wording", [[], ["wording=template", "models.actor.name=absent"]])
@pytest.mark.parametrize("command", [negotiation.train, negotiation.run])
def test_a_run_without_words_is_evaluated_without_them_anywhere(tmp_path, without_ray, command, wording):
    run, small = tmp_path / "run", ["limit=2", "eval.max_turns=3"]
    command(load_settings(None, [f"out={run}", "agents=prodsp", *small, *TINY, *wording]))
    export_agent(load_settings(None, [f"out={run}"]), tmp_path / "export")
    places = [[f"weights={tmp_path / each}", f"out={tmp_path / each}-again"] for each in ("run", "export")]
    for place in (*places, [f"out={run}", "agents=prodsp"]):
        assert negotiation.evaluate(load_settings(None, [*place, *small]))["counts"]["prodsp"]["episodes"] == 2
