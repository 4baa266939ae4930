"""`negotiate data` and a dry run refuse what a run refuses, and a test dialogue is never trained on."""

import json

import pytest

from negotiation.commands.running import for_evaluation, for_run
from negotiation.config import DataSettings, Settings
from negotiation.core.errors import UserError
from negotiation.stages.data import inspect_file, load_split
from tests.samples import BUYER

FAULTS = {
    "has no item": "list_price,buyer_target\n100,70\n",
    "buyer_limt": "item,list_price,buyer_target,buyer_limt\nlamp,100,70,80\n",
    "line 2": "item,list_price,buyer_target\nlamp,100,100\n",
    "has no scenarios": "dialogue_id,speaker,text\n1,buyer,Hello.\n1,seller,Hello.\n",
}


@pytest.mark.parametrize("message", FAULTS)
def test_describing_a_file_for_a_task_checks_it(tmp_path, message):
    (tmp_path / "own.csv").write_text(FAULTS[message])
    with pytest.raises(UserError, match=message):
        inspect_file(str(tmp_path / "own.csv"), Settings(task=BUYER.spec.name))


@pytest.mark.parametrize("split", ["train", "test"])
@pytest.mark.parametrize("message", FAULTS)
def test_a_dry_run_checks_its_files(tmp_path, message, split):
    (tmp_path / "own.csv").write_text(FAULTS[message])
    settings = Settings(out=str(tmp_path / "run"), data={split: str(tmp_path / "own.csv")})
    with pytest.raises(UserError, match=message):
        for_run(settings).estimate()


def test_a_dry_run_checks_its_pairs(tmp_path):
    (tmp_path / "pairs.jsonl").write_text('{"prompt": "Well?", "chosen": "Yes."}')
    settings = Settings(out=str(tmp_path / "run"), data={"pairs": str(tmp_path / "pairs.jsonl")})
    with pytest.raises(UserError, match="rejected must be"):
        for_run(settings).estimate()


def test_a_pairs_file_is_described(tmp_path):
    (tmp_path / "pairs.csv").write_text("prompt,chosen,rejected\nWell?,Yes.,No.\nWell?,Yes.,Never.\n")
    described = inspect_file(str(tmp_path / "pairs.csv"), Settings())
    assert described == {"layout": "pairs", "pairs": 2, "prompts": 1, "messages": 6, "characters": 27}


def test_a_test_dialogue_is_not_trained_on_under_another_description(tmp_path):
    said = ["Hello, is the brass lamp still for sale?", "It is, and I could let it go for ninety dollars."]

    def dialogue(item, texts):
        turns = [{"speaker": role, "text": text} for role, text in zip(("buyer", "seller"), texts, strict=True)]
        return {"item": item, "list_price": 100, "buyer_target": 70, "messages": turns}

    tokenised = [text.lower().replace(",", " ,") for text in said]
    train = [dialogue("lamp", tokenised), dialogue("lamp", ["Any good?", "Yes."]), dialogue("desk", ["Hi.", "Hi."])]
    (tmp_path / "train.json").write_text(json.dumps(train))
    (tmp_path / "test.json").write_text(json.dumps([dialogue("Brass lamp", said), dialogue("sofa", ["Hi.", "Hi."])]))
    data = DataSettings(train=str(tmp_path / "train.json"), test=str(tmp_path / "test.json"))
    split = load_split(BUYER, data, "train")
    assert ([scenario.facts["item"] for scenario in split.scenarios], split.dropped) == (["desk"], 2)


def test_a_dry_evaluation_checks_the_file_that_it_would_warm_up_on(tmp_path):
    (tmp_path / "own.csv").write_text(FAULTS["has no item"])
    data = {"train": str(tmp_path / "own.csv")}
    settings = Settings(out=str(tmp_path / "run"), agents=["dmna-no-dpo"], warmup={"source": "scripted"}, data=data)
    with pytest.raises(UserError, match="has no item"):
        for_evaluation(settings).estimate()
