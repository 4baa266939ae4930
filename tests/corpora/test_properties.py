"""What holds for any content. The profile in tests/conftest.py seeds the examples."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from negotiation.core.errors import UserError
from negotiation.tasks.corpora import describe
from negotiation.tasks.corpora.numbers import read_amount
from tests.corpora.saving import FORMATS, as_csv, lines
from tests.corpora.test_readers import CASE, cocoa

TEXTS = st.text("abé€1 ,;|\t\"'\n", min_size=1, max_size=12).map(str.strip).filter(bool)
CENTS = st.integers(1, 10**9)
SCENARIOS = st.lists(st.tuples(TEXTS, CENTS), min_size=1, max_size=5)
STYLES = st.tuples(st.sampled_from([",.", ".,", " ,", "'."]), st.sampled_from(["{}", "${}", "{} €", "CHF {}"]))
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "sys", "message", "1.200", "{"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["text", "role", "id"]), inner),
    max_leaves=4,
)
SAMPLES = [
    CASE,
    cocoa(1, 80),
    {"situation": "Lost.", "dialog": [{"speaker": "usr", "content": "Hi", "annotation": {"strategy": "Other"}}]},
    {
        "id": 1,
        "scenario": {"item": "a"},
        "success": True,
        "messages": [{"role": "user", "content": "Hi", "label": "x"}],
    },
    {"dialogue_id": 1, "speaker": "user", "text": "Hi", "turn": 0, "deal_price": 5, "list_price": 9, "listing": "a"},
    {"B2": "a", "B4": 0, "Turn": 0, "Unit": "Hi", "er_label_1": "greeting"},
    {"id": "a", "item": "bike", "list_price": 9},
]


def written(cents, style):
    marks, form = style
    return form.format(f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks)))


def is_read_or_refused(read, content):
    try:
        return bool(describe(read(content))["layout"])
    except UserError as error:
        return "data.bin" in str(error)


@given(CENTS, STYLES)
def test_an_amount_with_cents_is_read_back_in_any_style(cents, style):
    assert read_amount(written(cents, style)) == cents / 100


@given(st.integers(1, 999), st.integers(0, 999), st.sampled_from(".,"))
def test_one_separator_before_three_digits_is_never_guessed(whole, part, separator):
    cell = f"{whole}{separator}{part:03}"
    with pytest.raises(ValueError, match="that may be"):
        read_amount(cell)
    assert read_amount(cell, separator) == float(f"{whole}.{part:03}")
    assert read_amount(cell, ".,".replace(separator, "")) == 1000 * whole + part


@given(SCENARIOS, st.sampled_from(sorted(FORMATS)))
def test_the_format_changes_nothing(read, scenarios, form):
    objects = [{"item": item, "list_price": cents / 100} for item, cents in scenarios]
    corpus = read(FORMATS[form](objects))
    assert corpus == read(lines(*objects))
    assert [record.scenario.facts for record in corpus.records] == objects


@given(
    SCENARIOS,
    STYLES,
    st.sampled_from(",;\t|"),
    st.sampled_from([str.upper, str.title, str.lower]),
    st.lists(st.sampled_from([[], ["", ""], ["Stock, spring"], ["Saved", "today"]]), max_size=3),
    st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_how_a_table_was_saved_changes_nothing(read, scenarios, style, delimiter, case, above, encoding):
    rows = [row for item, cents in scenarios for row in ([item, written(cents, style)], [])]
    content = as_csv([*above, [case("item"), case("list price")], *rows], delimiter).encode(encoding)
    assert read(content) == read(lines(*({"item": item, "list_price": cents / 100} for item, cents in scenarios)))


@given(
    st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from(["x", "y", "system"]), TEXTS | st.just("")), min_size=1)
)
def test_every_row_is_a_message_in_its_order_or_is_counted(read, rows):
    corpus = read(as_csv([["dialogue_id", "speaker", "text"], *rows]))
    for record in corpus.records:
        kept = [(speaker, text) for name, speaker, text in rows if name == record.id and text and speaker != "system"]
        assert [(message.speaker, message.text) for message in record.messages] == kept
    assert describe(corpus)["messages"] + describe(corpus)["skipped"] == len(rows)


@settings(max_examples=300)
@given(st.sampled_from(SAMPLES), JSON, st.data())
def test_any_value_in_any_place_is_read_or_refused_by_name(read, sample, value, data):
    holder = copy = json.loads(json.dumps(sample))
    while True:
        key = data.draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder))))
        if not (holder[key] and isinstance(holder[key], dict | list) and data.draw(st.integers(0, 3))):
            break
        holder = holder[key]
    holder[key] = value
    assert is_read_or_refused(read, lines(copy, sample))


@settings(max_examples=200)
@given(st.sampled_from(sorted(FORMATS)), st.integers(0, 1000), st.binary(max_size=4), st.booleans())
def test_a_damaged_file_is_read_or_refused_by_name(read, form, thousandths, noise, cut):
    content = FORMATS[form]([SAMPLES[4]] * 2)
    content = content if isinstance(content, bytes) else content.encode()
    place = len(content) * thousandths // 1000
    assert is_read_or_refused(read, content[:place] + noise + (b"" if cut else content[place + len(noise) :]))
