import csv
import json
import shutil
from pathlib import Path
from statistics import fmean

import pytest

from negotiation import evaluate, load_settings
from negotiation.commands.auditing import audit, audit_calls
from negotiation.commands.printing.results import print_audit
from negotiation.core.errors import UserError
from negotiation.evaluation.stage.stored import read_episodes
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.tables import EPISODES, decoded, encoded
from tests.fake_server import failure, fake_server

ROOT = Path(__file__).parents[2]
ASPECTS = ["non_repetition", "coherence", "empathy", "persuasiveness"]


def haggle(number, said, price=None):
    item = {"Title": f"lamp {number}", "Description": ["A lamp."], "Price": 100}
    sides = [{"personal": {"Role": "buyer", "Target": 61}, "item": item}]
    sides.append({"personal": {"Role": "seller", "Target": 100}, "item": item | {"Description": ["It flickers."]}})
    events = [{"action": "message", "agent": agent, "data": text} for agent, text in said]
    events += [{"action": "offer", "agent": 0, "data": {"price": 77}}, {"action": "accept", "agent": 1, "data": None}]
    outcome = {"reward": int(price is not None), "offer": {"price": price}}
    return {"uuid": f"d{number}", "scenario": {"post_id": number, "kbs": sides}, "outcome": outcome, "events": events}


@pytest.fixture
def corpus(tmp_path):
    """The fake judge sees a deal only where the last message starts "Deal at", so it misses the third."""
    dialogues = [
        haggle(0, [(0, "Hello."), (0, "How about $80?"), (1, "Deal at $80.")], 80),
        haggle(1, [(0, "How about $70?"), (1, "Deal at $70.")], 70),
        haggle(2, [(1, "Yours for 90."), (0, "Fine.")], 90),
        haggle(3, [(0, "How about $40?"), (1, "No.")]),
        haggle(4, []) | {"outcome": None},
    ]
    (tmp_path / "corpus.json").write_text(json.dumps(dialogues))
    return f"data.test={tmp_path / 'corpus.json'}"


@pytest.fixture(scope="module")
def evaluated(local_ray, tmp_path_factory):
    out = tmp_path_factory.mktemp("evaluated")
    with fake_server() as server:
        common = [f"out={out}", f"models.default.base_url={server.url}", "models.default.name=fake"]
        evaluate(load_settings(None, [*common, "agents=[standard,dmna-no-reflexion]", "limit=6", "eval.max_turns=2"]))
    return out


@pytest.fixture
def finished(evaluated, tmp_path):
    """A finished run where `on_server` points `out`."""
    return shutil.copytree(evaluated, tmp_path / "run")


def questions_on_lamps(server):
    said = ("How about $80?", "How about $70?", "Yours for 90.", "How about $40?")
    return [
        text
        for text in (body["messages"][-1]["content"] for body in server.bodies)
        if any(each in text for each in said)
    ]


def rows_of(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write_rows(path, rows):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and "audit" not in path.parts}


def test_with_no_input_the_known_cases_are_the_audit(on_server, server, tmp_path, capsys):
    result = audit(on_server())
    assert result.keys() == {"format_version", "checks", "written_to"}
    judge = {"model": "fake", "estimator": "logprobs", "right": 9, "cases": 18, "passed": False}
    assert result["checks"]["judge"] == judge
    assert json.loads((tmp_path / "run/audit/audit.json").read_text())["checks"] == result["checks"]
    asked = [
        body
        for body in server.bodies
        if body["messages"][-1]["content"].endswith("yes or no.") and len(body["messages"]) > 1
    ]
    assert audit_calls(on_server()) == [("audit, known cases", {"judge": 18, "critic": 36})]
    assert len(asked) == 54
    print_audit(result)
    assert "9 of 18" in capsys.readouterr().out
    assert audit(on_server("reflexion.critics=0", "models.judge.name=other"))["checks"] == {
        "judge": judge | {"model": "other"}
    }


