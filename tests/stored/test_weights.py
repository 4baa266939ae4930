"""`negotiate eval weights=...` plays what the releases stored, in a new folder."""

import json
import shutil

import pytest

import negotiation
from negotiation import UserError, load_settings
from negotiation.cli import main
from negotiation.commands.borrowing import borrow
from negotiation.commands.export import export_agent
from negotiation.commands.running import for_evaluation
from negotiation.runtime.store.folder import RunFolder
from tests.stored.archives import succeeds, unpack
from tests.stored.test_format_2 import acts_in, at, stored  # noqa: F401

pytestmark = pytest.mark.usefixtures("stored")


def evaluate(*overrides):
    return negotiation.evaluate(load_settings(None, ["out=new", "eval.episodes=12", *overrides]))


def files(folder):
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")}


@pytest.mark.parametrize(
    ("source", "more"),
    [("prodsp", []), ("prodsp-agent", []), ("terms", []), ("terms-agent", ["task=studio/task.yaml"])],
)
def test_the_agent_plays_as_it_did_and_its_folder_is_only_read(tmp_path, without_ray, source, more):
    before, run = files(tmp_path / source), source.removesuffix("-agent")
    metrics = evaluate(f"weights={source}", "manners=false", *more)
    assert acts_in(tmp_path / "new/episodes/prodsp") == acts_in(tmp_path / run / "episodes/prodsp")
    assert list(metrics["agents"]) == ["script"] * (source == run) + ["prodsp"]
    assert files(tmp_path / source) == before and not list((tmp_path / "new").rglob("*.safetensors"))
    assert f"played with the weights of {source}." in (tmp_path / "new/report.html").read_text()


def test_the_data_the_opponent_and_the_side_are_those_given_now(tmp_path, without_ray):
    metrics = evaluate("weights=prodsp", "side=seller", "counterpart=timed", "data.test=cases.csv")
    played = {"agent_role": "seller", "counterpart": "timed", "scenarios": "cases.csv"}
    assert metrics["protocol"].items() >= played.items() and "made for the buyer" in metrics["notes"][0]
    old, new = (RunFolder(each).stages["eval/script"]["script"] for each in ("prodsp", "new"))
    assert old == new
    assert evaluate("weights=own-data", "agents=prodsp", "out=own")["protocol"]["scenarios"] != "cases.csv"


def test_the_new_folder_resumes_compares_exports_and_notices_other_weights(tmp_path, without_ray):
    evaluate("weights=prodsp", "agents=prodsp", "eval.episodes=4")
    (first,) = (tmp_path / "new/episodes/prodsp").iterdir()
    metrics = evaluate("agents=prodsp")
    assert first.exists() and metrics["counts"]["prodsp"]["episodes"] == 12
    both = negotiation.compare(["prodsp", "new"])
    assert "new: The agents played with the weights of prodsp." in both["notes"]
    export_agent(load_settings(None, ["out=new"]), tmp_path / "again")
    assert evaluate("weights=again", "out=third")["agents"]["prodsp"]["se"] == metrics["agents"]["prodsp"]["se"]
    with pytest.raises(UserError, match="new shares its training with prodsp"):
        negotiation.run(load_settings(None, ["out=new", "agents=prodsp", "planner.name=tiny"]))

    def notes():
        return " ".join(negotiation.write_report(load_settings(None, ["out=new"]))["notes"])

    shutil.move("prodsp", "moved")
    assert "changed or moved" in notes()
    evaluate("weights=moved", "agents=prodsp")
    assert first.exists() and "changed or moved" not in notes()
    shutil.copy("terms/planner/model.safetensors", "moved/planner")
    assert "changed or moved since they played here: planner" in notes()
    with pytest.raises(UserError, match=r"new played other weights than moved has now \(planner\)"):
        evaluate("agents=prodsp")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("weights=prodsp task=donation", "made for task=bargain, and cannot play task=donation"),
        ("weights=terms-agent task=bargain", "made for task=studio, and cannot play task=bargain"),
        ("weights=prodsp-agent acts=text", "made for acts=binding, and cannot play acts=text"),
        ("weights=terms-agent", "has no scenarios of its own. Set data.test"),
        ("weights=prodsp agents=dmna", "prodsp has no policy for dmna"),
        ("weights=prodsp agents=ppdpp", "ppdpp needs prodsp/ppdpp"),
        ("weights=nowhere", "nowhere holds no agent"),
        ("weights=cases.csv", "cases.csv holds no agent"),
        ("weights=sweep", "sweep holds no agent"),
        ("weights=prodsp out=prodsp", "Nothing is written to prodsp"),
        ("weights=prodsp out=prodsp/inside", "Nothing is written to prodsp"),
        ("weights=prodsp out=terms", "terms is a run of its own"),
        ("weights=prodsp seeds=[0,1]", "those of one seed"),
    ],
)
def test_what_cannot_be_played_is_refused(overrides, message):
    with pytest.raises(UserError, match=message):
        evaluate(*overrides.split())


