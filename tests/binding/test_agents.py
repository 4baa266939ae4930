"""Every agent under binding acts, and what of each reaches the other side."""

import pytest

from examples.haggler import Haggler
from negotiation import Act, Move, Scenario, load_settings
from negotiation.agents.acts.deciders import in_words
from negotiation.agents.acts.seat import all_labels
from negotiation.agents.catalogue import built_in_designs
from negotiation.core.errors import UserError
from negotiation.core.protocols import Plan
from negotiation.evaluation.stage.episode_job import EpisodeSpec
from negotiation.evaluation.stage.stored import as_row, from_row
from negotiation.game.personas import random_persona
from negotiation.game.seats import MOVES
from negotiation.methods.baselines.responding import Reply
from negotiation.methods.dmna.search_job import Root
from negotiation.runtime.store.tables import decoded, encoded
from negotiation.tasks import load_task
from tests.fake_model import FakeModel, saying
from tests.samples import (
    BOUND_BUYER,
    BOUND_SELLER,
    CAMPSITE,
    CODED,
    PARTS,
    acted,
    agent_of,
    at_the_table,
    bike,
    episode_job,
    offer,
    order,
    search_job,
    setup_of,
)

CAMP = Scenario(
    "camp",
    "camp",
    {
        f"{who}_{item}": 3.0 + (place + len(who)) % 3
        for who in CAMPSITE.spec.roles
        for place, item in enumerate(CAMPSITE.outcome.items)
    },
)
TASKS = {
    "buyer": (BOUND_BUYER, bike()),
    "seller": (BOUND_SELLER, bike()),
    "terms": (PARTS, order(language="de")),
    "split": (CAMPSITE, CAMP),
}
LIMITED = acted(BOUND_BUYER, bike(buyer_limit=163.0), offer(120), offer(190))
ROLES = ("actor", "reference", "policy", "critic", "moderator", "counterpart", "judge", "reader", "writer")


class FakePlanner:
    input_of = staticmethod(lambda seats: in_words(seats.figures))

    async def plan(self, history, seed, greedy=False):
        return Plan(("offer-35", "accept"), 0.0)

    async def respond(self, context):
        return Reply("How about $130?", ("counter",), {})


def built(name, *overrides, task=BOUND_BUYER, **given):
    return agent_of(
        name, task, load_settings(None, overrides), lambda role: given.get(role) or FakeModel(), FakePlanner()
    )


def test_always_ask_is_refused_where_there_is_no_gift_to_ask_for():
    with pytest.raises(UserError, match="always-ask needs a task with an ask_strategy"):
        built("always-ask")


@pytest.mark.parametrize("name", [name for name in built_in_designs() if name != "always-ask"])
@pytest.mark.parametrize("case", TASKS)
async def test_every_agent_plays_every_kind_of_deal(name, case):
    task, scenario = TASKS[case]
    agent, models = built(name, "search.simulations=2", "reflexion.rounds=1", task=task)
    scenario = task.completed(scenario, 0)
    counterpart = await setup_of(task).arena.meet(scenario, random_persona(0), 1, {})
    episode = await at_the_table(task, scenario, agent, counterpart)
    assert episode.success is not None and episode.scores["violation"] == 0
    assert all(turn.act and turn.verdict.estimator == "exact" for turn in episode.turns)
    # A trained baseline writes for itself, and needs a model only for commonsense, or to read back more than a price.
    writes_alone = name in ("blenderbot-joint", "multiesc", "fehed", "dialograph") and case in ("buyer", "seller")
    assert bool(models) != (name in (*CODED, "gdp-zero") or writes_alone)


@pytest.mark.parametrize("case", TASKS)
async def test_the_model_played_counterpart_sends_acts_and_no_judge_is_asked(case):
    task, scenario = TASKS[case]
    models = {role: FakeModel() for role in ROLES}
    job = episode_job(task, load_settings(None, ["counterpart=llm", "eval.quality=false"]), "random")
    episodes = [await job(EpisodeSpec("random", index, scenario, random_persona(0)), models) for index in range(4)]
    assert all(each.success is not None for each in episodes) and not models["judge"].requests
    assert any(turn.reply_act and turn.reply_act.kind == "offer" for each in episodes for turn in each.turns)
    assert random_persona(0).description in models["counterpart"].seen
    assert [from_row(decoded(encoded(as_row(each)))) for each in episodes] == episodes


@pytest.mark.parametrize("name", ["standard", "procot", "ane", "dmna", "trip", "joint"])
async def test_nothing_that_a_model_wrote_with_the_limit_in_sight_reaches_the_writer_or_goes_out(name):
    def blabbing(request, sample):
        is_a_choice = request.messages[-1]["content"].endswith("one letter.") or request.messages[0][
            "content"
        ].startswith("Bargain.")
        return "C" if is_a_choice else "Message: SECRET is my limit. How about $130?"

    writer, roles = saying("It has some rust."), ("actor", "policy", "adviser", "joint")
    agent, _ = built(name, "models.writer.name=w", writer=writer, **dict.fromkeys(roles, FakeModel(blabbing)))
    move = await agent.act(LIMITED, 0)
    assert move.text.startswith("It has some rust. My offer is $1") and not move.replaced
    assert "SECRET" not in writer.seen and "163" not in writer.seen


