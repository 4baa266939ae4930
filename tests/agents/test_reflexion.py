import asyncio
import re
from dataclasses import replace

import pytest

from negotiation import load_settings
from negotiation.agents.judges.critics import emphases
from tests.fake_model import FakeModel, saying
from tests.samples import BUYER, agent_of, bike, said

OPENING = said(BUYER, bike())


def reflecting(votes, *overrides, agent="dmna"):
    """`votes[n]` are the critics' votes on draft n, such as "yn?"."""

    def criticise(request, sample):
        question = request.messages[-1]["content"]
        critic = min(range(3), key=lambda index: request.messages[0]["content"].index(BUYER.spec.critics[index]))
        draft = int(re.findall(r"Draft (\d)", question)[-1])
        if "what to change" in question:
            return f"Suggestion {critic} on {draft}."
        return {"y": "Yes", "n": "No", "?": "Hm"}[votes[draft][critic]]

    writer = FakeModel(lambda request, sample: f"[counter] Draft {request.messages[-1]['content'].count('Advice:')}.")
    models = {"policy": writer, "reference": saying("[greet] Draft 0."), "critic": FakeModel(criticise)}
    models["moderator"] = saying("Merged one.", "Merged two.", "Merged three.")
    settings = load_settings(None, overrides)
    return agent_of(agent, BUYER, settings, models.get)[0], models


@pytest.mark.parametrize("votes", ["yyy", "yyn", "yn?", "n??", "???"])
async def test_without_a_strict_majority_of_no_the_draft_goes_out_and_nobody_is_asked_for_advice(votes):
    agent, models = reflecting([votes])
    move = await agent.act(OPENING, 0)
    assert (move.text, len(move.drafts)) == ("Draft 0.", 1)
    assert [critique.approves for critique in move.drafts[0].critiques] == [
        {"y": True, "n": False}.get(v) for v in votes
    ]
    assert (len(models["critic"].requests), models["moderator"].requests) == (3, [])


async def test_only_the_critics_who_said_no_advise_and_the_rewrite_remembers_every_earlier_draft():
    agent, models = reflecting(["nyn", "nnn", "yyn"])
    move = await agent.act(OPENING, 0)
    assert (move.text, move.strategy) == ("Draft 2.", "counter")
    assert [draft.advice for draft in move.drafts] == ["Merged one.", "Merged two.", None]
    assert [critique.suggestion for critique in move.drafts[0].critiques] == [
        "Suggestion 0 on 0.",
        None,
        "Suggestion 2 on 0.",
    ]
    assert "- Suggestion 0 on 0.\n- Suggestion 2 on 0.\n" in models["moderator"].requests[0].messages[-1]["content"]
    memory = "Draft: Draft 0.\nAdvice: Merged one.\nDraft: Draft 1.\nAdvice: Merged two."
    assert memory in models["policy"].requests[-1].messages[-1]["content"]


async def test_after_three_rewrites_the_best_voted_draft_goes_out_and_the_next_turn_remembers_nothing():
    agent, models = reflecting(["nnn", "nyn", "nnn", "nnn"])
    move = await agent.act(OPENING, 0)
    assert (move.text, len(move.drafts), len(models["moderator"].requests)) == ("Draft 1.", 4, 3)
    await agent.act(OPENING, 1)
    assert "Advice" not in models["policy"].requests[4].messages[-1]["content"]


async def test_one_critic_has_no_moderator():
    agent, _ = reflecting(["n", "y"], agent="dmna-one-critic")
    assert [draft.advice for draft in (await agent.act(OPENING, 0)).drafts] == ["Suggestion 0 on 0.", None]


@pytest.mark.parametrize(
    ("agent", "overrides"),
    [("dmna-no-reflexion", []), ("dmna", ["reflexion.critics=0"]), ("dmna", ["reflexion.rounds=0"])],
)
async def test_without_reflexion_the_first_draft_is_the_same_and_no_critic_is_needed(agent, overrides):
    (plain, plain_models), (full, full_models) = reflecting(["nnn"], *overrides, agent=agent), reflecting(["yyy"])
    assert (await plain.act(OPENING, 7)).drafts == ()
    await full.act(OPENING, 7)
    assert plain_models["policy"].requests == full_models["policy"].requests


async def test_the_control_is_the_reference_under_the_same_prompt():
    (control, control_models), (tuned, tuned_models) = reflecting(["yyy"], agent="dmna-no-dpo"), reflecting(["yyy"])
    assert len((await control.act(OPENING, 0)).drafts) == len((await tuned.act(OPENING, 0)).drafts) == 1
    assert control_models["reference"].requests == tuned_models["policy"].requests


async def test_any_number_of_critics_vote_at_once():
    agent, models = reflecting(["yyy"], "reflexion.critics=5")
    everyone, answer = asyncio.Barrier(5), models["critic"].complete

    async def together(request):
        await everyone.wait()
        return await answer(request)

    models["critic"].complete = together
    move = await asyncio.wait_for(agent.act(OPENING, 0), timeout=30)
    assert len(move.drafts[0].critiques) == len({request.seed for request in models["critic"].requests}) == 5


def test_every_aspect_has_a_critic():
    assert [emphases("abc", count) for count in (0, 1, 4)] == [[], ["a b c"], ["a b c", "b c a", "c a b", "a b c"]]


@pytest.mark.parametrize("aspect", BUYER.spec.critics)
async def test_a_draft_with_one_fault_is_rewritten(aspect):
    critic = FakeModel(lambda request, sample: "No" if aspect in request.messages[0]["content"] else "Yes")
    agent, _ = agent_of(
        "dmna",
        BUYER,
        load_settings(None, ["reflexion.rounds=1"]),
        lambda role: critic if role == "critic" else FakeModel(),
    )
    assert len((await agent.act(OPENING, 0)).drafts) == 2


async def test_critics_see_examples_unless_they_are_turned_off_or_the_task_asks_in_its_own_words():
    async def asked(task, *overrides):
        critic = saying("Yes")
        models = {"critic": critic, "policy": saying("[counter] How about $130?")}
        agent, _ = agent_of("dmna", task, load_settings(None, overrides), lambda role: models.get(role, FakeModel()))
        await agent.act(OPENING, 0)
        return critic.requests[0].messages

    shown = await asked(BUYER)
    assert {each["content"] for each in shown if each["role"] == "assistant"} == {"Yes", "No"}
    assert OPENING.messages[0].text in shown[-1]["content"] and "Buyer: How about $130?" in shown[-1]["content"]
    assert len(await asked(BUYER, "reflexion.examples=false")) == 1
    own = replace(BUYER, spec=BUYER.spec.model_copy(update={"prompts": BUYER.spec.prompts | {"critic": "Is it apt?"}}))
    assert ["Is it apt?" in each["content"] for each in await asked(own)] == [True]