def test_only_eval_takes_weights_and_its_dry_run_writes_nothing(tmp_path, capsys):
    with pytest.raises(UserError, match="`weights` is for `negotiate eval`"):
        negotiation.run(load_settings(None, ["weights=prodsp", "out=new"]))
    for command, code in (("serve", 2), ("eval", 0)):
        with pytest.raises(SystemExit) as ended:
            main([command, "weights=prodsp-agent", "out=new", "--dry-run"])
        assert ended.value.code == code
    assert "eval prodsp" in capsys.readouterr().out and not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("number", "source", "agent"), [(1, "dmna", "dmna"), (1, "prodsp", "prodsp"), (2, "dmna", "dmna")]
)
def test_an_agent_with_models_keeps_its_design_and_its_weights(tmp_path, server, number, source, agent):
    run = unpack(number, tmp_path / "release") / source
    asked = load_settings(None, [f"weights={run}", "out=new", "side=seller", at(server)])
    (evaluation,) = for_evaluation(borrow(asked)).stages
    (entrant,) = (each for each in evaluation.entrants if each.design.name == agent)
    before = RunFolder(str(run)).stages[f"eval/{agent}"]
    assert entrant.inputs(RunFolder("new")) == before["inputs"]
    assert entrant.design.critics == before["fingerprint"]["reflexion.critics"]
    assert evaluation.arena.generation.max_tokens == (8 if source == "dmna" else 80)


@pytest.mark.ray
@pytest.mark.slow
@pytest.mark.parametrize(("number", "agent"), [(2, "dmna"), (1, "dmna"), (1, "prodsp")])
def test_a_tuned_model_plays_the_other_seat(tmp_path, server, number, agent):
    release = unpack(number, tmp_path / "release")
    before, small = files(release / agent), ["limit=2", "eval.max_turns=2", f"agents={agent}", at(server)]
    succeeds(release, "eval", f"weights={agent}", "out=new", "side=seller", *small)
    metrics = json.loads((release / "new/metrics.json").read_text())
    assert (metrics["counts"][agent]["episodes"], metrics["untuned"]) == (2, []) and files(release / agent) == before


@pytest.mark.parametrize("source", ["prodsp", "prodsp-agent"])
def test_it_meets_a_mixture_of_every_sort_from_the_other_seat(without_ray, short_tuning, source):
    parts = ["timed", "script", "prodsp", "prodsp#prodsp", "prodsp-agent/", "tests.counterparts.own_opponents:Grudging"]
    elsewhere = ["side=seller", "data.test=cases.csv", f"counterpart={'+'.join(parts)}", "eval.episodes=48"]
    evaluate(f"weights={source}", "agents=prodsp", *elsewhere)
    met = RunFolder("new").shards("episodes/prodsp").rows(["persona_type"])
    assert {row["persona_type"] for row in met} == {*parts}
