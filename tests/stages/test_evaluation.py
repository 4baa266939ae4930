import json

import pyarrow.parquet as pq
import pytest

import negotiation
from negotiation import UserError
from negotiation.report.terminal import print_results

pytestmark = [pytest.mark.ray, pytest.mark.usefixtures("local_ray")]


def test_agents_meet_the_same_cases_and_only_what_is_new_is_played(server, on_server, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("MY_KEY", "hunter2")
    prices = ["models.default.input_price=1", "models.default.output_price=2"]
    common = ("limit=20", "eval.max_turns=2", "models.default.api_key_env=MY_KEY", *prices)
    negotiation.evaluate(on_server(*common, "agents=standard"))
    played = set((tmp_path / "run/episodes/standard").iterdir())
    metrics = negotiation.evaluate(on_server(*common, "agents=[standard,dmna]"))
    assert set((tmp_path / "run/episodes/standard").iterdir()) == played
    assert metrics == json.loads((tmp_path / "run/metrics.json").read_text()) == negotiation.write_report(on_server())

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
            negotiation.evaluate(on_server(*common, "agents=[standard,dmna]", change))
    server.interfere = lambda body: body.update(logprobs=False)
    with pytest.raises(UserError, match=r"the estimator of models\.judge = logprobs"):
        negotiation.evaluate(on_server(*common, "agents=dmna-no-reflexion"))
