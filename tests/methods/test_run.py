import json

import pyarrow.parquet as pq
import pytest

import negotiation
from negotiation.commands.resolve import resolve
from negotiation.methods.prodsp.method import T5
from tests.tiny_planner import save_tiny_encoder, save_tiny_planner_base


@pytest.fixture
def corpus(tmp_path):
    def dialogue(number):
        turns = [("usr", f"I lost my keys, time {number}.", None), ("sys", "Where were you?", "Question")]
        turns += [("usr", "At home.", None), ("sys", "Try the sofa.", "Providing Suggestions")]
        dialog = [{"speaker": who, "text": text} | ({"strategy": label} if label else {}) for who, text, label in turns]
        return {
            "emotion_type": "anxiety",
            "problem_type": "keys",
            "situation": f"Lost keys {number}.",
            "dialog": dialog,
        }

    path = tmp_path / "corpus.jsonl"
    path.write_text("\n".join(json.dumps(dialogue(number)) for number in range(20)))
    return ["task=support", f"data.train={path}", f"data.test={path}"]


def test_a_fraction_is_of_the_dialogues(in_prose, corpus):
    stages = [T5.stages(resolve(in_prose(*corpus, f"planner.fraction={each}")))[0] for each in (0.01, 0.5, 1)]
    assert [len(stage.examples) for stage in stages] == [2, 12, 22]


@pytest.mark.ray
def test_a_prodsp_run_tunes_improves_evaluates_and_reports(local_ray, server, in_prose, corpus, tmp_path):
    save_tiny_planner_base(tmp_path / "t5")
    small = [f"planner.name={tmp_path / 't5'}", "planner.epochs=2", "ppo.updates=3", "ppo.episodes=4", "limit=3"]
    settings = in_prose(*corpus, *small, "agents=[standard,prodsp]", "eval.corpus_turns=6", "workers=2")
    metrics = negotiation.run(settings)

    run = tmp_path / "run"
    assert {"planner", "planner-supervised", "report.html"} <= {path.name for path in run.iterdir()}
    assert not (run / "searches").exists()
    history = json.loads((run / "run.json").read_text())["stages"]["ppo"]["summary"]["history"]
    assert len(history) == 3
    # After the first update, this holds only if the new weights reached both actors.
    assert all(update["first_ratio_error"] < 1e-4 for update in history)
    assert history[-1]["kl"] != 0
    assert "explained variance" in (run / "report.html").read_text().lower()

    turns = [
        turn for row in pq.read_table(run / "episodes/prodsp").to_pylist() for turn in json.loads(row["transcript"])
    ]
    assert all(len(turn["plan"]) == 3 and turn["plan"][0] == turn["strategy"] for turn in turns)
    assert {"accuracy", "macro_auc", "bleu_4", "rouge_l"} <= set(metrics["corpus"]["prodsp"])
    assert (metrics["corpus"]["standard"]["examples"], "accuracy" in metrics["corpus"]["standard"]) == (6, True)

    server.bodies = []
    assert negotiation.run(settings) == metrics
    assert server.bodies == []


@pytest.mark.ray
@pytest.mark.slow
def test_ppdpp_trip_and_joint_train_with_the_shared_code(local_ray, server, in_prose, tiny_model, tmp_path):
    from transformers import AutoModelForSequenceClassification

    small = [f"encoder.name={save_tiny_encoder(tmp_path / 'bert')}", "planner.scripted_dialogues=8", "planner.epochs=1"]
    small += [f"joint.name={tiny_model}", "joint.dialogues=2", "generation.max_tokens=8", "encoder.reinforce_rate=0.01"]
    small += ["ppo.updates=2", "ppo.episodes=6", "limit=2", "counterpart=rules", "eval.quality=false"]
    metrics = negotiation.run(in_prose(*small, "agents=[ppdpp,trip,joint]"))
    assert [metrics["counts"][name]["episodes"] for name in ("ppdpp", "trip", "joint")] == [2, 2, 2]
    assert metrics["counts"]["joint"]["unknown_strategy"] == 0
    assert "adviser" in metrics["counts"]["trip"]["usage"].keys() - metrics["counts"]["ppdpp"]["usage"].keys()

    stages = json.loads((tmp_path / "run/run.json").read_text())["stages"]
    assert not {"mine", "train", "ppo"} & stages.keys()
    for name in ("ppdpp", "trip"):
        last = stages[name]["summary"]["history"][-1]
        assert last["first_ratio_error"] < 1e-4 and last["kl"] != 0
        assert (last["clip_fraction"], last["explained_variance"]) == (0, 0)
        assert any(figure.startswith("success_rate/") for figure in last) == (name == "trip")
    assert AutoModelForSequenceClassification.from_pretrained(tmp_path / "run/ppdpp").config.id2label[4] == "counter"