@pytest.mark.ray
def test_a_corpus_audit_resumes_and_leaves_the_run_in_its_folder_alone(on_server, server, corpus, finished, capsys):
    before = contents(finished)
    assert audit(on_server(corpus, "limit=2"))["outcomes"]["dialogues"] == 2
    result = audit(on_server(corpus, "audit.both_estimators=true"))
    outcomes = result["outcomes"]
    figures = {
        name: (each["judge"]["mean"], each.get("floor", {}).get("mean")) for name, each in outcomes["figures"].items()
    }
    assert figures["accuracy"] == (0.75, 0.75)
    assert figures["price"] == (pytest.approx(2 / 3), 1)
    assert (outcomes["without_outcome"], outcomes["estimators"]) == (1, {"logprobs": 4})
    assert outcomes["other_estimator"]["estimators"] == {"votes": 4}
    assert outcomes["other_estimator"]["agreement"]["same_outcome"]["mean"] == 1

    questions = questions_on_lamps(server)
    assert audit_calls(on_server(corpus, "audit.both_estimators=true"))[-1] == ("audit, 4 dialogues", {"judge": 8})
    prices = [question for question in questions if question.endswith("the price alone.")]
    # Each estimator also asks the price of the two deals that it sees, which no estimate can know of.
    assert (len(questions) - len(prices), len(prices)) == (8, 4)
    seen = "Seller: The price is $100.\nBuyer: Hello. How about $80?\nSeller: Deal at $80.\nHave they"
    assert sum(seen in question for question in questions) == 2
    assert not [question for question in questions if any(hidden in question for hidden in ("61", "77", "flickers"))]

    calls = len(server.bodies)
    assert audit(on_server(corpus, "audit.both_estimators=true", "workers=2")) == result
    assert len(server.bodies) == calls
    with pytest.raises(UserError, match=r"made with eval\.threshold = 0\.5, and this run has 0\.9"):
        audit(on_server(corpus, "eval.threshold=0.9"))
    assert contents(finished) == before
    print_audit(result)
    assert "Right price, of true deals" in capsys.readouterr().out


@pytest.mark.ray
def test_donations_under_ppdpp_are_voted_on_and_a_stopped_dialogue_is_counted(local_ray, on_server, server, tmp_path):
    replies = [("I am convinced.", "agree-donation"), ("No.", "disagree-donation"), ("Endless.", "agree-donation")]
    lines = [f"{n},0,0,Will you give?,greeting,\n{n},1,0,{text},,{act}\n" for n, (text, act) in enumerate(replies)]
    (tmp_path / "chats.csv").write_text("B2,B4,Turn,Unit,er_label_1,ee_label_1\n" + "".join(lines))
    server.interfere = lambda body: failure(400, "context length exceeded") if "Endless" in str(body) else None
    overrides = ["task=donation", f"data.test={tmp_path / 'chats.csv'}", "protocol=ppdpp", "audit.check=false"]
    outcomes = audit(on_server(*overrides))["outcomes"]
    assert (outcomes["stops"], outcomes["estimators"]) == ({"judged": 2, "context_length": 1}, {"votes": 2})
    assert list(outcomes["figures"]) == ["accuracy", "auc", "false_success", "missed_success"]
    assert [outcomes["figures"]["accuracy"]["judge"][part] for part in ("mean", "n")] == [1, 2]
    with pytest.raises(UserError, match="both_estimators needs log-probabilities"):
        audit(on_server(*overrides, "audit.both_estimators=true", "models.judge.estimator=votes", f"out={tmp_path}/b"))


@pytest.mark.parametrize(
    ("override", "message"),
    [
        (f"data.test={ROOT / 'negotiation/tasks/files/bargain-scenarios.jsonl'}", "has no true outcomes"),
        ("audit.both_estimators=true", "needs data.test"),
        ("audit.check=false", "Nothing to audit"),
        ("audit.ratings=mine.csv", "has no episodes"),
        ("audit.compare=[dmna,dmna]", "name two different agents"),
    ],
)
def test_a_mistake_is_reported_before_any_model_is_called(on_server, server, override, message):
    with pytest.raises(UserError, match=message):
        audit(on_server(override))
    assert not server.bodies


@pytest.mark.ray
def test_the_ratings_sheet_is_blind_and_correlates_when_filled_in(on_server, server, finished, tmp_path, capsys):
    exported = audit(on_server())["ratings_sheet"]
    rows, key = rows_of(exported["sheet"]), json.loads(Path(exported["key"]).read_text())
    assert list(rows[0]) == ["code", "setting", "dialogue", *ASPECTS]
    assert len(rows) == 12
    assert not [word for word in ("standard", "dmna", "[") if word in Path(exported["sheet"]).read_text("utf-8")]
    order = [tuple(key[row["code"]].values()) for row in rows]
    assert order != sorted(order)

    episodes, filled = read_episodes(RunFolder(str(finished))), []
    for row, (agent, index) in zip(rows, order, strict=True):
        judge = {each: fmean(turn.quality[each] for turn in episodes[agent][index].turns) for each in ASPECTS}
        # Two raters who err in opposite directions agree with the judge only once they are averaged.
        error = min(judge["coherence"] - 1, 5 - judge["coherence"])
        filled += [row | {"coherence": judge["coherence"] + error, "empathy": 6 - judge["empathy"]}]
        filled += [row | {"coherence": judge["coherence"] - error}]
    write_rows(exported["sheet"], filled[::-1])
    result = audit(on_server(f"audit.ratings={exported['sheet']}"))
    aspects = result["ratings"]["aspects"]
    assert {
        name: (each["spearman"]["mean"], each["spearman"]["n"], each["blank"]) for name, each in aspects.items()
    } == {
        "non_repetition": (None, 0, 24),
        "coherence": (pytest.approx(1), 12, 0),
        "empathy": (pytest.approx(-1), 12, 12),
        "persuasiveness": (None, 0, 24),
    }
    write_rows(tmp_path / "own.csv", [key[row["code"]] | {each: row[each] for each in ASPECTS} for row in filled[::-1]])
    assert audit(on_server(f"audit.ratings={tmp_path / 'own.csv'}"))["ratings"]["aspects"] == aspects
    print_audit(result)
    assert "-1.00" in capsys.readouterr().out
    assert not server.bodies


