"""What users stored with release 1 opens whole: run folders that its own code made."""

import json
import re
import shutil

import pyarrow.parquet as pq
import pytest

import negotiation
from negotiation import UserError, load_settings
from negotiation.agents.counterparts import rules
from negotiation.agents.counterparts.arena import Arena
from negotiation.agents.design import AgentDesign
from negotiation.commands.resolve import resolve
from negotiation.commands.serve import open_service
from negotiation.methods import METHODS
from negotiation.runtime.store.folder import RunFolder
from negotiation.stages.training import ray_train
from negotiation.stages.workspace import Workspace
from tests.stored.archives import answer, means, results, served, succeeds, unpack

# The commands that made the archive.
COMMON = ["models.default.name=tiny/chat", "limit=3", "eval.max_turns=2", "train.max_length=2048"]
DMNA = ["search.simulations=2", "generation.max_tokens=8", "dpo.epochs=1", "dpo.accumulation=1"]
PRODSP = ["agents=[standard,prodsp]", "planner.name=tiny/planner", "planner.scripted_dialogues=2", "counterpart=rules"]
RUNS = {
    "dmna": ["run", *DMNA],
    "prodsp": ["run", *PRODSP, "ppo.updates=2", "ppo.episodes=2"],
    "sweep": ["sweep", "agents=standard", "sweep.grid.generation.temperature=[0.1,0.9]"],
    "half-finished": ["run", *DMNA, "in_flight=1", "workers=1"],
}
FINISHED = [name for name in RUNS if name != "half-finished"]


def settings_of(name, server):
    return [*RUNS[name][1:], *COMMON, f"out={name}", f"models.default.base_url={server.url}"]


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return unpack(1, tmp_path)


@pytest.fixture
def same_rules(monkeypatch):
    """As if no rules had changed since format 1, which would put its results aside and hide every other difference."""
    monkeypatch.setattr(Arena, "also_rests_on", lambda self: {})
    monkeypatch.setattr(rules, "RULES_VERSION", 1)
    rests_on = AgentDesign.also_rests_on
    monkeypatch.setattr(
        AgentDesign,
        "also_rests_on",
        lambda self: {key: each for key, each in rests_on(self).items() if "version" not in key},
    )


def rows(table, columns):
    """Without what differs from one machine to the next."""
    found = pq.read_table(table, columns=columns).to_pylist()
    return sorted(re.sub(r'"seconds": [^,}]+', "", repr(row | {"node": None})) for row in found)


@pytest.mark.parametrize("name", ["dmna", "prodsp", "sweep/test/*"])
def test_the_report_gives_the_same_figures(stored, name):
    (run,) = stored.glob(name)
    before, written = means(run), json.loads((run / "metrics.json").read_text())
    (run / "metrics.json").unlink()
    again = negotiation.write_report(load_settings(None, [f"out={run}"]))
    assert before and means(run) == pytest.approx(before)
    assert (again["protocol"], again["caveats"]) == (written["protocol"] | {"acts": "text"}, written["caveats"])


@pytest.mark.parametrize("name", FINISHED)
def test_the_same_command_finds_nothing_left_to_do(stored, server, same_rules, name):
    before = results(stored / name)
    getattr(negotiation, RUNS[name][0])(load_settings(None, settings_of(name, server)))
    assert results(stored / name) == before and not server.bodies


@pytest.mark.ray
def test_a_new_run_gives_the_searches_pairs_and_episodes_of_the_stored_one(stored, server, local_ray):
    settings = load_settings(
        None, [*settings_of("dmna", server), f"out={stored}/new", "acts=text", "agents=standard", "search.wave=1"]
    )
    negotiation.mine(settings)
    negotiation.evaluate(settings)
    for table in ("searches", "pairs", "episodes/standard"):
        # The judge's prompt has grown since.
        columns = [each for each in pq.read_table(stored / "dmna" / table).column_names if each != "usage"]
        assert rows(stored / "new" / table, columns) == rows(stored / "dmna" / table, columns)


