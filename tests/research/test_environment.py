import asyncio
import random
import threading
from contextlib import closing
from pathlib import Path

import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env

from negotiation import Act, Env, UserError, load_settings
from negotiation.evaluation.stage.stored import read_episodes
from negotiation.runtime.store.folder import RunFolder
from tests.samples import PARTS

TASKS = ["task=bargain", "task=terms-bench", "task=haggle", f"task={PARTS.folder}/task.yaml"]
pytestmark = pytest.mark.usefixtures("without_ray")


def env_of(*overrides, split="train"):
    return closing(Env(load_settings(None, list(overrides)), split))


@pytest.mark.parametrize("task", TASKS)
def test_it_passes_gymnasiums_checker(task):
    with env_of(task) as env:
        check_env(env, skip_render_check=True)


@pytest.mark.parametrize("task", TASKS)
def test_its_rewards_are_the_evaluations(task, command):
    command("evaluate", task, "agents=random", "limit=12", "eval.seed=5")
    episodes = read_episodes(RunFolder("run"))["random"]
    assert len({each.scores.get("se") for each in episodes}) > 2
    with env_of(task, "eval.seed=5", split="test") as env:
        for episode in episodes:
            env.reset(options={"index": episode.index})
            steps = [env.step(turn.choice) for turn in episode.turns]
            assert [step[1] for step in steps] == [0] * (len(steps) - 1) + [episode.scores.get("se", 0)]
            assert [step[2] for step in steps] == [False] * (len(steps) - 1) + [True]
            assert (env.episode.scores, env.episode.stop) == (episode.scores, episode.stop)
            assert env.episode.opening == episode.opening and env.episode.limits == episode.limits
            for own, recorded in zip(env.episode.turns, episode.turns, strict=True):
                assert vars(own) == vars(recorded) | {"seconds": 0, "strategy": None}


def test_against_coded_opponents_it_needs_no_thread_or_event_loop(monkeypatch):
    monkeypatch.setattr(asyncio, "new_event_loop", None)
    monkeypatch.setattr(threading.Thread, "start", None)
    with env_of("counterpart=league") as env:
        observation, _ = env.reset(seed=0)
        assert observation["figures"].shape == (7,) and env.episode is None
        assert env.step("leave")[2] and env.episode.stop == "walk_away"


def test_an_agent_can_be_the_counterpart():
    with env_of("counterpart=fixed-30") as env:
        env.reset(seed=0)
        while not any((step := env.step("offer-50"))[2:4]):
            assert env.episode is None
        assert step[1] == env.episode.scores["se"] > 0


def test_a_task_without_a_deal_is_played_in_words(server):
    with env_of("task=support", f"models.default.base_url={server.url}", "models.default.name=fake") as env:
        check_env(env, skip_render_check=True)
        env.reset(seed=1)
        while not any((step := env.step(f"Tell me more, {random.Random(0).random()}."))[2:4]):
            assert "Tell me more" in step[0]["prompt"]
        assert -1 <= step[1] <= 1 and env.episode.turns


def test_no_action_takes_it_beyond_its_limit_and_a_users_reward_is_paid():
    Path("mine.py").write_text("def turns(episode):\n    return len(episode.turns)\n")
    with env_of("reward.function=mine:turns") as env:
        env.reset(seed=0)
        env.step(Act("offer", {"price": 10**9}))
        assert env.step("leave")[1] == 2 and env.episode.turns[0].replaced
        with pytest.raises(ResetNeeded):
            env.step(0)
        env.reset()
        with pytest.raises(UserError, match="An action is a move"):
            env.step(99)


def test_it_hosts_no_model():
    with pytest.raises(UserError, match="base_url"):
        Env(load_settings(None, ["counterpart=llm"]))
