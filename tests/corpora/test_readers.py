"""The published layouts and their copies, on invented content and under a file name that says nothing."""

import json
import subprocess
import sys

import pytest

from negotiation.core.dialogue import Message
from negotiation.core.errors import UserError
from negotiation.tasks.corpora import TrueOutcome, describe, read_corpus
from tests.corpora.saving import as_csv, as_parquet, as_workbook, lines

CASE = {
    "item_name": "bike",
    "buyer_item_description": "Red bike",
    "buyer_price": 70,
    "seller_item_description": "Red bike, new bell",
    "seller_price": 100,
    "dialog": [
        {"speaker": "sys", "text": " Hello ", "strategy": "greet"},
        {"speaker": "sys", "text": "$70?", "strategy": "propose"},
        {"speaker": "usr", "text": "No.", "strategy": "disagree"},
    ],
}
LABELLED = [
    ["", "B2", "B4", "Turn", "Unit", "er_label_1", "ee_label_1"],
    [0, "a", 0, 0, "Hello, there.", "greeting", ""],
    [1, "a", 0, 0, "Will you give?", "proposition-of-donation", ""],
    [2, "a", 1, 0, "No.", "", "disagree-donation"],
    [3, "a", 1, 1, "Well, a dollar.", "", "provide-donation-amount"],
    [4, "b", 1, 0, "Yes.", "", "agree-donation"],
    [5, "b", 1, 1, "None", "", "disagree-donation"],
]
UNLABELLED = "Unit,Turn,B4,B2\nHi,0,0,a\nNA,0,1,a\nHi,0,0,b\nHi,0,0,c\n"
PARTICIPANTS = "B2,B3,B4,B6\na,u1,0,0\na,u2,1,0.5\nb,u3,0,2\nb,u4,1,0\n"


def cocoa(reward, price, target=70):
    item = {"Title": "Red bike", "Description": ["Fast.", "Clean."], "Price": 100}
    return {
        "uuid": "C_1",
        "scenario": {
            "post_id": "17",
            "kbs": [
                {"personal": {"Role": "seller", "Target": 100}, "item": item},
                {"personal": {"Role": "buyer", "Target": target}, "item": item | {"Description": ["Fast."]}},
            ],
        },
        "outcome": {"reward": reward, "offer": {"price": price}},
        "events": [
            {"action": "message", "agent": 1, "data": "80?"},
            {"action": "message", "agent": 0, "data": " "},
            {"action": "offer", "agent": 1, "data": {"price": price}},
        ],
    }


def test_ppdpp_keeps_messages_as_stored(read):
    corpus = read(lines(CASE, CASE | {"buyer_price": 100, "dialog": []}))
    assert corpus.task == "bargain"
    assert corpus.records[0].messages == (
        Message("buyer", "Hello", "greet"),
        Message("buyer", "$70?", "propose"),
        Message("seller", "No.", "disagree"),
    )
    assert corpus.records[0].scenario.facts == {
        "item": "bike",
        "description": "Red bike",
        "seller_description": "Red bike, new bell",
        "list_price": 100.0,
        "buyer_target": 70.0,
    }
    assert describe(corpus) == {
        "layout": "craigslist-bargain-ppdpp",
        "dialogues": 2,
        "messages": 3,
        "scenarios": 2,
        "listings": 1,
        "labels": {"greet": 1, "propose": 1, "disagree": 1},
        "skipped": 0,
        "skipped_reasons": {},
    }


def test_ids_are_unique_and_survive_reordering(read):
    other = CASE | {"buyer_price": 60}
    forward = [record.id for record in read(lines(CASE, CASE, other)).records]
    backward = [record.id for record in read(lines(other, CASE, CASE)).records]
    assert len(set(forward)) == 3
    assert backward == [forward[2], *forward[:2]]


@pytest.mark.parametrize(
    "content",
    [json.dumps([CASE], indent=2), json.dumps(CASE, indent=2), "\ufeff\r\n" + json.dumps(CASE) + "\r\n\r\n"],
)
def test_json_may_be_an_array_indented_or_saved_on_windows(read, content):
    assert read(content) == read(lines(CASE))


def test_a_label_without_text_is_kept(read):
    (record,) = read(lines({"dialog": [{"speaker": "sys", "text": None, "strategy": "agree"}]})).records
    assert (record.scenario, record.messages) == (None, (Message("buyer", "", "agree"),))


