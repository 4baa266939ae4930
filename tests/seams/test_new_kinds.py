"""A new kind of thing is one file and one registration, and then goes through the whole product."""

from pathlib import Path

import pyarrow.parquet as pq
import pytest
import yaml

import negotiation
from negotiation import UserError
from negotiation.agents.counterparts import POPULATIONS
from negotiation.commands.running import for_run
from negotiation.evaluation import metrics
from negotiation.methods import METHODS
from negotiation.tasks.outcomes import KINDS
from negotiation.tasks.starter import write_starter
from tests.seams.fake_counterpart import Pushovers
from tests.seams.fake_method import Untrained
from tests.seams.fake_metric import QUESTIONS
from tests.seams.fake_outcome import Meeting
from tests.tiny_planner import save_tiny_planner_base

pytestmark = [pytest.mark.ray, pytest.mark.usefixtures("local_ray")]


def test_an_outcome_is_searched_played_ranked_and_reported(in_prose, tmp_path, monkeypatch):
    monkeypatch.setitem(KINDS, "meeting", Meeting)
    path, _ = write_starter(str(tmp_path / "mine"), "scale")
    task = yaml.safe_load(path.read_text()) | {"outcome": {"kind": "meeting", "days": ["Monday", "Tuesday", "Friday"]}}
    path.write_text(yaml.safe_dump(task | {"checks": None}))
    settings = in_prose(f"task={path}", "limit=6", "agents=[standard,proactive]", "eval.quality=false")

    figures = negotiation.evaluate(settings)
    waits = {name: own["wait"]["mean"] for name, own in figures["agents"].items()}
    assert figures["ranking"]["metric"] == "wait" and len(set(waits.values())) == 2
    assert figures["ranking"]["agents"][0]["agent"] == min(waits, key=waits.get)
    stored = pq.read_table(tmp_path / "run/episodes/standard")["wait"].to_pylist()
    assert sum(stored) / 6 == pytest.approx(waits["standard"])
    assert "Days to wait" in (tmp_path / "run/report.html").read_text()
    assert pq.read_table(negotiation.mine(settings)).num_rows


def test_a_method_a_counterpart_and_a_metric_make_a_run(in_prose, tmp_path, monkeypatch):
    monkeypatch.setitem(METHODS, "untrained", Untrained())
    monkeypatch.setitem(POPULATIONS, "pushover", Pushovers)
    monkeypatch.setattr(metrics, "METRICS", [*metrics.METRICS, QUESTIONS])
    save_tiny_planner_base(tmp_path / "t5")
    common = ["designs.mine.plan=untrained", "agents=[proactive,mine]", "counterpart=pushover", "limit=4"]
    common += [f"planner.name={tmp_path / 't5'}", "eval.quality=false", "eval.max_turns=3"]
    settings = in_prose(*common)
    assert for_run(settings).estimate()[0] == ("copy", {"actor": 7})
    with pytest.raises(UserError, match=r"mine needs .*/copied"):
        negotiation.evaluate(settings)

    figures = negotiation.run(settings)
    assert figures["protocol"].items() >= {"counterpart": "pushover", "estimator": "exact", "judge": None}.items()
    assert figures["agents"]["proactive"]["sr"]["mean"] == 1 and figures["agents"]["proactive"]["questions"]["mean"] > 0
    assert sum(figures["counts"]["mine"]["strategies"].values()) == figures["counts"]["mine"]["turns"] > 0
    page = Path(settings.out, "report.html").read_text()
    assert "Questions asked" in page and "against pushover as seller" in page
    with pytest.raises(UserError, match=r"copied was made with planner\.lookahead = 3"):
        negotiation.run(in_prose(*common, "planner.lookahead=2"))
