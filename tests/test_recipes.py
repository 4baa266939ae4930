import re

import pytest
import yaml

from negotiation import Settings, UserError, load_settings
from negotiation.commands.settings import over_run
from negotiation.commands.sweeping import require_space
from negotiation.config.documents import keys_of
from negotiation.config.recipes import with_values
from negotiation.config.reference import reference
from negotiation.stages.workspace import Workspace
from tests.conftest import ROOT


def test_overrides_win_over_the_recipe_and_the_recipe_over_defaults(tmp_path):
    recipe = tmp_path / "recipe.yaml"
    recipe.write_text("seed: 3\nsearch.c_p: 2\nsearch:\n  simulations: 5\ndpo: {learning_rate: 1e-4}\n", "utf-8-sig")
    settings = load_settings(recipe, ["search.simulations=7", "agents=[standard,dmna]", "out=2026"])
    assert (settings.seed, settings.search.c_p, settings.search.simulations, settings.search.rechecks) == (3, 2, 7, 3)
    assert (settings.dpo.learning_rate, settings.agents, settings.out) == (1e-4, ("standard", "dmna"), "2026")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("search.cp=1", "unknown key search.cp. Did you mean search.c_p?"),
        ("serch.simulations=1", "Did you mean search.simulations?"),
        ("beta=0.2", "Did you mean dpo.beta?"),
        ("models.judge.url=x", "Did you mean models.judge.base_url?"),
        ("dpo.beta=-1", "dpo.beta: Input should be greater than 0"),
        ("agents=[a", "Cannot read the setting"),
        ("other.yaml", "is not a setting"),
        ("models.default.base_url=localhost:8000", "http://127.0.0.1:8000/v1"),
    ],
)
def test_a_mistake_is_named(override, message):
    with pytest.raises(UserError, match=re.escape(message)):
        load_settings(None, [override])


@pytest.mark.parametrize("override", ["api_key_env=sk-hunter2", "base_url=http://me:hunter2@127.0.0.1/v1"])
def test_a_secret_in_the_settings_is_refused_and_not_repeated(override):
    with pytest.raises(UserError) as error:
        load_settings(None, [f"models.default.{override}"])
    assert "hunter2" not in str(error.value)


def test_a_role_falls_back_on_the_default_but_its_key_stays_with_its_server():
    default = ["name=big", "base_url=http://127.0.0.1:1/v1", "api_key_env=KEY"]
    roles = ["models.judge.name=small", "models.critic.base_url=http://127.0.0.1:2/v1"]
    models = load_settings(None, [f"models.default.{each}" for each in default] + roles).models
    assert (models.of("judge").name, models.of("judge").api_key_env) == ("small", "KEY")
    assert (models.of("critic").name, models.of("critic").api_key_env) == ("big", None)
    assert models.of("policy") == models.of("actor") == models.default


def test_resolved_settings_are_a_recipe_for_the_same_run(tmp_path):
    settings = load_settings(None, ["models.default.name=big", "models.policy.concurrency=3", "limit=4"])
    (tmp_path / "again.yaml").write_text(yaml.safe_dump(settings.resolved()))
    again = load_settings(tmp_path / "again.yaml")
    assert again.resolved() == settings.resolved()
    assert not again.models.names_a_policy


def test_the_settings_reference_is_up_to_date_and_describes_every_setting():
    assert (ROOT / "docs/settings.md").read_text() == reference(), "run `make docs`"
    assert "|  |" not in reference()
    keys = {re.sub(r"^models\.\w+\.", "models.ROLE.", key) for key in keys_of(Settings)}
    assert [
        key
        for key in keys
        if f"`{key}`" not in reference() and not re.search(r"NAME\.(server|model|search)\.|ranges", key)
    ] == []


def test_the_quick_starts_are_known_by_name():
    for name in ("quickstart", "prodsp-quickstart"):
        assert load_settings(name) == load_settings(ROOT / f"jobs/{name}.yaml")


def test_a_runs_key_does_not_follow_a_role_to_another_server(tmp_path):
    first = ["models.default.base_url=http://127.0.0.1:1/v1", "models.default.api_key_env=KEY", "models.critic.name=x"]
    models = over_a_run(tmp_path, first, "models.critic.base_url=http://127.0.0.1:2/v1").models
    assert (models.of("actor").api_key_env, models.of("critic").api_key_env) == ("KEY", None)


OLD, NEW = "http://127.0.0.1:1/v1", "http://127.0.0.1:2/v1"


def over_a_run(folder, first, *overrides):
    Workspace(load_settings(None, [*first, f"out={folder}"])).record_settings()
    return over_run(load_settings(None, [f"out={folder}", *overrides]))


def test_a_role_with_settings_of_its_own_follows_the_default_to_a_new_address(tmp_path):
    first = [f"models.default.base_url={OLD}", "models.default.api_key_env=KEY", "models.critic.name=small"]
    first += ["models.judge.base_url=http://127.0.0.1:3/v1", "models.judge.api_key_env=JUDGE"]
    models = over_a_run(tmp_path, first, f"models.default.base_url={NEW}").models
    places = {role: (models.of(role).base_url, models.of(role).api_key_env) for role in ("actor", "critic", "judge")}
    assert places == {"actor": (NEW, None), "critic": (NEW, None), "judge": ("http://127.0.0.1:3/v1", "JUDGE")}
    assert models.of("critic").name == "small"


@pytest.mark.parametrize(("again", "key"), [([], None), (["designs.x.server.api_key_env=KEY"], "KEY")])
def test_a_designs_key_goes_to_a_new_address_only_if_it_is_given_again(tmp_path, again, key):
    first = [f"designs.x.server.{each}" for each in (f"base_url={OLD}", "api_key_env=KEY", "name=theirs")]
    server = over_a_run(tmp_path, first, f"designs.x.server.base_url={NEW}", *again).designs["x"].server
    assert (server.base_url, server.name, server.api_key_env) == (NEW, "theirs", key)


def test_a_recipes_key_stays_behind_when_an_override_or_a_sweep_moves_the_model(tmp_path):
    recipe = tmp_path / "recipe.yaml"
    recipe.write_text(f"models: {{default: {{base_url: '{OLD}', api_key_env: KEY}}, judge: {{api_key_env: JUDGE}}}}")
    swept = with_values(load_settings(recipe), {"models.default.base_url": NEW})
    for settings in (load_settings(recipe, [f"models.default.base_url={NEW}"]), swept):
        assert [settings.models.of(role).api_key_env for role in ("actor", "judge")] == [None, None]
    assert load_settings(recipe, [f"models.default.base_url={OLD}/"]).models.of("actor").api_key_env == "KEY"


@pytest.mark.parametrize("space", ["sweep.grid.seed=[1,2]", "sweep.grid={seed: [1,2], dpo.beta: [0.1]}"])
def test_a_sweep_may_not_pick_a_seed(space):
    with pytest.raises(UserError, match="luckiest"):
        require_space(load_settings(None, [space]).sweep)


def test_a_role_in_a_written_recipe_follows_the_default_to_a_new_address(tmp_path):
    first = [f"models.default.base_url={OLD}", "models.default.api_key_env=KEY", "models.judge.name=wise"]
    (tmp_path / "best.yaml").write_text(yaml.safe_dump(load_settings(None, first).as_recipe()))
    assert load_settings(tmp_path / "best.yaml").resolved() == load_settings(None, first).resolved()
    judge = load_settings(tmp_path / "best.yaml", [f"models.default.base_url={NEW}"]).models.of("judge")
    assert (judge.name, judge.base_url, judge.api_key_env) == ("wise", NEW, None)
