"""What the papers' recipes rest on: the share of the data, the ablations, the roots, and the tables."""

import csv
import json
from pathlib import Path

import pytest

import negotiation
from negotiation import UserError, load_settings
from negotiation.cli import main
from negotiation.commands.running import for_mining, for_training
from negotiation.commands.tabling import parts_of
from negotiation.config.documents import read_yaml
from negotiation.config.recipes import leaves
from negotiation.runtime.store.folder import RunFolder
from negotiation.stages.cases import account_for
from tests.conftest import ROOT
from tests.samples import DONATION, invented_corpus

PAPERS = sorted(ROOT.glob("jobs/papers/*.yaml"))


def stages(tmp_path, *overrides):
    return {each.name: each for each in for_training(load_settings(None, [f"out={tmp_path}/run", *overrides])).stages}


def left_to_the_user(recipe, tmp_path):
    own = read_yaml(recipe)
    base = read_yaml(recipe.parent / own["extends"])
    names = [f"{key}=some-model" for key, value in (*leaves(base), *leaves(own)) if value == "???"]
    corpus = invented_corpus(base["task"], tmp_path)
    return [*names, f"data.train={corpus}", f"data.test={corpus}", "data.valid=null", f"out={tmp_path}/run"]


@pytest.mark.parametrize("reward", ["reward.rouge_weight=0", "reward.rouge_weight=1"])
def test_ppo_sees_the_planners_dialogues_and_no_others(tmp_path, reward):
    asked = ["task=support", "agents=prodsp", f"data.train={invented_corpus('support', tmp_path)}", reward]
    found = stages(tmp_path, *asked, "planner.fraction=0.2")
    taught = {word[:-3] for each in found["planner"].examples for word in each.history.split() if word.endswith("x.")}
    assert len(taught) == 2 and {start.scenario.listing for start, _ in found["ppo"].starts} == taught
    # Two of the ten listings are held out for validation.
    assert len({start.scenario.listing for start, _ in stages(tmp_path, *asked)["ppo"].starts}) == 8


@pytest.mark.parametrize("table", ["prodsp-table-1", "prodsp-table-2"])
def test_each_ablation_changes_one_thing(tmp_path, table):
    recipe = ROOT / f"jobs/papers/{table}.yaml"
    parts = parts_of(load_settings(recipe, left_to_the_user(recipe, tmp_path)))
    ppo = {
        name: for_training(each.settings).stages[-1]
        for each in parts
        for name in each.rows
        if name.startswith("prodsp")
    }
    for name in ("simulator", "feedback"):
        whole, ablated = ppo["prodsp-10"], ppo[f"prodsp-10-no-{name}"]
        assert [key for key, value in ablated.fingerprint.items() if whole.fingerprint[key] != value] == [
            f"reward.{name}"
        ]
        assert ablated.starts == whole.starts


@pytest.mark.parametrize("recipe", PAPERS, ids=lambda path: path.stem)
def test_a_dry_run_prices_each_table(recipe, tmp_path, capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["run", str(recipe), *left_to_the_user(recipe, tmp_path), "--dry-run"])
    assert int(capsys.readouterr().out.rpartition("calls: ")[2].replace(",", "")) > 1000
    assert not (tmp_path / "run").exists()


