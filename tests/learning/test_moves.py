"""DMNA on moves: the search against coded opponents, its pairs, and DPO on one letter."""

from contextlib import nullcontext
from dataclasses import replace
from statistics import fmean

import pytest
import torch
import yaml
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM

import negotiation
from negotiation import load_settings
from negotiation.agents.acts.deciders import Choosing, Decision
from negotiation.agents.counterparts.league import League
from negotiation.cli import main
from negotiation.commands.resolve import resolve_for_training, training_stages
from negotiation.config import SearchSettings
from negotiation.game.game import Game
from negotiation.game.schedules import Script
from negotiation.game.seats import MOVES
from negotiation.language.answers import LETTERS
from negotiation.methods.dmna import surrogate
from negotiation.methods.dmna.dpo import group_by_prompt, pairs_in
from negotiation.methods.dmna.game_world import GameWorld
from negotiation.methods.dmna.move_trainer import share_of_reference
from negotiation.methods.dmna.surrogate import Surrogate
from negotiation.methods.dmna.trainer import dpo_sums
from negotiation.methods.dmna.tree_pairs import ranked_moves
from negotiation.runtime.store.folder import RunFolder
from negotiation.stages.training.packing import next_token_log_probs
from negotiation.stages.workspace import Workspace
from tests.adapters import change_from_base
from tests.samples import BOUND_BUYER, acted, bike, offer, setup_of

LAST_TURN = replace(BOUND_BUYER, max_turns=2)


async def ranking(task, state, seed=0):
    world = GameWorld.imagined(task, League("league"), state, Script(), SearchSettings(), seed)
    return ranked_moves(await world.searched(0.0, seed), SearchSettings(margin=0.01)).pairs


async def test_on_the_last_turn_an_offer_within_the_limit_is_better_taken_than_left():
    pairs = await ranking(LAST_TURN, acted(LAST_TURN, bike(buyer_limit=180.0), offer(100), offer(160)))
    order = {(pair.chosen.strategy, pair.rejected.strategy) for pair in pairs}
    assert {("accept", "leave"), ("accept", "talk"), ("accept", "offer-0")} <= order
    assert not any(chosen in ("leave", "talk") or (rejected, chosen) in order for chosen, rejected in order)


async def test_only_the_best_moves_are_chosen_and_each_is_set_against_the_worst():
    pairs = await ranking(BOUND_BUYER, acted(BOUND_BUYER, bike(buyer_limit=180.0), offer(100), offer(190)))
    chosen, others = {pair.chosen for pair in pairs}, {pair.rejected for pair in pairs}
    assert len(chosen) == 3 and min(each.q for each in chosen) > max(each.q for each in others - chosen)
    assert {pair.chosen for pair in pairs if pair.rejected.strategy == "leave"} == chosen


async def test_the_true_limit_of_the_other_side_changes_no_pair():
    states = [
        acted(BOUND_BUYER, bike(buyer_limit=180.0, seller_limit=each), offer(100), offer(190)) for each in (90, 185)
    ]
    assert await ranking(BOUND_BUYER, states[0]) == await ranking(BOUND_BUYER, states[1]) != []


def test_a_surrogate_moves_as_the_policy_that_it_was_fitted_to():
    def policy(view):
        return "accept" if view.acceptance and view.turn > 3 else "offer-10"

    def views(batch):
        for game in map(Game.reset, setup_of(BOUND_BUYER).cases_on("train").cases.drawn(60, batch)):
            while game.is_under_way:
                yield game.view
                game = game.step(game.view.act_of(policy(game.view)))

    seen = list(views(0))
    surrogate = Surrogate.fitted([view.figures for view in seen], list(map(policy, seen)))
    assert fmean(surrogate(view.seats).act == view.act_of(policy(view)) for view in views(1)) > 0.97


@pytest.mark.parametrize(("move", "used"), [("offer-35", True), ("talk", False)])
async def test_rollouts_go_on_with_a_policy_just_behind_the_script_and_not_with_a_poor_one(monkeypatch, move, used):
    async def decide(self, dialogue, view, seed):
        choice = "accept" if view.acceptance and view.turn > 5 else move if view.own.turns else "offer-0"
        return Decision(view.act_of(choice), choice=choice)

    monkeypatch.setattr(surrogate, "connect", lambda endpoints: nullcontext({"policy": None}))
    monkeypatch.setattr(Choosing, "decide", decide)
    found = await surrogate.surrogate_for(None, setup_of(BOUND_BUYER).cases_on("train").cases, Script(0.0, 0.3, 5))
    assert found["se"] < found["script_se"] and found["used"] == used


@pytest.mark.parametrize("packed", [True, False])
def test_many_prompts_in_one_pass_get_the_odds_that_each_gets_alone(tiny_model, packed):
    model = AutoModelForCausalLM.from_pretrained(tiny_model)
    prompts = [(*range(5, 45), *range(50 + place, 60 + 3 * place)) for place in range(30)] + [tuple(range(5, 45))]
    alone = torch.stack([model(torch.tensor([each])).logits[0, -1].log_softmax(-1) for each in prompts])
    assert torch.allclose(next_token_log_probs(model, prompts, packed), alone, atol=1e-4)


