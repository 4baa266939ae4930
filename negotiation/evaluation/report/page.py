"""report.html: one file that works offline."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from negotiation.config.recipes import leaves
from negotiation.evaluation.comparison import Episodes, Results, beyond_noise
from negotiation.evaluation.metrics import all_metrics
from negotiation.evaluation.report import charts, deal_charts, excerpts, figures, labels
from negotiation.evaluation.report.redaction import Redaction
from negotiation.evaluation.stage.stored import Subject
from negotiation.runtime.store.folder import RunFolder

_LONGEST_TEXT = 3000
_OF_ONE_SIZE = 4


@dataclass(frozen=True)
class ReportSource:
    """What the page shows beside the figures. Only a single run has a `folder`, with its training."""

    name: str
    anchor: str | None
    folder: RunFolder | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    versions: Mapping[str, str] = field(default_factory=dict)
    tables: Sequence[str] = ()
    """The files in leaderboard/."""


def render_report(source: ReportSource, metrics: Results, episodes: Episodes, redaction: Redaction) -> str:
    """Renders the page. The metrics, the settings and the agents' names have been through the `redaction` already."""
    folder, stages = source.folder, source.folder.stages if source.folder else {}
    looks = dict(zip(dict.fromkeys([*metrics["agents"], *metrics.get("corpus", {})]), charts.looks(), strict=False))
    script = _asset("filter.js")
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "label": labels.label,
        "number": _number,
        "written": redaction.subject.written,
        "text": _text,
        "words": lambda name: name.replace("_", " "),
    }
    # Globals, unlike a template's values, are seen by imported macros.
    environment.globals |= {
        "labels": labels,
        "deal_charts": deal_charts,
        "beyond_noise": beyond_noise,
        "metrics": metrics,
        "looks": looks,
        "redaction": redaction,
        "declared": all_metrics(),
    }
    searches = excerpts.search_index(folder) if folder else []
    histories = {name: stage.get("summary", {}).get("history", []) for name, stage in stages.items()}
    page = environment.get_template("page.jinja").render(
        **_results(metrics, episodes, looks),
        **_offers(source.anchor, episodes, looks, redaction.subject),
        source=source,
        stages={redaction.name(name): record for name, record in stages.items()},
        training={name: drawn for name, history in histories.items() if (drawn := list(figures.training(history)))},
        search_index=searches,
        searches=excerpts.sample_searches(folder, searches) if folder and not redaction.hides_facts else [],
        cases=[[(name, redaction.episode(each)) for name, each in case] for case in excerpts.chosen_cases(episodes)],
        settings=dict(leaves(source.settings)),
        style=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    # A model's text can hold half a surrogate pair, which no file can.
    return page.encode(errors="replace").decode()


def _results(metrics: Results, episodes: Episodes, looks: figures.Looks) -> dict[str, Any]:
    goals, aspects, costs = (labels.metrics_in(metrics, group) for group in ("goal", "quality", "cost"))
    rewrites = any(own.get("ref", {}).get("mean") for own in metrics["agents"].values())
    persona_metrics = [*labels.main_metrics(metrics), *aspects, *["ref"] * rewrites]
    personas = {name: figures.by_persona(own) | {"type": metrics["personas"][name]} for name, own in episodes.items()}
    facets = {
        facet: _by_group({name: own[facet] for name, own in personas.items()}) for facet in ("trait", "style", "type")
    }
    return {
        "cost_figures": list(figures.quality_against_cost(metrics, looks)),
        "goals": goals,
        "aspects": aspects,
        "costs": costs,
        "goal_figures": list(figures.comparison(metrics, goals, looks)),
        "aspect_figures": list(figures.comparison(metrics, aspects, looks)),
        "persona_metrics": persona_metrics,
        "persona_facets": facets,
        "lengths": _by_group({name: figures.by_length(own) for name, own in episodes.items()}),
        "persona_figures": list(figures.personas(facets, persona_metrics, looks)),
        "turn_figures": list(figures.turns(episodes, aspects, looks)),
    }


def _by_group(by_agent: Mapping[str, Mapping[Any, Any]]) -> dict[Any, dict[str, Any]]:
    """Turns estimates by agent and group into estimates by group and agent."""
    groups = sorted({group for own in by_agent.values() for group in own})
    return {group: {name: own[group] for name, own in by_agent.items() if group in own} for group in groups}


def _offers(anchor: str | None, episodes: Episodes, looks: figures.Looks, subject: Subject) -> dict[str, Any]:
    """The charts of offers: in money where the scenarios are of about one size, and otherwise as shares."""
    played = (episode.opening.scenario.facts for own in episodes.values() for episode in own)
    sizes = [float(facts[anchor]) for facts in played if anchor in facts] if anchor else []
    in_money = bool(sizes) and max(sizes) <= _OF_ONE_SIZE * min(sizes)
    drawn = figures.offers(episodes, None if in_money else anchor, looks, subject.written) if sizes else ()
    return {"shares_of": None if in_money else anchor, "offer_figures": list(drawn)}


def _asset(name: str) -> Markup:
    return Markup((files(__package__) / "templates" / name).read_text(encoding="utf-8"))


def _number(value: float | None, decimals: int = 2) -> str:
    return "-" if value is None else f"{value:z,.{decimals}f}".removesuffix("." + "0" * decimals)


def _text(text: str) -> str:
    extra = len(text) - _LONGEST_TEXT
    return text if extra <= 0 else f"{text[:_LONGEST_TEXT]}… [{extra:,} more characters]"
