"""Every agent plays every task, and each does what makes it that method."""

import re

import pytest

from negotiation import Message, Move, UserError, load_settings
from negotiation.agents.catalogue import built_in_designs
from negotiation.agents.counterparts.rules import RuleCounterpart
from negotiation.agents.play import play
from negotiation.core.protocols import Plan
from negotiation.evaluation.stage.episode_job import EpisodeSpec
from negotiation.game.personas import hard_persona, personas_of, random_persona
from negotiation.game.temperament import Temperament
from negotiation.methods.baselines.responding import Reply
from tests.fake_model import FakeModel, saying
from tests.samples import (
    BUYER,
    CHARITY,
    CODED,
    DONATION,
    SELLER,
    SUPPORT,
    WORRY,
    agent_of,
    bike,
    episode_job,
    said,
    setup_of,
)

OPENING = said(BUYER, bike())


class FakePlanner:
    def __init__(self, *strategies):
        self.strategies, self.histories = strategies, []

    async def respond(self, context):
        return Reply("Go on.", self.strategies, {})

    async def plan(self, history, seed, greedy=False):
        self.histories.append(history)
        return Plan(self.strategies, 0.0)


def built(name, *overrides, task=BUYER, planner=None, **given):
    settings, planner = load_settings(None, overrides), planner or FakePlanner(task.strategies[0])
    return agent_of(name, task, settings, lambda role: given.get(role) or FakeModel(), planner)


@pytest.mark.parametrize("name", [name for name in built_in_designs() if name not in (*CODED, "always-ask")])
@pytest.mark.parametrize(
    ("task", "scenario"),
    [(BUYER, bike()), (SELLER, bike()), (DONATION, CHARITY), (SUPPORT, WORRY)],
    ids=["buyer", "seller", "donation", "support"],
)
async def test_every_agent_plays_every_task(name, task, scenario):
    agent, models = built(name, "search.simulations=2", "reflexion.rounds=1", task=task)
    setup, world = setup_of(task), {"counterpart": FakeModel(), "judge": FakeModel(estimator="logprobs")}
    counterpart = await setup.arena.meet(scenario, random_persona(0), 0, world)
    episode = await play(task, task.opening(scenario), agent, counterpart, setup.arena.referee(world), 0)
    assert episode.success is not None
    assert all(turn.text and "[" not in turn.text for turn in episode.turns)
    design = setup.design(name)
    assert design.speaks or len(models[design.writer].requests) >= len(episode.turns)


async def test_standard_knows_no_strategies_and_proactive_picks_one_in_the_same_prompt():
    for name, strategy in (("standard", None), ("proactive", "inquire")):
        agent, models = built(name, actor=saying("[inquire] Any rust?"))
        move = await agent.act(OPENING, 0)
        assert (move.text, move.strategy, len(models["actor"].requests)) == ("Any rust?", strategy, 1)
        assert ("[counter]" in models["actor"].seen) == bool(strategy)


@pytest.mark.parametrize(
    "answer",
    [
        "Analysis: I can pay 160.\nGoal: open low\nStrategy: propose\nMessage: Would you take $140?",
        "**Analysis:** I can pay 160.\n**Strategy:** [propose]\n**Reply:** Would you take $140?",
        "Analysis: I can pay 160.\nMessage: [propose] Would you take $140?\nGoal: stay under 160",
    ],
)
async def test_procot_analyses_and_replies_in_one_call_and_sends_only_the_reply(answer):
    agent, models = built("procot", actor=saying(answer))
    move = await agent.act(OPENING, 0)
    assert (move.text, move.strategy, len(models["actor"].requests)) == ("Would you take $140?", "propose", 1)
    assert "I can pay 160" in move.thoughts


async def test_procot_never_sends_an_analysis_that_marks_no_message():
    agent, _ = built("procot", actor=saying("My limit is 160, so I should ask first.", "[inquire] Any rust?"))
    assert (await agent.act(OPENING, 0)).text == "Any rust?"


async def test_ane_asks_three_questions_in_turn_and_writes_with_the_answers():
    agent, models = built("ane", adviser=saying("Wary.", "They were cheated once.", "Reassure them."))
    await agent.act(OPENING, 0)
    asked = models["adviser"].requests
    assert [len(request.messages) for request in asked] == [1, 3, 5]
    assert "feel" in asked[0].messages[0]["content"]
    assert "- Wary.\n- They were cheated once.\n- Reassure them." in models["actor"].seen


