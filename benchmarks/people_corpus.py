"""CraigslistBargain's dialogues as games of `bargain`, for fitting `people` and for measuring agents against it."""

from dataclasses import dataclass, replace
from itertools import groupby

from negotiation.config import DataSettings
from negotiation.core.dialogue import LEAVE, TALK, Act, Dialogue, Scenario
from negotiation.game.people import DEEPEST
from negotiation.language.offers import agrees
from negotiation.stages.data import load_split
from negotiation.tasks import load_task

TASK = load_task("bargain", binding=True)
ROLES = ("buyer", "seller")


@dataclass(frozen=True)
class Haggled:
    """A dialogue as `acts` in turn, the buyer's first. `price` is that of its deal, as a share of the list price."""

    scenario: Scenario
    acts: tuple[Act, ...]
    price: float | None

    @property
    def list_price(self):
        return self.scenario.facts["list_price"]

    @property
    def bids(self):
        return [act.terms["price"] for act in self.acts[::2] if act.kind == "offer"]


def without_limits(scenario):
    """The scenario with limits that bar no offer which the corpus is read to hold. Its people had none."""
    listed = scenario.facts["list_price"]
    return replace(scenario, facts={**scenario.facts, "seller_limit": (1 - DEEPEST) * listed, "buyer_limit": listed})


def turns_of(record):
    """The price that each turn names last, if any, and whether it says yes. The buyer's turn is the first."""
    named = zip(record.messages, TASK.deal.offers(Dialogue(record.scenario, record.messages)), strict=True)
    turns = [] if record.messages[0].speaker == "buyer" else [(None, False)]
    for _, run in groupby(named, key=lambda each: each[0].speaker):
        messages, prices = zip(*run, strict=True)
        turns.append((next(filter(None, reversed(prices)), None), any(agrees(each.text) for each in messages)))
    return turns


def acts_of(turns, listed, paid):
    """The acts of some turns that ended in a deal at `paid`, or in none.

    A sum is an offer if it is a concession that neither meets the other side's nor passes the price that was paid.
    Without a deal, whoever did not answer the last message leaves.
    """
    standing, acts = [(1 - DEEPEST) * listed, listed], []
    for place, (price, _) in enumerate(turns):
        side, (bid, ask) = place % 2, standing
        is_offer = price and bid < price < ask and (paid is None or (price >= paid if side else price <= paid))
        acts.append(Act("offer", {"price": price}) if is_offer else TALK)
        standing[side] = price if is_offer else standing[side]
    if paid is None:
        return (*acts, LEAVE)
    terms = {"price": paid}
    if paid not in standing:
        # The price was named only with the button, or in words that the pattern misses.
        return (*acts, Act("offer", terms), Act("accept", terms))
    # After the last offer, the taker accepts with its first yes, or else with its first answer.
    after = 1 + max((place for place, act in enumerate(acts) if act.kind == "offer"), default=-1)
    answers = [place for place in range(after, len(acts) + 2) if place % 2 != standing.index(paid)]
    yeses = [place for place in answers if place < len(turns) and (turns[place][1] or turns[place][0] == paid)]
    return (*[*acts, TALK][: (yeses or answers)[0]], Act("accept", terms))


def read_parts(path):
    """The dialogues to fit on, and those held out: the listings that test when a file is `data.train` and `data.test`.

    Those with no message, no outcome, or a deal at an implausible price are left out.
    """
    data = DataSettings(train=str(path), valid=str(path), test=str(path))
    train, valid, test = (load_split(TASK, data, name).records for name in ("train", "valid", "test"))
    return [list(filter(None, map(_haggled, records))) for records in (train + valid, test)]


def _haggled(record):
    listed, outcome = record.scenario.facts["list_price"], record.outcome
    if not (record.messages and outcome) or (outcome.success and (outcome.price or 0) <= (1 - DEEPEST) * listed):
        return None
    # A price above the list price includes extras, or is a slip.
    paid = min(outcome.price, listed) if outcome.success else None
    return Haggled(record.scenario, acts_of(turns_of(record), listed, paid), paid and paid / listed)


def shown(found, decimals=2):
    """An estimate with its interval, if it has one."""
    mean, low, high = (found[key] is not None and f"{found[key]:.{decimals}f}" for key in ("mean", "low", "high"))
    return f"{mean} [{low}, {high}]" if low else mean or "none"
