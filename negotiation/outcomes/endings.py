"""What a judge of prices is shown before it is asked. Without examples, and with the whole dialogue before it, a small
model misses a third of people's deals."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Examples:
    """A judge sees each ending with the `question` and its answer, and then the last `messages` of the dialogue."""

    introduction: str
    question: str
    endings: tuple[tuple[str, bool], ...]
    messages: int


OF_A_PRICE = Examples(
    "Each time, you see how a negotiation ends. Say yes if one side has accepted the other's offer, or they are "
    "arranging the handover. Say no if they are still haggling or asking, or have given up.",
    "Have they agreed on a price?",
    (
        ("Buyer: Would you take 80?\nSeller: I could do 90 if you collect it.", False),
        ("Seller: 240 and it is yours\nBuyer: ok that works, thanks", True),
        ("Seller: The price is 300. Hello!\nBuyer: hi, it looks great. I am very interested", False),
        ("Buyer: That is more than I can spend.\nSeller: Sorry, I can't go any lower.", False),
        ("Buyer: Great, I can come by at six.\nSeller: Perfect, see you then!", True),
        ("Buyer: Has it been serviced?\nSeller: Yes, in May. It runs perfectly.", False),
        ("Buyer: How about we meet at 55?\nSeller: Yeah, I can live with 55.", True),
        ("Buyer: I can pay 400 in cash.\nSeller: That is close. For 450 I will deliver it too.", False),
    ),
    messages=3,
)