async def test_icl_aif_gains_three_suggestions_a_dialogue_and_reads_the_latest_twenty():
    models = {"actor": FakeModel(), "adviser": saying("Here you go:\n1. Smile.\n2. Wait.\n3) Count.\n4. Extra.")}
    job = episode_job(BUYER, load_settings(None, ["counterpart=rules", "eval.quality=false"]), "icl-aif")
    earlier = tuple(f"Lesson {number}." for number in range(19))
    row = await job(EpisodeSpec("icl-aif", 0, bike(), random_persona(0), earlier), models)
    assert row.lessons == (*earlier[2:], "Smile.", "Wait.", "Count.")
    assert row.agent_usage["adviser"]["calls"] == 1
    assert all("- Lesson 18." in request.messages[-1]["content"] for request in models["actor"].requests)


async def test_gdp_zero_searches_each_turn_and_finds_the_move_that_pays():
    def line(request, _):
        bid = f"I can pay ${141 + 3 * len(request.messages)}."
        lines = {"[counter]": bid, "[propose]": bid, "[agree]": "Deal at $200."}
        return lines.get(request.reply_start, "Hm.") if request.reply_start else None

    overrides = ("counterpart=rules", "search.simulations=40", "search.use_prior=false", "search.c_p=0.1")
    agent, _ = built("gdp-zero", *overrides, reference=FakeModel(line, steerable=True))
    move = await agent.act(OPENING, 0)
    assert move.text == "I can pay $150."
    assert sum(map(int, re.findall(r"(\d+)×", move.thoughts))) == 40


async def test_gdp_zero_overcomes_a_misleading_prior_when_small_talk_earns_nothing():
    value = ["search.bid_weight=0", "search.idle_discount=1"]
    lines = {"counter": "I can pay $150.", "propose": "I can pay $150.", "agree": "Deal at $200."}
    writer = FakeModel(
        lambda request, _: lines.get(request.reply_start[1:-1], "Hm.") if request.reply_start else None, steerable=True
    )
    agent, _ = built("gdp-zero", "counterpart=rules", "search.simulations=40", *value, reference=writer)
    assert (await agent.act(OPENING, 0)).text == "I can pay $150."


async def test_gdp_zero_learns_nothing_of_the_real_counterpart_or_its_next_reply():
    async def first_turn(counterpart, overrides, **secrets):
        agent, models = built("gdp-zero", "search.simulations=6", *overrides)
        judge = setup_of(BUYER, *overrides).arena.referee({"judge": FakeModel()})
        one_turn = type(BUYER)(BUYER.spec, BUYER.folder, "buyer", max_turns=1)
        (turn,) = (await play(one_turn, BUYER.opening(bike(**secrets)), agent, counterpart, judge, 0)).turns
        return turn, [model.requests for model in models.values()]

    soft, hard = Temperament(0.9, 1, 1, 9, 9), Temperament(0.01, 9, 1, 1, 0)
    rules = [
        await first_turn(
            RuleCounterpart(BUYER, bike(seller_limit=limit), hidden), ["counterpart=rules"], seller_limit=limit
        )
        for hidden, limit in ((soft, 101.0), (hard, 199.0))
    ]
    played = []
    for type_index, reply in ((0, "Fine by me."), (7, "Never.")):
        real = await setup_of(BUYER).arena.meet(
            bike(), personas_of(type_index, held_out=True)[0], 0, {"counterpart": saying(reply)}
        )
        played.append(
            await first_turn(real, [], seller_description=f"Secret {type_index}", seller_limit=150.0 + type_index)
        )
    assert played[0][0].reply != played[1][0].reply
    # Whatever is hidden, every request of the search is the same.
    for (one, its_requests), (other, others_requests) in (rules, played):
        assert (one.text, one.strategy, one.thoughts) == (other.text, other.strategy, other.thoughts)
        assert its_requests == others_requests and len(its_requests[0]) > 6


