import os
import sys
from pathlib import Path

import pytest

import negotiation
from negotiation import UserError
from negotiation.evaluation.stage.stored import read_episodes
from negotiation.runtime.store.folder import RunFolder
from tests.samples import PARTS

MINE = """
import os
from negotiation import Act, Metric, Move

def steady(dialogue, menu, figures, seed, until):
    return "accept" if figures.turn > until and "accept" in menu else "offer-20"

def reckless(dialogue, menu, figures, seed):
    return Act("offer", {"price": 10**9})

async def nosy(dialogue, act, strategy, note, seed):
    return "I know of " + " and ".join(dialogue.scenario.facts) + "."

def varied(dialogue, act, strategy, note, seed):
    return "Very well." if note else "Well."

async def second(dialogue, draft, seed):
    await draft(seed)
    return await draft(seed + 1, note="Again.")

def length():
    return Metric("length", "Length", "lower", lambda episode: len(episode.turns))

def slow(episode):
    return len(episode.turns) / 10

def wrong(episode):
    return episode.absent

def nothing(episode):
    return float("nan")

def first(arms, seed):
    with open(os.path.join(FOLDER, "pids"), "a") as file:
        print(os.getpid(), file=file)
    return arms[0]

class Firm:
    def __init__(self, context, words):
        self.words = words

    async def act(self, dialogue, seed):
        return Move(self.words, act=Act("talk"))
"""
STEADY = ["agents=mine", "designs.mine.decider=mine:steady", "designs.mine.arguments.until=2"]


@pytest.fixture(autouse=True)
def _mine(_in_its_own_folder, tmp_path):
    Path("mine.py").write_text(f"{MINE}FOLDER = {str(tmp_path)!r}\n")


def turns_of(agent="mine"):
    return [turn for episode in read_episodes(RunFolder("run"))[agent] for turn in episode.turns]


def line_of(code):
    return f"mine.py, line {MINE[: MINE.index(code)].count(chr(10)) + 1}"


def test_a_decider_gets_its_arguments_and_plays_again_when_they_change(command):
    soon = command("evaluate", *STEADY)["agents"]["mine"]["at"]["mean"]
    assert {turn.choice for turn in turns_of()} == {"offer-20", "accept"}
    assert command("evaluate", *STEADY, "designs.mine.arguments.until=8")["agents"]["mine"]["at"]["mean"] > soon
    with pytest.raises(UserError, match=r"arguments\.util: mine:steady has no such parameter"):
        command("evaluate", *STEADY, "designs.mine.arguments.util=8")


def test_a_decider_cannot_break_the_limit_nor_a_writer_see_it(command):
    metrics = command("evaluate", "agents=mine", "designs.mine.decider=mine:reckless", "designs.mine.writer=mine:nosy")
    assert metrics["agents"]["mine"]["violations"]["mean"] == 0
    assert all(turn.replaced and "list_price" in turn.text and "buyer_" not in turn.text for turn in turns_of())


def test_a_refiner_chooses_among_drafts(command):
    command("evaluate", *STEADY, "designs.mine.writer=mine:varied", "designs.mine.refine=mine:second")
    assert all(turn.text.startswith("Very well.") for turn in turns_of())


def test_a_metric_scores_stored_episodes_and_stays_in_the_report(command):
    old = command("evaluate", "agents=fixed-30")["agents"]["fixed-30"]
    files = {each: each.stat().st_mtime_ns for each in Path("run/episodes").rglob("*.parquet")}
    settings = negotiation.load_settings(None, ["out=run", "eval.metrics=mine:length"])
    new = negotiation.score(settings)["agents"]["fixed-30"]
    assert new["length"]["mean"] == len(turns_of("fixed-30")) / 6 and new["se"] == old["se"]
    assert files == {each: each.stat().st_mtime_ns for each in Path("run/episodes").rglob("*.parquet")}
    assert "length" in negotiation.write_report(negotiation.load_settings(None, ["out=run"]))["agents"]["fixed-30"]


