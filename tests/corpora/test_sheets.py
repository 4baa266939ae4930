import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from negotiation.core.errors import UserError
from negotiation.tasks.corpora.sheets import Filled, read_choices, read_ratings, sheet_text

ASPECTS = ["non_repetition", "empathy"]
EPISODES = {"k1a": ("dmna", 0), "k2b": ("standard", 1)}
CLEAN = 'code,dialogue,non_repetition,empathy\nk1a,"Buyer: Hi\nSeller: No; 5,5",4.5,2\nk2b,Hi,,3\n'
RATINGS = [
    Filled(("dmna", 0), {"non_repetition": 4.5, "empathy": 2}),
    Filled(("standard", 1), {"non_repetition": None, "empathy": 3}),
]


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "sheet.csv").write_bytes(text.encode(encoding))
        return str(tmp_path / "sheet.csv")

    return save


def cells_of(text, delimiter=","):
    return list(csv.reader(io.StringIO(text.removeprefix("\ufeff"), newline=""), delimiter=delimiter))


@pytest.mark.parametrize("start", ["=", "+", "-", "@", "\t", "\r", " ="])
def test_a_cell_that_starts_like_a_formula_stays_text(start):
    text = sheet_text([f"{start}aspect"], [[f"{start}SUM(A1:A2)"]])
    assert text.encode().startswith(b"\xef\xbb\xbf")
    assert cells_of(text) == [[f"'{start}aspect"], [f"'{start}SUM(A1:A2)"]]


@given(st.lists(st.text('=+-@;,"\t\r\n a'), min_size=2, max_size=3), st.sampled_from(",;"))
def test_no_formula_appears_whichever_separator_the_spreadsheet_expects(row, delimiter):
    cells = [cell for line in cells_of(sheet_text(["code"], [["k1", *row]]), delimiter) for cell in line]
    assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]


def test_ordinary_text_is_written_unchanged():
    row = ['Buyer: "Café" – 2+2=4, a@b\nSeller: well-made; ok', ""]
    assert cells_of(sheet_text(["dialogue", "empathy"], [row]))[1] == row


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "code;non_repetition;empathy\nk1a;4,5;2,0\nk2b;;3\n",
        "code\tnon_repetition\tempathy\nk1a\t4.5E+00\t２\nk2b\tN/A\t3\n",
        'Round one\n\nRater,EMPATHY,Non-Repetition, Code \nAnn,2,"4,5",K1A\n,,,\nAnn,\'3,-,k2b\nthanks,,,\n',
        "Agent,Episode,non repetition,empathy\nDMNA,0,4.5,2\nstandard,1.0,,3\n",
        "code,agent,index,non_repetition,empathy\nmine,dmna,0,4.5,2\nmine,standard,1,,3\n",
    ],
)
def test_ratings_read_alike_however_they_were_saved(saved, text):
    assert read_ratings(saved(text), ASPECTS, EPISODES) == RATINGS


def test_a_workbook_reads_like_the_clean_file(tmp_path):
    workbook = Workbook()
    for row in (["code", *ASPECTS], ["k1a", 4.5, 2], ["k2b", None, 3]):
        workbook.active.append(row)
    workbook.save(tmp_path / "sheet.xlsx")
    assert read_ratings(str(tmp_path / "sheet.xlsx"), ASPECTS, EPISODES) == RATINGS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace(",,3", ",0,3"), r"line 4: non_repetition is '0'; give a number from 1 to 5"),
        (CLEAN.replace(",,3", ",,4/5"), r"line 4: empathy is '4/5'"),
        (CLEAN.replace(",,3", ",4,5,3"), r"line 4: 5 cells under 4 columns"),
        (CLEAN.replace("k2b", "k9z"), r"line 4: the code 'k9z' is not an episode of this run"),
        (CLEAN.replace("k2b", ""), r"line 4: the row has answers but no code"),
        ("agent,index,empathy\nppo,0,3\n", r"line 2: the agent 'ppo' is not in this run, which has dmna, standard"),
        ("agent,index,empathy\ndmna,1,3\n", r"line 2: dmna has no episode '1'"),
        ("code,warmth\nk1a,3\n", r"no column is named after an aspect: non_repetition, empathy"),
        ("dialogue,empathy\nHi,3\n", r"no header with `code`, or `agent` and `index`"),
        ("code,empathy\nk1a,\n", r"nothing has been filled in"),
        ("", r"no header"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_line(saved, text, message):
    with pytest.raises(UserError, match=rf"sheet\.csv.*{message}"):
        read_ratings(saved(text), ASPECTS, EPISODES)


def test_a_file_that_is_missing_or_not_utf_8_is_named(saved, tmp_path):
    with pytest.raises(UserError, match=r"gone\.csv: No such file"):
        read_ratings(str(tmp_path / "gone.csv"), ASPECTS, EPISODES)
    with pytest.raises(UserError, match=r"line 2: not UTF-8"):
        read_ratings(saved(CLEAN.replace("Buyer: Hi", "Café"), "cp1252"), ASPECTS, EPISODES)


def test_choices_are_a_b_or_tie_in_any_case(saved):
    assert read_choices(saved("code;empathy\nk1a; a \nk1a;B\nk1a;Tie.\nk1a;\n"), ASPECTS, {"k1a": "pair"}) == [
        Filled("pair", {"empathy": side}) for side in ("a", "b", "tie", None)
    ]
    with pytest.raises(UserError, match="line 2: empathy is '1'; give A, B or tie"):
        read_choices(saved("code,empathy\nk1a,1\n"), ASPECTS, {"k1a": "pair"})
