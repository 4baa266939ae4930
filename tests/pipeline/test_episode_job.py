import pytest

from negotiation import load_settings
from negotiation.evaluation.stage.episode_job import EpisodeSpec
from negotiation.evaluation.stage.stored import as_row, from_row
from negotiation.game.personas import random_persona
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.tables import decoded, encoded, episodes_with
from tests.fake_model import FakeModel, saying
from tests.samples import BUYER, CHARITY, DONATION, SELLER, SUPPORT, WORRY, bike, episode_job

ROLES = ("actor", "reference", "policy", "critic", "moderator", "counterpart", "judge")


def played(task, scenario, agent, *overrides, **models):
    every = {role: FakeModel(estimator="logprobs") for role in ROLES} | models
    return episode_job(task, load_settings(None, overrides), agent)(
        EpisodeSpec(agent, 0, scenario, random_persona(0)), every
    )


@pytest.mark.parametrize("agent", ["standard", "dmna", "dmna-no-dpo", "dmna-no-reflexion", "dmna-one-critic"])
@pytest.mark.parametrize(
    ("task", "scenario"), [(BUYER, bike()), (SELLER, bike()), (DONATION, CHARITY), (SUPPORT, WORRY)]
)
async def test_every_agent_plays_every_task_and_all_its_drafts_are_kept(task, scenario, agent, tmp_path):
    episode, shards = await played(task, scenario, agent), RunFolder(str(tmp_path)).shards("episodes")
    schema = episodes_with(task.outcome.score_names)
    shards.write("a.parquet", [encoded(as_row(episode))], schema)
    (row,) = map(decoded, shards.rows())
    assert from_row(row) == episode
    assert set(as_row(episode)) | {"price", "sl", "points", "pareto", *task.outcome.score_names} == set(schema.names)
    assert row["success"] is not None
    assert (row["sl"] is not None) == (task.outcome.kind == "price")
    critics = {"dmna": 3, "dmna-no-dpo": 3, "dmna-one-critic": 1}.get(agent)
    for turn in row["transcript"]:
        assert {len(draft["critiques"]) for draft in turn["drafts"]} == ({critics} if critics else set())
        assert all(draft["advice"] for draft in turn["drafts"][:-1])
        assert list(turn["quality"]) == ["non_repetition", "coherence", "empathy", "persuasiveness"]


async def test_an_episode_without_an_outcome_has_no_sl():
    row = await played(BUYER, bike(), "standard", judge=saying("Hm."))
    assert (row.stop, row.success, row.scores) == ("verdict_unreadable", None, {})


async def test_a_paraphrased_persona_replaces_the_composed_one():
    counterpart = FakeModel(
        lambda request, sample: "You are a poet." if "other words" in str(request.messages) else None
    )
    await played(BUYER, bike(), "standard", "personas=paraphrased", counterpart=counterpart)
    prompt = counterpart.requests[-1].messages[0]["content"]
    assert "You are a poet." in prompt
    assert "self pity" in prompt
    assert random_persona(0).description not in prompt