def test_a_table_runs_its_rows_and_shows_the_published_figures(without_ray, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("base.yaml").write_text("limit: 8\nout: run\n")
    rows = "{quick: {agent: random, published: [0.37, null]}, script: {},"
    rows += " short: {agent: random, settings: {eval.max_turns: 1}}}"
    Path("table.yaml").write_text(f"extends: base.yaml\ntable: {{columns: [se, at], rows: {rows}}}")
    metrics = negotiation.run(load_settings("table.yaml", ["table.rows.script=null"]))
    header, quick, published, short = metrics["table"]
    assert (header, published, short[2]) == (["Agent", "SE", "AT"], ["published", "0.37", "-"], "1.0")
    assert quick[1].startswith(f"{metrics['agents']['random']['se']['mean']:.2f} [")
    assert "rank nothing" in Path("run/tables/table.tex").read_text()
    Path("base.yaml").write_text("extends: table.yaml")
    with pytest.raises(UserError, match="does not extend this one"):
        load_settings("table.yaml")


@pytest.mark.ray
def test_figures_by_turn_and_persona_and_tables_of_peoples_sheets(local_ray, in_prose, tmp_path):
    def table(kind, *more):
        rows = "table.rows={dmna-no-dpo: {}, standard: {published: [0.5]}}"
        asked = ["task=donation", "limit=5", "eval.max_turns=2", "table.columns=empathy", f"table.of={kind}", rows]
        return negotiation.run(in_prose(*asked, *more))["table"]

    assert [row[0] for row in table("turns")[1:3]] == ["dmna-no-dpo, turn 1", "dmna-no-dpo, turn 2"]
    assert {row[0].split()[1] for row in table("personas")[1:]} == {"trait", "style"}
    for kind, name, answers in (("choices", "ab", "AAAAA"), ("ratings", "ratings", "1234512345")):
        assert table(kind)[-2:] == [["standard", "-"], ["published", "0.5"]]
        with (sheet := tmp_path / f"run/audit/sheets/{name}-1.csv").open(encoding="utf-8-sig") as file:
            filled = [f"{row['code']},{answer}" for row, answer in zip(csv.DictReader(file), answers, strict=True)]
        sheet.write_text("\n".join(["code,empathy", *filled]))
        assert -1 <= float(table(kind, f"table.sheets={sheet}")[-2][1].split()[0]) <= 1


def agreeing(tmp_path):
    """The persuadee agrees at the second of four exchanges, which the corpus marks in only the first dialogue."""

    def said(number):
        for turn in range(4):
            yield {"speaker": "persuader", "text": f"Well {number}{turn}x?", "strategy": "ask"}
            yield {"speaker": "persuadee", "text": "Oh." if turn < 1 else "I see.", "strategy": "other"}
            marked = "agree-donation" if (number, turn) == (0, 1) else None
            yield from [{"speaker": "persuadee", "text": "I am convinced.", "strategy": marked}] * (turn > 0)

    rows = [{"id": str(number), "charity": "Warm Coats", "messages": list(said(number))} for number in range(4)]
    (path := tmp_path / "agreeing.json").write_text(json.dumps(rows))
    return ["task=donation", f"data.train={path}"]


def test_no_root_comes_after_a_marked_agreement(tmp_path):
    (mining,) = for_mining(load_settings(None, [f"out={tmp_path}/run", *agreeing(tmp_path)])).stages
    turns = {
        name: sorted(len(each.start.messages) // 2 for each in mining.roots if each.scenario.id == name)
        for name in "01"
    }
    assert (max(turns["0"]), max(turns["1"])) == (1, 4)


@pytest.mark.ray
def test_a_root_that_the_judge_finds_over_is_replaced(local_ray, in_prose, tmp_path):
    negotiation.mine(in_prose(*agreeing(tmp_path), "limit=4", "search.simulations=0", "search.rechecks=0"))
    stops = RunFolder(f"{tmp_path}/run").stages["mine"]["summary"]["stops"]
    assert stops["searched"] == 4 and stops["already_over"]


def test_the_real_persuaders_asking_turns_are_kept_and_the_rest_counted(shared_data, tmp_path, capsys):
    corpus = shared_data / "persuasion_for_good/300_dialog.xlsx"
    warmup = stages(tmp_path, "task=donation", "agents=joint", f"data.train={corpus}")["joint"]
    taught = [text for dialogue in warmup.dialogues for _, ((_, text),) in dialogue]
    dropped = account_for("joint", DONATION, warmup.data.split.records, len(taught))
    assert sum(each.startswith("[ask]") for each in taught) > 300 and len(taught) > 2 * sum(dropped.values())
    assert "with no strategy of this task" in capsys.readouterr().err


def test_a_row_that_is_left_out_asks_for_no_model_and_a_mistyped_column_is_refused():
    asked = ["models.default.name=some", "table.rows.large-open=null", "table.rows.small-closed=null"]
    recipe = ROOT / "jobs/papers/dmna-table-1-bargain.yaml"
    assert len(parts_of(load_settings(recipe, asked))[0].rows) == 7
    with pytest.raises(UserError, match="there is no 'sre'"):
        parts_of(load_settings(None, ["table.columns=sre", "table.rows={script: {}}"]))
