"""The readers against counts taken independently on the published files."""

import pytest

from negotiation.core.errors import UserError
from negotiation.tasks.corpora import describe, read_corpus


@pytest.mark.parametrize(
    ("name", "dialogues", "messages", "scenarios", "label", "labelled"),
    [
        ("craigslist_bargain/ppdpp/cb-valid.txt", 188, 1355, 188, "counter", 346),
        ("craigslist_bargain/ppdpp/cb-test.txt", 188, 1389, 188, "agree", 190),
        ("craigslist_bargain/derived/cb-train-recovered.jsonl", 2959, 22202, 0, "counter-noprice", 1196),
        ("craigslist_bargain/cocoa/test.json", 838, 6258, 838, "greet", 0),
        ("persuasion_for_good/300_dialog.xlsx", 300, 10864, 300, "credibility-appeal", 1083),
        ("persuasion_for_good/derived/300_dialog_turn_based.json", 300, 10864, 300, "agree-donation", 203),
        ("persuasion_for_good/full_dialog.csv", 1017, 20932, 1017, "other", 0),
        ("persuasion_for_good/300_info.xlsx", 0, 0, 0, "other", 0),
        ("persuasion_for_good/full_info.csv", 0, 0, 0, "other", 0),
        ("esconv/hf/train.txt", 910, 26648, 910, "providing-suggestions", 1987),
        ("esconv/hf/valid.txt", 195, 5678, 195, "affirmation-and-reassurance", 402),
        ("esconv/hf/test.txt", 195, 6039, 195, "self-disclosure", 264),
        ("esconv/ppdpp/esc-valid.txt", 130, 3724, 130, "reflection-of-feelings", 133),
        ("esconv/ppdpp/esc-test.txt", 130, 4020, 130, "restatement-or-paraphrasing", 88),
        ("esconv/github_layout/small_ESConv.json", 50, 1551, 50, "question", 175),
        ("resper/Final_annotations.csv", 288, 10392, 288, "delay-tactic", 0),
    ],
)
def test_counts(shared_data, name, dialogues, messages, scenarios, label, labelled):
    corpus = read_corpus(shared_data / name)
    found = describe(corpus)
    assert (found["dialogues"], found["messages"], found["scenarios"]) == (dialogues, messages, scenarios)
    assert (found["labels"].get(label, 0), found["skipped"]) == (labelled, 0)
    assert len({record.id for record in corpus.records}) == dialogues


def test_an_advert_has_one_listing_in_both_ppdpp_files(shared_data):
    valid, test = (
        {record.scenario.listing for record in read_corpus(shared_data / "craigslist_bargain/ppdpp" / name).records}
        for name in ("cb-valid.txt", "cb-test.txt")
    )
    assert (len(valid), len(test), len(valid & test)) == (83, 66, 15)


def test_cocoa_adverts_and_deals(shared_data):
    records = read_corpus(shared_data / "craigslist_bargain/cocoa/test.json").records
    deals = [record for record in records if record.outcome.success]
    assert len({record.scenario.listing for record in records}) == 161
    assert len({(record.scenario.listing, record.scenario.facts["buyer_target"]) for record in records}) == 504
    assert len(deals) == 638
    assert sum(deal.outcome.price < deal.scenario.facts["buyer_target"] for deal in deals) == 120


def test_real_donations(shared_data):
    records = read_corpus(shared_data / "persuasion_for_good/full_dialog.csv").records
    assert sum(record.outcome.success for record in records) == 545


@pytest.mark.parametrize(
    ("split", "dialogues", "messages", "labelled", "deals"),
    [("train", 900, 10412, 4047, 876), ("valid", 30, 338, 76, 30), ("test", 100, 1169, 492, 99)],
)
def test_casino(shared_data, split, dialogues, messages, labelled, deals):
    corpus = read_corpus(shared_data / f"casino/casino_{split}.json")
    found = describe(corpus)
    assert (found["dialogues"], found["messages"], found["skipped"]) == (dialogues, messages, 0)
    assert sum(found["labels"].values()) == labelled
    assert sum(record.outcome.success for record in corpus.records) == deals


def test_a_table_of_messages_whose_speaker_column_is_unknown_is_refused(shared_data):
    with pytest.raises(UserError, match=r"name the speaker in data\.columns"):
        read_corpus(next(shared_data.glob("resper/Negotiation*.csv")))