@pytest.mark.ray
def test_episodes_under_the_earlier_rules_are_kept_aside_whole_and_the_weights_stay(stored, server, local_ray, capsys):
    run = stored / "prodsp"
    before = results(run)
    again = negotiation.evaluate(load_settings(None, [*settings_of("prodsp", server), "agents=standard"]))
    assert again["protocol"]["acts"] == "text" and "Out of date since the version of " in capsys.readouterr().err
    for file, content in before.items():
        kept = run / "superseded/1" / file.relative_to(run) if file.suffix == ".parquet" else file
        assert kept.read_bytes() == content


@pytest.mark.parametrize("name", ["dmna", "prodsp"])
def test_what_was_trained_on_prose_is_not_taken_for_a_policy_of_moves(stored, server, name):
    shutil.rmtree(stored / name / "episodes")
    with pytest.raises(UserError, match="was made with acts = text, and this run has binding"):
        negotiation.evaluate(load_settings(None, [*settings_of(name, server), "acts=binding"]))


@pytest.mark.ray
@pytest.mark.parametrize(
    ("name", "agent", "unfinished", "checkpoints"),
    [
        ("dmna", "dmna", "policy", "train/761551877bbc0366/9691bc5f6f857424"),
        ("prodsp", "prodsp", "planner", "ppo/573523dfeeeee4df/2a570b042be314d5/d1ed1691a5590f9f"),
        ("prodsp", "prodsp-no-ppo", "planner-supervised", "planner/8623e37bc5d1c839/f64645815ba659b8"),
    ],
)
def test_training_looks_for_its_checkpoints_where_format_1_left_them(
    stored, server, same_rules, local_ray, monkeypatch, name, agent, unfinished, checkpoints
):
    def stop(*_, **__):
        raise KeyboardInterrupt

    shutil.rmtree(stored / name / unfinished)
    monkeypatch.setattr(ray_train, "actor_beside_the_driver", stop)
    with pytest.raises(KeyboardInterrupt):
        negotiation.train(load_settings(None, [*settings_of(name, server), f"agents={agent}"]))
    assert [mark.parent for mark in stored.rglob(ray_train.SEEN_BY_ALL)] == [
        stored / name / "checkpoints" / checkpoints
    ]


def test_what_format_1_left_out_of_a_fingerprint_is_what_its_settings_say(stored, server, same_rules):
    def run(*more):
        return negotiation.run(load_settings(None, [*settings_of("prodsp", server), *more]))

    manifest = json.loads((stored / "prodsp/run.json").read_text())
    manifest["settings"]["eval"]["guard_rewrites"] = 1
    (stored / "prodsp/run.json").write_text(json.dumps(manifest))
    with pytest.raises(UserError, match=r"planner was made with eval\.guard_rewrites = 1, and this run has 2"):
        run()
    negotiation.train(load_settings(None, [*settings_of("prodsp", server), "eval.guard_rewrites=1"]))
    assert not server.bodies and not (stored / "prodsp/superseded").exists()


def test_a_run_goes_on_with_other_machines(stored, server, same_rules, capsys):
    before = results(stored / "dmna")
    for _ in range(2):
        negotiation.run(
            load_settings(None, [*settings_of("dmna", server), "train.workers=2", "engine.kind=transformers"])
        )
        assert "policy was made with train.workers = 1, not 2, and is kept" in capsys.readouterr().err
    assert results(stored / "dmna") == before
    hosted = [each for each in settings_of("dmna", server) if "base_url" not in each]
    negotiation.mine(load_settings(None, hosted))
    assert "searches was made with models.actor.steer = False, not True" in capsys.readouterr().err


