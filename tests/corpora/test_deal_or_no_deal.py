"""Deal or No Deal's three layouts. The lines here are invented."""

import pytest

from negotiation.config import DataSettings
from negotiation.core.errors import UserError
from negotiation.stages.data import load_split
from negotiation.tasks import load_task
from negotiation.tasks.corpora import read_corpus
from negotiation.tasks.corpora.records import describe

ANN, BOB = "2 0 1 2 4 2", "2 3 1 0 4 1"
ANNS_VIEW = "YOU: books : all yours . <eos> THEM: fine by me <eos> YOU: <selection>"
BOBS_VIEW = "THEM: books : all yours . <eos> YOU: fine by me <eos> THEM: <selection>"
ANNS, BOBS = "item0=0 item1=1 item2=4", "item0=2 item1=0 item2=0"
FACTS = {"books": 2, "hats": 1, "balls": 4, "first_book": 0, "first_hat": 2, "first_ball": 2}
FACTS |= {"second_book": 3, "second_hat": 0, "second_ball": 1}


def tagged(own=BOB, said=BOBS_VIEW, end=f"{BOBS} {ANNS}", other=ANN):
    output = f"<output> {end} </output> <partner_input> {other} </partner_input>"
    return f"<input> {own} </input> <dialogue> {said} </dialogue> {output}"


def whole(own=BOB, said=BOBS_VIEW, chosen=BOBS, end="6 agree", other=ANN):
    return f"{own} {said} {chosen} <eos> reward={end} {other}"


@pytest.fixture
def file_of(tmp_path):
    def write(*lines):
        (path := tmp_path / "lines.txt").write_text("\n".join(lines) + "\n")
        return path

    return write


@pytest.mark.parametrize(
    "lines",
    [
        [tagged()],
        [tagged(), tagged(ANN, ANNS_VIEW, f"{ANNS} {BOBS}", BOB)],
        [whole(ANN, ANNS_VIEW, ANNS, "10 agree", BOB), "", whole()],
    ],
)
def test_a_dialogue_is_read_once_with_its_opener_as_first(file_of, lines):
    (record,) = read_corpus(file_of(*lines)).records
    assert record.scenario.facts == FACTS
    said = [(each.speaker, each.text) for each in record.messages]
    assert (said, record.outcome.success) == ([("first", "books : all yours ."), ("second", "fine by me")], True)


@pytest.mark.parametrize(
    ("line", "success"),
    [
        (tagged(end=" ".join(["<disagree>"] * 6)), False),
        (tagged(end=" ".join(["<no_agreement>"] * 6)), False),
        (tagged(end=" ".join(["<disconnect>"] * 6)), None),
        (whole(end="6 disagree"), False),
        (whole(chosen="no agreement", end="no agreement agree"), False),
        (whole(chosen="disconnect", end="disconnect agree"), None),
    ],
)
def test_only_matching_selections_are_a_deal(file_of, line, success):
    (record,) = read_corpus(file_of(line)).records
    assert (record.outcome and record.outcome.success) is success


def test_scenarios_take_two_lines_and_keep_their_own_counts(file_of):
    path = file_of(ANN, BOB, BOB, ANN)
    assert [describe(read_corpus(path))[each] for each in ("dialogues", "scenarios", "listings")] == [0, 2, 1]
    assert (
        load_split(load_task("haggle", binding=True), DataSettings(test=str(path)), "test").scenarios[0].facts == FACTS
    )


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([tagged(), tagged()[:-30]], "line 2.*not a whole record"),
        ([tagged(end="maybe")], "line 1.*not a whole record"),
        ([ANN, BOB, ANN], "line 3.*not a whole record"),
        ([whole(other="1 0 1 2 4 2")], "line 1.*different counts"),
        ([whole(said="YOU: hello <eos> hi <eos> YOU: <selection>")], "line 1.*YOU: or THEM:"),
    ],
)
def test_a_damaged_line_is_named(file_of, lines, message):
    with pytest.raises(UserError, match=message):
        read_corpus(file_of(*lines))
