"""The `negotiate` command. Each command imports what it needs, so that `--help` is quick."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
import yaml

from negotiation.config import Settings
from negotiation.errors import UserError
from negotiation.recipes import load_settings

app = typer.Typer(
    help="Train and evaluate dialogue agents that negotiate, persuade and support.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Arguments = Annotated[list[str] | None, typer.Argument(metavar="[RECIPE.yaml] [key=value ...]", show_default=False)]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Print the settings and an estimate of the model calls.")]


def _settings(arguments: Sequence[str] | None) -> Settings:
    overrides = list(arguments or ())
    recipe = overrides.pop(0) if overrides and "=" not in overrides[0] else None
    return load_settings(recipe, overrides)


def _preview(settings: Settings, mining: bool = False, training: bool = False, evaluation: bool = False) -> None:
    from negotiation.stages.estimate import estimate_calls

    _print_plan(settings, estimate_calls(settings, mining, training, evaluation))


def _print_plan(settings: Settings, parts: list[tuple[str, dict[str, int]]]) -> None:
    print(yaml.safe_dump(settings.resolved(), sort_keys=False))
    # Comments, so that the whole output can be saved as a recipe.
    for label, calls in parts:
        print(f"# {label}: {', '.join(f'{role} {count:,}' for role, count in calls.items())}")
    print(f"# Estimated model calls: {sum(sum(calls.values()) for _, calls in parts):,}")


def _show(metrics: dict[str, Any], settings: Settings) -> None:
    from negotiation.report.terminal import print_results

    print_results(metrics)
    print(f"Report: {Path(settings.out) / 'report.html'}")


@app.command()
def run(arguments: Arguments = None, dry_run: DryRun = False) -> None:
    """The main job: mine, train, evaluate and report."""
    from negotiation.stages import commands

    settings = _settings(arguments)
    if dry_run:
        return _preview(settings, mining=True, training=True, evaluation=True)
    _show(commands.run(settings), settings)


@app.command()
def mine(arguments: Arguments = None, dry_run: DryRun = False) -> None:
    """Mine preference pairs with tree search."""
    from negotiation.stages import commands

    settings = _settings(arguments)
    if dry_run:
        return _preview(settings, mining=True)
    commands.mine(settings)
    print(f"Pairs: {Path(settings.out) / 'pairs'}")


@app.command()
def train(arguments: Arguments = None, dry_run: DryRun = False) -> None:
    """Tune the actor on the pairs with DPO, or train ProDSP's planner."""
    from negotiation.stages import commands

    settings = _settings(arguments)
    if dry_run:
        return _preview(settings, training=True)
    commands.train(settings)


@app.command("eval")
def evaluate(arguments: Arguments = None, dry_run: DryRun = False) -> None:
    """Play the agents against the counterpart, and report."""
    from negotiation.stages import commands

    settings = _settings(arguments)
    if dry_run:
        return _preview(settings, evaluation=True)
    _show(commands.evaluate(settings), settings)


@app.command()
def report(arguments: Arguments = None, dry_run: DryRun = False) -> None:
    """Write metrics.json and report.html again from a run folder."""
    from negotiation.stages import commands

    settings = _settings(arguments)
    if dry_run:
        return _preview(settings)
    _show(commands.write_report(settings), settings)


@app.command()
def audit(arguments: Arguments = None, dry_run: DryRun = False) -> None:
    """Score the judge against true outcomes or people's ratings, and run blind A/B tests."""
    from negotiation.report.audit_terminal import print_audit
    from negotiation.stages import audit as auditing

    settings = _settings(arguments)
    if dry_run:
        return _print_plan(settings, auditing.audit_calls(settings))
    print_audit(auditing.audit(settings))


@app.command()
def data(
    arguments: Annotated[list[str], typer.Argument(metavar="PATH | download NAME", show_default=False)],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    to: Annotated[Path | None, typer.Option(help="Where to download to.  [default: data/NAME]")] = None,
) -> None:
    """Say what a file holds, or download a corpus from its publisher."""
    if arguments[0] == "download":
        return _download(arguments[1:], to)
    if len(arguments) > 1:
        raise UserError("Give one file at a time.")
    from negotiation.corpora import describe, read_corpus

    description = describe(read_corpus(arguments[0]))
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
        app(arguments, prog_name="negotiate")
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
