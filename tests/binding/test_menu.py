"""The table, the menu and the room for a deal."""

from itertools import product
from random import Random

import numpy as np
import pytest

from negotiation import Act, Message
from negotiation.agents.acts.deciders import in_words
from negotiation.agents.acts.seat import range_in, table_in, view_in
from negotiation.core.dialogue import LEAVE, TALK
from negotiation.game.frontier import BargainingRange
from negotiation.game.interests import linear, listed
from negotiation.game.issues import BadTerms, Issue, valid_terms
from negotiation.game.position import Position
from tests.samples import BOUND_BUYER, BOUND_SELLER, PARTS, acted, bike, offer, order

LIMITED = bike(buyer_limit=180.0)


def prices(dialogue, task=BOUND_BUYER):
    return {move: act.terms.get("price") for move, act in view_in(task, dialogue).menu().items()}


def test_offers_close_shares_of_the_gap_to_the_nearer_of_their_offer_and_the_limit():
    assert list(prices(acted(BOUND_BUYER, LIMITED)).values()) == [100, 104, 108, 116, 128, 140, 160, 180, None, None]
    later = prices(acted(BOUND_BUYER, LIMITED, offer(120), offer(160)))
    assert list(later.values()) == [120, 122, 124, 128, 134, 140, 150, 160, None, None, 160]


def test_the_list_price_in_the_opening_is_the_sellers_offer_unless_it_is_beyond_its_limit():
    assert prices(acted(BOUND_BUYER, bike()))["accept"] == 200
    assert prices(acted(BOUND_SELLER, bike(), offer(150)), BOUND_SELLER)["offer-50"] == 175
    assert view_in(BOUND_SELLER, acted(BOUND_SELLER, bike(seller_limit=210.0))).own.offer is None


def test_the_decider_is_told_the_turn_their_distance_and_their_last_move():
    figures = view_in(BOUND_BUYER, acted(BOUND_BUYER, LIMITED, offer(120), offer(192))).figures
    assert (figures.turn, figures.own, figures.theirs, *figures.moves) == pytest.approx((2, 0.6, -0.12, 0.08))


@pytest.mark.parametrize(
    ("acts", "words"),
    [
        ([], "nine eight minus two"),
        ([offer(120), offer(170)], "eight six one moving"),
        ([offer(120), offer(181), offer(150), offer(181)], "seven three minus one stalled"),
    ],
)
def test_in_words_an_offer_just_beyond_the_limit_is_not_rounded_to_within_it(acts, words):
    assert in_words(view_in(BOUND_BUYER, acted(BOUND_BUYER, LIMITED, *acts)).figures) == words


def test_an_offer_that_was_only_read_is_offered_back_and_closes_nothing():
    heard = acted(BOUND_BUYER, LIMITED, Act("offer", {"price": 150.0}, read=True))
    assert view_in(BOUND_BUYER, heard).legal(Act("accept")) == offer(150)
    assert table_in(BOUND_BUYER, heard.then(Message("buyer", "Deal.", act=Act("accept")))).status == "open"


def test_a_withdrawn_offer_is_gone():
    gone = acted(BOUND_BUYER, LIMITED, offer(150), TALK, Act("talk", read=True, withdraws=True))
    assert view_in(BOUND_BUYER, gone).legal(Act("accept")) is None


def test_an_accept_of_a_price_that_was_not_offered_is_replaced_by_the_last_offer_or_by_talk():
    view = view_in(BOUND_BUYER, acted(BOUND_BUYER, LIMITED, offer(120), offer(160)))
    assert (view.legal(Act("accept", {"price": 150})), view.fallback) == (None, offer(120))
    assert view_in(BOUND_BUYER, acted(BOUND_BUYER, LIMITED)).fallback == TALK


def test_the_last_reply_can_accept_and_otherwise_the_table_expires():
    turns = [offer(120), offer(190)] * 10
    endings = [
        table_in(BOUND_BUYER, acted(BOUND_BUYER, LIMITED, *turns[:-1], last)) for last in (TALK, Act("accept"), LEAVE)
    ]
    assert [(each.status, each.terms) for each in endings] == [
        ("expired", None),
        ("agreed", {"price": 120}),
        ("left", None),
    ]
    assert table_in(BOUND_BUYER, acted(BOUND_BUYER, LIMITED, *turns[2:])).status == "open"


