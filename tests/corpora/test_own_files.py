"""A user's own scenarios and dialogues, however they were saved."""

import io
import json

import pytest
from openpyxl import Workbook

from negotiation.core.dialogue import Message
from negotiation.core.errors import UserError
from negotiation.tasks.corpora import TrueOutcome, Vocabulary, describe
from tests.corpora.saving import FORMATS, as_csv, as_rows, as_workbook, lines

# Its facts have names that would otherwise stand for a speaker and a label.
SALARY = Vocabulary(
    facts={"role": "text", "label": "text", "offer": "amount", "hope": "amount"},
    roles=("candidate", "recruiter"),
    strategies=("ask-more", "accept"),
)
JOBS = [
    {"role": "Chef, nights", "label": "007", "offer": 1200.5, "hope": 1500},
    {"role": "Café host", "label": None, "offer": 950, "hope": 1200},
]
SAID = [("candidate", "Is 1,500 possible?", "ask-more"), ("recruiter", "No.", None)]
ROWS = [
    {"dialogue_id": number, "speaker": speaker, "text": text, "strategy": strategy, **job}
    for number, job in enumerate(JOBS)
    for speaker, text, strategy in SAID
]


@pytest.mark.parametrize("form", FORMATS)
def test_scenarios_are_the_same_in_every_format(read, form):
    corpus = read(FORMATS[form](JOBS), SALARY)
    assert corpus == read(lines(*JOBS), SALARY)
    assert corpus.records[0].scenario.facts == JOBS[0]


def test_the_id_and_listing_of_a_scenario_stay_what_runs_have_stored(read):
    (record,) = read(lines({"item": " Lamp", "list_price": 20.0, "Year": "1970"})).records
    assert (record.id, record.scenario.listing) == ("af80e4f9df396124", "b50b6a14398c2dad")


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffROLE;Label;Offer;Hope\r\nChef, nights;007;1.200,50 €;1.500\r\nCafé host;;950,-;1 200\r\n",
        'role,label,offer,hope\n"Chef, nights",007,"$1,200.50","1,500"\nCafé host,,$950,"$1,200"',
        "[Draft] Jobs, spring;;\nRole;any\n\n" + as_csv([*as_rows(JOBS), [], [""] * 4], ";"),
        as_csv([[index, *row] for index, row in zip(("Unnamed: 0", 0, 1), as_rows(JOBS), strict=True)]),
        as_workbook([["Jobs"], [], *as_rows([JOBS[0] | {"offer": "EUR 1,200.50"}, JOBS[1]])]),
        lines(*({key.upper(): job[key] for key in SALARY.facts} for job in JOBS)),
        as_csv(as_rows(JOBS)).replace("é host", "e\u0301\u00a0host"),
        lines(JOBS[0], JOBS[1] | {"label": float("nan")}),
        json.dumps({"scenarios": [JOBS[0] | {"hope": "$1,500"}, JOBS[1]]}),
    ],
    ids=["european", "dollars", "title", "index", "workbook", "capitals", "pasted", "nan", "wrapped"],
)
def test_an_untidy_file_gives_the_clean_files_result(read, content):
    assert read(content, SALARY) == read(lines(*JOBS), SALARY)


def test_a_column_of_notes_changes_no_id_or_listing(read):
    noted, clean = (read(as_csv(as_rows([JOBS[0] | notes])), SALARY).records[0] for notes in ({"seen": "May"}, {}))
    assert (noted.id, noted.scenario.listing) == (clean.id, clean.scenario.listing)


def test_without_a_task_the_shape_of_a_table_shows_its_header(read):
    corpus = read("Jobs, spring\n\nrole;offer;hope\nChef, nights, weekends, holidays;1200,5;1500\nHost;950;1200\n")
    assert corpus.records[1].scenario.facts == {"role": "Host", "offer": 950, "hope": 1200}


def test_a_workbooks_number_is_never_ambiguous(read):
    (record,) = read(as_workbook([["role", "offer"], [911, 1.234]]), SALARY).records
    assert record.scenario.facts == {"role": "911", "offer": 1.234}


def test_extra_values_that_cannot_be_facts_are_counted(read):
    corpus = read(lines(JOBS[0] | {"tags": ["a"]}), SALARY)
    assert (corpus.records, describe(corpus)["skipped"]) == (read(lines(JOBS[0]), SALARY).records, 1)


@pytest.mark.parametrize("form", FORMATS)
def test_a_row_a_message_is_the_same_in_every_format(read, form):
    corpus = read(FORMATS[form](ROWS), SALARY)
    assert corpus == read(lines(*ROWS), SALARY)
    assert [record.id for record in corpus.records] == ["0", "1"]
    assert corpus.records[0].messages == tuple(Message(*each) for each in SAID)
    assert corpus.records[0].scenario.facts == JOBS[0]
    assert (describe(corpus)["dialogues"], describe(corpus)["messages"]) == (2, 4)