def test_ppo_learns_what_a_users_reward_pays_for(command):
    more = ["agents=[prodsp-no-ppo,prodsp]", "planner.start=random", "ppo.updates=10", "ppo.episodes=64"]
    command("run", "reward.function=mine:slow", *more)
    turns = {name: [len(each.turns) for each in own] for name, own in read_episodes(RunFolder("run")).items()}
    assert sum(turns["prodsp"]) / 6 > 6 > 2 > sum(turns["prodsp-no-ppo"]) / 6


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ("eval.metrics=mine:wrong", f"eval.metrics=mine:wrong raised AttributeError.*{line_of('episode.absent')}"),
        ("reward.function=mine:wrong", f"reward.function=mine:wrong raised .*{line_of('episode.absent')}"),
        ("reward.function=mine:nothing", "must give a finite number, not nan"),
        ("reward.function=mine:absent", "cannot load mine:absent"),
    ],
)
def test_a_mistake_is_reported_where_it_is(command, setting, said):
    with pytest.raises(UserError, match=said):
        command("run", "agents=prodsp", setting)


def test_a_part_that_raises_is_its_agents_failure(command):
    metrics = command("evaluate", "agents=mine", "designs.mine.decider=mine:steady", "designs.mine.arguments.until=x")
    assert metrics["counts"]["mine"]["agent_failures"] == 6
    assert any(line_of('return "accept"') in note for note in metrics["notes"])


@pytest.mark.ray
def test_a_selection_rule_runs_in_the_actors_and_designs_have_their_own_search_and_model(local_ray, on_server, server):
    designs = [
        "designs.mine.plan=search",
        "designs.mine.search.selection=mine:first",
        "designs.mine.search.simulations=3",
    ]
    designs += ["designs.large.plan=script", "designs.large.model.name=large"]
    designs += ["designs.firm.factory=mine:Firm", "designs.firm.arguments.words=No.", "designs.firm.refine=reflexion"]
    small = ["limit=2", "eval.max_turns=2", "eval.quality=false", "out=run"]
    negotiation.evaluate(on_server("agents=[mine,large,firm]", *designs, *small, acts="binding"))
    assert all(" 4× " in turn.thoughts.split(", ")[0] for turn in turns_of() if turn.thoughts)
    assert any(turn.thoughts for turn in turns_of())
    assert str(os.getpid()) not in Path("pids").read_text().split()
    assert all(turn.drafts and turn.drafts[0].text.startswith("No.") for turn in turns_of("firm"))
    assert sum(body["model"] == "large" and "friendly" in str(body) for body in server.bodies) == len(turns_of("large"))


def test_a_metric_that_fails_or_is_gone_blocks_no_report(command):
    command("evaluate", "agents=random", "eval.metrics=mine:length")
    with pytest.raises(UserError, match="mine:wrong"):
        negotiation.score(negotiation.load_settings(None, ["out=run", "eval.metrics=mine:wrong"]))
    assert "length" in negotiation.compare(["run"])["agents"]["random"]
    Path("mine.py").unlink()
    del sys.modules["mine"]
    assert "length" not in negotiation.compare(["run"])["agents"]["random"]


def test_nothing_that_is_passed_on_shows_a_limit_an_argument_or_a_path(command, tmp_path):
    Path("telling.py").write_text(
        "def decide(dialogue, menu, figures, seed, key):\n    raise ValueError(dialogue.scenario.facts)\n"
    )
    own = ["designs.mine.decider=telling:decide", "designs.mine.arguments.key=sk-1", f"task={PARTS.folder}/task.yaml"]
    command(
        "run",
        *own,
        *(f"data.{each}={PARTS.folder}/cases.csv" for each in ("train", "valid", "test")),
        "table.columns=se",
        "table.rows={mine: {}, prodsp: {}}",
    )
    text = "".join(each.read_text() for each in (Path("run/report.html"), *Path("run").glob("[tl]*/table.*")))
    assert "ValueError (telling.py, line 2)" in text
    assert [
        each for each in ("sk-1", str(PARTS.folder), "price_limit", "<b>Act</b> offer-", "<b>Plan") if each in text
    ] == []
