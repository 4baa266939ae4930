"""`Negotiator`: an agent inside a program."""

import subprocess
import sys

import pytest

import negotiation
from negotiation import Act, Negotiator, UserError, load_settings
from negotiation.evaluation.stage.stored import read_episodes
from negotiation.runtime.store.folder import RunFolder

POOL = {"books": 1, "hats": 2, "balls": 3}
FIRST = POOL | {"first_book": 4, "first_hat": 0, "first_ball": 2}
SECOND = POOL | {"second_book": 0, "second_hat": 2, "second_ball": 2}
EVERYTHING = Act("offer", {"book": 1, "hat": 2, "ball": 3})
BIKE = {"item": "bike", "description": "Blue.", "list_price": 400, "buyer_target": 280, "buyer_limit": 350}


def played(first, second):
    acts, players = [first.answer(None)], [second, first]
    while not first.is_over or not second.is_over:
        acts.append(players[0].answer(acts[-1]))
        players.reverse()
    return acts


def test_two_of_them_give_each_other_what_only_the_other_wants():
    first, second = Negotiator("haggle", "first", facts=FIRST), Negotiator("haggle", "second", facts=SECOND)
    acts = played(first, second)
    assert first.deal == second.deal == acts[-1].terms and acts[-1].kind == "accept"
    assert first.deal["book"] == 1 and sum(act.offers for act in acts) <= 9


def test_it_has_five_turns_and_takes_any_gain_as_the_last_word():
    agent = Negotiator("haggle", "second", facts=SECOND)
    assert [agent.answer(EVERYTHING).kind for _ in range(4)] == ["offer"] * 4
    assert agent.answer(Act("offer", {"book": 1, "hat": 1, "ball": 3})).kind == "accept"
    assert agent.is_over and agent.deal == {"book": 1, "hat": 1, "ball": 3}


def test_it_never_passes_its_limit_and_leaves_when_the_turns_are_over():
    agent = Negotiator("bargain", facts=BIKE)
    acts = [agent.answer(None), *(agent.answer(Act("offer", {"price": 351})) for _ in range(10))]
    assert all(act.terms["price"] <= 350 for act in acts[:-1]) and acts[-1].kind == "leave" and agent.deal is None


def test_the_other_sides_facts_change_nothing():
    told = SECOND | {name: FIRST[name] for name in FIRST.keys() - POOL.keys()}
    acts = [Negotiator("haggle", "second", facts=facts).answer(EVERYTHING) for facts in (SECOND, told)]
    assert acts[0] == acts[1]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Negotiator("bargain", facts={**BIKE, "buyer_limit": None}), "lack buyer_limit"),
        (lambda: Negotiator("haggle", "second", facts=POOL), "second_book"),
        (lambda: Negotiator("donation", facts={}), "only a task with a deal"),
        (lambda: Negotiator(facts={}), "Give a task"),
        (lambda: Negotiator("haggle", facts=FIRST, agent="prodsp"), "needs the out"),
        (lambda: Negotiator(out="no-such-run", facts=FIRST), "neither a run folder"),
        (lambda: Negotiator("haggle", "second", facts=SECOND).answer(Act("offer", {"book": 2})), "needs hat, ball"),
        (lambda: Negotiator("haggle", "second", facts=SECOND).answer("yes"), "Give an Act"),
        (lambda: Negotiator("haggle", "second", facts=SECOND).answer(Act("accept")), "offered last"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(UserError, match=message):
        make()


def test_a_refused_act_costs_no_turn():
    agent, plain = (Negotiator("haggle", "second", facts=SECOND) for _ in range(2))
    with pytest.raises(UserError):
        agent.answer(Act("offer", {"book": 9, "hat": 0, "ball": 0}))
    assert [agent.answer(EVERYTHING) for _ in range(5)] == [plain.answer(EVERYTHING) for _ in range(5)]


def test_it_plays_a_runs_agents_as_they_were_evaluated(tmp_path):
    out = str(tmp_path / "run")
    agents = ["generalist", "script", "prodsp"]
    given = [f"out={out}", "task=haggle", "side=both", f"agents=[{','.join(agents)}]", "planner.name=tiny"]
    negotiation.run(load_settings(None, [*given, "wording=template", "ppo.updates=2", "limit=3", "counterpart=crowd"]))
    stored = read_episodes(RunFolder(out))
    assert [len(stored[name]) for name in agents] == [3] * 3
    for name in agents:
        for episode in stored[name]:
            facts = episode.opening.scenario.facts
            agent = Negotiator(out=out, agent=name, side=episode.role, facts=facts)
            heard = [next((each.act for each in episode.opening.messages), None)]
            heard += [turn.reply_act for turn in episode.turns[:-1]]
            assert list(map(agent.answer, heard)) == [turn.act for turn in episode.turns]


def test_it_imports_no_ray_torch_or_client():
    code = (
        f"import sys, negotiation; negotiation.Negotiator('haggle', facts={FIRST}).answer(None);"
        "print(sorted({'ray', 'torch', 'openai', 'transformers', 'pandas'} & sys.modules.keys()))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.strip() == "[]"
