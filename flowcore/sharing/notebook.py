"""How a result shows itself in a notebook: as small, static HTML, or as the live map."""

from html import escape

from flowcore.analysis.result import Result
from flowcore.core.paths import style_element
from flowcore.figures import captions, tags, text
from flowcore.figures.scales import scaled
from flowcore.figures.views import view_of
from flowcore.sharing import report, tables
from flowcore.sharing.document import document

MAP_FRAME_HEIGHT = 680


class LiveMap:
    """A page of its own within the notebook, so that it needs no extension, network or running kernel."""

    def __init__(self, result: Result) -> None:
        self.html = document(captions.headline(result), [report.map_tabs(result)], "")

    def _repr_html_(self) -> str:
        look = f'title="Flow map" style="width:100%;height:{MAP_FRAME_HEIGHT}px;border:0"'
        return (
            f'<iframe {look} sandbox="allow-scripts allow-downloads" srcdoc="{escape(self.html)}"></iframe>'
        )


def summary_html(result: Result) -> str:
    parts = [style_element("text.css"), f"<h3>{escape(captions.headline(result))}</h3>"]
    parts += [
        f"<p>{escape(line)}</p>"
        for line in (captions.drivers(result, result.methods[0]), *tables.notes(result))
    ]
    parts.append(tags.tagged_text(result.record))
    for method in dict.fromkeys([*result.methods[:3], *(added.name for added in result.added)]):
        found = scaled(result, method)
        parts.append(f"<h4>{escape(result.method(method).label)}</h4>")
        parts += [view_of(result).static_html(found), text.coloured_text(result, found)]
    return f"<div>{''.join(parts)}<p><small>{escape(captions.provenance(result))}</small></p></div>"