def test_a_mistaken_warm_up_sets_nothing_aside(stored, server):
    for output in ("searches", "pairs", "policy"):
        shutil.rmtree(stored / "dmna" / output)
    settings = load_settings(None, [*settings_of("dmna", server), "agents=dmna-no-dpo", "warmup.source=corpus"])
    (warmup,) = METHODS["warmed"].stages(resolve(settings))
    with pytest.raises(UserError, match="Tuning on a corpus needs"):
        warmup.run(Workspace(settings))
    assert not (stored / "dmna/superseded").exists()


async def test_an_agent_that_it_evaluated_answers(stored, server):
    asked = load_settings(None, ["out=dmna", "agents=[standard,dmna-no-dpo]", f"models.default.base_url={server.url}"])
    with open_service(asked, "terminal") as service:
        dialogue = service.scene.dialogue(service.scene.choose().scenario, [])
        async with service.connected() as models:
            moves = [(await service.turn(name, dialogue, 0, models[name])).move for name in service.agents]
    assert [bool(move.drafts) for move in moves] == [False, True] and all(move.act for move in moves)
    # It decides in prose, as it was evaluated, and that prose stays behind.
    assert all("It wrote: " in move.thoughts for move in moves)


def test_results_that_lack_any_other_key_are_kept_aside(stored, server):
    folder = RunFolder("dmna")
    fingerprint = folder.stages["train"]["fingerprint"] | {"dpo.new": 1}
    folder.begin("train", fingerprint, ["policy"], folder.stages["train"]["inputs"], ["mine"])
    assert {path.name for path in stored.glob("dmna/superseded/1/*/")} == {"policy", "episodes", "leaderboard"}
    assert {path.name for path in stored.glob("dmna/episodes/*")} == {"standard", "dmna-no-dpo"}


@pytest.mark.ray
@pytest.mark.slow
def test_a_half_finished_run_goes_on_to_the_pairs_of_an_undisturbed_one(stored, server):
    run = stored / "half-finished"
    before = results(run)
    assert 0 < pq.read_table(run / "searches").num_rows < 3
    succeeds(stored, "run", *settings_of("half-finished", server))
    assert set(results(run / "superseded").values()) == set(before.values()) and (run / "report.html").exists()
    resumed, undisturbed = (
        sorted(map(repr, pq.read_table(each / "pairs", columns=["prompt", "chosen", "rejected"]).to_pylist()))
        for each in (run, stored / "dmna")
    )
    assert resumed == undisturbed


@pytest.mark.ray
@pytest.mark.slow
@pytest.mark.parametrize(("name", "further"), [("dmna", "dmna-no-reflexion"), ("prodsp", "prodsp-no-ppo")])
def test_a_further_agent_is_evaluated_with_the_stored_weights(stored, server, name, further):
    before = results(stored / name)
    succeeds(stored, "eval", *settings_of(name, server), f"agents=[standard,{further}]")
    assert set(results(stored / name).values()) > set(before.values())
    assert (further, "sr") in means(stored / name)
    assert json.loads((stored / name / "metrics.json").read_text())["untuned"] == []


@pytest.mark.ray
@pytest.mark.slow
@pytest.mark.parametrize("name", ["dmna", "prodsp"])
def test_its_trained_agent_talks(stored, server, name):
    # A random model needs this many tokens to come upon the end of a sentence.
    moved = [f"out={name}", f"models.default.base_url={server.url}", "generation.max_tokens=300"]
    assert "Buyer: " in succeeds(stored, "chat", *moved, input="I could do $190.\n")


@pytest.mark.ray
@pytest.mark.slow
@pytest.mark.parametrize(("name", "agent"), [("dmna", "dmna"), ("prodsp", "prodsp"), ("sweep/test/*", "standard")])
def test_its_agent_is_served(stored, server, name, agent):
    asked = [f"out={next(stored.glob(name))}", f"models.default.base_url={server.url}", "generation.max_tokens=300"]
    with served(stored, *asked) as client:
        said = [{"role": "user", "content": "I could do $190."}]
        completion = answer(client, "/v1/chat/completions", {"model": agent, "messages": said})
    assert completion["choices"][0]["message"]["content"]
