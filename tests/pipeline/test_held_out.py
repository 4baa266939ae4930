"""Validation cases come from the user's own training data, and never from the built-in scenarios or the test file."""

import json

import pandas
import pytest

import negotiation
from negotiation import UserError, load_settings
from negotiation.commands.running import for_training
from negotiation.config import DataSettings
from negotiation.stages.data import NoScenarios, load_split
from tests.samples import BUYER, PARTS

ITEMS = [f"lamp {number}" for number in range(40)]
TINY = ["agents=prodsp", "planner.name=tiny", "ppo.updates=1", "ppo.episodes=8", "ppo.validation_cases=4"]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sheet(name, items):
    """Each listing has two scenarios."""
    rows = [{"item": item, "list_price": 100, "buyer_target": target} for item in items for target in (60, 70)]
    pandas.DataFrame(rows).to_csv(name, index=False)
    return name


def items(split, **data):
    return sorted({each.facts["item"] for each in load_split(BUYER, DataSettings(**data), split).scenarios})


def stage(name, *settings):
    return next(each for each in for_training(load_settings(None, ["out=run", *settings])).stages if each.name == name)


def test_fifteen_percent_of_the_training_files_listings_validate_and_are_not_trained_on():
    train, valid = (items(split, train=sheet("own.csv", ITEMS)) for split in ("train", "valid"))
    assert (len(train), len(valid), sorted(train + valid)) == (34, 6, sorted(ITEMS))
    assert items("valid", train=sheet("reversed.csv", ITEMS[::-1])) == valid
    assert load_split(BUYER, DataSettings(train="own.csv"), "train").dropped == 0


def test_what_is_also_in_the_test_file_neither_validates_nor_counts_towards_the_share():
    data = {"train": sheet("own.csv", ITEMS), "test": sheet("test.csv", ITEMS[:20])}
    train, valid = items("train", **data), items("valid", **data)
    assert (len(valid), sorted(train + valid), items("test", **data)) == (3, sorted(ITEMS[20:]), sorted(ITEMS[:20]))


def test_one_file_for_training_and_test_gives_its_third_share_to_validation():
    data = dict.fromkeys(("train", "test"), sheet("own.csv", ITEMS))
    splits = [items(split, **data) for split in ("train", "valid", "test")]
    assert list(map(len, splits)) == [22, 6, 12] and len(set().union(*splits)) == 40


def test_a_validation_file_leaves_the_training_file_whole():
    data = {"train": sheet("own.csv", ITEMS), "valid": sheet("valid.csv", ["sofa"])}
    assert (items("train", **data), items("valid", **data)) == (sorted(ITEMS), ["sofa"])


def test_a_training_file_also_replaces_the_scenarios_that_came_with_a_task_file():
    rows = [{"part": item, "list_price": 50, "price_target": 30, "price_limit": 45, "days_limit": 0} for item in ITEMS]
    pandas.DataFrame(rows).to_csv("own.csv", index=False)
    valid = load_split(PARTS, DataSettings(train="own.csv"), "valid").scenarios
    assert len(valid) == 6 and {each.facts["part"] for each in valid} < set(ITEMS)


def test_a_test_file_alone_is_only_tested_on():
    """Training is then on the built-in scenarios, and validation on others of their kind."""
    test = sheet("test.csv", ITEMS)
    assert items("test", test=test) == sorted(ITEMS)
    assert all(items(split, test=test) == items(split) for split in ("train", "valid"))


@pytest.mark.parametrize(("name", "settings"), [("train", ["agents=dmna"]), ("ppo", TINY)])
def test_the_users_listings_choose_the_checkpoint(name, settings):
    data = [f"data.train={sheet('own.csv', ITEMS)}", f"data.test={sheet('test.csv', ['sofa'])}"]
    scenarios = stage(name, *settings, *data).validation.cases.scenarios
    assert len(scenarios) == 12 and {each.facts["item"] for each in scenarios} < set(ITEMS)


def test_a_new_folder_keeps_to_the_users_listings_when_it_goes_on(short_tuning):
    asked = ["out=run", "agents=script", f"data.train={sheet('own.csv', ITEMS)}", "eval.split=valid"]
    for size in (2, 12):
        negotiation.evaluate(load_settings(None, [*asked, f"eval.episodes={size}"]))
    played = {json.loads(facts)["item"] for facts in pandas.read_parquet("run/episodes").facts}
    assert sorted(played) == items("valid", train="own.csv") and played < set(ITEMS)


@pytest.mark.ray
def test_the_users_listings_rank_a_sweep(tmp_path, local_ray):
    space = ["agents=fixed-30", "sweep.grid.eval.max_turns=[4]", f"data.train={sheet(tmp_path / 'own.csv', ITEMS)}"]
    (trial,) = negotiation.sweep(load_settings(None, [f"out={tmp_path}/sweep", *space]))["trials"]
    played = {json.loads(facts)["item"] for facts in pandas.read_parquet(f"sweep/{trial['folder']}/episodes").facts}
    assert len(played) == 6 and played < set(ITEMS)


def test_under_four_listings_are_all_trained_on_and_the_last_checkpoint_is_kept(tmp_path, capsys):
    negotiation.train(load_settings(None, ["out=run", *TINY, f"data.train={sheet('own.csv', ITEMS[:3])}"]))
    assert not json.loads((tmp_path / "run/run.json").read_text())["stages"]["ppo"]["summary"].get("validation")
    assert "no validation cases, so planner/ holds the last checkpoint" in capsys.readouterr().err
    assert items("train", train="own.csv") == ITEMS[:3]
    assert len(items("valid", train=sheet("four.csv", ITEMS[:4]))) == 1


def test_a_sweep_on_under_four_listings_is_refused(without_ray):
    space = ["agents=fixed-30", "sweep.grid.eval.max_turns=[4]", f"data.train={sheet('own.csv', ITEMS[:3])}"]
    with pytest.raises(UserError, match=r"own\.csv has too few listings to hold any out.* Set data\.valid"):
        negotiation.sweep(load_settings(None, ["out=sweep", *space]))


def test_a_sweep_for_a_test_file_alone_is_refused(without_ray):
    space = ["agents=fixed-30", "sweep.grid.eval.max_turns=[4]", f"data.test={sheet('test.csv', ITEMS)}"]
    with pytest.raises(UserError, match=r"Invented scenarios would choose the settings for test\.csv"):
        negotiation.sweep(load_settings(None, ["out=sweep", *space]))


def test_built_in_scenarios_validate_only_pairs_that_were_mined_on_them(tmp_path):
    (tmp_path / "pairs.csv").write_text("prompt,chosen,rejected\nWell?,A,B\n")
    for name, train in (("built-in", None), ("own", "own.csv")):
        (tmp_path / name).mkdir()
        manifest = {"format_version": 2, "settings": {"data": {"train": train}}, "stages": {}}
        (tmp_path / name / "run.json").write_text(json.dumps(manifest))
    assert items("valid", pairs="built-in") == items("valid")
    for pairs in ("pairs.csv", "own"):
        with pytest.raises(NoScenarios, match=r"data\.pairs holds no scenarios to validate on\. Set data\.valid"):
            items("valid", pairs=pairs)
    assert set(items("valid", pairs="own", train=sheet("own.csv", ITEMS))) < set(ITEMS)
