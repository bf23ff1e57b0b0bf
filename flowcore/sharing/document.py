"""One HTML file that needs no network and no Python. Text passed to these functions is escaped here."""

from collections.abc import Iterable, Sequence
from html import escape

import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

from flowcore.core.paths import asset_text, style_element

# The browser itself refuses any request, whatever the file holds.
POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"
STYLES = ("report.css", "figure_tools.css", "flowmap.css", "text.css", "sources.css", "study.css")
SCRIPTS = ("figure_tools.js", "flowmap.js", "sources.js", "report.js")


def document(title: str, sections: Iterable[str], footer: str) -> str:
    return (
        f'<!doctype html><html lang="en"><head><meta charset="utf-8"><title>{escape(title)}</title>'
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"{style_element(*STYLES)}</head><body>"
        f"<main>{''.join(sections)}<footer>{escape(footer)}</footer></main>"
        f"<script>{get_plotlyjs()}</script>"
        f"<script>{asset_text(*SCRIPTS)}</script></body></html>"
    )


def section(kicker: str, heading: str, *bodies: str) -> str:
    head = f'<p class="kicker">{escape(kicker)}</p><h2>{escape(heading)}</h2>'
    return f"<section>{head}{''.join(bodies)}</section>"


def paragraph(text: str) -> str:
    return f'<p class="note">{escape(text)}</p>' if text else ""


def plot(figure: go.Figure | None) -> str:
    if figure is None:
        return ""
    data = figure.to_json(validate=False).replace("<", "\\u003c")
    return f'<div class="plot"><script type="application/json">{data}</script></div>'


def tabs(panels: Sequence[tuple[str, str]]) -> str:
    """(label, body) pairs, of which one shows at a time."""
    buttons = "".join(f"<button>{escape(label)}</button>" for label, _ in panels)
    bodies = "".join(f"<div hidden>{body}</div>" for _, body in panels)
    return f'<div class="tabs"><nav>{buttons}</nav>{bodies}</div>'
