"""report.html: one file that works offline."""

from collections.abc import Mapping, Sequence
from typing import Any

from jinja2 import Template

from negotiation.report.labels import figure, label, metrics_in, protocol_line
from negotiation.runtime.folder import RunFolder

_PAGE = """<!doctype html><meta charset="utf-8"><title>Run report</title><p>{{ protocol }}</p>
<table><tr><th></th>{% for name in agents %}<th>{{ name }}</th>{% endfor %}</tr>
{% for metric in shown %}<tr><th>{{ label(metric) }}</th>
{% for each in agents.values() %}<td>{{ figure(metric, each.get(metric)) }}</td>{% endfor %}</tr>{% endfor %}</table>
"""


def render_report(
    folder: RunFolder, metrics: Mapping[str, Any], episodes: Mapping[str, Sequence[Mapping[str, Any]]]
) -> str:
    values = {"protocol": protocol_line(metrics["protocol"]), "agents": metrics["agents"], "shown": metrics_in(metrics)}
    return Template(_PAGE, autoescape=True).render(values, label=label, figure=figure)
