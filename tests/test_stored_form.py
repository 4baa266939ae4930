from dataclasses import dataclass, field

from negotiation import Message
from negotiation.core.seeds import GrowingDigest, digest
from negotiation.core.spec import as_stored, stored_repr
from negotiation.tasks.outcomes.base import FactSpec


def test_a_field_that_a_record_gains_changes_no_digest_until_it_is_used():
    later = dataclass(frozen=True)(
        type("Message", (Message,), {"__annotations__": {"tags": list}, "tags": field(default_factory=list)})
    )
    assert stored_repr((later("buyer", "Hi."),)) == "(Message(speaker='buyer', text='Hi.', strategy=None),)"
    assert stored_repr(later("buyer", "Hi.", tags=["x"])).endswith("strategy=None, tags=['x'])")

    class LaterFact(FactSpec):
        told: bool = False

    assert as_stored(LaterFact()) == {"type": "text", "private_to": None, "optional": False}
    assert as_stored(LaterFact(told=True))["told"] is True


def test_a_growing_digest_is_the_digest_of_the_whole_list():
    """Servers have stored such digests."""
    growing, items = GrowingDigest("task", {"b": 1.0, "a": "]]"}), []
    for item in ('é"', "]], ", ""):
        assert growing.digest(7) == digest("task", {"a": "]]", "b": 1.0}, items, 7)
        growing.append(item)
        items.append(item)
