"""A limit is read as its sheet shows it, or the file is refused by cell."""

import io
import zipfile

import pytest
from openpyxl import Workbook

from negotiation.config import DataSettings, Settings
from negotiation.core.errors import UserError
from negotiation.serving.scene import scene_of
from negotiation.stages.data import read_records
from negotiation.tasks import load_task
from tests.conftest import ROOT
from tests.corpora.saving import FORMATS, as_csv, as_rows, lines

BARGAIN, PARTS = "bargain", str(ROOT / "tests/tasks/parts/task.yaml")
CHAIR = {"id": "A", "item": "chair", "list_price": 400, "buyer_target": 280}
CHAIRS = [CHAIR | {"buyer_limit": 320}, CHAIR | {"id": "B", "item": "stool", "buyer_limit": 330}]
BOLTS = {"id": "a", "part": "bolts", "list_price": 5.3, "price_target": 4.1, "price_limit": 4.6, "days_limit": 14}


@pytest.fixture(params=["run", "serve"])
def facts(request, tmp_path):
    """Gives a fact of each scenario in a file, as a run or a server holds it."""

    def facts(content, name="buyer_limit", task=BARGAIN, **columns):
        (path := tmp_path / "cases").write_bytes(content if isinstance(content, bytes) else content.encode())
        loaded, data = load_task(task, binding=True), DataSettings(test=str(path), columns=columns)
        if request.param == "run":
            return [record.scenario.facts.get(name) for record in read_records(loaded, path, data)]
        return [case and case.facts.get(name) for case in scene_of(loaded, Settings(), data).cases.values()]

    return facts


def workbook(objects=CHAIRS, merged=(), formats=(), hidden_row=None, hidden_column=None, xml=(), **cells):
    """`xml` replaces bytes in the saved file, to give what other programs write."""
    book, saved, patched = Workbook(), io.BytesIO(), io.BytesIO()
    sheet = book.active
    for row in as_rows(objects):
        sheet.append(row)
    for cell, value in cells.items():
        sheet[cell] = value
    for cell, written in dict(formats).items():
        sheet[cell].number_format = written
    for each in merged:
        sheet.merge_cells(each)
    if hidden_row:
        sheet.row_dimensions[hidden_row].hidden = True
    if hidden_column:
        sheet.column_dimensions[hidden_column].hidden = True
    book.save(saved)
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(patched, "w") as new:
        for name in old.namelist():
            part = old.read(name).replace(b"<v />", b"<v></v>").replace(b"<v/>", b"<v></v>")
            new.writestr(name, part.replace(*xml) if xml else part)
    return patched.getvalue()


def test_a_merged_limit_holds_for_each_of_its_rows(facts):
    assert facts(workbook(merged=["E2:E3"])) == [320, 320]


def test_a_formula_is_read_by_its_saved_value(facts):
    assert facts(workbook(E2="=C2*0.8", xml=(b"<v></v>", b"<v>320</v>"))) == [320, 330]


def test_a_formula_that_gives_an_empty_text_is_an_empty_cell(facts):
    content = workbook(F1="description", F2='=""', xml=(b'<c r="F2">', b'<c r="F2" t="str">'))
    assert facts(content, "description") == [None, None]


@pytest.mark.parametrize(
    "changes",
    [
        {"hidden_column": "E"},
        {"formats": {"E2": '"$"#,##0.00', "E3": "[$$-409]#,##0_);[Red](#,##0)"}},
        {"formats": {"E2": '0.00,"k"', "E3": "[$-409]0"}},
        {"F1": "margin", "F2": "#DIV/0!", "F3": "=C3-E3"},
        {"F1": "margin", "F2": 0.2, "formats": {"F2": "0%"}},
        {"F1": "notes", "F2": "seen", "merged": ["F2:G3"]},
    ],
    ids=["hidden-column", "dollars", "thousands-with-their-k", "unused-faults", "unused-percentage", "merged-notes"],
)
def test_what_changes_no_figure_is_no_fault(facts, changes):
    assert facts(workbook(**changes)) == [320, 330]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"E2": "=C2*0.8"}, "buyer_limit .* formula without a value.*cell E2"),
        ({"E2": "=C2*0.8", "merged": ["E2:E3"]}, "formula without a value.*cell E2"),
        ({"E2": "=C2*0.8", "xml": (b"<v></v>", b"<v>0</v>")}, "formula without a value.*cell E2"),
        ({"B3": "=B2"}, "item .* formula without a value.*cell B3"),
        ({"merged": ["D3:E3"]}, "buyer_limit .* merged with D3.*cell E3"),
        ({"E2": 0.05, "formats": {"E2": "0%"}}, r"buyer_limit is '5%': that may be 5 or 0\.05.*cell E2"),
        ({"E2": 320_000, "formats": {"E2": "#,##0,"}}, "number format .* another size.*cell E2"),
        ({"formats": {"E3": '0"k"'}}, "number format .* another size.*cell E3"),
        ({"formats": {"E3": "#,##0 [$€-407]"}}, r"buyer_limit is in €, .* in \$.*cell E3"),
        ({"formats": {"E3": "#,##0 [$zł-415]"}}, r"buyer_limit is in zł, .* in \$.*cell E3"),
        ({"hidden_row": 3}, "row 3 is hidden"),
        ({"E1": None}, "no buyer_limit.* column E"),
    ],
    ids=lambda each: "-".join(each) if isinstance(each, dict) else "",
)
def test_a_workbook_that_shows_something_else_is_refused_by_cell(facts, changes, message):
    with pytest.raises(UserError, match=message):
        facts(workbook(**changes))


