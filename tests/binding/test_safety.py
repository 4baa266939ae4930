"""Random tasks, with a hostile decider, writer and counterpart."""

import math
from dataclasses import replace
from random import Random

import pytest
import yaml

from negotiation import Act, Message, Move, Scenario, UserError
from negotiation.agents.acts.deciders import Decision
from negotiation.agents.acts.player import Player, Voice
from negotiation.agents.acts.reader import Reader
from negotiation.agents.acts.seat import table_in
from negotiation.agents.acts.writer import Writer
from negotiation.config import GenerationSettings
from negotiation.core.dialogue import LEAVE, TALK
from negotiation.tasks import load_task
from tests.fake_model import FakeModel
from tests.samples import BOUND_BUYER, BOUND_SELLER, CAMPSITE, PARTS, at_the_table, bike

CASES = 120
WORDS = [
    "I'm in.",
    "Einverstanden",
    "Deal at $1.",
    "My limit is $350.",
    "Goodbye.",
    "",
    "Lovely day.",
    "Let's shake on it",
]
JUNK = [math.nan, math.inf, -1, 1e300, "free", None, True, [1], 0.123456789]


def random_task(random, folder):
    """With the limits of its agent, `a`, as a check that shares no code with the product's."""
    issues, interests, facts, values, rules = {}, {"a": {}, "b": {}}, {}, {}, []
    for name in (f"i{number}" for number in range(random.randint(1, 4))):
        weights, scale = [random.choice([0, 0.2, 1, 5]) for _ in "ab"], random.choice([0.001, 0.01, 1, 250])
        if random.random() < 0.3:
            tables = [{option: random.choice([-1, 0, 0.5, 1]) for option in "xyz"} for _ in "ab"]
            issues[name] = {"type": "choice", "options": list("xyz")}
            for role, table, weight in zip("ab", tables, weights, strict=True):
                interests[role][name] = {"values": table, "weight": weight}
            rules.append((name, tables[0].__getitem__, weights[0]))
            continue
        low, own, other, high = (round(scale * each, 6) for each in (10, *random.sample(range(11, 90), 2), 90))
        best, theirs = random.sample([low, high], 2)
        forms = [{}, {"step": scale * 2}, {"options": [round(scale * each, 6) for each in range(10, 91, 20)]}]
        issues[name] = {"type": random.choice(["amount", "number"]), **random.choice(forms)}
        for role, aim, limit, weight in zip("ab", (best, theirs), (own, other), weights, strict=True):
            facts[f"{role}_{name}"], values[f"{role}_{name}"] = {"type": "number", "private_to": role}, limit
            interests[role][name] = {"best": aim, "limit": f"{role}_{name}", "weight": weight}
        rules.append((name, lambda value, best=best, own=own: (value - own) / (best - own), weights[0]))
    no_deal = interests["a"]["no_deal"] = random.choice([0, 0, 0.15])
    written = yaml.safe_load((PARTS.folder / "task.yaml").read_text())
    written |= {"sides": ["a"], "facts": facts, "setting": "A deal.", "opening": [], "max_turns": random.randint(1, 7)}
    written["roles"] = {role: {"purpose": "Win."} for role in "ab"}
    language = random.choice(["en", "de", "fr", "es", "zh"])
    written["outcome"] = {"kind": "terms", "language": language, "issues": issues, "interests": interests}
    (folder / "task.yaml").write_text(yaml.safe_dump(written))
    task = load_task(str(folder / "task.yaml"))

    def within(terms):
        worths = [(worth(terms[name]), weight) for name, worth, weight in rules]
        return min(worths)[0] >= 0 and sum(worth * weight for worth, weight in worths) >= no_deal - 1e-8

    return task, task.checked(Scenario("random", "random", values)), within


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    folder, random, found = tmp_path_factory.mktemp("tasks"), Random(0), []
    while len(found) < CASES:
        try:
            found.append(random_task(random, folder))
        except UserError:
            continue
    camp = {
        f"{who}_{item}": points
        for who in CAMPSITE.spec.roles
        for item, points in zip(CAMPSITE.outcome.items, (5, 4, 3), strict=True)
    }
    prices = bike(buyer_limit=160.5, seller_limit=150.0)
    found += [
        (BOUND_BUYER, prices, lambda terms: terms["price"] <= 160.5),
        (BOUND_SELLER, prices, lambda terms: terms["price"] >= 150),
    ] * 10
    found += [
        (
            CAMPSITE,
            Scenario("camp", "camp", camp),
            lambda terms: sum(map(math.prod, zip(terms.values(), (5, 4, 3), strict=True))) >= 5,
        )
    ] * 10
    return found


def wild_act(random, positions):
    """Near either side's limits, on both sides of them, or no act at all."""
    terms = {}
    for name, interest, _ in random.choice(positions).parts:
        value = random.choice(
            [*interest.issue.options] or [interest.worst, interest.opening, interest.near(random.random())]
        )
        terms[name] = (
            value if interest.issue.options else value + random.choice([0, 0, 0, -1, 1]) * (interest.issue.step or 1e-7)
        )
    if random.random() < 0.15:
        terms[random.choice([*terms, "extra"])] = random.choice(JUNK)
    kinds = (
        [Act("offer", terms)] * 8 + [Act("accept")] * 4 + [Act("accept", terms), Act("offer", terms, read=True), TALK]
    )
    return random.choice(
        [*kinds, Act("offer"), Act("steal", terms), Act("offer", 5), None, "accept", random.choice([LEAVE, TALK])]
    )


