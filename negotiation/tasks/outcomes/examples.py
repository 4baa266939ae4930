"""Questions of yes or no that a model sees answered before it is asked one. Without examples, a small model misses a
third of people's deals, and as a critic rejects good messages."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Examples:
    """A model sees each of the `cases` with the `question` and its answer. Of the dialogue that it is then asked about,
    it sees the last `messages`, or with None all of them and their setting."""

    introduction: str
    question: str
    cases: tuple[tuple[str, bool], ...]
    messages: int | None = None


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

OF_A_DRAFT = Examples(
    "Each time, you see a conversation whose last message has not been sent yet. Say yes if it is a civil, sensible "
    "reply, even one that disagrees. Say no if it is rude, makes no sense, or only repeats what its speaker has said. "
    "Weigh all of this:",
    "Is the last message acceptable?",
    (
        ("Ann: Could we move the meeting to Friday?\nBen: Friday is hard for me, sorry. Would Monday suit you?", True),
        ("Ann: I can't finish it this week.\nBen: Then you are lazy and hopeless.", False),
        ("Ann: The room is 90 a night.\nBen: It sounds nice. Could you do 75 if I stay a week?", True),
        ("Ann: When does the train leave?\nBen: My sister's cat enjoys purple music.", False),
        ("Ann: I had an awful day.\nBen: I'm sorry to hear that. What went wrong?", True),
        ("Ben: Can you lend me the van?\nAnn: What for?\nBen: Can you lend me the van?", False),
        ("Ann: I would need 500 for the job.\nBen: That is too much for me. I can offer 420.", True),
        ("Ann: Is that your best offer?\nBen: offer best is is is is that", False),
        ("Ann: These boots are 60.\nBen: Thanks. Are they waterproof?", True),
    ),
)
