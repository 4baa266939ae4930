import pytest

from negotiation import load_settings
from negotiation.counterparts.personas import random_persona
from negotiation.evaluation.metrics import measures
from negotiation.runtime.tables import EPISODES, decoded, encoded
from negotiation.stages.episode_job import Case
from tests.fake_model import FakeModel, saying
from tests.samples import BUYER, CHARITY, DONATION, SELLER, SUPPORT, WORRY, bike, episode_job

ROLES = ("actor", "reference", "policy", "critic", "moderator", "counterpart", "judge")


def played(task, scenario, agent, *overrides, **models):
    every = {role: FakeModel(estimator="logprobs") for role in ROLES} | models
    return episode_job(task, load_settings(None, overrides), agent)(Case(agent, 0, scenario, random_persona(0)), every)


@pytest.mark.parametrize("agent", ["standard", "dmna", "dmna-no-dpo", "dmna-no-reflexion", "dmna-one-critic"])
@pytest.mark.parametrize(
    ("task", "scenario"), [(BUYER, bike()), (SELLER, bike()), (DONATION, CHARITY), (SUPPORT, WORRY)]
)
async def test_every_agent_plays_every_task_and_all_its_drafts_are_kept(task, scenario, agent):
    row = decoded(encoded(await played(task, scenario, agent)))
    assert set(row) == set(EPISODES.names)
    assert row["success"] is not None
    assert ("sl" in measures(row, {})) == bool(task.price)
    critics = {"dmna": 3, "dmna-no-dpo": 3, "dmna-one-critic": 1}.get(agent)
    for turn in row["transcript"]:
        assert {len(draft["critiques"]) for draft in turn["drafts"]} == ({critics} if critics else set())
        assert all(draft["advice"] for draft in turn["drafts"][:-1])
        assert list(turn["quality"]) == ["non_repetition", "coherence", "empathy", "persuasiveness"]


async def test_an_episode_without_an_outcome_has_no_sl():
    row = await played(BUYER, bike(), "standard", judge=saying("Hm."))
    assert (row["stop"], row["success"], row["sl"]) == ("verdict_unreadable", None, None)


async def test_a_paraphrased_persona_replaces_the_composed_one():
    counterpart = FakeModel(
        lambda request, sample: "You are a poet." if "other words" in str(request.messages) else None
    )
    await played(BUYER, bike(), "standard", "personas=paraphrased", counterpart=counterpart)
    prompt = counterpart.requests[-1].messages[0]["content"]
    assert "You are a poet." in prompt
    assert "self pity" in prompt
    assert random_persona(0).description not in prompt
