import json
import math
import time
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from negotiation.language.amounts import amount_spans, amounts_in
from negotiation.language.sentences import figures_in

EVERYDAY = [
    ("Would you take $6000?", 7000, [6000]),
    ("I can go to $10.5k, no higher.", 12000, [10500]),
    ("Deal on the 2008 Civic at $10,500.", 12000, [10500]),
    ("how about 9k", 12000, [9000]),
    ("I'll give you 150 for it.", 200, [150]),
    ("Say 85$ and I collect it at 5pm.", 100, [85]),
    ("It is the 64GB iPhone 7, and I want 240 dollars.", 260, [240]),
    ("You asked $1,200, I offered $950.", 1200, [1200, 950]),
    ("Somewhere in the $80-$90 range?", 100, [80, 90]),
    ("Make it $19.99.", 25, [19.99]),
    ("It has 120,000 miles on it, so $4,500 is fair.", 5500, [4500]),
    ("Could you do 10% off?", 300, []),
    ("Rent is $1850/month for the 2 bedroom.", 2000, [1850]),
    ("Two hundred bucks, cash.", 250, [200]),
    ("No deal.", 500, []),
    ("They have reached a deal at [price].", 500, []),
]
MARKED = [
    ("$5 or €90000, then £3.50", 200, [5, 90000, 3.5]),
    ("USD 40, 45 euros, 50 quid, $ 55, 60 $", 9000, [40, 45, 50, 55, 60]),
    ("1.200 € or 19,99€ or $1,234.56", None, [1200, 19.99, 1234.56]),
    ("I can do 2 $40 payments", 100, [40]),
    ("**$75**, and that's it...70 at best", 100, [75, 70]),
    ("5 dollars and 50 cents, or 99 cents, or $.75", None, [5.5, 0.99, 0.75]),
    ("$2008 for the 2008", 2500, [2008]),
    ("$0", 100, [0]),
    ("$100/2 weeks", 100, [100]),
    ("$50 and two chairs", 60, [50]),
]
SCALES_AND_WORDS = [
    ("5 grand, a grand, half a grand, two and a half grand", None, [5000, 1000, 500, 2500]),
    ("My 2 grand kids love the grand piano, a grand total of 3 times", 2000, []),
    ("$1.2 million or $4.35K", None, [1200000, 4350]),
    ("fifteen hundred, or 16 hundred", 2000, [1500, 1600]),
    ("twenty-five hundred is fine", 3000, [2500]),
    ("one thousand two hundred and fifty dollars", None, [1250]),
    ("A hundred and ten?", 150, [110]),
    ("hundred bucks", None, [100]),
    ("How about one fifty?", 200, [150]),
    ("How about twelve fifty?", 1500, [1250]),
    ("How about twelve fifty?", 15, [12.5]),
    ("Would you take forty five?", 60, [45]),
    ("I can do ten.", 15, [10]),
    ("That one is nice, and I have two.", 2, []),
]
RANGES = [
    ("$80-90", 1000, [80, 90]),
    ("80 to 90 dollars", 1000, [80, 90]),
    ("maybe 8-9k", 10000, [8000, 9000]),
    ("between 8 and 9 grand", None, [8000, 9000]),
    ("between 1500 and 2500", 3000, [1500, 2500]),
    ("900-1000 would suit me", 1200, [900, 1000]),
    ("It runs 10-20 hours", 20, []),
    ("$40 - 50 miles is a long drive", 60, [40]),
]
OTHER_NUMBERS = [
    ("It's a 2008.", 2500, []),
    ("I like your 2000 Accord but I can do 2000", 2500, [2000]),
    ("Bought in 1995, and 2012 was its last service", 2000, []),
    ("Could you do 1995 a month?", 2200, [1995]),
    ("It only has 9k on the clock, 9,000 miles", 10000, []),
    ("The mileage is 8000", 10000, []),
    ('A 4k TV, 55 inch, 60" wide, 40 x 50, 45 lbs, 50 pounds', 60, []),
    ("A 4k TV", 4000, []),
    ("I'll be there at 10, or 10:30, or 11 am, on 10/12", 15, []),
    ("15 percent, 20 % or twenty per cent", 20, []),
    ("An Xbox 360, an F-350, an E350, a 328i, model 400", 400, []),
    ("Call 415-555-0134, (415) 555 0134 or 555-0134", 500, []),
    ("It has 18 speeds, 12 drawers and 20 matching hooks", 20, []),
    ("There are 5 of them, on the 8th floor, from the 80's", 10, []),
    ("See https://example.org/item/150", 150, []),
    ("It is 27 1/2 inches wide, at 30 Orchard Street", 35, []),
    ("I am 45 minutes away, so 45 works", 50, [45]),
]
SIZE = [
    ("150", 200, [150]),
    ("150", 20000, []),
    ("Only 56000", 6000, []),
    ("How about 3?", 500, []),
    ("How about 100?", 500, [100]),
    ("Fine, I will pay 5000.", 200, [5000]),
    ("I can pay 150 for the 2 chairs", None, [150]),
    ("There were 150 at the show", None, []),
]


