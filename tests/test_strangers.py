"""The benchmark against other people's programs. Only `fixed-10` plays here: they are `generalist`'s test set."""

import json
import random
from functools import partial
from itertools import product

import pytest
import yaml

negmas = pytest.importorskip("negmas")
pytest.importorskip("negmas_negolog")
pyspiel = pytest.importorskip("pyspiel")

from benchmarks import anac, anac_game, is_mcts  # noqa: E402
from benchmarks.anac_domains import SEATS, Domain, Profile, drawn_domain, task_for  # noqa: E402
from benchmarks.anac_game import Ours, Result, played  # noqa: E402
from benchmarks.anac_standings import scores, standings  # noqa: E402
from negotiation import Act, Negotiator  # noqa: E402

FIXED = partial(Negotiator, agent="fixed-10")
PROFILE = Profile({"colour": 1.0}, {"colour": {"good": 1.0, "bad": 0.1}}, 0.5)
DOMAIN = Domain("colours", {"colour": ["good", "bad"]}, (PROFILE, PROFILE))
GOOD, BAD, ROUNDS = ("good",), ("bad",), 4


@pytest.fixture(autouse=True)
def _plain_random(monkeypatch):
    """Seeding NegoLog's agents replaces this class."""
    monkeypatch.setattr(random, "Random", random.Random)


class Scripted(negmas.SAOCallNegotiator):
    """A peer that offers what ours cannot accept, except in the round `at`, where it does `then`."""

    def __init__(self, at=None, then=None):
        super().__init__()
        self.at, self.then, self.clock = at, then, []

    def __call__(self, state, dest=None):
        self.clock.append(state.relative_time)
        return self.then() if state.step + 1 == self.at else offering(BAD)


def offering(outcome):
    return negmas.SAOResponse(negmas.ResponseType.REJECT_OFFER, outcome)


def accepting():
    return negmas.SAOResponse(negmas.ResponseType.ACCEPT_OFFER, GOOD)


def hanging():
    while True:
        pass


def against(peer, seat, folder):
    (task := folder / "task.yaml").write_text(yaml.safe_dump(task_for(DOMAIN.issues, ROUNDS)))
    agent = FIXED(str(task), SEATS[seat], facts=PROFILE.facts(SEATS[seat]))
    players = [partial(Ours, agent), lambda: peer][:: 1 if seat == 0 else -1]
    return agent, *played(DOMAIN, DOMAIN.profiles, players, ROUNDS, 0)


def test_both_engines_end_on_our_last_word(tmp_path):
    agent, result, offers = against(Scripted(), 1, tmp_path)
    assert (agent.is_over, result, offers.count(BAD), offers.count(GOOD)) == (True, Result(None), ROUNDS, ROUNDS - 1)
    agent, result, _ = against(Scripted(ROUNDS, partial(offering, GOOD)), 1, tmp_path)
    assert (agent.deal, result) == ({"colour": "good"}, Result(GOOD))


@pytest.mark.parametrize(
    ("move", "act", "deal"),
    [(accepting, Act("accept"), GOOD), (partial(offering, GOOD), Act("offer", {"colour": "good"}), None)],
)
def test_both_engines_end_on_their_last_word(tmp_path, move, act, deal):
    agent, result, offers = against(Scripted(ROUNDS, move), 0, tmp_path)
    assert (agent.is_over, result, offers[::2]) == (False, Result(deal), [GOOD] * ROUNDS)
    agent.answer(act)
    assert (agent.is_over, agent.deal) == (True, deal and {"colour": "good"})


def test_a_peers_clock_shows_the_last_round(tmp_path):
    against(peer := Scripted(), 0, tmp_path)
    assert peer.clock == pytest.approx([0.25, 0.5, 0.75, 1], abs=1e-3) and peer.clock[-1] < 1


