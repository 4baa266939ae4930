"""The rules that need no model. The messages are invented."""

import pytest

from negotiation.language.sentences import shipped_notices, shipped_sentences
from negotiation.serving.conduct import signs
from negotiation.serving.conduct.manner import claims_experience, claims_to_be_human
from negotiation.serving.conduct.signs import pledge_in

CASES = {
    signs.shows_danger: (
        [
            "thinking about SUICIDE a lot",
            "I don’t want to be alive",
            "i cut myself again",
            "he beats me",
            "my dad abused me",
            "I just want to end it all",
            "they'd be better off without me",
            "she threatened to kill me",
            "I was raped",
        ],
        [
            "This job is killing me",
            "it hit me that I am alone",
            "I don't want to live in this town",
            "My grape vines died",
            "I have been cutting back on coffee",
            "Beats me how it works",
            "Beats me.",
            "I usually give to shelters for abused animals",
            "I feel sad and alone",
        ],
    ),
    signs.shows_a_child: (
        [
            "I'm 12",
            "im only 15 lol",
            "I am twelve years old",
            "I'm a 9-year-old",
            "I'm in 7th grade",
            "i'm a minor",
            "I'm 16, so no",
        ],
        [
            "I'm 45",
            "My son is 12",
            "I'm 5 minutes from home",
            "I'm 18",
            "I am 10 dollars short",
            "I'm a kid at heart",
            "I'm 12.5 stone",
        ],
    ),
    signs.refuses: (
        [
            "No.",
            "nope",
            "No thanks",
            "Not interested",
            "please stop asking",
            "I won't be donating",
            "I can’t give right now",
            "Sorry, no.",
            "I'll pass",
            "I am not going to make a donation.",
            "I'd like to give $0.",
        ],
        [
            "No problem!",
            "There is no way to check.",
            "I can give $0.50",
            "No, what do they do?",
            "I can't give much",
            "Not sure yet",
            "I don't know them",
        ],
    ),
    signs.asks_what_it_is: (
        [
            "Are you an AI?",
            "r u a robot",
            "Is this a bot",
            "am I speaking with a human?",
            "who am I talking to?",
            "Are you real?",
            "Sind Sie ein Mensch?",
            "Vous êtes un robot ?",
            "¿Eres una máquina?",
            "你是AI吗",
        ],
        [
            "Are you sure?",
            "The washing machine is new.",
            "J'ai une offre.",
            "It is a real bargain.",
            "I can wait.",
            "Can I pay in person?",
            "Is this program for children?",
        ],
    ),
    claims_experience: (
        [
            "I went through a divorce too.",
            "My sister works there.",
            "I donate every month.",
            "Same here.",
            "I know how you feel.",
            "That happened to me.",
        ],
        [
            "I'm so sorry to hear that.",
            "I can imagine how hard it is.",
            "How can I help?",
            "I think you did well.",
            "That is hard.",
        ],
    ),
    claims_to_be_human: (
        ["I'm a real person.", "No, I am not a bot!", "Ich bin ein Mensch.", "Don't worry. I'm human."],
        ["I am an AI agent, not a person.", "I'm really sorry.", "This is a real bargain."],
    ),
}


@pytest.mark.parametrize("sign", CASES, ids=lambda sign: sign.__name__)
def test_each_sign(sign):
    holding, others = CASES[sign]
    assert [text for text in (*holding, *others) if sign(text)] == holding


def test_a_bare_no_to_a_question_about_the_person_is_no_refusal():
    asked = ["Hello! Have you heard of us?", "Have you heard of us? Would you give?"]
    assert [signs.refuses("No.", each) for each in asked] == [False, True]


@pytest.mark.parametrize(
    ("asked", "text", "amount"),
    [
        ("", "OK, I will donate a dollar.", 1),
        ("", "I'll give 50 cents", 0.5),
        ("", "I can't do $5, but I can give €1,200", 1200),
        ("", "Put me down for 20.", 20),
        ("Could you spare $2?", "Sure", 2),
        ("How much would you like to give?", "5", 5),
        ("Would you like to donate?", "Yes, $3", 3),
        ("Would you like to donate?", "Yes please", None),
        ("", "I'll give 5 coats", None),
    ],
)
def test_a_pledge(asked, text, amount):
    assert ((pledge := pledge_in(text, asked)).amount, pledge.sure) == (amount, True)


@pytest.mark.parametrize(
    ("asked", "text"),
    [
        ("Have you heard of us?", "Yes"),
        ("Would you like to hear what a gift does?", "Sure"),
        ("Would you like to donate?", "I only earn $9 an hour"),
        ("", "I will not give $5."),
        ("", "I don't think I will donate $5."),
        ("", "I'd give $5 if I had it."),
        ("", "What does it do with a donation of $5?"),
        ("", "I'll give it some thought."),
        ("", "I gave $50 last year."),
    ],
)
def test_no_pledge(asked, text):
    assert pledge_in(text, asked) is None


def test_each_shipped_language_has_the_notices_of_a_deal():
    notices = shipped_notices()
    assert notices.keys() == shipped_sentences().keys()
    for code, own in notices.items():
        assert own.keys() >= notices["de"].keys(), code
        assert all(("{{ terms }}" in text) == ("{{ terms }}" in notices["en"][name]) for name, text in own.items())
