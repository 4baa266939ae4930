import json
import subprocess
import sys

import pyarrow as pa
import pytest

from negotiation import UserError
from negotiation.runtime.progress import Progress
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.formats import FORMAT_VERSION
from negotiation.tasks.task import RULES_OF_THE_OUTCOME


def made(folder, stage, output, inputs=None, after=(), **fingerprint):
    folder.begin(stage, fingerprint, [output], inputs, after)
    if not folder.has(output):
        folder.write_text(f"{output}/result", str(inputs))


def test_a_changed_setting_is_refused_by_name_once_there_are_results(tmp_path):
    folder = RunFolder(str(tmp_path))
    folder.begin("train", {"beta": 0.5}, ["policy"])
    made(folder, "train", "policy", beta=0.1)
    with pytest.raises(UserError, match=r"policy was made with beta = 0.1, and this run has 0.2"):
        made(RunFolder(str(tmp_path)), "train", "policy", beta=0.2)


def test_when_a_stage_grows_the_results_after_it_are_kept_aside_and_the_others_stay(tmp_path):
    folder = RunFolder(str(tmp_path))
    made(folder, "train", "policy", "few pairs")
    made(folder, "eval/dmna", "episodes/dmna", after=["train"])
    made(folder, "eval/standard", "episodes/standard")
    made(folder, "train", "policy", "more pairs")
    assert {str(path.parent.relative_to(tmp_path)): path.read_text() for path in tmp_path.rglob("result")} == {
        "policy": "more pairs",
        "episodes/standard": "None",
        "superseded/1/policy": "few pairs",
        "superseded/1/episodes/dmna": "None",
    }


def test_a_control_played_before_the_warm_up_does_not_outlive_it(tmp_path):
    folder = RunFolder(str(tmp_path))
    made(folder, "eval/control", "episodes/control", after=["warmup"])
    folder.outdate_after("warmup")
    assert (folder.stages, folder.has("superseded/1/episodes/control")) == ({}, True)


def test_a_users_own_files_are_never_taken_for_results(tmp_path):
    (tmp_path / "policy").mkdir()
    (tmp_path / "policy/mine.txt").touch()
    with pytest.raises(UserError, match="policy was not made by this run"):
        made(RunFolder(str(tmp_path)), "train", "policy")


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"format_version": FORMAT_VERSION + 1}))
    with pytest.raises(UserError, match="from a later version"):
        RunFolder(str(tmp_path))


def test_the_lock_keeps_a_second_process_out_and_dies_with_its_own(tmp_path):
    hold = (
        "from negotiation.runtime.store.folder import RunFolder\n"
        "with RunFolder(input()).locked(): print(flush=True); input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", hold], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as other:
        print(tmp_path, file=other.stdin, flush=True)
        other.stdout.readline()
        with pytest.raises(UserError, match="Another process"), RunFolder(str(tmp_path)).locked():
            pass
        other.kill()
    with RunFolder(str(tmp_path)).locked():
        pass


def test_a_damaged_shard_is_named_and_a_half_written_one_is_not_seen(tmp_path):
    shards = RunFolder(str(tmp_path)).shards("searches")
    shards.write("a.parquet", [{"index": 1}], pa.schema([("index", pa.int64())]))
    (tmp_path / "searches" / ".b.parquet.1234").write_text("half")
    assert list(shards.rows()) == [{"index": 1}]
    (tmp_path / "searches" / "c.parquet").write_text("torn")
    with pytest.raises(UserError, match=r"c\.parquet is damaged"):
        list(shards.rows())


def test_progress_is_plain_lines_with_rate_and_time_left_when_output_is_no_terminal(capsys, monkeypatch):
    clock = [0]
    monkeypatch.setattr("negotiation.runtime.progress.time", type("Clock", (), {"monotonic": lambda: clock[0]}))
    with Progress("Mining", 14, "searches", done=10) as progress:
        for clock[0] in (1, 30, 31, 60):
            progress.advance()
    assert capsys.readouterr().err.splitlines() == [
        "Mining: 10/14 searches",
        "Mining: 12/14 searches, 4.0/min, 0:00:30 left",
        "Mining: 14/14 searches, 4.0/min, took 0:01:00",
    ]


def test_a_release_that_changes_a_built_in_task_sets_its_results_aside_and_refuses_nothing(tmp_path):
    folder, old = RunFolder(str(tmp_path)), {"task file: strategies": "ten", "data.test": "labels", "seed": 0}
    folder.begin("eval", old, ["episodes"])
    folder.write_text("episodes/one", "")
    new = {"task file: strategies": "eleven", "data.test": "other labels", "seed": 0, RULES_OF_THE_OUTCOME: 2}
    with pytest.raises(UserError, match="seed = 0"):
        folder.begin("eval", new | {"seed": 1}, ["episodes"])
    folder.begin("eval", new, ["episodes"])
    assert (tmp_path / "superseded/1/episodes/one").exists()