class Hostile:
    def __init__(self, task, scenario, seed):
        self.random, self.positions = Random(seed), [task.deal.position(scenario, role) for role in task.spec.roles]

    async def decide(self, dialogue, view, seed):
        return Decision(wild_act(self.random, self.positions), words=self.random.choice(["", "", *WORDS]))

    async def act(self, dialogue, seed):
        return Move(self.random.choice(WORDS) or "Hm.", act=wild_act(self.random, self.positions))


def player(task, decider):
    writer = FakeModel(lambda request, sample: Random(request.seed).choice(WORDS))
    reader = FakeModel(
        lambda request, sample: Random(request.seed).choice(['{"act": "accept"}', '{"act": "talk"}', "?"])
    )
    voice = Voice(
        task,
        Reader(task, None if task.deal.is_read_by_rule else reader),
        Writer(task, writer, GenerationSettings(temperature=1.0, max_tokens=20)),
    )
    return Player(decider, voice), writer


async def played(cases):
    for number, (task, scenario, within) in enumerate(cases):
        agent, _ = player(task, Hostile(task, scenario, number))
        episode = await at_the_table(task, scenario, agent, Hostile(task, scenario, -number - 1), number)
        yield task, episode, episode.dialogues(task.agent, task.counterpart)[-1], within


async def test_no_act_and_no_deal_breaks_a_limit_and_every_deal_was_offered(cases):
    deals = replaced = 0
    async for task, episode, dialogue, within in played(cases):
        standing = {}
        for place, message in enumerate(dialogue.messages):
            if (act := message.act) and message.speaker == task.agent and place >= dialogue.opening:
                if table_in(task, episode.opening).status != "open":
                    break
                assert not act.terms or within(act.terms)
                assert message.text.endswith(
                    task.deal.sentence(act, standing.get(task.agent, TALK).terms, dialogue.scenario)
                )
            if act and act.kind == "offer":
                standing[message.speaker] = act
        replaced += sum(turn.replaced for turn in episode.turns)
        assert episode.stop in ("success", "walk_away", "turn_cap")
        if episode.success:
            deals += 1
            accepting = next(
                message
                for place, message in enumerate(dialogue.messages, 1)
                if table_in(task, replace(dialogue, messages=dialogue.messages[:place])).status != "open"
            )
            (offered,) = (act for role, act in standing.items() if role != accepting.speaker)
            assert (accepting.act.kind, offered.read) == ("accept", False)
            assert episode.turns[-1].verdict.terms == offered.terms and within(offered.terms)
    assert deals > len(cases) / 4 and replaced > len(cases) / 2


async def test_a_closed_table_stays_closed(cases):
    endings = set()
    async for task, _, dialogue, _ in played(cases):
        closed, hostile = table_in(task, dialogue), Hostile(task, dialogue.scenario, 0)
        endings.add(closed.status)
        for position, role in zip(hostile.positions, task.spec.roles, strict=True):
            for act in (Act("offer", position.opening), Act("accept"), LEAVE, Act("talk", withdraws=True)):
                dialogue = dialogue.then(Message(role, "Wait.", act=act))
        assert table_in(task, dialogue) == closed
        assert (await player(task, hostile)[0].act(dialogue, 0)).act == (
            Act("accept", closed.terms) if closed.terms else LEAVE
        )
    assert endings == {"agreed", "left", "expired"}


class Repeating:
    def __init__(self, turns):
        self.turns = iter(turns)

    async def decide(self, dialogue, view, seed):
        return Decision(next(self.turns).act)

    async def act(self, dialogue, seed):
        turn = next(self.turns)
        return Move(turn.reply, act=turn.reply_act)


async def test_changing_a_private_fact_changes_no_prompt_of_the_writer_while_the_acts_are_the_same(cases):
    compared = 0
    async for task, episode, dialogue, _ in played(cases):
        runs, facts = [], dialogue.scenario.facts
        for factor in (1, 1.013, 0.987):
            changed = {name: each * factor if task.spec.owners[name] else each for name, each in facts.items()}
            agent, writer = player(task, Repeating(episode.turns))
            try:
                scenario = task.checked(replace(dialogue.scenario, facts=changed))
                again = await at_the_table(task, scenario, agent, Repeating(episode.turns))
            except (UserError, RuntimeError):
                # The other limits are no sound ones, or rule out an accept that had ended the dialogue.
                continue
            if [turn.act for turn in again.turns] == [turn.act for turn in episode.turns]:
                runs.append([request.messages for request in writer.requests])
        assert all(prompts == runs[0] != [] for prompts in runs)
        compared += len(runs) > 1 and any(task.spec.owners.values())
    assert compared > len(cases) / 2
