"""Figures that would flatter: failures left out, a metric overwritten, certainty from a few equal episodes."""

from dataclasses import replace

import pytest

from negotiation import load_settings
from negotiation.evaluation.comparison import beyond_noise, compare
from negotiation.evaluation.stage.episode_job import EpisodeSpec
from negotiation.game.personas import random_persona
from tests.evaluation.test_metrics import episode, turn
from tests.fake_model import FakeModel, saying
from tests.samples import BUYER, CHARITY, DONATION, bike, episode_job


async def played(task, scenario, index, **models):
    settings = load_settings(None, ["eval.quality=false"])
    models = {role: FakeModel(estimator="logprobs") for role in ("actor", "counterpart", "judge")} | models
    case = EpisodeSpec("standard", index, replace(scenario, listing=str(index)), random_persona(0))
    return await episode_job(task, settings, "standard")(case, models)


async def test_an_agent_that_is_mostly_silent_comes_last():
    silent = [await played(BUYER, bike(), index, actor=saying("")) for index in range(2, 20)]
    deals = [episode(index, True, 1.0, turn()) for index in range(2)]
    steady = [episode(index, index % 2 == 0, 0.5 * (index % 2 == 0), turn()) for index in range(20)]
    figures = compare({"silent": deals + silent, "steady": steady})
    assert {row.stop for row in silent} == {"agent_silent"}
    for metric in ("sr", "sl_clipped"):
        assert figures["agents"]["silent"][metric].items() >= {"mean": pytest.approx(0.1), "n": 20}.items()
    assert figures["agents"]["silent"]["at"]["mean"] == pytest.approx((2 + 18 * BUYER.max_turns) / 20)
    assert [each["agent"] for each in figures["ranking"]["agents"]] == ["steady", "silent"]


async def test_silence_fails_on_a_scale_too_and_the_counterparts_silence_is_not_the_agents():
    assert (await played(DONATION, CHARITY, 0, actor=saying(""))).success is False
    assert (await played(DONATION, CHARITY, 0, counterpart=saying(""))).success is None


def test_a_figure_on_part_of_its_episodes_says_so():
    rows = [episode(0, True, 1.0, turn()), episode(1, False, 0.0, turn()), episode(2, None, None, turn())]
    figures = compare({"a": rows, "b": rows[:2]}, planned=4)
    assert figures["agents"]["a"]["sr"].items() >= {"n": 2, "of": 4}.items()
    assert figures["differences"][0]["metrics"]["sr"].items() >= {"n": 2, "of": 4}.items()
    whole = compare({"a": rows[:2]}, planned=2)["agents"]["a"]
    assert not [metric for metric in ("sr", "sl", "at", "at_success") if "of" in whole[metric]]


@pytest.mark.parametrize("aspect", ["sr", "at", "sl_clipped", "repeats"])
def test_an_aspect_cannot_overwrite_a_metric(aspect):
    rated = replace(turn(), quality={aspect: 4.0, f"quality_{aspect}": 2.0})
    figures = compare({"a": [episode(0, True, 0.5, rated)], "b": [episode(0, True, 0.5, turn())]})["agents"]
    assert figures["a"][aspect] == figures["b"][aspect]
    assert [figures["a"][prefix + aspect]["mean"] for prefix in ("quality_", "quality_quality_")] == [4, 2]


def gap(metric, count, spread=0.0):
    won = [episode(index, True, 0.5 + spread * index, turn()) for index in range(count)]
    lost = [episode(index, False, 0.0, turn()) for index in range(count)]
    return compare({"lost": lost, "won": won})["differences"][0]["metrics"][metric]


@pytest.mark.parametrize("metric", ["sr", "sl", "at", "empathy"])
def test_five_equal_episodes_are_not_certain(metric):
    few = gap(metric, 5)
    assert few["low"] is None or few["low"] < few["high"]
    assert not beyond_noise(few)


def test_many_equal_gaps_are_beyond_noise_and_two_unequal_ones_are_not():
    assert beyond_noise(gap("sr", 20))
    assert beyond_noise(gap("sl", 20))
    assert not beyond_noise(gap("empathy", 20))
    assert not beyond_noise(gap("sl", 2, spread=0.4))
