"""A folder's agents are served as they were evaluated, whatever commands came after."""

import pytest

import negotiation
from negotiation import load_settings
from negotiation.commands.serve import open_service
from negotiation.commands.settings import over_run
from negotiation.stages.workspace import Workspace
from tests.fake_server import fake_server

SHORT = ("limit=1", "eval.max_turns=1", "eval.quality=false", "counterpart=rules")


async def requests_of(server, settings, name):
    with open_service(settings, "terminal") as service:
        server.bodies = []
        async with service.connected() as models:
            await service.turn(name, service.scene.dialogue(service.scene.choose().scenario, []), 0, models[name])
    return [(body["model"], str(body["messages"])) for body in server.bodies]


@pytest.mark.ray
async def test_each_agent_keeps_its_design_its_models_and_its_prices(local_ray, on_server, tmp_path):
    firm = ["designs.firm.instructions=Be firm.", "designs.firm.refine=best-of-n", "models.actor.name=stern"]
    firm += [
        "reflexion.critics=1",
        "reflexion.best_of=2",
        "models.default.input_price=1",
        "models.default.output_price=1",
    ]
    negotiation.evaluate(on_server(*SHORT, "agents=firm", *firm))
    figures = negotiation.evaluate(on_server(*SHORT, "agents=standard", "reflexion.critics=5"))["agents"]
    assert ["cost_per_turn" in figures[name] for name in ("firm", "standard")] == [True, False]

    with fake_server() as moved:
        asked = [f"out={tmp_path / 'run'}", "agents=[firm,standard]", f"models.default.base_url={moved.url}"]
        sent = await requests_of(moved, load_settings(None, asked), "firm")
        # It decides once, and then each draft of the words gets a vote.
        assert sorted(model for model, _ in sent) == ["fake", "fake", "stern", "stern", "stern"]
        assert all("Be firm." in text for model, text in sent if model == "stern")
        assert [model for model, _ in await requests_of(moved, load_settings(None, asked), "standard")] == ["fake"] * 2
        assert len(await requests_of(moved, load_settings(None, [*asked, "reflexion.best_of=3"]), "firm")) == 7


@pytest.mark.ray
def test_a_key_for_the_latest_address_does_not_go_to_an_earlier_agents(local_ray, server, on_server, monkeypatch):
    monkeypatch.setenv("LATER_KEY", "secret")
    negotiation.evaluate(on_server(*SHORT, "agents=standard"))
    with fake_server() as later:
        there = [f"models.default.base_url={later.url}", "models.default.name=other"]
        negotiation.evaluate(on_server(*SHORT, "agents=proactive", *there))
    asked = load_settings(None, [f"out={on_server().out}", "agents=standard", "models.default.api_key_env=LATER_KEY"])
    with pytest.raises(negotiation.UserError, match="Give base_url with the key"), open_service(asked, "terminal"):
        pass
    assert server.keys == {"Bearer none"}


def test_the_side_is_that_of_the_latest_command(on_server):
    for settings in (on_server("side=seller"), on_server()):
        Workspace(settings).record_settings()
    assert over_run(load_settings(None, [f"out={settings.out}"])).side is None