def test_of_two_pairs_that_disagree_the_one_with_the_wider_gap_wins():
    log_probs = torch.zeros(2, requires_grad=True)
    dpo_sums(log_probs, torch.zeros(2), torch.tensor([[0, 1], [1, 0]]), 0.5, torch.tensor([0.3, 0.1]))[
        "loss"
    ].backward()
    assert log_probs.grad.tolist() == pytest.approx([-0.05, 0.05])


@pytest.mark.parametrize(("share", "played"), [(share_of_reference, 1), (lambda step, steps: 1.0, 0)])
def test_only_a_fading_reference_lets_the_better_move_overtake_the_models_favourite_letter(share, played):
    reference, pairs, gaps = torch.tensor([-1.0, -6.0]), torch.tensor([[1, 0], [0, 1]]), torch.tensor([0.7, 0.3])
    scores = reference.clone().requires_grad_()
    optimiser = torch.optim.SGD([scores], lr=2)
    for step in range(80):
        optimiser.zero_grad()
        dpo_sums(scores, share(step, 80) * reference, pairs, 0.5, gaps)["loss"].backward()
        optimiser.step()
    assert scores.argmax() == played


def test_mining_against_the_league_needs_no_model_and_its_pairs_are_letters_with_gaps(tmp_path, monkeypatch):
    monkeypatch.setattr(Workspace, "start_ray", lambda self: pytest.fail("Ray was started"))
    negotiation.mine(load_settings(None, [f"out={tmp_path}", "limit=6"]))
    pairs = pairs_in(RunFolder(str(tmp_path)), "pairs")
    assert {pair[side][0]["content"] for pair in pairs for side in ("chosen", "rejected")} <= set(LETTERS[: len(MOVES)])
    assert min(pair["gap"] for pair in pairs) > 0.0099
    assert all(len(state.gaps) == len(state.pairs) > 4 for state in group_by_prompt(pairs))
    assert group_by_prompt(pairs_in(str(tmp_path / "pairs"), "pairs")) == group_by_prompt(pairs)


@pytest.mark.parametrize(
    ("overrides", "rate", "beta"),
    [([], 5e-4, 0.5), (["dpo.beta=0.1"], 5e-4, 0.1), (["acts=text"], 5e-6, 0.1), (["train.tuning=full"], 5e-6, 0.5)],
)
def test_a_dry_run_prints_the_defaults_that_the_run_would_use(tmp_path, capsys, overrides, rate, beta):
    with pytest.raises(SystemExit):
        main(["run", f"out={tmp_path}", *overrides, "--dry-run"])
    printed = yaml.safe_load(capsys.readouterr().out)["dpo"]
    assert (printed["learning_rate"], printed["beta"]) == (rate, beta)


def stages(tmp_path, *overrides):
    setup = resolve_for_training(load_settings(None, [f"out={tmp_path}", "wording=template", *overrides]))
    return {stage.name: stage for stage in training_stages(setup)}


def test_against_its_own_agent_each_round_meets_the_policy_of_the_one_before(tmp_path):
    found = stages(tmp_path, "train_against=dmna", "rounds=3")
    met = [found[name].roles["counterpart/policy"].output for name in ("mine-1", "mine-2", "mine")]
    assert met == [None, "rounds/1/policy", "rounds/2/policy"]


def test_an_opponent_that_needs_training_is_trained_first(tmp_path):
    found = stages(tmp_path, "agents=dmna", "train_against=prodsp", "planner.name=tiny")
    assert list(found) == ["planner", "ppo", "mine", "train"] and "ppo" in found["mine"].after


@pytest.mark.ray
def test_two_rounds_of_dpo_on_two_workers_hand_over_the_best_that_they_measured(local_ray, tiny_model, tmp_path):
    asked = [f"out={tmp_path}", f"models.default.name={tiny_model}", "task=terms-bench", "agents=dmna", "limit=24"]
    asked += ["rounds=2", "train.workers=2", "dpo.epochs=2", "dpo.learning_rate=1e-2", "dpo.validation_cases=12"]
    negotiation.mine(load_settings(None, asked))
    negotiation.train(load_settings(None, asked))
    records = RunFolder(str(tmp_path)).stages
    first, second = (records[name]["summary"] for name in ("train-1", "train"))
    for summary in (first, second):
        measured = [step["validation_se"] for step in summary["history"] if "validation_se" in step]
        assert len(measured) == 2 and summary["validation"]["kept"] == max(summary["validation"]["start"], *measured)
    assert first["validation"]["step"] and second["validation"]["start"] == pytest.approx(first["validation"]["kept"])
    before, after = (load_file(tmp_path / each / "adapter_model.safetensors") for each in ("rounds/1/policy", "policy"))
    assert all(torch.equal(before[name], after[name]) for name in before) == (second["validation"]["step"] == 0)
    assert records["mine"]["stand_in"]["nodes"]
    assert change_from_base(tmp_path / "policy") > 0.01
