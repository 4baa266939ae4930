import json
import re
import shlex
import socket
import subprocess
import sys

import pytest
import yaml

import negotiation
from negotiation.cli import main
from tests.conftest import ROOT
from tests.samples import invented_corpus


def negotiate(capsys, *arguments):
    with pytest.raises(SystemExit) as stopped:
        main(arguments)
    return stopped.value.code, *capsys.readouterr()


def test_help_imports_neither_ray_nor_torch():
    command = [sys.executable, "-X", "importtime", ROOT / "jobs/run.py", "--help"]
    finished = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in finished.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"ray", "torch", "transformers", "openai"}


def test_the_public_interface():
    stages = {"run", "mine", "train", "evaluate", "write_report", "sweep", "application"}
    stages |= {"score", "compare", "tournament", "Env", "TwoSeatEnv", "Episode", "Metric"}
    stages |= {"Opponent", "Seats", "Acts", "where", "Negotiator"}
    others = {
        "Act",
        "Agent",
        "AgentContext",
        "Dialogue",
        "Message",
        "Move",
        "Scenario",
        "Settings",
        "UserError",
        "amounts_in",
        "load_settings",
    }
    assert set(negotiation.__all__) == stages | others
    assert all(callable(getattr(negotiation, name)) for name in negotiation.__all__)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run absent.yaml", "Cannot read absent.yaml"),
        ("run search.simulatons=3", "Did you mean search.simulations?"),
        ("run data.train=absent.txt", "absent.txt"),
        ("run data.test=absent.txt", "absent.txt"),
        ("run task=bargian", "neither a built-in task"),
        ("run side=broker", "buyer or seller"),
        ("run agents=[dnma]", "Did you mean dmna?"),
        ("run task=support counterpart=rules", "set counterpart=llm"),
        ("run task=support warmup.source=scripted", "no script"),
        ("run models.policy.name=mine", "evaluates the policy that it trains"),
        ("run models.default.name=./absent", "no such folder"),
        ("run models.default.name=closed-model", "needs open weights"),
        ("eval models.default.base_url={deaf} models.default.retries=0", "cannot be reached"),
        ("eval models.default.base_url={deaf} models.default.api_key_env=UNSET_KEY", "api_key_env"),
        ("eval agents=prodsp", "Run `negotiate train`"),
        ("train", "has no pairs"),
        ("train data.pairs=absent", "there is no absent"),
        ("train task=support agents=prodsp", "Set data.train"),
        ("report", "not a run folder"),
        ("mine out=s3://key:secret@bucket/run", "with no key or query"),
        ("mine out=working_dir_files/run", "would be deleted with the job's working directory"),
        ("train agents=standard", "nothing to train"),
        ("eval agents=absent:make", "cannot load absent:make"),
        ("eval agents=http://me:secret@127.0.0.1/v1", "no password"),
        ("eval agents=joint", "Run `negotiate train`"),
        ("eval designs.dmna.plan=search", "a built-in agent has that name"),
        ("eval designs.mine.writer=dialogpt designs.mine.plan=search", "reads no instructions"),
        ("serve serve.host=192.0.2.1", "Set serve.api_key_env"),
        ("serve serve.scenario.colour=red", "no fact 'colour'"),
        ("chat out=absent", "not a run folder"),
        ("sweep", "nothing to sweep"),
        ("sweep sweep.grid.dpo.betta=[1,2]", "Did you mean dpo.beta?"),
        ("sweep sweep.grid.dpo.beta=[1,-2]", "greater than 0"),
        ("sweep sweep.grid.eval.split=[test]", "cannot differ"),
        ("init My_Task", "small letters"),
        ("data absent.txt", "absent.txt"),
        ("data download", "Name one corpus"),
    ],
)
def test_a_mistake_gives_one_message_and_a_non_zero_exit(command, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        status, _, errors = negotiate(
            capsys, *command.format(deaf=f"http://127.0.0.1:{deaf.getsockname()[1]}/v1").split()
        )
    assert (status, len(errors.splitlines())) == (2, 1)
    assert message in errors


def test_data_describes_a_file(capsys):
    _, printed, _ = negotiate(capsys, "data", str(ROOT / "negotiation/tasks/files/support-scenarios.jsonl"), "--json")
    assert (
        json.loads(printed).items()
        >= {"dialogues": 0, "messages": 0, "scenarios": 60, "labels": {}, "skipped": 0}.items()
    )


@pytest.mark.parametrize(
    "recipe", sorted([*ROOT.glob("jobs/*.yaml"), *ROOT.glob("tune/*.yaml")]), ids=lambda path: path.stem
)
def test_every_shipped_recipe_has_a_dry_run_that_writes_nothing(
    recipe, capsys, tmp_path, tmp_path_factory, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    command = re.search(r"negotiate (run|eval|audit|sweep)", recipe.read_text())[1]
    without_corpora = ["data.train=null", "data.valid=null", "data.test=null"]
    if (task := yaml.safe_load(recipe.read_text()).get("task")) in ("support", "donation"):
        # These tasks have no script, so a planner needs labelled dialogues.
        without_corpora.append(f"data.train={invented_corpus(task, tmp_path_factory.mktemp('corpus'))}")
    models = yaml.safe_load(recipe.read_text()).get("models", {})
    names = [f"models.{role}.name=some-model" for role, model in models.items() if model.get("name") == "???"]
    if names:
        status, _, error = negotiate(capsys, command, str(recipe), *without_corpora, "--dry-run")
        assert status == 2 and names[0].partition("=")[0] in error
    status, printed, _ = negotiate(capsys, command, str(recipe), *without_corpora, *names, "--dry-run")
    assert status == 0
    assert yaml.safe_load(printed)["out"].startswith("runs/")
    calls = re.search(r"# Estimated model calls: ([\d,]+)", printed)[1]
    assert (calls == "0") == (recipe.stem in ("terms-bench", "evidence-ppo", "haggle"))
    assert list(tmp_path.iterdir()) == []


def test_the_settings_in_the_manuals_commands_exist():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    text = "".join(page.read_text() for page in pages).replace("\\\n", " ")
    commands = re.findall(
        r"^(?:\.venv/bin/)?negotiate (?:run|mine|train|eval|report|audit|sweep|serve|chat)\b(.*)$", text, re.M
    )
    assert len(commands) > 5
    for command in commands:
        words = [word for word in shlex.split(command, comments=True) if word != "--dry-run"]
        recipe = ROOT / words.pop(0) if words and "=" not in words[0] else None
        # That one is written out on its page, and has a test of its own.
        negotiation.load_settings(None if recipe == ROOT / "idea.yaml" else recipe, words)


def test_every_link_in_the_manual_leads_somewhere():
    broken = []
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / path if path else page
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor and target.exists() else []
            if not target.exists() or anchor not in [
                "",
                *(re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in titles),
            ]:
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_manuals_example_agent_is_the_one_that_is_tested():
    assert (ROOT / "examples/haggler.py").read_text() in (ROOT / "docs/concepts.md").read_text()