def test_cocoa_takes_roles_from_the_scenario_and_a_price_only_from_a_deal(read):
    corpus = read(json.dumps([cocoa(1, 80), cocoa(0, 80, target=None)]))
    deal, refusal = corpus.records
    assert deal.messages == (Message("buyer", "80?"),)
    assert (deal.scenario.listing, deal.scenario.facts["description"]) == ("17", "Fast.")
    assert [(record.outcome.success, record.outcome.price) for record in corpus.records] == [(True, 80), (False, None)]
    assert refusal.scenario is None
    assert corpus.skipped == {"empty message": 2, "scenario without a positive list price and target": 1}


def test_both_esconv_layouts_give_the_same_records(read):
    about = {"situation": "My kite is stuck. ", "emotion_type": "sadness", "problem_type": "kites"}
    split = [{"speaker": "usr", "text": "Hi"}, {"speaker": "sys", "text": "Where?", "strategy": "Question"}]
    original = [
        {"speaker": "seeker", "content": "Hi\n", "annotation": {}},
        {"speaker": "supporter", "content": "Where?", "annotation": {"strategy": "Questions"}},
    ]
    (record,) = read(lines(about | {"dialog": split})).records
    assert read(json.dumps([about | {"dialog": original}])).records == (record,)
    assert record.messages == (Message("seeker", "Hi"), Message("supporter", "Where?", "question"))
    assert record.scenario.facts == {"situation": "My kite is stuck.", "emotion": "sadness", "problem": "kites"}


def test_the_last_labelled_decision_is_the_outcome(read):
    first, second = read(as_csv(LABELLED)).records
    assert first.messages[1] == Message("persuader", "Will you give?", "proposition-of-donation")
    assert (first.outcome.success, second.outcome.success) == (True, False)
    assert second.messages[-1].text == "None"


@pytest.mark.parametrize(
    "content",
    [
        as_workbook(LABELLED),
        as_csv(LABELLED, ";"),
        as_csv([["Exported chats"], [], *LABELLED, [""] * 7], "\t"),
        as_csv([LABELLED[0], *LABELLED[4:0:-1], *LABELLED[5:]]),
        as_workbook([[cell if cell != "" else None for cell in reversed(row)] for row in LABELLED]),
        as_csv(LABELLED).replace("_label_", " Label "),
    ],
    ids=["workbook", "semicolons", "title", "reordered", "index-last", "spaced-header"],
)
def test_a_table_may_be_saved_in_other_ways(read, content):
    assert read(content) == read(as_csv(LABELLED))


def test_exchanges_become_sentences(read):
    exchanges = {
        "dialog": [{"er": ["Give?"], "ee": ["Hm.", "Yes."]}, {"er": ["Thanks."], "ee": []}],
        "label": [{"er": ["other"], "ee": ["other", "agree-donation"]}, {"er": ["thank"], "ee": []}],
    }
    (record,) = read(json.dumps({"a": exchanges})).records
    assert [message.speaker for message in record.messages] == ["persuader", "persuadee", "persuadee", "persuader"]
    assert record.outcome.success


def test_unlabelled_dialogues_take_real_donations_from_a_table_beside_them(read, tmp_path):
    assert [record.outcome for record in read(UNLABELLED, beside=tmp_path).records] == [None] * 3
    (tmp_path / "people").write_text(PARTICIPANTS)
    (tmp_path / "unrelated.zip").write_bytes(b"PK\x03\x04 broken")
    assert [record.outcome for record in read(UNLABELLED, beside=tmp_path).records] == [
        TrueOutcome(True, None, "the donation really made"),
        TrueOutcome(False, None, "the donation really made"),
        None,
    ]
    assert describe(read(PARTICIPANTS))["dialogues"] == 0


