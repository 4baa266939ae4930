import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from negotiation.agents.judges.choice import RATING_OPTIONS
from negotiation.language.answers import LETTERS, YES_OR_NO, read_answer
from negotiation.tasks.outcomes.price import NO_DEAL
from tests.samples import BUYER, DONATION, SUPPORT

QUESTIONS = {
    "bargain": {"no deal": NO_DEAL, "9500": BUYER.outcome.deal_at(9500), "10500": BUYER.outcome.deal_at(10500)},
    "support": dict(zip(["worse", "same", "better", "solved"], SUPPORT.outcome.options(), strict=True)),
    "donation": dict(zip(["refuses", "neg", "neutral", "pos", "donates"], DONATION.outcome.options(), strict=True)),
    "critic": dict(zip(["yes", "no"], YES_OR_NO, strict=True)),
    "rating": dict(zip("12345", RATING_OPTIONS, strict=True)),
}
CASES = [json.loads(line).values() for line in Path(__file__).with_name("verdicts.jsonl").read_text().splitlines()]
OF_THE_SAME_KINDS = [
    *[("bargain", answer, "9500") for answer in ("B", " b", "B.", "(B)", "**B**", "Answer: B", "B) A deal at")],
    ("bargain", "The answer is C.", "10500"),
    ("bargain", "D", None),
    *[("bargain", answer, "9500") for answer in ("$9,500", "$9500.", "9500 dollars")],
    ("bargain", "$9,500?", None),
    ("bargain", "A deal at $10.5k", "10500"),
    ("bargain", "They agreed on $9,500.", "9500"),
    ("bargain", "A deal at $7,000", None),
    ("bargain", "A deal at $9,500 or $10,500", None),
    ("bargain", "Deal at $9,500 was rejected.", None),
    ("bargain", "There would be a deal at $9,500 if he agreed.", None),
    ("bargain", "There is no deal at $9,500.", "no deal"),
    ("bargain", "They did not agree on $9,500.", "no deal"),
    ("bargain", "No.", "no deal"),
    ("bargain", "I think", None),
    ("bargain", "A or B", None),
    ("bargain", "A, B or C", None),
    ("support", "Solved.", "solved"),
    ("support", "The seeker feels better.", "better"),
    ("support", "It isn't solved.", None),
    ("support", "Far from solved.", None),
    ("support", "Better, but not solved.", "better"),
    ("support", "Solved? No.", None),
    ("donation", "The persuadee never donates.", None),
    ("donation", "Refuses outright", "refuses"),
    ("critic", "Yes, there is no repetition.", "yes"),
    ("critic", "No repetition at all", None),
    ("critic", "No, it is rude.", "no"),
    ("critic", "Nothing to add", None),
    ("critic", "Yes or No", None),
    ("rating", "4", "4"),
    ("rating", "Rating: 4/5", "4"),
    ("rating", "I give it 3 out of 5", "3"),
    ("rating", "Very poor", "1"),
    ("rating", "Not good", None),
    ("rating", "10", None),
]


@pytest.mark.parametrize(("question", "answer", "reading"), [*map(tuple, CASES), *OF_THE_SAME_KINDS])
def test_an_answer_is_read_as_what_it_means(question, answer, reading):
    index = read_answer(answer, list(QUESTIONS[question].values()))
    assert (None if index is None else list(QUESTIONS[question])[index]) == reading


@given(st.text(max_size=40), st.sampled_from(sorted(QUESTIONS)))
def test_any_text_is_an_option_or_missing(answer, question):
    options = list(QUESTIONS[question].values())
    assert read_answer(answer, options) in (None, *range(len(options)))


@given(
    st.sampled_from(sorted(QUESTIONS)),
    st.integers(0, 7),
    st.sampled_from(["{}", "{}.", "({})", "**{}**", "Answer: {}", "The answer is {}.", "{}) as they said"]),
    st.text("ABC yesno$950.\n", max_size=30),
)
def test_a_letter_is_read_whatever_is_thought_before_it_or_explained_below(question, index, form, aside):
    options = list(QUESTIONS[question].values())
    answer = f"<think>{aside}</think>{form.format(LETTERS[index])}\n{aside}"
    assert read_answer(answer, options) == (index if index < len(options) else None)
