"""The environments, as Gymnasium, PettingZoo and Stable-Baselines3 use them."""

import os
import re
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.wrappers import FlattenObservation
from pettingzoo.test import api_test, seed_test

from negotiation import Act, TwoSeatEnv, UserError, load_settings
from tests.conftest import ROOT
from tests.samples import PARTS

ID = "negotiation/Deal-v0"
SETTINGS = {
    "bargain": {"task": "bargain"},
    "terms-bench": {"task": "terms-bench", "counterpart": "league"},
    "haggle": {"task": "haggle", "side": "second"},
    "parts": {"task": str(PARTS.file)},
}
of_each_task = pytest.mark.parametrize("values", SETTINGS.values(), ids=SETTINGS)
pytestmark = pytest.mark.usefixtures("without_ray")


def printed_by(*arguments):
    environment = os.environ | {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout


def play_alike(one, other, steps):
    """Gives two vector environments the same moves, some of them illegal, and returns the rewards of what ended."""
    random, paid = np.random.default_rng(0), []
    odds = np.array([4, 4, 4, 4, 3, 2, 1, 1, 2, 0.5, 2])
    assert data_equivalence(one.reset(seed=3), other.reset(seed=3), exact=True)
    for step in range(steps):
        actions = random.choice(len(odds), one.num_envs, p=odds / odds.sum())
        found, expected = one.step(actions), other.step(actions)
        assert data_equivalence(found, expected) and found[0] in one.observation_space
        paid += list(found[1][found[2]])
        if step == steps // 2:
            mask = np.arange(one.num_envs) % 3 == 0
            assert data_equivalence(*(each.reset(options={"reset_mask": mask})[0] for each in (one, other)))
    return paid


@pytest.mark.parametrize(
    "imports",
    [
        "import gymnasium, negotiation",
        # Libraries look for a package like this, without importing it.
        "import sys, importlib.util, negotiation; assert not {'numpy', 'gymnasium'} & set(sys.modules); "
        "importlib.util.find_spec('gymnasium'); import gymnasium",
    ],
)
def test_it_is_registered_in_either_order_and_the_import_stays_light(imports):
    assert printed_by("-W", "error", "-c", f"{imports}; print(gymnasium.spec({ID!r}).id)").strip() == ID


@of_each_task
def test_it_passes_gymnasiums_checker(values):
    check_env(gymnasium.make(ID, **values))


def test_it_flattens_and_masks():
    env, may_accept = FlattenObservation(gymnasium.make(ID, task="terms-bench")), set()
    for seed in range(20):
        observation, info = env.reset(seed=seed)
        *always, accept = masks = env.unwrapped.action_masks().tolist()
        assert observation in env.observation_space and masks == info["action_mask"].tolist()
        assert all(always) and accept == (observation[4] == 1 and observation[5] >= 0)
        may_accept.add(accept)
    assert may_accept == {False, True}


def test_it_takes_settings_by_name_or_whole():
    for values in ({"eval.max_turns": 4}, {"eval": {"max_turns": 4}}):
        assert gymnasium.make(ID, **values).reset(seed=0)[0][0] == 1 / 4
    assert gymnasium.make(ID, settings=load_settings(None, ["eval.max_turns=2"])).reset(seed=0)[0][0] == 1 / 2


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: gymnasium.make(ID, task="support"), "use negotiation.Env"),
        (lambda: TwoSeatEnv(task="support"), "use negotiation.Env"),
        (lambda: gymnasium.make(ID, tsak="bargain"), "tsak"),
        (lambda: gymnasium.make(ID, settings="recipe.yaml"), "load_settings"),
        (lambda: gymnasium.make_vec(ID, 2, counterpart="fixed-30"), "Only coded opponents"),
        (lambda: gymnasium.make_vec(ID, 0), "at least 1"),
    ],
)
def test_it_refuses_what_it_cannot_play(make, words):
    with pytest.raises(UserError, match=words):
        make()


def test_the_vector_form_refuses_bad_actions():
    envs = gymnasium.make_vec(ID, 2)
    with pytest.raises(ResetNeeded):
        envs.step([0, 0])
    envs.reset(seed=0)
    for actions in ([0], [0, -1], [0, 11], [0.5, 1]):
        with pytest.raises(UserError, match="The actions are 2 moves"):
            envs.step(actions)


