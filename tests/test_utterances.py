import pytest
from hypothesis import given
from hypothesis import strategies as st

from negotiation.language.utterances import read_utterance

STRATEGIES = ("counter", "counter-noprice", "agree")


@pytest.mark.parametrize(
    ("raw", "strategy", "text"),
    [
        ("[counter] How about $90?", "counter", "How about $90?"),
        ("How about $90?", None, "How about $90?"),
        ("[countr] How about $90?", None, "How about $90?"),
        ("**[Counter Noprice]**: Lower, please.", "counter-noprice", "Lower, please."),
        ("[counter] [counter] How about $90?", "counter", "How about $90?"),
        ("[counter][agree] How about $90?", "counter", "How about $90?"),
        ("Buyer: [counter] How about $90?", "counter", "How about $90?"),
        ('[counter] Buyer: "How about $90?"', "counter", "How about $90?"),
        ("How about $90? [counter]", "counter", "How about $90?"),
        ("[counter] How about $90?\nSeller: Deal!\nBuyer: Great.", "counter", "How about $90?"),
        ("[counter] How about $90? Seller: Deal!", "counter", "How about $90?"),
        ("Seller: Deal!", None, ""),
        ("Strategy: counter\nHow about $90?", "counter", "How about $90?"),
        ("Strategy: [counter] How about $90?", "counter", "How about $90?"),
        ("**Counter:** How about $90?", "counter", "How about $90?"),
        ("(counter) How about $90?", "counter", "How about $90?"),
        ("[counter] How about $90? [Counter offer]", "counter", "How about $90?"),
        ("Draft: How about $90?\nAdvice: Be firmer.", None, "How about $90?"),
        ("[counter] How about $90?\n\n(Note: my limit is $120.)", "counter", "How about $90?"),
        ("Listen: how about $90?", None, "Listen: how about $90?"),
        ("A word to the seller: no.", None, "A word to the seller: no."),
        ("It says [sic] twice.", None, "It says [sic] twice."),
        ("<think>My limit is $120.</think>[agree] Deal.", "agree", "Deal."),
        ("My limit is $120.</think>[agree] Deal.", "agree", "Deal."),
        ("[agree] Fine. <think>My limit is $120", "agree", "Fine."),
        ("<think>My limit is $120", None, ""),
    ],
)
def test_one_clean_utterance(raw, strategy, text):
    assert read_utterance(raw, "buyer", "seller", STRATEGIES) == (strategy, text)


@given(
    st.lists(st.sampled_from(["[counter]", "[agree]", "Buyer:", "\n", " ", "Hi.", '"', "*", "<think>secret</think>"]))
)
def test_no_tag_or_thought_is_left_in_the_text(pieces):
    _, text = read_utterance("".join(pieces), "buyer", "seller", STRATEGIES)
    assert not any(leak in text for leak in ("counter", "agree", "secret"))