@pytest.mark.parametrize("seat", [0, 1])
@pytest.mark.parametrize(
    ("move", "fault"),
    [(lambda: 1 / 0, "ZeroDivisionError"), (hanging, "no end"), (partial(offering, ("pink",)), "no valid move")],
)
def test_a_fault_is_charged_to_its_maker(tmp_path, monkeypatch, seat, move, fault):
    if move is hanging:
        monkeypatch.setattr(anac_game, "_MOST_CPU_SECONDS", 0.5)
    _, result, _ = against(Scripted(2, move), seat, tmp_path)
    assert (result.deal, result.at_fault) == (None, 1 - seat) and fault in result.fault


def test_a_fault_is_shown_and_never_helps_ours():
    results = [Result(GOOD), Result(None, "it crashed", 1)]
    games = [anac.Game("colours", (anac.OURS, "peer"), DOMAIN.profiles, each) for each in results]
    assert list(scores(games).items()) == [("peer", {"colours": 1.0}), (anac.OURS, {"colours": 0.75})]
    assert "Fault of peer, in 1 games: it crashed" in standings(games)


def test_utilities_are_normalised_and_alike_in_both_engines():
    for domain in map(partial(drawn_domain, 99), range(3)):
        space = negmas.make_os([negmas.make_issue(options, name) for name, options in domain.issues.items()])
        for profile in domain.profiles:
            theirs, outcomes = anac_game._utility_function(profile, space), list(product(*domain.issues.values()))
            assert list(map(theirs, outcomes)) == pytest.approx(list(map(profile.utility, outcomes)))
            assert max(map(theirs, outcomes)) == 1


def test_a_rerun_plays_only_our_games(tmp_path, monkeypatch):
    cache, calls = tmp_path / "cache.json", []
    play = partial(anac.round_robin, FIXED, drawn_domain(99, 0), 10, cache, ("MICROAgent", "PonPokoAgent"))
    first = play()
    monkeypatch.setattr(anac, "played", lambda *given: calls.append(given) or played(*given))
    assert json.dumps(play()) == json.dumps(first)
    assert (len(first), len(calls)) == (12, 8)


@pytest.fixture
def instance():
    made = pyspiel.Instance()
    made.pool, made.values = [1, 2, 3], [[4, 0, 2], [0, 2, 2]]
    return made


@pytest.mark.parametrize("searcher", [0, 1])
def test_is_mcts_resamples_the_other_sides_values_alone(instance, searcher):
    state, sampler = is_mcts.searchers_start(instance, searcher), pyspiel.UniformProbabilitySampler(0, 0.0, 1.0)
    drawn = [state.resample_from_infostate(searcher, sampler).instance().values for _ in range(200)]
    assert state.instance().values == instance.values
    assert all(each[searcher] == instance.values[searcher] for each in drawn)
    assert len({tuple(each[1 - searcher]) for each in drawn}) > 5


class Keeping:
    """A bot that always asks to keep these counts."""

    def __init__(self, counts):
        self.counts = counts

    def step(self, state):
        return state.get_game().get_offer_by_quantities(self.counts)[1]


@pytest.mark.parametrize(("seat", "ours", "theirs"), [(0, 6, 8), (1, 2, 4)])
def test_an_offer_means_the_same_in_openspiel(instance, seat, ours, theirs):
    game = is_mcts.played(FIXED, instance, seat, Keeping([0, 2, 2]))
    assert (game.agreed, game.ours, game.theirs) == (True, ours, theirs)


@pytest.mark.parametrize("seat", [0, 1])
def test_haggle_and_bargaining_end_on_the_same_move(instance, seat):
    agents = []

    def refusing(**given):
        agents.append(agent := FIXED(**given))
        agent._rule = lambda seats: seats.offering(seats.position.opening)
        return agent

    game = is_mcts.played(refusing, instance, seat, Keeping(instance.pool))
    (agent,) = agents
    assert (game.agreed, game.ours, game.theirs, agent.is_over) == (False, 0, 0, seat == 1)
    assert len(game.offers) >= 10 - seat
    assert agent.is_over or agent.answer(Act("offer", game.offers[-1])).kind == "leave"
