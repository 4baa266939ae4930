import pytest

import negotiation
from benchmarks.fit_persuadee import fitted
from negotiation import Message, UserError, load_settings
from negotiation.agents.counterparts.fitted import WEIGHTS, Persuadee
from negotiation.commands.running import for_training
from negotiation.config.documents import read_yaml
from tests.samples import CHARITY, DONATION, invented_corpus


def test_the_shipped_weights_are_the_corpus_and_tell_who_agrees(shared_data):
    weights, agreeing = fitted(shared_data / "persuasion_for_good/300_dialog.xlsx")
    assert all(own == pytest.approx(weights[kind], abs=0.03) for kind, own in read_yaml(WEIGHTS).items())
    assert agreeing["low"] > 0.82


async def test_it_agrees_far_more_often_when_asked_by_strategy_or_in_words():
    async def share(text, strategy):
        heard = DONATION.opening(CHARITY).then(Message("persuader", text, strategy))
        answers = [await Persuadee(DONATION).act(heard, seed) for seed in range(400)]
        return sum(bool(each.act and each.act.kind == "accept") for each in answers) / 400

    assert await share("Hm.", "ask") == await share("Would you like to donate?", None) > 0.1
    assert await share("Hm.", "ask") > 3 * await share("Would you like to donate?", "credibility-appeal")


def test_always_asking_needs_no_model_and_ends_by_a_yes_or_a_no(without_ray, tmp_path):
    asked = [f"out={tmp_path}", "task=donation", "counterpart=fitted", "agents=always-ask", "limit=60"]
    metrics = negotiation.evaluate(load_settings(None, asked))
    counts = metrics["counts"]["always-ask"]
    assert counts["strategies"].keys() == {"ask"} and counts["stops"].keys() >= {"success", "walk_away"}
    assert metrics["protocol"]["estimator"] == "exact" and not metrics["caveats"]["always-ask"]
    with pytest.raises(UserError, match="only the strategies of task=donation"):
        negotiation.evaluate(load_settings(None, [*asked, "task=support"]))
    with pytest.raises(UserError, match="such as donation"):
        negotiation.evaluate(load_settings(None, [*asked, "task=bargain", "counterpart=league"]))


def test_ppo_against_it_calls_no_model(tmp_path):
    asked = [f"out={tmp_path}", "task=donation", "counterpart=fitted", "agents=prodsp"]
    schedule = for_training(load_settings(None, [*asked, f"data.train={invented_corpus('donation', tmp_path)}"]))
    assert not schedule.stages[-1].called.by_name
