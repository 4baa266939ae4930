"""Opponents of every sort in one population, and who meets them."""

import json
from collections import Counter

import pytest

import negotiation
from negotiation import Act, Message, UserError, load_settings
from negotiation.agents.counterparts.league import KINDS, League
from negotiation.commands.export import export_agent
from negotiation.commands.resolve import resolve, resolve_for_training, training_stages
from negotiation.commands.running import for_run
from negotiation.commands.serve import script_of
from negotiation.commands.trials import Trial
from negotiation.game.game import Game, rewards_of
from negotiation.game.personas import random_persona
from negotiation.game.schedules import Script
from negotiation.runtime.store.folder import RunFolder
from negotiation.stages.cases import dialogues_of, se_of
from tests.counterparts import own_opponents

OWN = "tests.counterparts.own_opponents"
TINY = ["planner.name=tiny", "wording=template", "agents=[script,prodsp]", "limit=4", "warmup.source=none"]
TINY += ["ppo.updates=3", "ppo.episodes=32", "ppo.validation_cases=12"]


def settings(out, *overrides):
    return load_settings(None, [f"out={out}", *TINY, *overrides])


def stages(out):
    return RunFolder(str(out)).stages


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    out = tmp_path_factory.mktemp("trained")
    negotiation.run(settings(out, "train_against=league+earlier", "ppo.updates=10", "ppo.episodes=64"))
    return out


@pytest.fixture
def met(monkeypatch):
    """Who has moved: the league's kinds, and the user's opponents."""
    monkeypatch.setattr(own_opponents, "MET", met := [])
    for kind in KINDS.values():
        monkeypatch.setattr(kind, "__call__", lambda *both, move=kind.__call__: met.append("league") or move(*both))
    return met


def test_each_part_is_drawn_evenly_and_kinds_alone_keep_their_draws(tmp_path):
    mixture = resolve(settings(tmp_path, f"counterpart=league+fixed-10+{OWN}:Grudging")).population
    drawn = Counter(mixture.described(random_persona(seed), seed)[0] for seed in range(900))
    assert drawn.keys() == {"league", "fixed-10", f"{OWN}:Grudging"} and min(drawn.values()) > 260
    assert resolve(settings(tmp_path, "counterpart=timed+mirror")).population == League("timed+mirror")


def test_an_address_may_hold_a_plus_and_no_part_may_hold_a_password(tmp_path):
    address = "http://127.0.0.1:18600/v1#my+model"
    mixture = resolve(settings(tmp_path, f"counterpart={address}+timed")).population
    assert [part.counterpart for part in mixture.parts] == [address, "timed"]
    with pytest.raises(UserError, match="no password"):
        settings(tmp_path, f"counterpart={address}+http://me:secret@127.0.0.1:18600/v1")


@pytest.mark.parametrize("task", ["bargain", "terms-bench", "haggle"])
@pytest.mark.parametrize("name", ["league", "script", "fixed-10", "{run}", "{own}:Grudging", "timed+{run}+{own}:make"])
async def test_a_batch_earns_what_its_dialogues_earn(trained, tmp_path, task, name):
    name = name.format(run=f"{trained}#prodsp", own=OWN)
    cases = resolve(settings(tmp_path, f"task={task}", f"counterpart={name}")).cases_on("valid").cases
    (episodes,) = await dialogues_of([Script()], cases, range(16), 0, {})
    rewards = rewards_of(cases.drawn(16), Script())[0]
    assert cases.opponents.plays_games and rewards.tolist() == pytest.approx(list(map(se_of, episodes)))
    for case, episode in zip(cases.drawn(16), episodes, strict=True):
        said = [act for _, act, _ in Game.reset(case).played_out(Script()).said]
        spoken = [each.act for each in episode.dialogues("agent", "other")[-1].messages]
        assert said[len(case.said) :] == spoken[len(case.said) :]


def test_an_export_plays_as_its_run_does_and_other_weights_are_another_opponent(trained, tmp_path):
    export_agent(load_settings(None, [f"out={trained}", "agents=prodsp"]), tmp_path / "agent")
    names = [tmp_path / "agent", f"{trained}#prodsp", f"{trained}#prodsp-no-ppo"]
    sources = [resolve(settings(tmp_path / "new", f"counterpart={name}")).cases_on("valid") for name in names]
    exported, own, untrained = (rewards_of(each.cases.drawn(30), Script()).tolist() for each in sources)
    assert exported == own != untrained
    assert len({each.opponents.fingerprint["the counterpart's weights"] for each in sources[1:]}) == 2


