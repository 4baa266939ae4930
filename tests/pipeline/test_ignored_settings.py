"""A setting that a command would ignore is an error."""

import pytest

import negotiation
from negotiation import UserError, load_settings
from negotiation.cli import main
from negotiation.commands.auditing import audit
from negotiation.stages.workspace import Workspace

pytestmark = [pytest.mark.ray, pytest.mark.usefixtures("local_ray")]

SMALL = ("limit=2", "eval.max_turns=1", "agents=standard")


@pytest.fixture
def finished(on_server):
    settings = on_server(*SMALL)
    negotiation.evaluate(settings)
    return f"out={settings.out}"


def ending(capsys, *arguments):
    with pytest.raises(SystemExit) as ended:
        main(arguments)
    return ended.value.code, capsys.readouterr().err


def test_what_shows_old_verdicts_refuses_another_judge(finished, on_server):
    for command in (negotiation.write_report, audit):
        with pytest.raises(UserError, match=r"judged by fake.*models\.judge \(wiser\)"):
            command(load_settings(None, [finished, "models.judge.name=wiser"]))
        with pytest.raises(UserError, match=r"judged by fake.*models\.judge \(wiser\)"):
            command(load_settings(None, [finished, "models.default.name=wiser"]))
    # As a later `mine` would.
    Workspace(on_server("models.judge.name=other")).record_settings()
    assert negotiation.write_report(on_server("models.judge.name=fake"))["protocol"]["judge"] == "fake"


def test_a_command_takes_the_runs_own_settings_again_and_no_others_that_it_ignores(finished, capsys):
    assert ending(capsys, "report", finished, *SMALL, "dpo.beta=0.5", "counterpart=auto")[0] == 0
    for command, setting, message in [
        ("report", "eval.max_turns=5", "made with eval.max_turns=1, not 5"),
        ("report", "models.judge.name=wiser", "made with models.judge.name=fake, not wiser"),
        ("report", "agents=dmna", "only shows what the folder holds"),
        ("eval", "dpo.beta=0.7", "`negotiate eval` does not train"),
        ("serve", "dpo.beta=0.7", "`negotiate serve` does not train"),
        ("run", "serve.port=9000", "a setting of `negotiate serve`"),
        ("eval", "audit.check=true", "a setting of `negotiate audit`"),
    ]:
        code, said = ending(capsys, command, finished, setting, "--dry-run")
        assert (code, message in said) == (2, True), said


def test_data_takes_only_what_bears_on_reading(capsys):
    code, said = ending(capsys, "data", "listings.csv", "limit=5")
    assert (code, "does not use limit" in said) == (2, True)


def test_a_first_evaluation_takes_no_training_setting(capsys, tmp_path):
    code, said = ending(capsys, "eval", f"out={tmp_path}", "dpo.beta=0.7", "--dry-run")
    assert (code, "does not use dpo.beta" in said) == (2, True)
