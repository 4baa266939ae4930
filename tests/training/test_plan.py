from hypothesis import given
from hypothesis import strategies as st

from negotiation.stages.training.schedule import Steps

SMALL = st.integers(1, 4)


def steps(plan, epochs):
    """The batches of all workers, step by step. The zip fails unless the workers make equally many passes."""
    passes = list(zip(*(plan.batches(rank, epochs) for rank in range(plan.workers)), strict=True))
    assert len(passes) % plan.accumulation == 0
    return [sum(passes[first : first + plan.accumulation], ()) for first in range(0, len(passes), plan.accumulation)]


def items(step):
    return sorted(item for batch in step for item in batch.items)


@given(st.lists(SMALL, min_size=1, max_size=30), SMALL, SMALL, SMALL, SMALL)
def test_each_item_is_read_once_an_epoch_in_the_same_steps_however_they_are_spread(
    weights, batch_size, accumulation, workers, epochs
):
    spread = steps(Steps(weights, batch_size, accumulation, workers, seed=5), epochs)
    alone = steps(Steps(weights, batch_size * accumulation * workers, 1, 1, seed=5), epochs)
    assert list(map(items, spread)) == list(map(items, alone))
    assert sorted(item for step in spread for item in items(step)) == sorted(list(range(len(weights))) * epochs)
    for step in spread:
        assert {batch.step_weight for batch in step} == {sum(weights[item] for item in items(step))}
        assert max(len(batch.items) for batch in step) <= batch_size


def test_epochs_and_seeds_shuffle_differently():
    first, second = Steps([1] * 20, 20, 1, 1, seed=0).batches(0, epochs=2)
    (other,) = Steps([1] * 20, 20, 1, 1, seed=1).batches(0, epochs=1)
    assert len({first.items, second.items, other.items}) == 3