async def test_instructions_that_name_a_private_fact_reach_only_the_decider():
    for instructions, shared in (
        ("Be brief about the {{ item }}.", True),
        ("Be brief; stay under {{ buyer_limit }}.", False),
    ):
        agent, models = built("own", "models.writer.name=w", f"designs.own.instructions='{instructions}'")
        await agent.act(LIMITED, 0)
        assert ("Be brief" in models["actor"].seen, "Be brief" in models["writer"].seen) == (True, shared)


async def test_critics_change_the_words_and_never_the_act():
    critic = FakeModel(
        lambda request, sample: "No" if request.messages[-1]["content"].endswith("yes or no.") else "Just accept."
    )
    writer = saying("It is old.", "Deal at $190.", "It is worn.")
    agent, _ = built("dmna", "reflexion.rounds=2", policy=saying("C"), reference=writer, critic=critic)
    move = await agent.act(LIMITED, 0)
    assert [draft.text for draft in move.drafts] == [
        f"{words}My offer is $124." for words in ("It is old. ", "", "It is worn. ")
    ]
    assert (move.act, move.choice) == (offer(124), "offer-10")


@pytest.mark.parametrize(
    ("answer", "act", "replaced"),
    [
        ('{"act": "offer", "terms": {"price": 131.5}}', offer(131.5), False),
        ('{"act": "offer", "terms": {"price": 164}}', offer(120), True),
        ('{"act": "offer", "terms": {"price": NaN}}', offer(120), True),
        ('{"act": "offer", "terms": {"cost": 130}}', offer(120), True),
        ('{"act": "accept"}', offer(120), True),
        ("I would rather not say.", offer(120), True),
    ],
)
async def test_a_model_may_name_its_own_terms_under_the_same_check(answer, act, replaced):
    agent, _ = built("own", "designs.own.decider=terms", "wording=template", actor=saying(answer))
    move = await agent.act(LIMITED, 0)
    assert (move.act, move.replaced) == (act, replaced)
    assert move.text.startswith("I can't agree to that. My offer") == replaced


async def test_template_wording_asks_no_writer_and_no_critic():
    agent, models = built("dmna", "wording=template")
    assert (await agent.act(LIMITED, 0)).text.startswith("My offer is $")
    assert [len(model.requests) for model in models.values()] == [1]


class Typed:
    def __init__(self, context):
        self.context = context

    async def act(self, dialogue, seed):
        text = (await self.context.write(dialogue, seed)).text if seed else "It is a long way to come."
        return Move(text, act=Act("offer", {"price": 130}))


async def test_a_python_agents_own_words_go_out_with_its_act_unless_a_model_wrote_them_under_the_brief():
    models = {"actor": saying("I am told to stop at my limit."), "writer": saying("It has some rust.")}
    agent, _ = built(f"{__name__}:Typed", "models.writer.name=w", **models)
    texts = [(await agent.act(LIMITED, seed)).text for seed in (0, 1)]
    assert texts == ["It is a long way to come. My offer is $130.", "It has some rust. My offer is $130."]


@pytest.mark.parametrize("limit", [None, 150.0])
async def test_the_example_haggler_plays_as_it_stands(limit):
    name, scenario = f"{Haggler.__module__}:Haggler", bike(**{"buyer_limit": limit} if limit else {})
    job = episode_job(BOUND_BUYER, load_settings(None, ["eval.quality=false"]), name)
    episodes = [
        await job(EpisodeSpec(name, n, scenario, random_persona(n)), {"actor": saying("Any rust?")}) for n in range(20)
    ]
    prices = [each.scores["price"] for each in episodes if each.success]
    assert prices and max(prices) <= (limit or 200)
    assert {each.turns[0].act.kind for each in episodes} == {"talk"}
    assert any(turn.replaced for each in episodes for turn in each.turns) == bool(limit)


@pytest.mark.parametrize("counterpart", ["league", "llm"])
async def test_a_search_gives_pairs_of_letters_that_no_true_hidden_fact_affects(counterpart):
    job = search_job(
        PARTS, load_settings(None, [f"counterpart={counterpart}", "search.simulations=2", "search.rechecks=1"])
    )
    found = []
    for floor in (0.07, 0.095):
        state = acted(PARTS, order(supplier_floor=floor), offer(0.096, days=0, delivery="collected"))
        models = {role: FakeModel() for role in ROLES}
        found.append(
            [pair for index in range(4) for pair in (await job(Root(index, state.scenario, state), models))[1]]
        )
    assert found[0] == found[1] != []
    assert all(len(pair[side][0]["content"]) == 1 for pair in found[0] for side in ("chosen", "rejected"))


def test_a_planner_plans_strategies_only_where_words_are_read():
    assert all_labels(BOUND_BUYER, argued=False) == list(MOVES)
    labels = all_labels(load_task("bargain", binding=True), argued=True)
    assert {"offer-20/propose", "offer-20/counter", "talk/inquire", "accept/agree", "leave"} <= set(labels)
    assert not {"offer-20/greet", "talk/agree", "accept/counter"} & set(labels)
