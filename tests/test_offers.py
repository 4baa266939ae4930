import pytest

from negotiation.language.offers import agrees, is_final, offer_in


@pytest.mark.parametrize(
    ("text", "offer"),
    [
        ("Would you take $150?", 150),
        ("You asked $200, I can do $150.", 150),
        ("I can do $150, $200 is too much.", 150),
        ("$200 is too much for me.", None),
        ("I can't do $190 but I can do $160.", 160),
        ("I can't go above $155.", 155),
        ("I won't pay $200.", None),
        ("No, $150.", 150),
        ("Would you take $150 instead of $200?", 150),
        ("I can offer $140, since new ones cost $250.", 140),
        ("Is $200 your best price?", None),
        ("Could you come down from $200?", None),
        ("$200 is over my budget.", None),
        ("I can pay the full $200.", 200),
        ("I'm nervous and you're at $190.", None),
        ("I'll meet you at $170.", 170),
        ("I'll give $150 and $10 for the delivery.", 150),
        ("I'll give you $1.", 1),
        ("Could you take $20 off?", None),
        ("I paid $350 for it. Say $180.50?", 180.5),
        ("Is it still for sale?", None),
    ],
)
def test_the_offer_in_a_message(text, offer):
    assert offer_in(text, near=200, direction=-1, against=200) == offer


@pytest.mark.parametrize(
    ("text", "offer"),
    [
        ("I appreciate your offer of $140, but I can't go that low.", None),
        ("$140? No way.", None),
        ("$140 is quite low for this bike.", None),
        ("I can do $185, which is a lot closer to fair than $140.", 185),
        ("Delivery is $10.", None),
        ("I can come down by $20.", None),
        ("I need $180.", 180),
        ("Okay, $140.", 140),
        ("$140 works.", 140),
    ],
)
def test_a_seller_who_repeats_a_bid_of_140_has_not_offered_it(text, offer):
    assert offer_in(text, near=200, direction=1, against=140) == offer


@pytest.mark.parametrize(
    "text", ["Deal.", "OK, deal!", "I'll take it.", "You've got yourself a deal.", "$150 it is.", "That works for me."]
)
def test_agreement(text):
    assert agrees(text)


@pytest.mark.parametrize(
    "text",
    [
        "No deal.",
        "Do we have a deal?",
        "I'll take it if you deliver.",
        "I don't think that works.",
        "I can't accept that.",
        "That is a great deal of money.",
        "Yes, I can come today.",
        "Sounds good. How old is it?",
        "I agree it's a nice bike.",
    ],
)
def test_what_is_not_agreement(text):
    assert not agrees(text)


@pytest.mark.parametrize(
    ("text", "final"),
    [
        ("$150 is my final offer.", True),
        ("I'm firm at $150. Do you want it?", True),
        ("That's as low as I can go.", True),
        ("I can do $150. What's your lowest price?", False),
        ("Your last offer was too high.", False),
        ("This is not my final price.", False),
        ("Finally, a fair bid.", False),
    ],
)
def test_only_the_speakers_own_last_word_is_final(text, final):
    assert is_final(text) == final