@pytest.mark.ray
def test_a_sheet_is_never_overwritten(on_server, finished):
    first = audit(on_server())["ratings_sheet"]
    Path(first["sheet"]).write_text("an afternoon's work")
    assert audit(on_server())["ratings_sheet"] == first | {"new": False}
    assert audit(on_server("limit=2"))["ratings_sheet"]["sheet"].endswith("ratings-2.csv")
    Path(first["key"]).unlink()
    assert audit(on_server())["ratings_sheet"]["sheet"].endswith("ratings-3.csv")
    assert Path(first["sheet"]).read_text() == "an afternoon's work"


def rewrite_messages(run, agent, text):
    shards = RunFolder(str(run)).shards(f"episodes/{agent}")
    episodes = [decoded(row) for row in shards.rows()]
    for turn in (turn for episode in episodes for turn in episode["transcript"]):
        turn["text"] = text
    for name in shards.names():
        shards.delete(name)
    shards.write("rewritten.parquet", [encoded(episode) for episode in episodes], EPISODES)


@pytest.mark.ray
def test_ratings_of_episodes_that_were_played_again_are_refused(on_server, finished):
    sheet = audit(on_server())["ratings_sheet"]["sheet"]
    write_rows(sheet, [row | {"empathy": 3} for row in rows_of(sheet)])
    rewrite_messages(finished, "standard", "Something else.")
    with pytest.raises(UserError, match=r"ratings-1\.csv, line \d+: .* is not an episode of this run"):
        audit(on_server(f"audit.ratings={sheet}"))


@pytest.mark.ray
def test_the_ab_sheet_is_balanced_seeded_and_scored_through_its_key(on_server, finished, capsys):
    rewrite_messages(finished, "standard", "=1+1\n=2+2")
    compare = "audit.compare=[dmna-no-reflexion,standard]"
    sheet = audit(on_server(compare))["ab_sheet"]["sheet"]
    rows = rows_of(sheet)
    assert list(rows[0]) == ["code", "setting", "dialogue_a", "dialogue_b", *ASPECTS]
    assert sorted(path.name for path in Path(sheet).parent.iterdir()) == ["ab-1.csv", "ab-guide.txt"]
    assert sum("\nBuyer: =1+1 =2+2\n" in row["dialogue_a"] for row in rows) == 3
    assert all(row["dialogue_a"].split("\n")[:2] == row["dialogue_b"].split("\n")[:2] for row in rows)
    assert rows_of(audit(on_server(compare, "seed=1"))["ab_sheet"]["sheet"]) != rows
    Path(sheet).unlink()
    assert rows_of(audit(on_server(compare))["ab_sheet"]["sheet"]) == rows

    better = ["B" if "=1+1" in row["dialogue_a"] else "A" for row in rows]
    answers = [{"coherence": side, "empathy": "a", "persuasiveness": "tie"} for side in better]
    write_rows(sheet, [row | answer for row, answer in zip(rows, answers, strict=True)])
    result = audit(on_server(f"audit.choices={sheet}"))
    (comparison,) = result["choices"]["comparisons"]
    assert {
        name: [*(each[share]["mean"] for share in ("win", "tie", "loss")), each["blank"]]
        for name, each in comparison["aspects"].items()
    } == {
        "non_repetition": [None, None, None, 6],
        "coherence": [1, 0, 0, 0],
        "empathy": [0.5, 0, 0.5, 0],
        "persuasiveness": [0, 1, 0, 0],
    }
    print_audit(result)
    assert "dmna-no-reflexion against standard" in capsys.readouterr().out
    with pytest.raises(UserError, match="no episodes of dmna, only of standard, dmna-no-reflexion"):
        audit(on_server("audit.compare=[dmna,standard]"))
