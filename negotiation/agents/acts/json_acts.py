"""Asking a model for an act as JSON."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from negotiation.core.protocols import ChatMessage, Model, Request
from negotiation.game.issues import Issue

_TOKENS, _TOKENS_AN_ISSUE = 24, 16


def described(issue: Issue) -> str:
    if issue.options:
        return (
            f"one of {', '.join(json.dumps(each) if isinstance(each, str) else f'{each:g}' for each in issue.options)}"
        )
    return "a number" + (f", in steps of {issue.step:g}" if issue.step else "")


def _closed_object(properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def schema_of(kinds: Sequence[str], issues: Sequence[Issue]) -> dict[str, Any]:
    def term(issue: Issue) -> dict[str, Any]:
        words = bool(issue.options) and isinstance(issue.options[0], str)
        return {
            "anyOf": [
                {"type": "string", "enum": list(issue.options)} if words else {"type": "number"},
                {"type": "null"},
            ]
        }

    terms = _closed_object({issue.name: term(issue) for issue in issues})
    return _closed_object({"act": {"type": "string", "enum": list(kinds)}, "terms": terms})


async def ask_for_act(
    model: Model,
    chat: Sequence[ChatMessage],
    kinds: Sequence[str],
    issues: Sequence[Issue],
    seed: int,
    temperature: float,
) -> tuple[str, dict[str, Any]] | None:
    """Asks for an act, and returns its kind and its terms, unchecked. None if the answer is no such JSON."""
    request = Request(chat, seed, _TOKENS + _TOKENS_AN_ISSUE * len(issues), temperature)
    start = ""
    if model.abilities.steerable:
        openings = {f'{{"act": "{kind}"': kind for kind in kinds}
        opening = (await model.complete(replace(request, choices=list(openings)))).texts[0].strip()
        if openings.get(opening, "offer") != "offer":
            return openings[opening], {}
        start = f'{opening}, "terms":' if opening in openings else ""
    request = replace(request, reply_start=start) if start else replace(request, schema=schema_of(kinds, issues))
    text = start + (await model.complete(request)).texts[0]
    with suppress(ValueError, RecursionError):
        answer, _ = json.JSONDecoder().raw_decode(text, text.index("{"))
        terms = answer.get("terms") or {}
        if answer.get("act") in kinds and isinstance(terms, dict):
            return answer["act"], {name: value for name, value in terms.items() if value is not None}
    return None