async def test_dialogpt_reads_the_turns_and_no_instructions():
    agent, models = built("dialogpt")
    await agent.act(OPENING, 0)
    assert [each["content"] for each in models["dialogpt"].requests[0].messages] == [
        each.text for each in OPENING.messages
    ]
    assert load_settings(None, ["models.default.name=chatty"]).models.of("dialogpt").name == "microsoft/DialoGPT-medium"


async def test_joint_is_a_model_of_its_own_that_writes_strategy_and_reply_together():
    agent, models = built("joint", joint=saying("[propose] $150?"))
    assert (await agent.act(OPENING, 0), list(models)) == (Move("$150?", "propose"), ["joint"])


async def test_ppdpp_voices_the_classified_strategy_and_trip_also_reads_a_mind():
    for name in ("ppdpp", "trip"):
        planner = FakePlanner("deny")
        agent, models = built(name, planner=planner, adviser=saying("They are in a hurry."))
        assert (await agent.act(OPENING, 0)).strategy == "deny"
        assert "use [deny]" in models["reference"].seen
        assert planner.histories[0].endswith("mind: They are in a hurry.") == (name == "trip")


def test_trips_population_favours_the_types_that_it_fails_against():
    hard, easy = (personas_of(index, held_out=False)[0].type for index in (3, 4))
    drawn = [hard_persona({hard: [0] * 8, easy: [1] * 8}, 0, index).type for index in range(2000)]
    assert drawn.count(hard) > 5 * drawn.count(easy) > 0


async def test_best_of_n_sends_the_best_voted_draft_within_reflexions_budget():
    def calls(models):
        return sum(len(model.requests) for model in models.values())

    critic = FakeModel(lambda request, _: "Yes" if "Draft 4." in request.messages[-1]["content"] else "No")
    agent, models = built(
        "best-of-n", policy=saying(*(f"[inform] Draft {number}." for number in range(7))), critic=critic
    )
    move = await agent.act(OPENING, 0)
    assert (move.text, len(move.drafts), {draft.advice for draft in move.drafts}) == ("Draft 4.", 7, {None})
    reflecting, its_models = built("dmna", critic=saying("No"))
    await reflecting.act(OPENING, 0)
    assert calls(models) == calls(its_models) == 28


async def test_a_planner_with_critics_plans_once_and_every_rewrite_keeps_its_strategy():
    planner = FakePlanner("inquire", "propose")
    parts = ["designs.mix.plan=prodsp", "designs.mix.writer=tuned", "designs.mix.refine=reflexion"]
    agent, _ = built("mix", *parts, planner=planner, critic=saying("No"))
    move = await agent.act(OPENING, 0)
    assert ([draft.strategy for draft in move.drafts], move.plan) == (["inquire"] * 4, ("inquire", "propose"))
    assert len(planner.histories) == 1


async def test_a_prompt_only_agent_is_one_line_and_sees_only_its_own_facts():
    agent, models = built("firm", "designs.firm.instructions=Insist on {{ money(buyer_target) }}.")
    await agent.act(OPENING, 0)
    assert models["actor"].seen.endswith("(Insist on $140.)")
    nosy, _ = built("nosy", "designs.nosy.instructions=Ask for {{ seller_limit }}.")
    with pytest.raises(UserError, match="seller_limit"):
        await nosy.act(said(BUYER, bike(seller_limit=150.0)), 0)


async def test_an_agent_behind_an_address_is_told_its_part_and_its_own_facts():
    name = "http://127.0.0.1:9/v1#mine"
    agent, models = built(name)
    await agent.act(BUYER.view(OPENING.then(Message("buyer", "Hm."), Message("seller", "Well?")), "buyer"), 0)
    (request,) = models[f"designs.{name}.server"].requests
    assert [each["role"] for each in request.messages] == ["system", "assistant", "user", "assistant", "user"]
    assert request.scenario == bike().facts | {"buyer_limit": 200.0}


async def test_the_guard_withholds_a_users_own_agent_and_puts_no_other_writer_in_its_place():
    agent, models = built("examples.haggler:Haggler")
    move = await agent.act(said(BUYER, bike(buyer_limit=120.0), "Any rust?", "None."), 0)
    assert (move.withheld, move.blocked, models["actor"].requests) == (True, ("I can offer $140.",), [])