@pytest.mark.parametrize(
    ("text", "near", "amounts"), EVERYDAY + MARKED + SCALES_AND_WORDS + RANGES + OTHER_NUMBERS + SIZE
)
def test_reads_the_sums_and_nothing_else(text, near, amounts):
    assert amounts_in(text, near=near) == amounts


def test_a_span_covers_the_number_and_its_currency():
    text = "Not $10.5k: two hundred bucks, or 180."
    assert [text[start:end] for _, start, end in amount_spans(text, 200)] == ["$10.5k", "two hundred bucks", "180"]


PIECES = [
    *"$€ ,.-/:%k0159²٣ſK",
    "00",
    " and ",
    " a ",
    "half",
    "one",
    "six",
    "fifty",
    "hundred",
    "grand",
    "cents",
    "usd",
]


@settings(max_examples=1000)
@given(st.text() | st.lists(st.sampled_from(PIECES), max_size=30).map("".join), st.none() | st.floats())
def test_any_text_gives_finite_sums_in_order(text, near):
    spans = amount_spans(text, near)
    assert all(math.isfinite(value) and value >= 0 and 0 <= start < end <= len(text) for value, start, end in spans)
    assert all(first[2] <= second[1] for first, second in pairwise(spans))


@given(st.integers(1, 10**8), st.sampled_from(["${}", "${:,}", "{:,} dollars", "${:,.2f}", "{}$"]))
def test_a_written_price_is_read_back(price, form):
    assert amounts_in(f"I can do {form.format(price)}, no more.", near=100) == [price]


@pytest.mark.parametrize("piece", ["9", "1,", "one ", "hundred ", "$", " ", "1-", "www."])
def test_long_repetitive_text_is_read_in_linear_time(piece):
    def seconds(repeats):
        started = time.process_time()
        amounts_in("5 " + piece * repeats, near=10)
        return time.process_time() - started

    assert seconds(8000) < 24 * seconds(1000) + 0.1


def test_finds_the_price_of_real_deals(shared_data):
    dialogues = json.loads((shared_data / "craigslist_bargain/cocoa/test.json").read_text())
    found = [
        any(
            dialogue["outcome"]["offer"]["price"]
            in amounts_in(event["data"], near=dialogue["scenario"]["kbs"][0]["item"]["Price"])
            for event in dialogue["events"]
            if event["action"] == "message"
        )
        for dialogue in dialogues
        if dialogue["outcome"]["reward"] == 1
    ]
    assert len(found) == 638
    assert sum(found) / len(found) >= 0.92


@pytest.mark.parametrize(
    ("text", "near", "sums"),
    [
        ("We could go to $1.4 million.", 1_500_000, [1_400_000]),
        ("Say €2.3m and we sign.", 2_500_000, [2_300_000]),
        ("My price is €17 400.", 18_000, [17_400]),
        ("Make it CHF 8'200.", 9_000, [8_200]),
        ("I can pay 640 PLN.", 700, [640]),
        ("It costs $0.093 a unit.", 0.1, [0.093]),
        ("It costs €3,125 a unit.", 3, [3.125]),
        ("I can do 10,500 dollars.", 10, [10_500]),
        ("I can do 10,000.", 9_000, [10_000]),
        ("That is €47 a piece, net 45.", 50, [47]),
        ("My final terms: 390 cash.", 400, [390]),
        ("You would net 390 from me.", 400, [390]),
        ("I can stay within 390.", 400, [390]),
        ("My terms are 90 cash.", 100, [90]),
        ("I'd do $20 b/c it's used.", None, [20]),
        ("I can deliver in 45 days for $48.", 50, [48]),
    ],
)
def test_sums_in_any_scale_and_currency(text, near, sums):
    assert amounts_in(text, near) == pytest.approx(sums)


@pytest.mark.parametrize("space", "\u00a0\u2002\u2007\u2008\u2009\u200a\u202f\u205f\u3000\u200b\u2060", ids=ascii)
@pytest.mark.parametrize("near", [None, 18_000])
def test_any_space_may_stand_between_thousands(space, near):
    assert amounts_in(f"I can pay €16{space}500, or 1{space}016{space}500,50 € for all.", near) == [16_500, 1_016_500.5]
    assert figures_in(f"16{space}500") == [{16_500}]


@pytest.mark.parametrize("written", ["€1,479.127", "1.479,127 €", "1\u2009479,127 €", "1 479,127 €", "CHF 1'479.127"])
def test_three_decimals_after_thousands_are_no_more_thousands(written):
    assert amounts_in(f"I can do {written}.", near=1500) == [1479.127]
