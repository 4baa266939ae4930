"""What can change without any setting changing: the model behind a name, a user's code, the product's own rules."""

import sys
from pathlib import Path

import pytest

import negotiation
from negotiation import UserError
from negotiation.agents.counterparts import rules
from negotiation.agents.plugins import digest_of_code, load_plugin, local_files
from tests.fake_server import completion, fake_server

SHORT = ("agents=standard", "limit=2", "eval.max_turns=1", "eval.quality=false", "counterpart=rules")


@pytest.mark.ray
def test_a_moved_server_is_asked_what_it_serves(local_ray, server, on_server, capsys):
    def at(listed=None, answering_as="fake"):
        with fake_server() as moved:
            moved.listed = [{"id": "fake"} | listed] if listed else []
            moved.interfere = lambda body: (200, completion(body) | {"model": answering_as})
            notes = negotiation.evaluate(on_server(*SHORT, f"models.default.base_url={moved.url}"))["notes"]
        return ["do not say whether" in text for text in (capsys.readouterr().err, " ".join(notes))]

    server.listed = [{"id": "another"}, {"id": "fake", "root": "/models/small"}]
    server.interfere = lambda body: (200, completion(body) | {"model": "fake-2026"})
    negotiation.evaluate(on_server(*SHORT))
    with pytest.raises(UserError, match=r"root /models/small.* models\.actor gives root /models/large"):
        at({"root": "/models/large"})
    with pytest.raises(UserError, match="gives answering as fake-2027"):
        at(answering_as="fake-2027")
    assert at({"root": "/models/small"}) == [False, False]
    assert at({"root": "/mnt/small"}) == [True, True]
    assert at() == [True, True]


@pytest.mark.ray
def test_results_under_other_rules_are_kept_aside(local_ray, in_prose, monkeypatch, capsys):
    settings = in_prose(*SHORT)
    negotiation.evaluate(settings)
    before = {path.name: path.read_bytes() for path in Path(settings.out, "episodes/standard").iterdir()}
    monkeypatch.setattr(rules, "RULES_VERSION", rules.RULES_VERSION + 1)
    assert negotiation.evaluate(settings)["counts"]["standard"]["episodes"] == 2
    assert "Out of date since the version of the rules has changed" in capsys.readouterr().err
    aside = Path(settings.out, "superseded/1/episodes/standard")
    assert {path.name: path.read_bytes() for path in aside.iterdir()} == before
    assert not before.keys() & {path.name for path in Path(settings.out, "episodes/standard").iterdir()}


def test_a_users_code_counts_with_the_modules_of_theirs_that_it_imports(tmp_path, monkeypatch):
    files = {
        "my_agents/firm.py": "import json, yaml, negotiation\nfrom . import steps\ndef make(_):\n    import my_late\n",
        "my_agents/steps.py": "from my_tools.prices import STEP\n",
        "my_tools/__init__.py": "NAME = 1\n",
        "my_tools/prices.py": "STEP = 5\n",
        "my_late.py": "import my_agents.firm\n",
        "my_tools/unused.py": "X = 1\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    factory = load_plugin("designs.firm", "factory", "my_agents.firm:make", {}).code
    assert set(local_files(factory)) == {"my_agents.firm", "my_agents.steps", "my_tools", "my_tools.prices", "my_late"}
    for name, text in files.items():
        before = digest_of_code(factory)
        (tmp_path / name).write_text(text + "# Changed.\n")
        assert (digest_of_code(factory) != before) == ("unused" not in name)