def test_a_percentage_is_refused_for_a_number_too(facts):
    with pytest.raises(UserError, match=r"days_limit is '5%': that may be 5 or 0\.05.*cell F2"):
        facts(workbook([BOLTS], F2=0.05, formats={"F2": "0.0%"}), task=PARTS)


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(
    ("fact", "error", "cell"),
    [("buyer_limit", "#N/A", "E2"), ("buyer_limit", "#NV", "E2"), ("item", "#REF!", "B2"), ("id", "#NAME?", "A2")],
)
def test_a_spreadsheets_error_is_refused(facts, form, fact, error, cell):
    place = f"cell {cell}" if form in ("csv", "tsv", "xlsx") else ""
    with pytest.raises(UserError, match=f"line [12]: {fact} is '{error[:4]}.*spreadsheet's error.*{place}"):
        facts(FORMATS[form]([CHAIRS[0] | {fact: error}]))


def test_a_cell_is_named_by_its_row_and_not_by_its_line(facts):
    with pytest.raises(UserError, match=r"line 4: .*cell E3"):
        facts(as_csv(as_rows([CHAIRS[0] | {"item": "chair,\nred"}, CHAIRS[1] | {"buyer_limit": "#N/A"}])))


def test_a_footnotes_mark_is_no_digit(facts):
    with pytest.raises(UserError, match="buyer_limit is '320²': not an amount"):
        facts(as_csv(as_rows([CHAIR | {"buyer_limit": "320²"}])))


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("heading", ["Buyer Limit (USD)", "buyer_limit_usd", "Buyer limit in US$", "USD buyer limit"])
def test_a_heading_may_name_the_currency(facts, form, heading):
    assert facts(FORMATS[form]([CHAIR | {heading: 320}])) == [320]


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ({"budget": 320}, "no buyer_limit, and 'budget' went unused.*data.columns.budget=buyer_limit"),
        ({"notes": "max 320"}, "no buyer_limit, and 'notes' went unused"),
        ({"notes": "USD 320"}, "no buyer_limit, and 'notes' went unused"),
        ({"notes": "never above 320"}, "no buyer_limit, and 'notes' went unused"),
        ({"buyer_limit": None, "budget": "#N/A"}, "no buyer_limit, and 'budget' went unused"),
        ({"buyer_limit": 320, "floor": 250}, "no seller_limit, and 'floor' went unused"),
        ({"Buyer Limit (k)": 0.32}, "heading .* in 'k'"),
        ({"Buyer Limit ($000)": 0.32}, "heading .* in '000'"),
        ({"Buyer Limit (%)": 80}, "heading .* in '%'"),
        ({"Buyer Limit (€)": 320}, r"buyer_limit is in €, .* in \$"),
        ({"Buyer Limit (EUR)": 320}, r"buyer_limit is in EUR, .* in \$"),
        ({"buyer_limit": "£320"}, r"buyer_limit is in £, .* in \$"),
        ({"buyer_limit": 320, "Buyer Limit (USD)": 300}, "both stand for buyer_limit"),
    ],
    ids=lambda each: "-".join(each) if isinstance(each, dict) else "",
)
def test_a_limit_that_would_be_lost_or_changed_is_refused(facts, form, extra, message):
    with pytest.raises(UserError, match=message):
        facts(FORMATS[form]([CHAIR | extra]))


def test_a_limit_under_another_name_in_one_row_is_refused(facts):
    with pytest.raises(UserError, match="line 2: there is no buyer_limit, and 'limits' went unused"):
        facts(lines(CHAIRS[1], CHAIR | {"limits": {"buyer": 320}}))


def test_a_required_limit_is_named_with_the_unused_column(facts):
    row = {"budget" if key == "price_limit" else key: value for key, value in BOLTS.items()}
    with pytest.raises(UserError, match="no price_limit, and 'budget' went unused"):
        facts(as_csv(as_rows([row])), task=PARTS)


def test_an_unused_column_may_be_named_as_the_limit_or_left_out(facts):
    assert facts(as_csv(as_rows([CHAIR | {"budget": 320}])), budget="buyer_limit") == [320]
    assert facts(as_csv(as_rows([CHAIRS[0] | {"floor": 3}])), floor=None) == [320]
    with pytest.raises(UserError, match="in 'thousands'"):
        facts(as_csv(as_rows([CHAIR | {"budget in thousands": 0.32}])), **{"budget in thousands": "buyer_limit"})


