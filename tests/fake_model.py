"""A fake chat model: a pure function of the request that can play every role, though not well."""

import math
import re

from negotiation.core.protocols import Abilities, Response
from negotiation.core.seeds import random_for

OPTION = re.compile(r"^([A-Z])\. (.+)$", re.M)
CLOSED_QUESTIONS = ("Answer with one letter.", "Answer yes or no.")
MOVES_PROMPT = "Bargain."
AMOUNT = re.compile(r"\$(\d+(?:\.\d+)?)")


def fake_text(messages, seed, start=""):
    first, last = messages[0]["content"], messages[-1]["content"]
    random = random_for(messages, seed, start)
    if last.endswith("the price alone."):
        return "".join(AMOUNT.findall(_said(last)[-1])[:1]) or "No deal."
    if first.startswith("Say what a negotiator's message does"):
        return '{"act": "talk"}'
    if "one short, friendly sentence" in last:
        return f"Here is my {random.choice(['view', 'reason', 'thought', 'point'])} on it."
    if last.endswith(CLOSED_QUESTIONS) or first.startswith(MOVES_PROMPT):
        beliefs = fake_beliefs(messages)
        return random.choices(list(beliefs), list(beliefs.values()))[0]
    if "what to change" in last:
        return f"Give a reason, number {random.randrange(100)}."
    if "Merge them" in last:
        return "Give one good reason."
    if first.startswith("Say this in other words"):
        return "In other words: " + first.split("\n")[-1]
    if "You are a person" in first:
        return _as_counterpart(messages, random)
    listed = re.findall(r"^\[([a-z-]+)\]", first, re.M)
    asked = re.findall(r"\[([a-z-]+)\]", start) or re.findall(r"use \[([a-z-]+)\]", last)
    strategy = asked[0] if asked else random.choice([*listed, *["counter"] * 20 * ("counter" in listed)] or ["counter"])
    text = _as_agent(messages, strategy, random)
    return f" {text}" if start else f"[{strategy}] {text}" if listed else text


def _prices(messages, role):
    return [
        float(each)
        for message in messages[1:]
        if message["role"] == role
        for each in AMOUNT.findall(message["content"])
    ]


def _as_agent(messages, strategy, random):
    stated = [float(each) for each in AMOUNT.findall(messages[0]["content"])]
    if "haggling" not in messages[0]["content"] or strategy not in ("propose", "counter", "agree"):
        return f"Here is remark {random.randrange(1000)}x by way of {strategy}."
    listed = float(AMOUNT.search(messages[0]["content"])[1])
    theirs = [listed, *_prices(messages, "user")][-1]
    mine = [min(stated), *_prices(messages, "assistant")][-1]
    if strategy == "agree":
        return f"Deal at ${theirs:g}."
    return f"How about ${round(mine + random.uniform(0.1, 0.6) * (theirs - mine), 2):g}?"


def _as_counterpart(messages, random):
    if "haggling" not in messages[0]["content"]:
        return random.choice(["I am not sure.", "Tell me more.", "No, thanks.", "Yes, I am glad and convinced."])
    listed = float(AMOUNT.search(messages[0]["content"])[1])
    offered = AMOUNT.findall(messages[-1]["content"])
    if offered and len(messages) > 1 and random.random() < 0.4:
        return f"Deal at ${offered[-1]}."
    return f"I could do ${round(listed * random.uniform(0.75, 0.95), 2):g}."


def _said(question):
    return re.findall(r"^(?:Buyer|Seller|Persuader|Persuadee|Supporter|Seeker): (.*)$", question, re.M) or [""]


def fake_beliefs(messages):
    """The probability of each letter, or of yes and no."""
    question = messages[-1]["content"]
    if question.startswith(MOVES_PROMPT):
        return dict.fromkeys("BCDEFG", 1 / 6)
    lettered = {text: letter for letter, text in OPTION.findall(question.split("\n\n")[-1])}
    options, last = lettered or {"Yes": "Yes", "No": "No"}, _said(question)[-1]
    random = random_for(question.split("\n\n")[:-1])
    favourite = random.choice(sorted(options))
    if "agreed on a price" in question:
        favourite = "Yes" if last.startswith("Deal at $") else "No"
    elif levels := [text for text in options if text.startswith(("Donates", "Solved"))]:
        favourite = levels[0] if "convinced" in last else random.choice(sorted(set(options) - set(levels)))
    elif "Yes" in options:
        favourite = random.choice(["Yes", "Yes", "No"])
    return {label: 0.94 if text == favourite else 0.06 / (len(options) - 1) for text, label in options.items()}


def fake_first_token(messages):
    beliefs = (
        fake_beliefs(messages)
        if (last := messages[-1]["content"]).endswith(CLOSED_QUESTIONS) or last.startswith(MOVES_PROMPT)
        else {"A": 1.0}
    )
    return {label: math.log(probability) for label, probability in beliefs.items()}


class FakeModel:
    """The fake model without a server. `answer(request, sample)` may replace its text; None leaves it as it is."""

    def __init__(self, answer=None, estimator="votes", steerable=False, first_token=None):
        self.abilities = Abilities(estimator, steerable)
        self.requests = []
        self._answer = answer or (lambda request, sample: None)
        self._first_token = first_token or (lambda request: fake_first_token(request.messages))

    async def complete(self, request):
        self.requests.append(request)
        texts = tuple(self._text(request, sample) for sample in range(request.n))
        return Response(texts, self._first_token(request) if request.logprobs else {}, 1, 100, 10)

    def _text(self, request, sample):
        if (text := self._answer(request, sample)) is not None:
            return text
        if request.choices:
            return random_for(request.seed).choice(request.choices)
        return fake_text(request.messages, [request.seed, sample], request.reply_start)

    @property
    def seen(self):
        return "\n".join(message["content"] for request in self.requests for message in request.messages)


def saying(*texts):
    """A model that gives these answers in turn, and the last one from then on."""
    remaining = list(texts)
    return FakeModel(lambda request, sample: remaining.pop(0) if len(remaining) > 1 else remaining[0])


def letter_of(request, option):
    return next(letter for letter, text in OPTION.findall(request.messages[-1]["content"]) if text.startswith(option))