@pytest.mark.parametrize(
    "rows",
    [
        [{"Turn": place % 2, "id": place, "sent": f"noon {place}", **ROWS[place]} for place in (1, 3, 0, 2)],
        [row | dict.fromkeys(("dialogue_id", *JOBS[0])) if place % 2 else row for place, row in enumerate(ROWS)],
        [row | {"speaker": row["speaker"].upper(), "strategy": row["strategy"] and "Ask more"} for row in ROWS],
    ],
    ids=["shuffled", "stated-once", "capitals"],
)
def test_messages_may_be_laid_out_in_other_ways(read, rows):
    assert read(FORMATS["csv"](rows), SALARY) == read(lines(*ROWS), SALARY)


@pytest.mark.parametrize("form", ["json", "jsonl", "parquet"])
def test_lists_of_messages_give_what_the_table_gives(read, form):
    said = [dict(zip(("speaker", "text", "strategy"), each, strict=True)) for each in SAID]
    chats = [{"id": number, "scenario": job, "messages": said} for number, job in enumerate(JOBS)]
    assert read(FORMATS[form](chats), SALARY) == read(lines(*ROWS), SALARY)


def test_openai_messages_lose_what_nobody_said_and_count_it(read):
    messages = [
        {"role": "system", "content": "Negotiate."},
        {"role": "user", "content": [{"type": "text", "text": "Look."}, {"type": "image_url", "image_url": {}}]},
        {"role": "assistant", "tool_calls": [{"id": "1"}]},
        {"role": "tool", "content": "1500"},
        {"role": "assistant", "content": "More, please."},
    ]
    corpus = read(lines(JOBS[0] | {"messages": messages}), SALARY)
    assert corpus.records[0].messages == (Message("recruiter", "Look."), Message("candidate", "More, please."))
    assert describe(corpus)["skipped"] == len(corpus.skipped) == 4


def test_null_leaves_out_a_column_a_speaker_or_a_label(read):
    mapping = {"columns": {"label": None}, "roles": {"Recruiter": None}, "labels": {"ask more": None}}
    corpus = read(lines(*ROWS), SALARY, **mapping)
    assert corpus.records[0].messages == (Message("candidate", "Is 1,500 possible?"),)
    assert "label" not in corpus.records[0].scenario.facts
    assert corpus.skipped == {"message of 'recruiter'": 2, "label 'ask-more'": 2}


def test_a_dialogue_may_state_its_outcome(read):
    table = "id;speaker;text;success;deal price\na;user;Hi;;\na;user;Yes;Yes;1.200,50\nb;user;No;FALSE;5\nc;user;Hm;;\n"
    source = "the outcome stated in the file"
    outcomes = [record.outcome for record in read(table, SALARY).records]
    assert outcomes == [TrueOutcome(True, 1200.5, source), TrueOutcome(False, None, source), None]


def two_sheets():
    workbook, content = Workbook(), io.BytesIO()
    for sheet in (workbook.active, workbook.create_sheet("test")):
        for row in as_rows(JOBS):
            sheet.append(row)
    workbook.save(content)
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("role;offer\nchef;35\nhost;1.200\n", "line 3: offer is '1.200': that may be 1200 or 1.2"),
        ("role;offer\nchef;9,50\nhost;9.50\ncook;1,200\n", "line 4: offer is '1,200': that may be"),
        ("role;offer\nchef;9,50\nhost;1,459 €\n", "line 3: offer is '1,459 €': that may be"),
        ("role,offer\nchef,10-12\n", "line 2: offer is '10-12': not an amount"),
        ("role,offer,hope\nhost,950,\nchef,$1,200,\n", "line 3: 4 cells under 3 columns"),
        ("role,offer\nchef,950\nTotal,950\n", "line 3: the last row looks like a total"),
        (lines({"offer": 1, "Offer": 2}), "line 1: 'offer' and 'Offer' both stand for offer"),
        (lines({"offer": 10**400}), "line 1: 'offer' must be text or a number"),
        (two_sheets(), "the sheets 'Sheet' and 'test' both"),
        ("id,speaker,text\na,boss,Hi\n", r"line 2: the speaker 'boss' is not candidate or recruiter; set data.roles"),
        ("id,speaker,text\na,,Hi\n", "line 2: the message has no speaker"),
        ("id,speaker,text,strategy\na,candidate,Hi,beg\n", r"line 2: the label 'beg' .* data\.labels\.beg="),
        ("speaker,text\nuser,Hi\n", "line 2: the message has no dialogue_id"),
        ("id,speaker,text\n1,user,A\n2,user,B\n3,user,C\n", "no two messages share an id"),
        ("id,speaker,text,offer\na,user,A,5\na,user,B,6\n", "line 3: offer differs"),
        ("id,speaker,text,turn\na,user,A,1\na,user,B,\n", "line 3: turn is ''"),
        ("id,speaker,text,success\na,user,A,maybe\n", "line 2: success is 'maybe'"),
        ("dialogue_id,who,text,offer\na,x,A,5\na,y,B,5\n", r"data\.columns\.NAME=speaker"),
        (lines({"messages": [{"role": "user", "said": "Hi"}]}), r"line 1: .* data\.columns\.NAME=text"),
        (lines({"messages": []}, {"messages": ["Hi"]}), "line 2: each of 'messages' must be an object"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "workbook",
)
def test_what_is_ambiguous_or_wrong_is_named_with_its_line(read, content, message):
    with pytest.raises(UserError, match=rf"data\.bin.*{message}"):
        read(content, SALARY)
