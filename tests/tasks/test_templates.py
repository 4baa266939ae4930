"""Every text of a task file reaches its reader with its facts filled in."""

import re
from dataclasses import replace

import pytest
import yaml

from negotiation import UserError, load_settings
from negotiation.config import DataSettings
from negotiation.evaluation.stage.episode_job import EpisodeSpec
from negotiation.game.personas import random_persona
from negotiation.stages.data import load_split
from negotiation.tasks import load_task
from negotiation.tasks.starter import write_starter
from tests.fake_model import FakeModel
from tests.samples import BUYER, bike, episode_job


def starter(folder, kind):
    path, _ = write_starter(str(folder / "mine"), kind)
    return path, yaml.safe_load(path.read_text())


@pytest.mark.parametrize("kind", ["price", "scale"])
async def test_no_text_reaches_a_model_unrendered(kind, tmp_path):
    path, written = starter(tmp_path, kind)
    written["facts"]["town"] = {}
    marked = []

    def mark(text):
        marked.append(f"Mark {len(marked)} of Ely.")
        return f"{text} {marked[-1].replace('Ely', '{{ town }}')}"

    written["critics"] = [mark("Is it kind?")]
    written["quality"] = {"warmth": mark("It is warm.")}
    written["strategies"] = {name: mark(text) for name, text in written["strategies"].items()}
    if kind == "scale":
        written["outcome"]["question"] = mark(written["outcome"]["question"])
        for level in written["outcome"]["levels"]:
            level["text"] = mark(level["text"])
    (scenario, *_) = load_split(load_task(str(path)), DataSettings(), "test").scenarios
    path.write_text(yaml.safe_dump(written, sort_keys=False))
    scenario = replace(scenario, facts={**scenario.facts, "town": "Ely"})
    model, settings = FakeModel(estimator="logprobs"), load_settings(None, ["eval.max_turns=2"])
    models = dict.fromkeys(("actor", "policy", "counterpart", "judge", "critic", "moderator", "reference"), model)
    job = episode_job(load_task(str(path)), settings, "dmna-no-dpo")
    await job(EpisodeSpec("dmna-no-dpo", 0, scenario, random_persona(0)), models)
    assert "{{" not in model.seen
    assert not [each for each in marked if each not in model.seen]


@pytest.mark.parametrize("field", ["critics", "strategies", "quality"])
def test_a_text_that_others_read_cannot_use_a_private_fact(field, tmp_path):
    path, written = starter(tmp_path, "price")
    private = next(name for name, fact in written["facts"].items() if fact and fact.get("private_to"))
    text = f"Stay near {{{{ {private} }}}}."
    written[field] = [text] if field == "critics" else {**written.get(field, {}), "near": text}
    path.write_text(yaml.safe_dump(written, sort_keys=False))
    with pytest.raises(UserError, match=rf"{field}\.\w+ uses '{private}'"):
        load_task(str(path))


async def test_a_small_limit_is_briefed_as_it_is():
    scenario = bike(list_price=0.12, buyer_target=0.075, buyer_limit=0.086)
    actor, settings = FakeModel(), load_settings(None, ["eval.quality=false", "counterpart=rules"])
    await episode_job(BUYER, settings, "standard")(
        EpisodeSpec("standard", 0, scenario, random_persona(0)), {"actor": actor}
    )
    assert set(re.findall(r"\$\d\.\d+", actor.requests[0].messages[0]["content"])) == {"$0.12", "$0.075", "$0.086"}
