"""An episode as a row of the table that docs/runs.md describes, and back."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from pydantic import TypeAdapter

from negotiation.core.episode import Episode, Turn
from negotiation.core.stored_form import as_stored

_EPISODE = TypeAdapter(Episode)
_OF_A_TURN = {each.name for each in fields(Turn)}
_AS_THEY_ARE = (
    "agent",
    "index",
    "persona_type",
    "persona",
    "stop",
    "max_turns",
    "lessons",
    "agent_usage",
    "usage",
    "node",
    "role",
    "limits",
)
_DERIVED = ("scenario_id", "listing", "facts", "success", "turns", "opening", "transcript", "terms")


def as_row(episode: Episode) -> dict[str, Any]:
    """Each score is a column, and each reading a key of its turn."""
    scenario, turns = episode.opening.scenario, as_stored(episode.turns)
    for turn in turns:
        turn |= turn.pop("readings", {})
    derived = (
        scenario.id,
        scenario.listing,
        scenario.facts,
        episode.success,
        len(turns),
        episode.opening.messages,
        turns,
        episode.turns[-1].verdict.terms if episode.turns and episode.turns[-1].verdict else None,
    )
    row = {name: getattr(episode, name) for name in _AS_THEY_ARE} | dict(zip(_DERIVED, derived, strict=True))
    return {name: as_stored(value) for name, value in (row | dict(episode.scores)).items()}


def from_row(row: Mapping[str, Any]) -> Episode:
    scenario = {"id": row["scenario_id"], "listing": row["listing"], "facts": row["facts"]}
    known = {name: row[name] for name in _AS_THEY_ARE if name in row}
    known["opening"] = {"scenario": scenario, "messages": row["opening"], "opening": len(row["opening"])}
    known["turns"] = [
        turn | {"readings": {name: value for name, value in turn.items() if name not in _OF_A_TURN}}
        for turn in row["transcript"]
    ]
    scores = {name: value for name, value in row.items() if name not in _AS_THEY_ARE + _DERIVED and value is not None}
    return _EPISODE.validate_python(known | {"scores": scores})
