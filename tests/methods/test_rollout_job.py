import pytest

from negotiation.core.protocols import Plan
from negotiation.game.personas import random_persona
from negotiation.methods import METHODS
from negotiation.methods.prodsp.rollouts import Start
from negotiation.runtime.store.storage import Place
from tests.fake_model import FakeModel, saying
from tests.samples import BUYER, CHARITY, DONATION, SUPPORT, WORRY, bike, said, setup_of


class FakePlanner:
    def __init__(self, *strategies):
        self.strategies, self.asked = strategies, []

    async def plan(self, history, seed, greedy=False):
        self.asked.append(greedy)
        ahead = [*self.strategies[len(self.asked) - 1 :], *self.strategies[-1:] * 3]
        return Plan(tuple(ahead[:3]), -1.0, version=7)


async def rollout(task, start, planner, *overrides, human=None, **models):
    models = {
        "reference": FakeModel(),
        "counterpart": FakeModel(),
        "judge": FakeModel(),
        "feedback": saying("5"),
    } | models
    job = METHODS["prodsp"].rl_stage(setup_of(task, *overrides)).job(Place.at("."))
    return await job.play(Start(0, start, random_persona(0), human), planner, models)


async def test_stalling_earns_less_than_closing_a_good_deal():
    async def earned(*strategies):
        played = await rollout(BUYER, said(BUYER, bike()), FakePlanner(*strategies), "counterpart=rules")
        return sum(step.reward for step in played.steps)

    closing = await earned("propose", "counter", "agree")
    assert closing > await earned("propose", "counter", "inquire", "inquire", "agree") > 0
    assert await earned("propose", "counter", "inquire") < 0


async def test_the_writer_reads_the_whole_plan_and_nobody_else_sees_it():
    models = {role: FakeModel() for role in ("reference", "counterpart", "judge", "feedback")}
    models["reference"], planner = saying("Hm."), FakePlanner("inquire", "counter-noprice", "disagree")
    played = await rollout(BUYER, said(BUYER, bike()), planner, **models)
    asked = models["reference"].requests[0].messages[-1]["content"]
    assert "[inquire] now, and in later messages [counter-noprice], [disagree]" in asked
    assert "use [inquire]" in asked
    assert not any(
        word in models[role].seen for role in ("counterpart", "judge", "feedback") for word in planner.strategies
    )
    assert [step.plan.version for step in played.steps] == [7] * len(planner.asked)
    assert not any(planner.asked)
    assert "[inquire]" in played.steps[1].history


@pytest.mark.parametrize(
    ("task", "scenario", "verdict", "aspect"),
    [(DONATION, CHARITY, "donates", "fresh"), (SUPPORT, WORRY, "solved", "heart")],
)
async def test_on_a_scale_the_last_score_is_paid_once_beside_the_tasks_own_aspects(task, scenario, verdict, aspect):
    feedback, judge = saying("3"), saying("neutral" if task is DONATION else "same", verdict)
    planner = FakePlanner(task.strategies[0])
    played = await rollout(task, said(task, scenario), planner, "votes.samples=1", judge=judge, feedback=feedback)
    assert [step.reward for step in played.steps] == pytest.approx([-0.07, 0.93])
    assert aspect in feedback.seen


@pytest.mark.parametrize("role", ["judge", "feedback"])
async def test_an_episode_that_cannot_be_scored_gives_no_steps(role):
    played = await rollout(SUPPORT, said(SUPPORT, WORRY), FakePlanner("question"), **{role: saying("Hm.")})
    assert played.steps == ()


async def test_without_simulator_and_feedback_a_corpus_state_earns_its_overlap_with_the_human_reply():
    ablated = ["reward={simulator: false, feedback: false, rouge_weight: 1, form: paper}"]
    start, writer = said(SUPPORT, WORRY, "Hello.", "Hi."), saying("how are you")
    played = await rollout(SUPPORT, start, FakePlanner("question"), *ablated, human="how are things", reference=writer)
    assert [step.reward for step in played.steps] == pytest.approx([2 / 3])
    assert set(played.usage) == {"reference"}


@pytest.mark.parametrize("spoken", [0, 2])
async def test_falling_silent_earns_less_than_talking_on_to_no_deal(spoken):
    class FallingSilent(FakeModel):
        async def complete(self, request):
            return await saying(next(lines, "")).complete(request)

    start = said(BUYER, bike())
    lines = iter(["How old is it?", "Does it have gears?"][:spoken])
    silent = await rollout(BUYER, start, FakePlanner("inquire"), "counterpart=rules", reference=FallingSilent())
    stalling = await rollout(BUYER, start, FakePlanner("inquire"), "counterpart=rules")
    assert (silent.success, len(silent.steps)) == (False, spoken + 1)
    assert sum(step.reward for step in silent.steps) < sum(step.reward for step in stalling.steps) < 0
