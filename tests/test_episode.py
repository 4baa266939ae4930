import asyncio
from dataclasses import replace

import hypothesis
import pytest
from hypothesis import given
from hypothesis import strategies as st

from negotiation import load_settings
from negotiation.agents.judges.outcome import Judging
from negotiation.agents.play import play
from negotiation.core.errors import ItemStopped
from negotiation.evaluation.stage.episode_job import EpisodeSpec
from negotiation.game.personas import Persona
from negotiation.methods.dmna.search_job import Root
from tests.fake_model import FakeModel, saying
from tests.samples import BUYER, SELLER, Reciting, bike, episode_job, search_job


async def judged_by(model, task=BUYER):
    judge = Judging.of(load_settings(None, ["votes.samples=1"])).judge(task, model)
    return await play(task, task.opening(bike()), Reciting("$150?"), Reciting("Hm."), judge, seed=0)


async def test_an_episode_ends_at_success_or_the_cap():
    won, capped = await judged_by(saying("No deal", "Yes", "$150")), await judged_by(saying("No deal"))
    assert (won.success, len(won.turns), won.turns[-1].verdict.price) == (True, 2, 150)
    assert (capped.success, len(capped.turns), capped.stop) == (False, 10, "turn_cap")


async def test_an_unreadable_last_verdict_is_neither_success_nor_failure():
    assert (await judged_by(saying("No deal", "?"))).success is None
    assert (await judged_by(saying("?", "Yes", "$150"))).success is True


async def test_a_refusal_by_the_server_ends_the_episode_with_its_reason():
    def refuse(request, sample):
        raise ItemStopped("content_filter")

    episode = await judged_by(FakeModel(refuse))
    assert (episode.stop, episode.success) == ("content_filter", None)


async def test_a_seller_hears_the_buyers_first_word_before_its_first_turn():
    episode = await judged_by(saying("No deal"), SELLER)
    assert [message.speaker for message in episode.opening.messages] == ["buyer", "seller", "buyer"]
    assert SELLER.turns(episode.opening) == 0


@pytest.mark.parametrize("task", [BUYER, SELLER], ids=["buyer", "seller"])
@hypothesis.settings(max_examples=20)
@given(seed=st.integers(0, 10**6), secrets=st.lists(st.integers(11, 99), min_size=3, max_size=3, unique=True))
def test_no_private_field_reaches_the_wrong_roles_prompt(task, seed, secrets):
    target, buyer_limit, seller_limit = (
        f"{whole}.{cents}" for whole, cents in zip((120, 190, 130), secrets, strict=True)
    )
    scenario = bike(
        buyer_target=float(target),
        buyer_limit=float(buyer_limit),
        seller_limit=float(seller_limit),
        seller_description="RUSTY",
    )
    private = {"buyer": [target.rstrip("0"), buyer_limit.rstrip("0")], "seller": [seller_limit.rstrip("0"), "RUSTY"]}
    persona = Persona("openness", "directive", "You are SECRETLY shy.")

    def thinking_aloud(request, sample):
        if not request.messages[-1]["content"].endswith("one letter."):
            return f"<think>MUSING {private[task.agent]}</think>[counter-noprice] Come on, {request.seed % 7} times."

    def criticising(request, sample):
        is_vote = request.messages[-1]["content"].endswith("yes or no.")
        return ("No" if request.seed % 3 else "Yes") if is_vote else "CRITIQUE"

    writer, critic, moderator = FakeModel(thinking_aloud), FakeModel(criticising), saying("ADVICE")
    counterpart, judge = saying("<think>PLOTTING</think>Hm."), FakeModel(estimator="logprobs")
    models = {"policy": writer, "reference": writer, "critic": critic, "moderator": moderator}
    models |= {"counterpart": counterpart, "judge": judge}
    task = replace(task, max_turns=2)
    settings = load_settings(
        None, [f"seed={seed}", "votes={samples: 1, prior_samples: 1}", "search={simulations: 2, expand_root: false}"]
    )
    asyncio.run(episode_job(task, settings, "dmna")(EpisodeSpec("dmna", 0, scenario, persona), models))
    asyncio.run(search_job(task, settings)(Root(0, scenario, persona), models))

    agents, theirs = private[task.agent], [*private[task.counterpart], "SECRETLY"]
    backstage = ["counter-noprice", "MUSING", "PLOTTING", "CRITIQUE", "ADVICE"]
    assert all(secret in writer.seen for secret in agents)
    assert all(secret in counterpart.seen for secret in theirs)
    assert [secret for secret in (*theirs, "MUSING", "PLOTTING") if secret in writer.seen] == []
    assert [secret for secret in (*agents, *backstage) if secret in counterpart.seen] == []
    assert [secret for secret in (*agents, *theirs, *backstage) if secret in judge.seen + critic.seen] == []
    assert [secret for secret in (*agents, *theirs) if secret in moderator.seen] == []