def test_a_copy_of_ppdpp_may_spell_roles_labels_and_prices_otherwise(read):
    dialog = [
        {"speaker": "Buyer", "text": "Hello", "strategy": "Greet", "time": 3},
        {"role": "assistant", "content": "$70?", "strategy": "PROPOSE"},
        {"speaker": "usr", "text": "", "strategy": "None"},
        {"speaker": "tool", "text": "typing"},
        {"speaker": "shop", "text": "No.", "strategy": "refuse"},
    ]
    copy = CASE | {"dialog": dialog, "seller_price": "$100", "source": {"fork": True}}
    corpus = read(lines(copy), roles={"shop": "seller"}, labels={"refuse": "disagree"})
    assert corpus.records == read(lines(CASE)).records
    assert corpus.skipped == {"empty message": 1, "message of 'tool'": 1}
    unmapped = read(lines(copy), roles={"shop": "seller"})
    assert (unmapped.records[0].messages[-1].strategy, unmapped.skipped["label 'refuse'"]) == (None, 1)


def test_cocoas_filler_events_are_counted_and_only_the_eleven_acts_are_labels(read):
    def saying(*intents):
        said = [{"action": "message", "agent": 1, "data": "80?", "metadata": {"intent": each}} for each in intents]
        fillers = [{"action": "join", "agent": 0}, {"action": "message", "agent": None, "data": "Connected"}]
        return read(lines(cocoa(1, 80) | {"events": fillers + said}))

    labelled, ruled = saying("Counter_NoPrice", "agree-noprice", "pad"), saying("init-price", "agree")
    assert [message.strategy for message in labelled.records[0].messages] == ["counter-noprice", "agree", None]
    assert labelled.skipped == {"event 'join'": 1, "message without a speaker": 1, "label 'pad'": 1}
    assert [message.strategy for message in ruled.records[0].messages] == [None, None]


def test_hugging_faces_columns_give_what_cocoa_gives(read):
    row = {
        "agent_info": {"Role": ["seller", "buyer"], "Target": [100.0, 70.0], "Bottomline": ["None", "None"]},
        "items": {"Title": ["Red bike"] * 2, "Description": ["Fast. Clean.", "Fast."], "Price": [100.0, 100.0]},
        "agent_turn": [1, 1, 0],
        "utterance": ["80?", "", ""],
        "dialogue_acts": {"intent": ["init-price", "offer", "accept"], "price": [80.0, 80.0, -1.0]},
    }
    corpus = read(as_parquet([row, row | {"dialogue_acts": {"intent": [""] * 3, "price": [-1.0] * 3}}]))
    (known, unknown), (published,) = corpus.records, read(lines(cocoa(1, 80))).records
    assert (known.scenario.facts, known.outcome) == (published.scenario.facts, published.outcome)
    assert known.messages == unknown.messages == published.messages
    assert (unknown.outcome, corpus.skipped) == (None, {"empty message": 2})


def test_copies_of_esconv_give_the_same_records(read):
    def copy(seeker, supporter, label):
        dialog = [{"speaker": seeker, "text": "Hi"}, {"speaker": supporter, "text": "Me too.", "strategy": label}]
        return {"situation": "My kite is stuck.", "dialog": dialog}

    clean = copy("usr", "sys", "Self-disclosure")
    expected = read(lines(clean)).records
    assert read(lines(copy("speaker", "listener", "[Self Disclosure]"))).records == expected
    assert read(as_parquet([{"text": json.dumps(clean)}])).records == expected


def test_copies_of_persuasion_for_good_give_the_same_records(read):
    header, *rows = LABELLED
    copy = [dict(zip(header[1:], row[1:], strict=True)) | {"Our Label": "x"} for row in rows]
    for row in copy:
        row |= {"B4": ["Persuader", "EE"][row["B4"]], "ee_label_1": row["ee_label_1"].replace("-", " ").title()}
    assert read(as_parquet(copy)) == read(lines(*copy)) == read(as_csv(LABELLED))


