import json

import pyarrow.parquet as pq
import pytest

import negotiation
from negotiation.stages.context import Run
from negotiation.stages.prodsp.supervised import planner_examples
from tests.tiny_planner import save_tiny_planner_base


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


def test_a_fraction_is_of_the_dialogues(on_server, corpus):
    counts = [len(planner_examples(Run(on_server(*corpus, f"planner.fraction={each}")))) for each in (0.01, 0.5, 1)]
    assert counts == [2, 12, 22]


@pytest.mark.ray
def test_a_prodsp_run_tunes_improves_evaluates_and_reports(local_ray, server, on_server, corpus, tmp_path):
    save_tiny_planner_base(tmp_path / "t5")
    small = [f"planner.name={tmp_path / 't5'}", "planner.epochs=2", "ppo.updates=3", "ppo.episodes=4", "limit=3"]
    settings = on_server(*corpus, *small, "agents=[standard,prodsp]", "eval.corpus_turns=6", "workers=2")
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
    assert (metrics["corpus"]["standard"]["examples"], "accuracy" in metrics["corpus"]["standard"]) == (6, False)

    server.bodies = []
    assert negotiation.run(settings) == metrics
    assert server.bodies == []
