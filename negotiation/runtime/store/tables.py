"""The columns of a run's tables. Those in JSON_COLUMNS hold nested detail as JSON text."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

_CHAT = pa.list_(pa.struct([("role", pa.string()), ("content", pa.string())]))
_ITEM = [
    ("index", pa.int64()),
    ("scenario_id", pa.string()),
    ("listing", pa.string()),
    ("stop", pa.string()),
    ("node", pa.string()),
    ("facts", pa.string()),
    ("usage", pa.string()),
]

SEARCHES = pa.schema(
    [
        ("state_id", pa.string()),
        *_ITEM,
        ("turn", pa.int64()),
        ("pairs", pa.int64()),
        ("dropped_pairs", pa.int64()),
        ("missing", pa.int64()),
        ("samples", pa.int64()),
        ("distinct_samples", pa.int64()),
        ("messages", pa.string()),
        ("tree", pa.string()),
    ]
)

PAIRS = pa.schema(
    [
        ("state_id", pa.string()),
        ("prompt", _CHAT),
        ("chosen", _CHAT),
        ("rejected", _CHAT),
        ("chosen_q", pa.float64()),
        ("rejected_q", pa.float64()),
    ]
)

EPISODES = pa.schema(
    [
        ("agent", pa.string()),
        *_ITEM,
        ("persona_type", pa.string()),
        ("persona", pa.string()),
        ("success", pa.bool_()),
        ("turns", pa.int64()),
        ("max_turns", pa.int64()),
        ("price", pa.float64()),
        ("sl", pa.float64()),
        ("points", pa.float64()),
        ("pareto", pa.bool_()),
        ("lessons", pa.list_(pa.string())),
        ("opening", pa.string()),
        ("transcript", pa.string()),
        ("agent_usage", pa.string()),
        ("role", pa.string()),
        ("terms", pa.string()),
        ("limits", pa.string()),
    ]
)


def episodes_with(scores: Iterable[str]) -> pa.Schema:
    return pa.schema([*EPISODES, *((name, pa.float64()) for name in scores if name not in EPISODES.names)])


PREDICTIONS = pa.schema(
    [
        ("agent", pa.string()),
        ("index", pa.int64()),
        ("label", pa.string()),
        ("probabilities", pa.list_(pa.float64())),
        ("reference", pa.string()),
        ("reply", pa.string()),
    ]
)

JSON_COLUMNS = frozenset(
    {"facts", "usage", "agent_usage", "messages", "tree", "opening", "transcript", "terms", "limits"}
)


def encoded(row: Mapping[str, Any]) -> dict[str, Any]:
    return {name: json.dumps(value) if name in JSON_COLUMNS else value for name, value in row.items()}


def decoded(row: Mapping[str, Any]) -> dict[str, Any]:
    return {name: json.loads(value) if name in JSON_COLUMNS else value for name, value in row.items()}
