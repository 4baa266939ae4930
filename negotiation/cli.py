"""The `negotiate` command. Each command imports what it needs, so that `--help` is quick."""

import errno
import json
import shlex
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer
import yaml

import negotiation
from negotiation.config import Settings
from negotiation.config.recipes import load_settings
from negotiation.core.errors import UserError
from negotiation.runtime.signals import interrupted_by_sigterm

app = typer.Typer(
    help="Train and evaluate dialogue agents that negotiate, persuade and support.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

export = typer.Typer(help="Write an agent, or kept conversations, to a new folder.", no_args_is_help=True)
app.add_typer(export, name="export")

_INTERRUPTED = 130

Arguments = Annotated[list[str] | None, typer.Argument(metavar="[RECIPE.yaml] [key=value ...]", show_default=False)]
To = Annotated[Path, typer.Option(help="The folder to make.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Print the settings and an estimate of the model calls.")]


def _settings(command: str, arguments: Sequence[str] | None) -> Settings:
    """Loads a recipe and overrides, and refuses those that the command would ignore."""
    from negotiation.commands.settings import refuse_ignored_settings, settings_for_a_run

    overrides = list(arguments or ())
    recipe = overrides.pop(0) if overrides and "=" not in overrides[0] else None
    settings = (settings_for_a_run if command in ("serve", "chat") else load_settings)(recipe, overrides)
    refuse_ignored_settings(command, settings, overrides)
    return settings


def _command(work: Callable[[Settings], None]) -> None:
    """Registers a function of settings as a command that takes a recipe, overrides and --dry-run."""

    @app.command(work.__name__, help=work.__doc__)
    def command(arguments: Arguments = None, dry_run: DryRun = False) -> None:
        settings = _settings(work.__name__, arguments)
        if not dry_run:
            return work(settings)
        from negotiation.commands.dry_run import print_plan

        print_plan(work.__name__, settings)


def _show(metrics: dict[str, Any], out: str) -> None:
    from negotiation.commands.printing.results import print_dialogues, print_results

    print_results(metrics)
    print(f"Report: {out.rstrip('/')}/report.html")
    print_dialogues(metrics["shown"], out)


@_command
def run(settings: Settings) -> None:
    """The main job: mine, train, evaluate and report."""
    from negotiation.commands.printing.results import print_beside

    if "table" not in (metrics := negotiation.run(settings)):
        return _show(metrics, settings.out)
    print_beside(metrics["table"], f"{settings.out.rstrip('/')}/tables/{settings.table.name}")


@_command
def mine(settings: Settings) -> None:
    """Mine preference pairs with tree search."""
    print(f"Pairs: {negotiation.mine(settings)}")


@_command
def train(settings: Settings) -> None:
    """Train what the agents need: DPO on the pairs, or a planner."""
    negotiation.train(settings)


@_command
def eval(settings: Settings) -> None:
    """Play the agents against the counterpart, and report."""
    _show(negotiation.evaluate(settings), settings.out)


@_command
def report(settings: Settings) -> None:
    """Write metrics.json and report.html again from a run folder."""
    _show(negotiation.write_report(settings), settings.out)


@_command
def score(settings: Settings) -> None:
    """Score a run's stored episodes by another judge or by your own metrics, beside the old figures."""
    _show(negotiation.score(settings), settings.out)


@app.command()
def compare(
    arguments: Annotated[list[str], typer.Argument(metavar="RUN... [report.private=true]", show_default=False)],
    to: Annotated[str, typer.Option(help="The folder for the tables and the report.")] = "comparison",
) -> None:
    """Make one table and one report from several runs, with intervals over cases and seeds."""
    overrides = [each for each in arguments if "=" in each and not Path(each).is_dir()]
    private = _settings("compare", overrides).report.private
    _show(negotiation.compare([each for each in arguments if each not in overrides], to, private), to)


@_command
def tournament(settings: Settings) -> None:
    """Play the agents against each other on both sides, and rate them."""
    _show(negotiation.tournament(settings), f"{settings.out.rstrip('/')}/tournament")


@_command
def audit(settings: Settings) -> None:
    """Score the judge against true outcomes or people's ratings, and run blind A/B tests."""
    from negotiation.commands import auditing
    from negotiation.commands.printing.results import print_audit

    print_audit(auditing.audit(settings))


@_command
def sweep(settings: Settings) -> None:
    """Try many settings on validation scenarios, and play the best on the test set."""
    from negotiation.commands.printing.results import print_trials

    result = negotiation.sweep(settings)
    print_trials(result["trials"], result["metric"])
    _show(result["test"], result["test_folder"])
    print(f"Also in {settings.out}: trials.csv, trials.svg and best.yaml")


@_command
def serve(settings: Settings) -> None:
    """Put agents behind an endpoint that keeps conversations, with pages for people and for the operator."""
    from negotiation.commands import serve as service

    with suppress(KeyboardInterrupt):
        service.serve(settings)


@_command
def chat(settings: Settings) -> None:
    """Talk to an agent in the terminal."""
    from negotiation.commands import serve as service

    with suppress(KeyboardInterrupt):
        service.chat(settings)


@app.command()
def conversations(
    arguments: Arguments = None,
    delete: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Delete this one. Give it once for each.")
    ] = None,
) -> None:
    """List the conversations that `serve` has kept, or delete some."""
    from negotiation.commands.export import delete_conversations, list_conversations

    settings = _settings("conversations", arguments)
    if delete:
        return delete_conversations(settings, delete)
    list_conversations(settings)


