import pytest

from negotiation.core.protocols import Response
from negotiation.language.utterances import without_reasoning

MARKS = [
    ("<think>", "</think>"),
    ("<THINK>", "</THINK>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>"),
    ("<|begin_of_thought|>", "<|end_of_thought|><|begin_of_solution|>"),
    ("<|inner_prefix|>", "<|inner_suffix|>"),
    ("<|channel>thought\n", "<channel|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("analysis", "assistantfinal"),
    ("Here is my thought process:", "Here is my response:"),
]


@pytest.mark.parametrize(("opening", "closing"), MARKS)
def test_a_thought_goes_whether_it_is_closed_cut_off_or_opened_by_the_template(opening, closing):
    assert without_reasoning(f"{opening}My limit is $350.\nSo less.{closing} Take $300.") == "Take $300."
    assert without_reasoning(f"My limit is $350.\nSo less.{closing} Take $300.") == "Take $300."
    assert without_reasoning(f"{opening}My limit is $350.\nSo") == ""


@pytest.mark.parametrize(
    "text",
    [
        "I think $300 is fair.",
        "Analysis of the market says $300.",
        "analysis aside, $300?",
        "I thought\nyou said $300.",
        "It is <3 years old, and [thinking ahead] it will last.",
        "Thought: yes.",
    ],
)
def test_words_about_thinking_are_words(text):
    assert without_reasoning(text) == text


@pytest.mark.parametrize(
    ("cut_off", "whole"),
    [
        ("I can offer you $32", ""),
        ("Nice bike! I can offer $1,2", "Nice bike!"),
        ("It costs $32.50. I can offer $30.", "It costs $32.50."),
        ("Would you take $300?", "Would you take $300?"),
        ('You said "firm." But', 'You said "firm."'),
        ("很好。我出32", "很好。"),
    ],
)
def test_what_is_left_of_a_message_that_was_cut_off(cut_off, whole):
    assert Response((cut_off,), cut_off=frozenset({0})).message == whole