def test_ppo_validation_and_the_script_meet_a_users_rule_and_never_the_league(without_ray, tmp_path, met):
    negotiation.run(settings(tmp_path, f"train_against=fixed-10+{OWN}:Grudging", "counterpart=fixed-1"))
    assert set(met) == {"Grudging"} and stages(tmp_path)["ppo"]["summary"]["validation"]
    assert stages(tmp_path)["eval/script"]["script_is_tuned"]


def test_validation_and_the_script_meet_a_whole_agent_within_the_budget_of_a_dry_run(server, tmp_path, met):
    asked = ["train_against=fixed-10", f"validate_against={OWN}:Counting", "counterpart=fixed-1"]
    asked = settings(tmp_path, *asked, "ppo.validation_cases=600", f"models.default.base_url={server.url}")
    labels = [label for label, _ in for_run(asked).estimate()]
    assert f"validate prodsp against {OWN}:Counting, 160 dialogues" in labels
    assert f"tune script against {OWN}:Counting, 120 dialogues" in labels
    negotiation.train(asked)
    assert set(met) == {"Counting"} and 160 <= len(met) <= 160 * resolve(asked).task.max_turns
    met.clear()
    negotiation.evaluate(asked)
    assert set(met) == {"Counting"} and len(met) >= 120


def test_the_script_is_tuned_against_a_model_once_and_a_dry_run_counts_the_calls(server, tmp_path, met):
    asked = ["agents=script", "train_against=llm", "counterpart=fixed-1", f"models.default.base_url={server.url}"]
    ((_, calls), _) = for_run(asked := settings(tmp_path, *asked)).estimate()
    negotiation.evaluate(asked)
    made = len(server.bodies)
    assert calls == {"counterpart": 120 * resolve(asked).task.max_turns} and made >= 120 and not met
    negotiation.evaluate(asked)
    assert len(server.bodies) == made


def test_earlier_is_each_kept_update_of_the_planner(trained):
    assert sorted(int(each.name) for each in (trained / "planner-updates").iterdir()) == list(range(11))
    earlier = resolve(settings(trained, "counterpart=earlier")).population.ready()
    assert len({earlier.opponent(random_persona(0), seed).rule for seed in range(200)}) == 11


def test_a_sweeps_trial_finds_its_own_planner_among_the_opponents(without_ray, tmp_path):
    trial = Trial(settings(tmp_path, "train_against=prodsp+earlier"), {}, "test")
    assert trial.play(None)["agents"].keys() == {"script", "prodsp"}
    assert stages(tmp_path / trial.folder)["eval/script"]["script_is_tuned"]


def test_in_self_play_the_opponent_has_the_latest_weights(without_ray, tmp_path, monkeypatch):
    from negotiation.methods.prodsp.networks.tiny import TinyPlanner

    versions, move = [], TinyPlanner.__call__
    monkeypatch.setattr(TinyPlanner, "__call__", lambda own, seats: versions.append(own.version) or move(own, seats))
    negotiation.train(settings(tmp_path, "train_against=prodsp"))
    assert versions == sorted(versions) and set(versions) == {0, 1, 2, 3}


def test_a_rule_that_changes_its_state_in_place_reaches_no_other_branch(tmp_path):
    (case,) = resolve(settings(tmp_path, f"counterpart={OWN}:Careless")).cases_on("train").cases.drawn(1)
    game = Game.reset(case).step(Act("talk"))
    assert [Game.reset(case).step(Act("talk")).table.status for _ in range(3)] == ["open"] * 3
    assert game.step(Act("talk")).table.status == "left" and len(game.memory) == 1


