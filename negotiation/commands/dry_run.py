"""`--dry-run`: prints a command's settings, and an estimate of its model calls."""

import yaml

from negotiation.commands import running
from negotiation.commands.auditing import audit_calls
from negotiation.commands.borrowing import with_borrowed_agents
from negotiation.commands.settings import over_run, spelled_out
from negotiation.commands.sweeping import sweep_calls
from negotiation.commands.tabling import parts_of
from negotiation.commands.tournament import tournament_calls
from negotiation.config import Settings

_SCHEDULES = {
    "run": running.for_run,
    "mine": running.for_mining,
    "train": running.for_training,
    "eval": running.for_evaluation,
    "score": running.for_scoring,
}
_ESTIMATES = {"tournament": tournament_calls, "audit": audit_calls, "sweep": sweep_calls}


def print_plan(command: str, asked: Settings) -> None:
    settings = with_borrowed_agents(asked) if command == "eval" else asked
    parts = _ESTIMATES[command](settings) if command in _ESTIMATES else []
    if schedule := _SCHEDULES.get(command):
        runs = [each.settings for each in parts_of(settings)] if command == "run" else []
        for each in (one for run in runs or [settings] for one in running.with_each_seed(run)):
            prefix = f"{each.out}: " * (each.out != settings.out)
            parts += [(prefix + label, calls) for label, calls in schedule(each).estimate()]
    if schedule or command == "sweep":
        settings = spelled_out(settings)
    elif command in ("serve", "chat"):
        settings = over_run(settings)
    print(yaml.safe_dump(settings.as_recipe(), sort_keys=False))
    # Comments, so that the whole output can be saved as a recipe.
    for label, calls in parts:
        print(f"# {label}: {', '.join(f'{role} {count:,}' for role, count in calls.items()) or 'no model'}")
    print(f"# Estimated model calls: {sum(sum(calls.values()) for _, calls in parts):,}")