@of_each_task
def test_the_vector_form_earns_what_its_tables_earn_one_by_one(values):
    native, single = (gymnasium.make_vec(ID, 6, mode, **values) for mode in (None, "sync"))
    assert type(native).__name__ == "DealVectorEnv"
    assert len(set(play_alike(native, single, 60))) > 3


def test_it_runs_in_other_processes_and_pays_a_users_reward():
    Path("mine.py").write_text("def moves(episode):\n    return sum(len(each.choice) for each in episode.turns)\n")
    values = {"reward.function": "mine:moves"}
    with closing(gymnasium.make_vec(ID, 2, "async", **values)) as apart:
        paid = play_alike(gymnasium.make_vec(ID, 2, **values), apart, 30)
    assert len(set(paid)) > 2 and min(paid) >= len("talk")


@of_each_task
@pytest.mark.filterwarnings("ignore:We recommend agents to be named", "ignore:Environment has not defined a render")
def test_both_seats_pass_pettingzoos_tests(values):
    api_test(TwoSeatEnv(**values), num_cycles=100)
    seed_test(lambda: TwoSeatEnv(**values))


@of_each_task
def test_both_seats_play_the_game_of_one_seat(values):
    """The opponent's acts against one seat are played again in the other."""
    one, both, deals = gymnasium.make(ID, **values), TwoSeatEnv(**values), 0
    for index in range(12):
        seen, _ = one.reset(options={"index": index})
        seen = [seen]
        while not one.episode:
            observation, reward, *_ = one.step("offer-35")
            seen.append(observation)
        opening, turns = one.episode.opening, one.episode.turns
        both.reset(options={"index": index})
        if len(opening.messages) > len(both._series.task.spec.opening):
            both.step(opening.messages[-1].act)
        role = both.agent_selection
        for turn, observation in zip(turns, seen, strict=False):
            assert both.observe(role)["observation"].tolist() == observation.tolist()
            for act in filter(None, (turn.act, turn.reply_act)):
                both.step(act)
        assert all(both.terminations.values()) and both.rewards[role] == reward
        deals += min(both.rewards.values()) > 0
    assert deals


def test_the_observation_tells_the_last_word():
    env, told = TwoSeatEnv(task="haggle"), []
    env.reset(seed=0)
    while not any(env.terminations.values()):
        told.append((env.agent_selection, *env.last()[0]["observation"][-2:]))
        env.step("offer-0")
    assert told == [("first", 0, 0), ("second", 0, 1)] * 4 + [("first", 0, 0), ("second", 1, 1)]
    assert env.rewards == {"first": 0, "second": 0}


def test_in_a_users_task_only_the_agents_seat_has_manners_and_the_last_word():
    env, moves = TwoSeatEnv(task=str(PARTS.file)), []
    env.reset(seed=0)
    while not any(env.terminations.values()):
        moves.append((env.agent_selection, *env.last()[0]["observation"][-2:]))
        env.step("offer-0")
    assert moves[-3:] == [("buyer", 0, 1), ("supplier", 0, 0), ("buyer", 1, 1)] and len(moves) == 2 * 10 + 2
    for role, before, can_open_at_its_limit in (("supplier", [], True), ("buyer", ["talk"], False)):
        env.reset(seed=0)
        for move in [*before, "offer-100"]:
            env.step(move)
        _, room, own, *_ = env.observe(role)["observation"]
        assert own == (0 if can_open_at_its_limit else room)


def test_no_seat_can_pass_its_limit():
    env = TwoSeatEnv(task="bargain")
    env.reset(seed=0)
    env.step(Act("offer", {"price": 10**9}))
    assert not env.last()[0]["observation"][4]


def test_the_example_has_20_lines_at_most():
    assert len((ROOT / "examples/maskable_ppo.py").read_text().splitlines()) <= 20


@pytest.mark.slow
def test_maskable_ppo_learns():
    before, after = map(float, re.findall(r"\d\.\d+", printed_by(ROOT / "examples/maskable_ppo.py")))
    assert after > before + 0.15
