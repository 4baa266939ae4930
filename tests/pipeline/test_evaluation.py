import json
import shutil
import sys

import pyarrow.parquet as pq
import pytest

import negotiation
from negotiation import UserError
from negotiation.commands.printing.results import print_results
from tests.conftest import ROOT

pytestmark = [pytest.mark.ray, pytest.mark.usefixtures("local_ray")]


def test_agents_meet_the_same_cases_and_only_what_is_new_is_played(server, in_prose, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("MY_KEY", "hunter2")
    prices = ["models.default.input_price=1", "models.default.output_price=2"]
    common = ("limit=20", "eval.max_turns=2", "models.default.api_key_env=MY_KEY", *prices)
    negotiation.evaluate(in_prose(*common, "agents=standard"))
    played = set((tmp_path / "run/episodes/standard").iterdir())
    metrics = negotiation.evaluate(in_prose(*common, "agents=[standard,dmna]"))
    assert set((tmp_path / "run/episodes/standard").iterdir()) == played
    assert metrics == json.loads((tmp_path / "run/metrics.json").read_text()) == negotiation.write_report(in_prose())

    episodes = pq.read_table(tmp_path / "run/episodes").to_pylist()
    cases = {(row["index"], row["scenario_id"], row["persona"]) for row in episodes}
    assert (len(episodes), len(cases), len({row["persona_type"] for row in episodes})) == (40, 20, 20)
    assert len({row["scenario_id"] for row in episodes}) == 18
    for metric in ("sr", "at", "sl", "sl_clipped", "ref", "empathy", "cost_per_turn"):
        figure = metrics["agents"]["dmna"][metric]
        assert figure["low"] < figure["mean"] < figure["high"]
        assert figure["n"] == 20
    assert metrics["protocol"].items() >= {"max_turns": 2, "estimator": "logprobs", "judge": "fake"}.items()
    assert metrics["untuned"] == ["dmna"]

    # The fake model fails the known cases, as judge and as critic.
    assert [len(metrics["caveats"][name]["sr"]) for name in ("standard", "dmna")] == [1, 2]
    assert "calls_per_turn" not in metrics["caveats"]["dmna"]
    print_results(metrics)
    printed = capsys.readouterr()
    assert all(text in printed.out for text in ("dmna (untuned)", "dmna - standard", "(1) The judge got only"))
    assert server.keys == {"Bearer hunter2"}
    stored = [path.read_bytes() for path in (tmp_path / "run").rglob("*") if path.is_file()]
    assert not any(b"hunter2" in content for content in (*stored, printed.out.encode(), printed.err.encode()))

    for change, named in (
        ("protocol=ppdpp", "protocol"),
        ("reflexion.critics=5", "reflexion.critics"),
        ("seed=1", "seed"),
    ):
        with pytest.raises(UserError, match=f"was made with {named} = "):
            negotiation.evaluate(in_prose(*common, "agents=[standard,dmna]", change))
    server.interfere = lambda body: body.update(logprobs=False)
    with pytest.raises(UserError, match=r"the estimator of models\.judge = logprobs"):
        negotiation.evaluate(in_prose(*common, "agents=dmna-no-reflexion"))


def test_coached_chains_give_the_same_episodes_however_they_are_spread_or_resumed(in_prose, tmp_path):
    def played(out, *steps):
        for step in steps:
            common = ["agents=icl-aif", "eval.chains=2", "counterpart=rules", "eval.quality=false"]
            negotiation.evaluate(in_prose(*common, f"out={tmp_path / out}", *step.split()))
        rows = pq.read_table(tmp_path / out / "episodes").sort_by("index").to_pylist()
        return [(row["lessons"], row["price"], row["turns"]) for row in rows]

    whole = played("whole", "limit=6")
    assert [len(lessons) for lessons, _, _ in whole] == [1, 1, 2, 2, 3, 3]
    assert whole[4][0][:2] == whole[2][0] != whole[3][0]
    assert played("parts", "limit=3 in_flight=1", "limit=6 workers=2") == whole


def test_a_users_own_agents_play_on_the_actors_and_are_ranked(server, in_prose, tmp_path, monkeypatch):
    (tmp_path / "outside").mkdir()
    code = shutil.copy(ROOT / "examples/haggler.py", tmp_path / "outside/my_haggler.py")
    monkeypatch.chdir(code.parent)
    monkeypatch.setattr(sys, "path", list(sys.path))
    agents = ["my_haggler:Haggler", f"{server.url}#remote"]
    settings = in_prose(f"agents=[{','.join(agents)}]", "limit=8", "counterpart=rules", "eval.quality=false")
    metrics = negotiation.evaluate(settings)
    assert metrics["counts"][agents[0]]["strategies"]["counter"] > 8
    assert {row["agent"] for row in metrics["ranking"]["agents"]} == set(agents)
    assert any(body["model"] == "remote" and "list_price" in body.get("scenario", {}) for body in server.bodies)
    assert "my\\_haggler:Haggler" in (tmp_path / "run/leaderboard/table.tex").read_text().replace("\\allowbreak{}", "")

    server.bodies = []
    code.write_text(code.read_text() + "# Changed.\n")
    negotiation.evaluate(settings)
    assert {body["model"] for body in server.bodies} == {"fake"}
    assert [path.name for path in (tmp_path / "run/superseded/1/episodes").iterdir()] == ["my_haggler%3AHaggler"]


def test_all_188_cases_of_ppdpps_test_file_are_played(in_prose, shared_data):
    corpus = f"data.test={shared_data}/craigslist_bargain/ppdpp/cb-test.txt"
    metrics = negotiation.evaluate(in_prose(corpus, "agents=[standard,dmna]", "eval.quality=false", "eval.max_turns=3"))
    assert [(each["episodes"], each["listings"], each["missing"]) for each in metrics["counts"].values()] == [
        (188, 66, 0)
    ] * 2
