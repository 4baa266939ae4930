"""The six baselines that are one encoder-decoder, on invented dialogues and models with random weights."""

import json
import random
from dataclasses import replace

import pytest
import torch
from transformers import AutoTokenizer, BartConfig, BartForConditionalGeneration

import negotiation
from negotiation import Dialogue, Message, Scenario, UserError, load_settings
from negotiation.commands.running import for_training
from negotiation.config import TrainSettings
from negotiation.config.training import ResponderSettings
from negotiation.core.dialogue import Marks
from negotiation.evaluation.stage.stored import read_episodes
from negotiation.methods.baselines.method import ResponderJob
from negotiation.methods.baselines.network import KINDS, LoadedResponder, new_responder, save_responder
from negotiation.methods.baselines.responding import Context, Example, examples_in
from negotiation.methods.baselines.trainer import blueprint_for, weights_for
from negotiation.runtime.store.folder import RunFolder
from negotiation.tasks import load_task
from tests.tiny_planner import save_tiny_planner_base

TASK = load_task("support")
ANSWERS = {"price": ("question", "you"), "deal": ("information", "the")}


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return save_tiny_planner_base(tmp_path_factory.mktemp("base"))


def exchanges(number):
    for word in random.Random(number).choices(list(ANSWERS), k=3):
        yield Message("seeker", word)
        yield Message("supporter", ANSWERS[word][1], ANSWERS[word][0])


def dialogue(number):
    return Dialogue(Scenario("", "", {"situation": f"start {number}", "problem": "work"}), tuple(exchanges(number)))


def tuned(kind, base, examples, steps=60):
    settings = ResponderSettings(max_tokens=24, reply_tokens=3)
    job = ResponderJob(kind, tuple(examples), TASK.strategies, settings, TrainSettings(), 0)
    network = new_responder(str(base), blueprint := blueprint_for(job), None, seed=0)
    optimizer = torch.optim.Adam(network.parameters(), 5e-3)
    for _ in range(steps):
        optimizer.zero_grad()
        network(examples, weights_for(job, blueprint.sets))["loss"].mean().backward()
        optimizer.step()
    return network


@pytest.mark.parametrize("kind", KINDS)
def test_each_learns_its_strategy_and_reply_and_is_the_same_from_its_folder(kind, base, tmp_path):
    examples = [each for number in range(6) for each in examples_in(TASK, dialogue(number))]
    network, contexts = tuned(kind, base, examples), [each.context for each in examples]
    replies = network.respond(contexts)
    assert [(each.strategies, each.text) for each in replies] == [(each.strategies, each.reply) for each in examples]
    save_responder(network, tmp_path)
    (alone,) = LoadedResponder(tmp_path).replies(contexts[:1])
    assert alone.text == replies[0].text and alone.probabilities == pytest.approx(replies[0].probabilities, abs=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_each_takes_an_encoder_decoder_of_blenderbots_kind(kind, base, tmp_path):
    sizes = {
        f"{part}_{name}": size
        for part in ("encoder", "decoder")
        for name, size in {"layers": 1, "attention_heads": 2, "ffn_dim": 16}.items()
    }
    tokenizer = AutoTokenizer.from_pretrained(base)
    BartForConditionalGeneration(
        BartConfig(vocab_size=len(tokenizer), d_model=16, eos_token_id=1, pad_token_id=0, **sizes)
    ).save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    examples = examples_in(TASK, dialogue(0))
    (reply,) = tuned(kind, tmp_path, examples, steps=1).respond([examples[0].context])
    assert sum(reply.probabilities.values()) == pytest.approx(1)


@pytest.mark.parametrize(("kind", "field"), [("misc", "inferences"), ("glhg", "inferences"), ("glhg", "situation")])
def test_commonsense_and_the_cause_reach_the_reply(kind, field, base):
    blank = Context((), (), "turn 1")
    told = {word: replace(blank, **{field: (word, word) if field == "inferences" else word}) for word in ANSWERS}
    examples = [Example(context, ("others",), ("others",), word) for word, context in told.items()]
    assert [each.text for each in tuned(kind, base, examples, steps=100).respond(list(told.values()))] == list(told)


@pytest.mark.parametrize("better", ["question", "others"])
def test_multiesc_takes_the_strategy_after_which_feedback_is_better(better, base):
    context = Context((), (), "turn 1")
    examples = [
        Example(context, (each,), (each, "information", "information"), "you", 5 if each == better else 1)
        for each in ("question", "others")
    ]
    (reply,) = tuned("multiesc", base, examples).respond([context])
    assert reply.probabilities[better] > 0.85


@pytest.mark.parametrize("kind", ["fehed", "dialograph"])
def test_sets_of_strategies_are_learned_from_labels_alone(kind):
    following = {("question",): ("others", "information"), ("others", "information"): (), (): ("question",)}
    examples = [Example(Context((before,), ("inform",)), after) for before, after in following.items()] * 20
    replies = tuned(kind, None, examples, steps=30).respond([each.context for each in examples[:3]])
    assert [{name for name, odds in each.probabilities.items() if odds > 0.5} for each in replies] == [
        *map(set, following.values())
    ]


def test_it_reads_nothing_private_and_no_label_of_the_other_side():
    said = (
        Message("seeker", "Hm.", "question", marks=Marks(("question",), feedback=2)),
        Message("supporter", "Oh.", "others"),
    )
    context = Context.of(TASK, Dialogue(Scenario("", "", {"situation": "Lost.", "emotion": "shame"}), said))
    assert context.labels == ((), ("others",)) and "shame" not in repr(context)


@pytest.fixture
def corpus(tmp_path):
    rows = (
        {
            "situation": f"start {number}",
            "messages": [
                {"speaker": each.speaker, "text": each.text, "strategy": each.strategy} for each in exchanges(number)
            ],
        }
        for number in range(10)
    )
    (path := tmp_path / "corpus.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return ["task=support", f"data.train={path}", f"data.test={path}"]


def test_comet_takes_the_chat_models_place_and_scenarios_alone_are_refused(corpus, tmp_path):
    def stages(*more):
        return for_training(load_settings(None, [f"out={tmp_path}/run", "agents=[misc,glhg,fehed]", *more]))

    assert [each.name for each in stages(*corpus).stages] == ["commonsense", "misc", "glhg", "fehed"]
    assert [each.name for each in stages(*corpus, "responder.comet=mine").stages] == ["misc", "glhg", "fehed"]
    with pytest.raises(UserError, match="needs supporter messages with strategy labels"):
        stages("task=support").estimate()


@pytest.mark.ray
def test_one_trains_plays_and_is_scored_on_a_corpus_like_the_rest(local_ray, in_prose, server, corpus, base, capsys):
    own = [f"responder.name={base}", "responder.epochs=15", "responder.learning_rate=0.03", "responder.max_tokens=24"]
    small = ["limit=2", "eval.max_turns=2", "eval.quality=false", "eval.corpus_turns=9"]
    settings = in_prose(*corpus, *own, *small, "agents=[standard,misc]")
    metrics = negotiation.run(settings)
    assert "misc learns from 18 of the supporter's 18 turns in 6 dialogues." in capsys.readouterr().err
    assert all(each.turns[0].strategy for each in read_episodes(RunFolder(settings.out))["misc"])
    assert any("want, need and feel" in str(body) for body in server.bodies)
    for agent in ("standard", "misc"):
        assert metrics["corpus"][agent].keys() >= {"accuracy", "weighted_f1", "macro_auc", "bleu_1"}
    low, high = metrics["corpus_intervals"]["standard"]["macro_auc"]
    assert low < metrics["corpus"]["standard"]["macro_auc"] < high