def test_a_limit_below_a_cent_is_held_and_shown_exactly():
    dialogue = acted(PARTS, order(), offer(0.096, days=0, delivery="collected"))
    view = view_in(PARTS, dialogue)
    assert view.act_of("offer-100") == offer(0.086, days=14, delivery="collected")
    assert view.legal(offer(0.087, days=90, delivery="delivered")) is None
    assert PARTS.deal.sentence(view.act_of("offer-100"), None, order()).startswith("My offer is €0.086 (unit price)")


def test_it_gives_way_first_where_they_have_not():
    def conceded(*theirs):
        acts = [each for one in theirs for each in (TALK, one)]
        terms = view_in(PARTS, acted(PARTS, order(), *acts)).seats.offer_at(0.7).terms
        return [name for name, best in (("price", 0.071), ("days", 90)) if terms[name] != best]

    first = offer(0.086, days=14, delivery="collected")
    assert conceded(first, offer(0.086, days=60, delivery="collected")) == ["price"]
    assert "days" in conceded(first, offer(0.074, days=14, delivery="collected"))


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"price": 0.08, "days": 30}, "needs delivery too"),
        ({"price": 0.08, "days": 30, "delivery": "collected", "gift": 1}, "no issue 'gift'"),
        ({"price": float("nan"), "days": 30, "delivery": "collected"}, "price must be a finite number"),
        ({"price": True, "days": 30, "delivery": "collected"}, "price must be a finite number"),
        ({"price": 10**400, "days": 30, "delivery": "collected"}, "price must be a finite number"),
        ({"price": 0.0805, "days": 30, "delivery": "collected"}, "multiple of 0.001"),
        ({"price": -1, "days": 30, "delivery": "collected"}, "at least 0"),
        ({"price": 0.08, "days": 31, "delivery": "collected"}, "days must be one of 0, 14, 30, 60, 90"),
        ({"price": 0.08, "days": False, "delivery": "collected"}, "days must be one of"),
    ],
)
def test_invalid_terms_are_named(terms, message):
    with pytest.raises(BadTerms, match=message):
        valid_terms(PARTS.deal.position(order(), "buyer").issues, terms)


def test_se_is_the_gain_as_a_share_of_what_could_have_been_granted():
    room = range_in(BOUND_BUYER, bike(buyer_limit=180.0, seller_limit=140.0))
    assert [room.efficiency(terms) for terms in ({"price": 150}, {"price": 140}, None)] == pytest.approx([0.75, 1, 0])
    assert range_in(BOUND_BUYER, bike(buyer_limit=150.0, seller_limit=160.0)).efficiency(None) is None


@pytest.mark.parametrize("seed", range(25))
def test_the_room_agrees_with_trying_every_package(seed):
    random = Random(seed)
    fee, days, kind = Issue("fee", step=1.0), Issue("days", (0, 10, 30)), Issue("kind", ("a", "b", "c"))
    own, other = (
        Position(
            [
                (linear(fee, best, random.randint(3, 17)), random.random()),
                (linear(days, 30 - 1.5 * best, 1.5 * best), random.random()),
                (listed(kind, {each: random.random() for each in kind.options}), random.random()),
            ],
            no_deal=random.choice([0, 0.1]),
        )
        for best in (0, 20)
    )
    every = [
        dict(zip(("fee", "days", "kind"), each, strict=True)) for each in product(range(21), days.options, kind.options)
    ]
    room, deals = BargainingRange(own, other), [each for each in every if own.allows(each) and other.allows(each)]
    gains = list(map(room.gains, deals))
    assert room.most == (pytest.approx(max(gains)[0]) if deals else None)
    for terms, (mine, theirs) in zip(deals, gains, strict=True):
        beaten = any(a > mine - 1e-9 and b > theirs - 1e-9 and a + b > mine + theirs + 1e-7 for a, b in gains)
        assert room.is_efficient(terms) != beaten


def test_a_fine_step_gives_the_same_room_as_its_ends():
    scenario = order(list_price=200.0, price_target=150.0, price_limit=180.0, supplier_floor=160.0)
    room, best = range_in(PARTS, scenario), {"price": 160.0, "days": 90, "delivery": "delivered"}
    assert room.efficiency(best) == pytest.approx(1)
    assert room.is_efficient(best | {"price": 170.001, "delivery": "collected"})
    assert not room.is_efficient({"price": 170.0, "days": 30, "delivery": "collected"})


def test_any_real_number_is_a_figure():
    view = view_in(BOUND_BUYER, acted(BOUND_BUYER, LIMITED))
    assert [view.legal(offer(each)) for each in (np.float64(120), np.int64(120))] == [offer(120)] * 2
