"""report.html: one file that works offline."""

import base64
import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from negotiation.evaluation.metrics import all_metrics
from negotiation.evaluation.ranking import beyond_noise
from negotiation.language.amounts import written_sum
from negotiation.report import breakdowns, charts, deal_charts, excerpts, figures, labels
from negotiation.runtime.store.folder import RunFolder

_LONGEST_TEXT = 3000
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@")


def render_report(folder: RunFolder, metrics: Mapping[str, Any], episodes: figures.Episodes) -> str:
    looks = dict(zip(dict.fromkeys([*metrics["agents"], *metrics.get("corpus", {})]), charts.looks(), strict=False))
    script = _asset("filter.js")
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"label": labels.label, "number": _number, "price": _price, "text": _text, "words": _words}
    # Globals, unlike a template's values, are seen by imported macros.
    environment.globals |= {
        "labels": labels,
        "deal_charts": deal_charts,
        "beyond_noise": beyond_noise,
        "metrics": metrics,
        "looks": looks,
        "declared": all_metrics(),
        "caveats": _Caveats(metrics["caveats"]),
    }
    searches = excerpts.search_index(folder)
    page = environment.get_template("page.jinja").render(
        **_results(metrics, episodes, looks),
        **_offers(folder, episodes, looks),
        run_name=folder.root.name,
        stages=folder.stages,
        training=_training(folder),
        search_index=searches,
        searches=excerpts.sample_searches(folder, searches),
        transcripts=excerpts.first_transcripts(episodes),
        settings=dict(_flattened(folder.manifest["settings"])),
        versions=folder.manifest["versions"],
        style=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    # A model's text can hold half a surrogate pair, which no file can.
    return page.encode(errors="replace").decode()


@dataclass(frozen=True)
class _Caveats:
    """Each reason for doubt has one number throughout the page, the same as in the terminal."""

    by_agent: Mapping[str, Mapping[str, Sequence[str]]]

    def on(self, metrics: Iterable[str], agents: Iterable[str]) -> list[tuple[int, str]]:
        every = labels.doubts_in(self.by_agent)
        found = {text for name in agents for metric in metrics for text in self.by_agent.get(name, {}).get(metric, ())}
        return [(number, text) for number, text in enumerate(every, 1) if text in found]


def _results(metrics: Mapping[str, Any], episodes: figures.Episodes, looks: figures.Looks) -> dict[str, Any]:
    goals, aspects, costs = (labels.metrics_in(metrics, group) for group in ("goal", "quality", "cost"))
    persona_metrics = labels.main_metrics(metrics)
    facets = _persona_facets(metrics, episodes)
    return {
        "cost_figures": list(figures.quality_against_cost(metrics, looks)),
        "goals": goals,
        "aspects": aspects,
        "costs": costs,
        "goal_figures": list(figures.comparison(metrics, goals, looks)),
        "aspect_figures": list(figures.comparison(metrics, aspects, looks)),
        "persona_metrics": persona_metrics,
        "persona_facets": facets,
        "persona_figures": list(figures.personas(facets, persona_metrics, looks)),
        "turn_figures": list(figures.turns(episodes, aspects, looks)),
    }


def _persona_facets(metrics: Mapping[str, Any], episodes: figures.Episodes) -> dict[str, dict[str, Any]]:
    """Estimates by facet (trait, style, type), group, agent and metric."""
    facets: dict[str, dict[str, Any]] = {"trait": {}, "style": {}, "type": {}}
    for name, played in episodes.items():
        for facet, groups in (
            breakdowns.by_persona(played, labels.main_metrics(metrics)) | {"type": metrics["personas"][name]}
        ).items():
            for group, estimates in groups.items():
                facets[facet].setdefault(group, {})[name] = estimates
    return {facet: dict(sorted(groups.items())) for facet, groups in facets.items()}


def _offers(folder: RunFolder, episodes: figures.Episodes, looks: figures.Looks) -> dict[str, Any]:
    anchor = folder.stages["eval"].get("anchor")
    return {"anchor": anchor, "offer_figures": list(figures.offers(episodes, anchor, looks)) if anchor else []}


def _training(folder: RunFolder) -> dict[str, list[figures.Figure]]:
    histories = {name: stage.get("summary", {}).get("history", []) for name, stage in folder.stages.items()}
    return {name: drawn for name, history in histories.items() if (drawn := list(figures.training(history)))}


def _flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            # The page is made to be passed on.
            yield prefix + name, _URL_CREDENTIALS.sub("", value) if isinstance(value, str) else value


def _asset(name: str) -> Markup:
    return Markup((files(__package__) / "templates" / name).read_text(encoding="utf-8"))


def _price(value: float) -> str:
    return written_sum(value, grouping=",")


def _number(value: float | None, decimals: int = 2) -> str:
    return "-" if value is None else f"{value:z,.{decimals}f}".removesuffix("." + "0" * decimals)


def _words(name: str) -> str:
    return name.replace("_", " ")


def _text(text: str) -> str:
    extra = len(text) - _LONGEST_TEXT
    return text if extra <= 0 else f"{text[:_LONGEST_TEXT]}… [{extra:,} more characters]"