def test_casino_has_points_reasons_first_labels_and_no_button_presses(read):
    def camper(*issues):
        ranked = dict(zip(("High", "Medium", "Low"), issues, strict=True))
        return {"value2issue": ranked, "value2reason": {rank: f"{rank} need. " for rank in ranked}}

    def dialogue(number, ending):
        texts = ["Hello", "I am cold.", "Submit-Deal", "Reject-Deal", "Fine", ending]
        return {
            "dialogue_id": number,
            "chat_logs": [{"id": f"mturk_agent_{1 + place % 2}", "text": text} for place, text in enumerate(texts)],
            "participant_info": {
                "mturk_agent_2": camper("Firewood", "Food", "Water"),
                "mturk_agent_1": camper("Water", "Firewood", "Food"),
            },
            "annotations": [["I am cold.", "Self-Need,small-talk"], ["Never said", "no-need"]],
        }

    corpus = read(json.dumps([dialogue(0, "Accept-Deal"), dialogue(1, "Walk-Away")]))
    deal, walk = corpus.records
    assert (corpus.task, corpus.skipped) == ("campsite", {"annotation that matches no message": 2})
    assert deal.messages == (
        Message("camper", "Hello"),
        Message("neighbour", "I am cold.", "self-need"),
        Message("camper", "Fine"),
    )
    assert deal.scenario.facts == {
        **{"camper_water": 5, "camper_firewood": 4, "camper_food": 3},
        **{"neighbour_firewood": 5, "neighbour_food": 4, "neighbour_water": 3},
        "camper_reasons": "Water: High need.\nFirewood: Medium need.\nFood: Low need.",
        "neighbour_reasons": "Firewood: High need.\nFood: Medium need.\nWater: Low need.",
    }
    assert (deal.id, deal.outcome.success, deal.outcome.price, walk.outcome.success) == ("casino-0", True, None, False)


def test_scenario_facts_pass_through_and_adverts_share_a_listing(read):
    lamp = {"item": "lamp", "description": "Brass.", "list_price": 20, "year": 1970}
    corpus = read(
        lines(lamp, lamp | {"item": " Lamp", "list_price": 25, "year": None}, lamp | {"id": 7, "listing": "mine"})
    )
    first, second, third = (record.scenario for record in corpus.records)
    assert corpus.task is None
    assert first.facts == third.facts == lamp
    assert "year" not in second.facts
    assert first.listing == second.listing
    assert (third.id, third.listing) == ("7", "mine")
    assert (describe(corpus)["dialogues"], describe(corpus)["scenarios"]) == (0, 3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (" \n", "the file is empty"),
        ("[]", "no records"),
        ("# Stock\n" + lines({"item": "a", "b": "c"}, {"item": "d", "b": "e"}), "line 1: invalid JSON"),
        ("Dear diary", "not a known layout"),
        (lines({"chat_logs": []}), "line 1: not a known layout"),
        (b"\x80\x04K\x01.", "a pickle is never opened"),
        (b"PAR1 broken", "not a readable Parquet"),
        (b'{"item": "a"}\n{"item": "caf\xe9"}', "line 2: not UTF-8"),
        (b"PK\x03\x04 broken", "not a readable .xlsx"),
        (lines(CASE) + '{"item_name": "bi', "line 2: invalid JSON"),
        ('[\n{"item": "a"},\n3]', "line 3: expected a JSON object"),
        (lines(CASE, CASE | {"seller_price": "1.200"}), "line 2: seller_price is '1.200'"),
        (lines(CASE, {"dialog": []}), "line 2: item_name is missing"),
        (
            lines(CASE | {"dialog": [{"speaker": "bot", "text": "Hi"}]}),
            "line 1: the speaker 'bot' is not buyer or seller",
        ),
        (json.dumps({"a": {"dialog": [{"er": ["Hi"], "ee": []}], "label": []}}), "one label for each sentence"),
        (UNLABELLED + "Hi,0,2,d\n", "line 6: the speaker '2' is not persuader"),
        (UNLABELLED + "Hi, you,0,0,d\n", "line 6: 5 cells under 4 columns"),
        (UNLABELLED + '"Hi,0,0,d\nHo,0,1,d\n', "line 6: invalid CSV"),
        (lines({"id": "a", "item": "x"}, {"id": "a", "item": "y"}), "line 2: the id 'a' is already used on line 1"),
        (lines({"item": "x"}, {"item": ["y"]}), "line 2: 'item' must be text or a number"),
        ('{"list_price": Infinity}', "line 1: 'list_price' must be text or a number"),
        ('{"item": "a", "item": "b"}', "'item' occurs twice"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_fault_names_the_file_the_line_and_the_cause(read, content, message):
    with pytest.raises(UserError, match=rf"data\.bin.*{message}"):
        read(content)


def test_a_missing_file_is_a_user_error(tmp_path):
    with pytest.raises(UserError, match="absent: No such file"):
        read_corpus(tmp_path / "absent")


def test_importing_the_readers_loads_no_table_library():
    check = "import sys, negotiation.tasks.corpora; print({'pandas', 'openpyxl', 'pyarrow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "set()"