async def test_a_whole_agent_in_a_search_has_the_state_of_its_own_branch(tmp_path):
    setup = resolve(settings(tmp_path, f"counterpart={OWN}:Counting"))
    task, case = setup.task, setup.cases_on("train").cases.scenarios[0]
    talk = Message(task.agent, "Hello.", act=Act("talk"))
    root, opponent = setup.arena.imagine(task.opening(case).then(talk), 0, {"counterpart/actor": None})
    first, sibling = [await opponent.act(root, seed) for seed in (0, 1)]
    deeper = await opponent.act(root.then(Message(task.counterpart, first.text, act=first.act), talk), 2)
    assert [each.text.count("Hm.") for each in (first, sibling, deeper)] == [1, 1, 2]


def test_a_search_needs_no_model_against_rules(tmp_path, met):
    asked = ["agents=dmna", f"train_against=fixed-10+{OWN}:Grudging", "limit=12", "wording=auto"]
    negotiation.mine(settings(tmp_path, *asked))
    assert stages(tmp_path)["mine"]["summary"]["pairs"] and set(met) == {"Grudging"}


def test_dpo_against_itself_is_validated_against_the_start_of_its_round(tmp_path):
    setup = resolve_for_training(settings(tmp_path, "agents=dmna", "train_against=dmna", "rounds=2"))
    tunings = [each for each in training_stages(setup) if each.name.startswith("train")]
    assert [each.called["counterpart/policy"].output for each in tunings] == [None, "rounds/1/policy"]


@pytest.mark.parametrize(
    ("name", "error"),
    [
        ("league+scrip", "Did you mean script"),
        ("league+", "not ''"),
        ("league+no/such/run", "neither a run folder nor an exported agent"),
        ("league+fitted", "knows only the strategies"),
        (f"{OWN}:Thawed", "frozen dataclass"),
        (f"{OWN}:Reckless", "not legal"),
        ("dmna+prodsp", "each need the other's agent"),
    ],
)
def test_a_bad_opponent_gets_a_clear_error(tmp_path, name, error):
    with pytest.raises(UserError, match=error):
        negotiation.train(settings(tmp_path, f"train_against={name}"))


def test_a_folder_that_met_the_league_in_place_of_its_opponent_keeps_to_it_and_says_so(without_ray, tmp_path, capsys):
    """Release 2 had no `validate_against`, and made the records that `league` makes now."""
    metrics = negotiation.run(settings(tmp_path, "train_against=fixed-10", "validate_against=league"))
    manifest = json.loads((tmp_path / "run.json").read_text())
    del manifest["settings"]["validate_against"], manifest["given"]["validate_against"]
    (tmp_path / "run.json").write_text(json.dumps(manifest))
    assert negotiation.run(settings(tmp_path, "train_against=fixed-10")) == metrics
    assert "keeps to it" in capsys.readouterr().err and not (tmp_path / "superseded").exists()
    with pytest.raises(UserError, match=r"the opponents on data\.valid = league"):
        negotiation.run(settings(tmp_path, "train_against=fixed-10", "validate_against=fixed-10"))


def test_a_served_script_that_was_never_evaluated_says_who_tunes_it(tmp_path, capsys):
    setup = resolve(settings(tmp_path, "counterpart=llm"), served=True)
    assert script_of(setup, "script", RunFolder(str(tmp_path))) and "tuned against league" in capsys.readouterr().err


@pytest.mark.ray
def test_ppo_meets_its_earlier_updates_and_a_whole_agent_in_dialogues(local_ray, server, tmp_path):
    asked = [f"train_against=earlier+prodsp+{OWN}:Counting", f"models.default.base_url={server.url}", "ppo.episodes=8"]
    negotiation.train(settings(tmp_path, *asked))
    summary = stages(tmp_path)["ppo"]["summary"]
    assert [step["episodes"] for step in summary["history"]] == [8, 8, 8] and summary["validation"]["kept"] > 0


@pytest.mark.ray
def test_dpo_on_two_workers_is_validated_against_a_model(local_ray, tiny_model, server, tmp_path):
    asked = [f"models.default.name={tiny_model}", f"models.counterpart.base_url={server.url}", "agents=dmna"]
    asked += ["validate_against=llm", "limit=12", "train.workers=2", "dpo.epochs=1", "dpo.validation_cases=3"]
    negotiation.mine(settings(tmp_path, *asked))
    negotiation.train(settings(tmp_path, *asked))
    assert "kept" in stages(tmp_path)["train"]["summary"]["validation"] and len(server.bodies) >= 2 * 3
