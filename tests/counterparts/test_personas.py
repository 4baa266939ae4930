from collections import Counter

import pytest

from negotiation.game.personas import TYPES, assigned_persona, personas_of, random_persona


def descriptions(held_out):
    return {persona.description for index in range(TYPES) for persona in personas_of(index, held_out)}


def test_there_are_300_descriptions_and_none_is_in_both_training_and_test():
    assert (len(descriptions(False)), len(descriptions(True))) == (180, 120)
    assert not descriptions(False) & descriptions(True)
    assert {random_persona(seed).description for seed in range(200)} <= descriptions(False)


@pytest.mark.parametrize("scenarios", [1, 9, 10, 20, 40, 188])
def test_types_are_assigned_evenly_and_a_repeated_scenario_meets_another(scenarios):
    types = [assigned_persona(index, scenarios, 0, held_out=True).type for index in range(400)]
    counts = Counter(types).values()
    assert len(counts) == 20
    assert max(counts) - min(counts) <= 2
    assert all(first != second for first, second in zip(types, types[scenarios:], strict=False))
