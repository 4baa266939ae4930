"""Seeds, `compare` and tournaments."""

import csv
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import negotiation
from negotiation import UserError
from negotiation.cli import main
from negotiation.evaluation.stage.stored import read_episodes
from negotiation.runtime.store.folder import RunFolder


def cases_of(run, agent):
    return [(each.listing, each.persona, each.limits) for each in read_episodes(RunFolder(run))[agent]]


def test_seeds_train_apart_and_meet_one_test_set(command):
    metrics = command("run", "seeds=[0,1]", "agents=[fixed-30,prodsp]", "planner.start=random")
    assert metrics["seeds"] == {"fixed-30": [0, 1], "prodsp": [0, 1]} and metrics["agents"]["prodsp"]["sr"]["n"] == 12
    assert cases_of("run/seed-0", "prodsp") == cases_of("run/seed-1", "prodsp")
    first, second = (Path(f"run/seed-{seed}/planner/model.safetensors").read_bytes() for seed in (0, 1))
    assert first != second
    assert negotiation.write_report(negotiation.load_settings(None, ["out=run"]))["agents"] == metrics["agents"]
    curves = EventAccumulator("run/seed-1/curves/ppo").Reload()
    history = RunFolder("run/seed-1").stages["ppo"]["summary"]["history"]
    assert [each.value for each in curves.Scalars("se")] == pytest.approx([row["se"] for row in history])


def test_any_runs_make_one_table_with_corrected_p_values(command):
    command("evaluate", "out=one", "agents=[fixed-1,fixed-30]", "limit=30")
    command("evaluate", "out=two", "agents=script", "limit=20", "seed=7")
    with pytest.raises(SystemExit, match="0"):
        main(["compare", "one", "two", "--to", "both"])
    with Path("both/leaderboard/differences.csv").open(encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if row["metric"] == "se"]
    least = min(rows, key=lambda row: float(row["p"]))
    assert len(rows) == 3 and float(least["p_holm"]) == pytest.approx(3 * float(least["p"]))
    assert {row["n"] for row in rows} == {"20"}
    assert "only the first 20 episodes" in Path("both/report.html").read_text()


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ("eval.seed=1", "eval.seed"),
        ("counterpart=timed", "counterpart"),
        ("eval.max_turns=4", "max_turns"),
        ("side=seller", "side"),
    ],
)
def test_another_protocol_is_refused_by_name(command, setting, named):
    command("evaluate", "out=one", "agents=fixed-30")
    command("evaluate", "out=two", "agents=fixed-30", setting)
    with pytest.raises(UserError, match=f"protocols differ.*{named}"):
        negotiation.compare(["one", "two"])


def test_agents_that_share_only_a_name_stay_apart_and_no_run_is_written_over(command):
    command("run", "out=one", "agents=prodsp")
    command("run", "out=two", "agents=prodsp", "ppo.clip=0.1", "seed=1")
    assert list(negotiation.compare(["one", "two"])["agents"]) == ["prodsp (one)", "prodsp (two)"]
    with pytest.raises(UserError, match="is a run"):
        negotiation.compare(["one", "two"], to="one")


def test_a_tournament_plays_every_pair_on_both_sides(command):
    command("run", "agents=prodsp")
    agents = ["random", "script", "prodsp"]
    metrics = command("tournament", f"agents=[{','.join(agents)}]")
    assert {name: list(row) for name, row in metrics["matrix"].items()} == dict.fromkeys(agents, agents)
    for name, row in metrics["matrix"].items():
        rating = metrics["agents"][name]["se"]
        assert metrics["counts"][name]["episodes"] == 2 * 3 * 6 and metrics["agents"][name]["violations"]["mean"] == 0
        assert rating["low"] < sum(each["mean"] for each in row.values()) / 3 == pytest.approx(rating["mean"])
    assert metrics["matrix"]["script"]["random"]["mean"] > metrics["matrix"]["random"]["script"]["mean"]
    assert "Rating" in Path("run/tournament/leaderboard/matrix.tex").read_text()


def test_a_folder_with_seeds_keeps_to_them(command):
    command("evaluate", "seeds=[0,1]", "agents=random")
    assert command("evaluate", "agents=script")["seeds"] == {"random": [0, 1], "script": [0, 1]}
    for name, setting, advice in (
        ("evaluate", "seed=2", r"seeds=\[2\]"),
        ("tournament", "agents=[script,random]", "seed-0"),
    ):
        with pytest.raises(UserError, match=advice):
            command(name, setting)
