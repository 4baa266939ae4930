import json

import pytest
from openpyxl import Workbook

from negotiation.core.errors import UserError
from negotiation.tasks.corpora import read_corpus
from negotiation.tasks.corpora.pairs import read_pairs

ASK, GOOD, BAD = "The kettle is $18.", "I can do $12.", "Sold, $18."


def chat(*turns):
    return [{"role": role, "content": text} for role, text in zip(turns[::2], turns[1::2], strict=True)]


PAIR = {"prompt": chat("user", ASK), "chosen": chat("assistant", GOOD), "rejected": chat("assistant", BAD)}
PLAIN = {"prompt": ASK, "chosen": GOOD, "rejected": BAD}
WHOLE = {"chosen": chat("user", ASK, "assistant", GOOD), "rejected": chat("user", ASK, "assistant", BAD)}
TRANSCRIPT = f"\n\nHuman: {ASK}\n\nAssistant:"
LAYOUTS = {
    "text": PLAIN,
    "messages": PAIR,
    "implicit prompt": WHOLE,
    "prompt beside whole conversations": {"prompt": ASK, **WHOLE, "messages": WHOLE["chosen"], "score_chosen": 8},
    "transcripts": {"chosen": f"{TRANSCRIPT} {GOOD}", "rejected": f"{TRANSCRIPT} {BAD}"},
    "transcript as the prompt": {"prompt": TRANSCRIPT, "chosen": f" {GOOD}", "rejected": f" {BAD}"},
    "sharegpt": {
        "conversations": [{"from": "human", "value": ASK}],
        "chosen": {"from": "gpt", "value": GOOD},
        "rejected": {"from": "gpt", "value": BAD},
        "tools": "",
    },
    "alpaca": {"instruction": ASK, "input": "", "chosen": GOOD, "rejected": BAD, "history": []},
    "text beside other columns": PLAIN | {"input": "row 7", "history": "edited twice"},
    "question": {"system": "", "Question": ASK, "Chosen": GOOD, "Rejected": BAD},
    "openai": {
        "input": {"messages": chat("user", [{"type": "text", "text": ASK}]), "tools": [], "parallel_tool_calls": True},
        "preferred_output": PAIR["chosen"],
        "non_preferred_output": PAIR["rejected"],
    },
}


def read(tmp_path, row):
    (tmp_path / "pairs.jsonl").write_text(json.dumps(row))
    (pair,) = read_pairs(str(tmp_path / "pairs.jsonl"))
    return pair


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_pair(tmp_path, layout):
    assert read(tmp_path, LAYOUTS[layout]) == PAIR


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_system_column_opens_the_prompt(tmp_path, layout):
    pair = read(tmp_path, LAYOUTS[layout] | {"system": "You buy."})
    assert pair["prompt"] == chat("system", "You buy.", "user", ASK)


def test_alpacas_input_and_history_are_part_of_the_prompt(tmp_path):
    row = LAYOUTS["alpaca"] | {"input": "It is red.", "history": [["Hello.", "How much?"]]}
    expected = chat("user", "Hello.", "assistant", "How much?", "user", f"{ASK}\nIt is red.")
    assert read(tmp_path, row)["prompt"] == expected


def test_a_reply_that_starts_with_a_speakers_name_stays_as_it_is(tmp_path):
    assert read(tmp_path, PLAIN | {"rejected": "Assistant: no"})["rejected"] == chat("assistant", "Assistant: no")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (PLAIN | {"tools": [{"name": "pay"}]}, "has tools"),
        (PLAIN | {"images": ["kettle.jpg"]}, "has images"),
        ({"chosen": GOOD, "rejected": BAD}, "has no prompt"),
        (WHOLE | {"rejected": chat("user", "Another.", "assistant", BAD)}, "one reply to the prompt"),
        (WHOLE | {"prompt": "Another."}, "one reply to the prompt"),
        (PAIR | {"prompt": chat("system", "You sell.", "user", ASK), "system": "You buy."}, "system differs"),
        (PAIR | {"prompt": chat("user", [{"type": "image_url"}])}, "prompt must be text"),
    ],
)
def test_a_pair_that_cannot_be_kept_whole_is_refused(tmp_path, row, message):
    with pytest.raises(UserError, match=f"line 1: .*{message}"):
        read(tmp_path, row)


def test_pairs_may_be_a_table(tmp_path):
    (tmp_path / "pairs.csv").write_text(f"Prompt;Chosen;Rejected\r\n{ASK};{GOOD};{BAD}\r\n", "utf-8-sig")
    workbook = Workbook()
    for row in (list(PLAIN), list(PLAIN.values())):
        workbook.active.append(row)
    workbook.save(tmp_path / "pairs.xlsx")
    assert read_pairs(str(tmp_path / "pairs.csv")) == read_pairs(str(tmp_path / "pairs.xlsx")) == [PAIR]


@pytest.mark.parametrize(
    ("trained", "others"),
    [
        (["data/train-00000.jsonl"], ["data/test-00000.jsonl", "data/validation.jsonl", "dataset_info.json"]),
        (["train/a.jsonl", "train/b.jsonl"], ["test/a.jsonl", "notes.jsonl"]),
        (["trainset.jsonl"], ["testset.jsonl", "devset.jsonl"]),
        (["pairs.jsonl"], ["holdout.jsonl", "held-out.jsonl"]),
        (["contest.jsonl", "latest.jsonl"], ["test_prefs.jsonl", "dev.jsonl", ".cache/a.jsonl"]),
    ],
)
def test_only_the_training_split_of_a_dataset_folder_is_read(tmp_path, trained, others):
    for name in trained + others:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(json.dumps(PLAIN | {"chosen": name}))
    assert [pair["chosen"][0]["content"] for pair in read_pairs(str(tmp_path))] == trained


def test_a_folder_with_only_a_test_split_is_refused(tmp_path):
    (tmp_path / "test.jsonl").write_text(json.dumps(PLAIN))
    with pytest.raises(UserError, match="only test or validation files"):
        read_pairs(str(tmp_path))


def test_pairs_are_not_taken_for_scenarios(tmp_path):
    (tmp_path / "pairs.jsonl").write_text(json.dumps(PLAIN))
    with pytest.raises(UserError, match=r"Give it as data\.pairs"):
        read_corpus(tmp_path / "pairs.jsonl")


def test_the_rejected_reply_may_be_silence(tmp_path):
    assert read(tmp_path, PLAIN | {"rejected": ""})["rejected"] == chat("assistant", "")
