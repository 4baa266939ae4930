import torch
from hypothesis import given
from hypothesis import strategies as st

from negotiation.llm.engines.local.prefix_cache import PrefixCache


def states_of(tokens):
    """As with real keys and values, each position depends on all the tokens up to it."""
    return torch.tensor([[float(hash(tuple(tokens[: end + 1])) % 10**6)] for end in range(len(tokens))])


def store(cache, tokens, adapter=None):
    cache.store(adapter, tokens, states_of(tokens))


def known(cache, tokens, adapter=None):
    return sum(len(piece) for piece in cache.lookup(adapter, tokens))


def test_a_shared_prefix_is_held_once_for_each_adapter():
    cache = PrefixCache(100)
    store(cache, [1, 2, 3, 4])
    store(cache, [1, 2, 5])
    assert (cache.size, known(cache, [1, 2, 3, 9]), known(cache, [1, 2, 3], "tuned")) == (5, 3, 0)
    store(cache, [1, 2], "tuned")
    assert (cache.size, known(cache, [1, 2, 3], "tuned")) == (7, 2)


def test_the_least_recently_used_branch_goes_and_its_prefix_stays():
    cache = PrefixCache(6)
    store(cache, [1, 2, 3, 4])
    store(cache, [1, 2, 5, 6])
    cache.lookup(None, [1, 2, 3, 4])
    store(cache, [7, 8], "tuned")
    assert (known(cache, [1, 2, 3, 4]), known(cache, [1, 2, 5, 6]), known(cache, [7, 8], "tuned")) == (4, 2, 2)


def test_stored_states_are_copies():
    cache = PrefixCache(10)
    states = states_of([1, 2])
    cache.store(None, [1, 2], states)
    states.zero_()
    assert torch.equal(torch.cat(cache.lookup(None, [1, 2])), states_of([1, 2]))


@given(st.integers(0, 20), st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=8), max_size=25))
def test_any_history_stays_within_the_bound_and_returns_the_right_states(capacity, history):
    cache = PrefixCache(capacity)
    for tokens in history:
        store(cache, tokens)
        assert known(cache, tokens) == min(len(tokens), capacity)
        assert cache.size <= capacity
    held = set()
    for tokens in history:
        found = [row for piece in cache.lookup(None, tokens) for row in piece.tolist()]
        assert found == states_of(tokens).tolist()[: len(found)]
        held |= {tuple(tokens[: end + 1]) for end in range(len(found))}
    assert cache.size == len(held)
