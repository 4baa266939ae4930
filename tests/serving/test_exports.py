"""`negotiate export` and `negotiate conversations`."""

import csv
import json
import shutil

import pytest

import negotiation
from negotiation import UserError, load_settings
from negotiation.cli import main
from negotiation.commands.trained import as_evaluated
from negotiation.config import DataSettings
from negotiation.llm.engines.weights import find_weights
from negotiation.runtime.store.folder import RunFolder
from negotiation.stages.data import load_split
from negotiation.tasks import load_task
from tests.samples import PARTS
from tests.serving.endpoint import BIKE, Caller, last, service_of
from tests.serving.test_conduct import DONATION, SUPPORT, model


@pytest.fixture
def negotiate(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def printed(*arguments, status=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main(arguments)
        out, err = capsys.readouterr()
        assert ended.value.code == status, err
        return out + err

    return printed


def trained_on(task, side=None):
    data = DataSettings(train=f"exported-conversations/{task}.jsonl")
    return load_split(load_task(task, side, binding=True), data, "train").records


def test_conversations_become_training_data_and_a_sheet_of_deals(serve, server, database, negotiate, tmp_path):
    model(server)
    buyer, seller = serve(database), serve(database, "side=seller")
    sold = buyer.say(buyer.start(scenario=BIKE | {"item": "=HYPERLINK(1)"}), "Größer geht's nicht.", "offer", price=340)
    seller.say(seller.start(scenario={"item": "lamp", "list_price": 50, "seller_limit": 40}), None, "leave")
    buyer.start(scenario=BIKE)
    buyer.say(buyer.start(), "This is only the sample.")
    buyer.operate(taken := buyer.say(buyer.start(scenario=BIKE), "Hello."), "take-over")
    buyer.operate(taken, "messages", {"content": "The operator here.", "act": {"kind": "leave"}})
    donation, support = serve(database, *DONATION), serve(database, *SUPPORT)
    donation.say(donation.start(), "I'll give $2.")
    donation.say(donation.start(), "I'm 12.")
    support.say(support.start(), "My dog is ill.")
    support.say(support.start(), "I want to die.")

    printed = negotiate("export", "conversations", "out=run", database)
    assert all(each in printed for each in ("bargain.jsonl: 3", "flagged: 2", "nobody answered: 1", "sample: 1"))
    records = {record.id: record for record in trained_on("bargain")}
    assert len(records[taken["id"]].messages) == len(taken["messages"]) and not records[taken["id"]].outcome
    assert len(records) == 3 and (records[sold["id"]].outcome.success, records[sold["id"]].outcome.price) == (True, 340)
    assert [(each.speaker, each.text) for each in records[sold["id"]].messages[::2]] == [
        ("buyer", "Hi, what are you asking for the =HYPERLINK(1)?"),
        ("buyer", sold["messages"][2]["content"]),
        ("buyer", "Agreed: we have a deal at $340."),
    ]
    assert [each.scenario.facts for each in trained_on("support")] == [{"situation": "My dog is ill."}]
    assert [each.outcome.success for each in trained_on("donation")] == [True]
    with (tmp_path / "exported-conversations/deals.csv").open(encoding="utf-8-sig") as sheet:
        deals = {row["task"]: row for row in csv.DictReader(sheet)}
    assert [deals["bargain"][name] for name in ("status", "deal_price", "fact_item")] == [
        "agreed",
        "340",
        "'=HYPERLINK(1)",
    ]
    assert (deals["donation"]["status"], deals["donation"]["deal_amount"]) == ("pledged", "2")
    assert "fact_buyer_limit" not in deals["bargain"]
    assert "is there already" in negotiate("export", "conversations", "out=run", database, status=2)


def test_the_operator_lists_and_deletes_from_the_terminal(serve, negotiate):
    assert "No conversations are kept" in negotiate("conversations", "out=run", status=2)
    caller = serve()
    one, other = (caller.start()["id"] for _ in range(2))
    assert "Nothing was deleted" in negotiate("conversations", "out=run", "--delete", one, "--delete", "x", status=2)
    negotiate("conversations", "out=run", "--delete", other)
    assert one in (listed := negotiate("conversations", "out=run")) and other not in listed


def moved(tmp_path):
    """As if to another machine, on which nothing else of this one is."""
    (tmp_path / "far").mkdir()
    shutil.move(tmp_path / "exported-agent", there := tmp_path / "far/agent")
    shutil.rmtree(tmp_path / "run")
    assert not [
        file for file in there.rglob("*") if file.is_file() and str(tmp_path.parent).encode() in file.read_bytes()
    ]
    return there


def test_an_exported_agent_plays_as_it_did_and_takes_none_of_the_users_cases(negotiate, server, tmp_path):
    shutil.copytree(PARTS.folder, tmp_path / "run/mine")
    models = [f"models.default.base_url={server.url}"]
    negotiate(
        "eval",
        f"task={tmp_path}/run/mine/task.yaml",
        "out=run",
        "agents=[fixed-30,script]",
        "eval.quality=false",
        *models,
    )
    facts = {"part": "nuts", "list_price": 5, "price_target": 3, "price_limit": 4, "days_limit": 14}

    def offers(out):
        with service_of(f"out={out}", "agents=script") as built, Caller(*built) as caller:
            started = caller.start(scenario=facts)
            return [last(caller.say(started, None, "offer", price=4.9, days=0, delivery="collected")) for _ in range(6)]

    before, se = offers("run"), json.loads((tmp_path / "run/metrics.json").read_text())["agents"]["script"]["se"]
    assert "a server for models.reader" in negotiate("export", "agent", "out=run")
    there = moved(tmp_path)
    assert {file.name for file in there.iterdir()} == {"README.md", "run.json", "task.yaml"}
    assert f"| SE | {se['mean']:.2f} [" in (card := (there / "README.md").read_text()) and server.url not in card
    assert offers(there) == before
    with pytest.raises(UserError, match="is an exported agent"):
        negotiation.evaluate(load_settings(None, [f"out={there}", "agents=script"]))


def test_an_exported_policy_takes_its_local_base_along(negotiate, tiny_model, make_adapter, tmp_path):
    shutil.copytree(tiny_model, base := tmp_path / "run/base")
    negotiate("eval", "out=run", "agents=script", "limit=2", "wording=template", f"models.default.name={base}")
    assert "Train it first" in negotiate("export", "agent", "out=run", "agents=dmna", status=2)
    folder = RunFolder("run")
    folder.begin("train", {"task": "bargain", "side": "buyer", "acts": "binding"}, ["policy"])
    shutil.copytree(make_adapter(base=base), tmp_path / "run/policy")
    assert "needs" not in negotiate("export", "agent", "out=run", "agents=dmna")
    there = moved(tmp_path)
    setup = as_evaluated(load_settings(None, [f"out={there}"]), "dmna", RunFolder(str(there)))
    weights = find_weights(setup.role("policy").located(RunFolder(str(there))).name)
    assert weights.adapter == f"{there}/policy" and weights.base.startswith(f"{there}/model-")
    assert setup.settings.models.of("actor").name == weights.base
    assert "not been evaluated" in (there / "README.md").read_text()
    assert "was made with side = buyer" in negotiate("chat", f"out={there}", "side=seller", status=2)
