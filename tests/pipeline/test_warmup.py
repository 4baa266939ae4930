import json

import pytest

from negotiation import UserError, load_settings
from negotiation.commands.resolve import resolve
from negotiation.methods import METHODS
from negotiation.runtime.store.folder import RunFolder
from tests.samples import BUYER


def completions(tmp_path, *overrides):
    (stage,) = METHODS["warmed"].stages(resolve(load_settings(None, [f"out={tmp_path}", "acts=text", *overrides])))
    return [[text for _, ((_, text),) in dialogue] for dialogue in stage.dialogues]


@pytest.mark.parametrize("side", ["buyer", "seller"])
def test_scripted_dialogues_show_every_strategy(tmp_path, side):
    dialogues = completions(tmp_path, "warmup.source=scripted", "warmup.dialogues=80", f"side={side}")
    assert len(dialogues) == 80
    assert {text[1:].partition("]")[0] for dialogue in dialogues for text in dialogue} == set(BUYER.strategies)


def test_a_corpus_gives_its_labelled_turns_merged_under_the_first_label(tmp_path):
    lines = [
        ("sys", "Hello.", "greet"),
        ("sys", "Take $70?", "propose"),
        ("usr", "$90.", "counter"),
        ("sys", "Deal.", "agree"),
    ]
    record = {"item_name": "bike", "buyer_item_description": "Red", "seller_item_description": "Red"}
    record |= {"buyer_price": 70, "seller_price": 100}
    record["dialog"] = [dict(zip(("speaker", "text", "strategy"), line, strict=True)) for line in lines]
    (tmp_path / "corpus").write_text(json.dumps(record))
    found = completions(tmp_path, "warmup.source=corpus", f"data.train={tmp_path / 'corpus'}")
    assert found == [["[greet] Hello. Take $70?", "[agree] Deal."]]
    with pytest.raises(UserError, match="the built-in scenarios has none"):
        completions(tmp_path, "warmup.source=corpus")


def test_the_warmed_up_model_is_the_reference_and_the_stock_one_stays_the_standard(tmp_path):
    def names(*overrides):
        setup = resolve(load_settings(None, [f"out={tmp_path}", "models.default.name=stock", *overrides]))
        return [setup.role(role).model.name for role in ("actor", "reference", "policy")]

    assert names() == ["stock", "stock", "stock"]
    RunFolder(str(tmp_path)).write_text("warmup/config.json", "")
    assert names() == ["stock", "warmup", "warmup"]
    RunFolder(str(tmp_path)).write_text("policy/config.json", "")
    assert names() == ["stock", "warmup", "policy"]
    assert names("models.policy.name=mine") == ["stock", "warmup", "mine"]


def test_under_binding_acts_it_teaches_the_writer_words_without_figures_and_shows_it_no_private_fact(tmp_path):
    settings = load_settings(None, [f"out={tmp_path}", "warmup.source=scripted", "warmup.dialogues=20"])
    (stage,) = METHODS["warmed"].stages(resolve(settings))
    examples = [example for dialogue in stage.dialogues for example in dialogue]
    assert len(examples) > 40
    assert not any(each.isdigit() or each == "[" for _, ((_, text),) in examples for each in text)
    assert not any(word in str(examples).lower() for word in ("target", "limit", "hope to pay"))