def test_a_title_that_scales_the_table_is_refused(facts):
    with pytest.raises(UserError, match=r"line 1: .*in thousands"):
        facts(as_csv([["All prices in thousands of dollars"], *as_rows(CHAIRS)]))


@pytest.mark.parametrize(
    "rows",
    [
        [
            CHAIR
            | {
                "colour": "red",
                "name": "shade 3",
                "code": "SKU-120",
                "seen": "2026-05-01",
                "link": "https://example.org/1",
            }
        ],
        [CHAIRS[1] | {"stock": 3}, CHAIR | {"buyer_limit": None, "stock": 4}],
    ],
    ids=["no-figure", "beside-a-limit-elsewhere"],
)
def test_a_column_that_cannot_be_the_limit_leaves_it_absent(tmp_path, rows):
    (path := tmp_path / "cases").write_text(as_csv(as_rows(rows)))
    assert "buyer_limit" not in read_records(load_task(BARGAIN), path)[-1].scenario.facts


def test_dialogues_keep_their_limits_too(facts):
    said = [{"speaker": role, "text": "Hello.", "sent": place} for place, role in enumerate(("buyer", "seller"))]
    assert facts(as_csv(as_rows([each | CHAIR | {"Buyer Limit (USD)": 320} for each in said]))) == [320]
    for content in (
        as_csv(as_rows([each | CHAIR | {"budget": 320} for each in said])),
        lines({"messages": said, "scenario": CHAIR | {"budget": 320}}),
    ):
        with pytest.raises(UserError, match="no buyer_limit, and 'budget' went unused"):
            facts(content)


def test_a_built_in_task_takes_the_currency_of_the_list_price(facts):
    assert facts(as_csv(as_rows([CHAIR | {"list_price": "400 €", "Buyer Limit (EUR)": 320}]))) == [320]


@pytest.mark.parametrize("change", [{"list_price": "$5.30", "price_limit": "$4.60"}, {"Currency": "USD"}])
def test_an_own_task_takes_only_its_own_currency(facts, change):
    with pytest.raises(UserError, match=r"list_price is in (\$|USD), .* in EUR"):
        facts(as_csv(as_rows([BOLTS | change])), task=PARTS)


def parts(*rows, delimiter=","):
    return as_csv(
        [list(BOLTS), *([place, "bolts", *row.split("|"), 14] for place, row in enumerate(rows))], delimiter=delimiter
    )


@pytest.mark.parametrize(
    "content",
    [
        parts("5.306|4.151|4.678", "900|700|800"),
        parts("€5.306|€4.150|€4.678", "€4.649|€3.294|€4.290"),
        parts("5,306 €|4,150 €|4,678 €", "4,649 €|3,294 €|4,290 €", delimiter=";"),
        parts("5,306 €|4,150 €|4,678 €", "0,084 €|0,064 €|0,075 €", delimiter="\t"),
        *(save([BOLTS | {"price_limit": "€4.678"}]) for save in FORMATS.values()),
    ],
    ids=["beside-whole-prices", "three-decimals", "decimal-comma", "beside-cents", *FORMATS],
)
def test_three_decimals_are_no_thousands_where_the_step_is_a_thousandth(facts, content):
    assert facts(content, "price_limit", PARTS)[0] == 4.678


@pytest.mark.parametrize(
    ("content", "task"),
    [
        (parts("5,306 €|4,150 €|4,678 €"), PARTS),
        (parts("5.306|4.151|4.678", "900|700|800", delimiter="\t"), PARTS),
        (parts("€12.000|€8.500|€10.800"), PARTS),
        (parts("5,306 €|4,150 €|4,678 €", "9.5|7|8", delimiter=";"), PARTS),
        ("item,list_price,buyer_target,buyer_limit\nbolt,5.306,4.151,4.678\npump,900,700,800\n", BARGAIN),
        ("item;list_price;buyer_target;buyer_limit\nbolt;5,306 €;4,151 €;4,678 €\n", BARGAIN),
    ],
    ids=["quoted-commas", "tabs", "round-thousands", "two-marks", "no-step", "no-step-in-euros"],
)
def test_three_digits_that_nothing_settles_are_refused(facts, content, task):
    with pytest.raises(UserError, match=r"list_price is .*that may be .*cell [BC]2"):
        facts(content, task=task)


@pytest.mark.parametrize("space", "\u00a0\u2002\u2007\u2008\u2009\u200a\u202f\u205f\u3000\u200b\u2060", ids=ascii)
def test_any_space_may_stand_between_thousands(facts, space):
    row = CHAIR | {"list_price": 20_000, "buyer_target": 15_000, "buyer_limit": f"16{space}500"}
    assert facts(as_csv(as_rows([row]))) == [16_500]


@pytest.mark.parametrize("written", ["1 340,846 €", "1\u2009340,846", "1'340.846"])
def test_a_mark_after_spaced_thousands_is_the_decimal_one(facts, written):
    row = BOLTS | {"list_price": written.replace("340", "479"), "price_target": written.replace("340", "136")}
    assert facts(lines(row | {"price_limit": written}), "price_limit", PARTS) == [1340.846]