@export.command("conversations")
def export_conversations(arguments: Arguments = None, to: To = Path("exported-conversations")) -> None:
    """Write the kept conversations as dialogues to train on, and their deals as CSV."""
    from negotiation.commands.export import export_conversations

    export_conversations(_settings("export conversations", arguments), to)


@export.command("agent")
def export_agent(arguments: Arguments = None, to: To = Path("exported-agent")) -> None:
    """Write the last of `agents` as one folder, which `serve` takes on another machine."""
    from negotiation.commands.export import export_agent

    export_agent(_settings("export agent", arguments), to)


@app.command()
def init(
    name: Annotated[str, typer.Argument(help="The folder to make, whose name the task takes.")],
    kind: Annotated[str, typer.Option(help="The outcome: price, terms, split or scale.")] = "price",
) -> None:
    """Write a commented task file and sample scenarios."""
    from negotiation.tasks import load_task
    from negotiation.tasks.starter import write_starter

    task, scenarios = write_starter(name, kind)
    own = shlex.join([f"task={task}", f"out=runs/{task.parent.name}"])
    print(f"Wrote {task} and {scenarios}. Edit them, then: negotiate run {own}")
    if load_task(str(task)).has_a_deal:
        print("Or serve its first row at once, with no training and no model:")
        print(f"negotiate serve {own} serve.scenario=sample")


@app.command()
def data(
    arguments: Annotated[list[str], typer.Argument(metavar="PATH [key=value ...] | download NAME", show_default=False)],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    to: Annotated[Path | None, typer.Option(help="Where to download to.  [default: data/NAME]")] = None,
) -> None:
    """Say what a file holds, or download a corpus from its publisher."""
    path, *overrides = arguments
    if path == "download":
        return _download(overrides, to)
    if any("=" not in each for each in overrides):
        raise UserError("Give one file at a time.")
    from negotiation.stages.data import inspect_file

    description = inspect_file(path, _settings("data", overrides))
    print(json.dumps(description, indent=2) if as_json else yaml.safe_dump(description, sort_keys=False).rstrip())


def _download(names: list[str], folder: Path | None) -> None:
    from negotiation.runtime.download import SOURCES, download

    if len(names) != 1:
        raise UserError(f"Name one corpus to download: {', '.join(SOURCES)}.")
    (name,) = names
    for path in download(name, folder or Path("data", name)):
        print(path)
    print(f"Credit: {SOURCES[name].credit}\nLicence: {SOURCES[name].licence}")


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        with interrupted_by_sigterm():
            app(arguments, prog_name="negotiate")
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        print(f"Error: {error}. Make room, and run the same command to go on.", file=sys.stderr)
        sys.exit(2)
    except SystemExit as ended:
        if ended.code == _INTERRUPTED:
            print("Stopped. What was finished is saved, and the same command goes on.", file=sys.stderr)
        raise
