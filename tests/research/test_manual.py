"""docs/research.md, as it is printed."""

import re
import shlex
from pathlib import Path

import pytest

from negotiation.cli import main
from tests.conftest import ROOT

PAGE = (ROOT / "docs/research.md").read_text()


@pytest.mark.ray
def test_an_idea_goes_through_three_seeds_to_a_table(local_ray, server):
    files = dict(re.findall(r"```\w+\n# (idea\.\w+)\n(.*?)```", PAGE, re.S))
    assert sum(len(text.splitlines()) for text in files.values()) < 40
    assert "negotiation" not in files["idea.py"]
    for name, text in files.items():
        Path(name).write_text(text)
    _, *printed = shlex.split(re.search(r"```sh\n(.*)", PAGE)[1])
    smaller = ["limit=3", "ppo.updates=2", "ppo.episodes=8", "ppo.validation_cases=10", "eval.max_turns=3"]
    with pytest.raises(SystemExit, match="0"):
        main([*printed, *smaller, f"models.default.base_url={server.url}", "models.default.name=fake"])
    table = Path("runs/idea/leaderboard/table.tex").read_text()
    assert all(f" {name} &" in table for name in ("random", "script", "ucb", "prodsp", "Brisk"))
    assert "over cases and 3 seeds" in table and r"\toprule" in table
    assert "Holm's p" in Path("runs/idea/leaderboard/differences.tex").read_text()


def test_the_environments_example_runs(without_ray):
    exec(re.search(r"```python\n(from negotiation import Env.*?)```", PAGE, re.S)[1], found := {})
    assert found["observation"]["prompt"] and found["info"]["menu"]


def test_the_examples_with_numbers_run(without_ray):
    exec(re.search(r"```python\n(import gymnasium.*?)```", PAGE, re.S)[1], found := {})
    assert found["observation"].shape == (9,)
    exec(re.search(r"```python\n(from negotiation import TwoSeatEnv.*?)```", PAGE, re.S)[1], found := {})
    assert found["terminated"] and not found["env"].agents
