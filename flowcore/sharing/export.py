"""Figures as labelled files for a paper. Kaleido draws them in the Chrome or Chromium that is installed."""

import os
import textwrap
from pathlib import Path

import plotly.graph_objects as go

from flowcore.core.writing import write_whole
from flowcore.errors import FlowcoreError, InputError
from flowcore.figures.style import plain

FORMATS = ("svg", "pdf", "png")
WIDTH, INK, FONT = 960, "#1c2330", "Helvetica, Arial, 'Liberation Sans', 'DejaVu Sans', sans-serif"
PADDING, TITLE_SIZE, CAPTION_SIZE, PLAY_BUTTON = 18, 20, 14, 44


def export_figure(
    figure: go.Figure, path: str | os.PathLike[str], title: str = "", caption: str = ""
) -> None:
    """Write any Plotly `figure` to `path`, as SVG, PDF or PNG by its ending, with a `title` and `caption`.

    >>> flowcore.export_figure(result.figure("heads"), "heads.svg", title="The heads of DistilBERT")
    """
    if (ending := Path(path).suffix.lower().lstrip(".")) not in FORMATS:
        raise InputError(f"The file's name must end in .svg, .pdf or .png, which {Path(path).name} does not.")
    import kaleido
    from kaleido.errors import ChromeNotFoundError

    page = labelled(figure, title, caption)
    size = {"width": page.layout.width, "height": page.layout.height, "scale": 2 if ending == "png" else 1}
    try:
        # Without this, Kaleido would fetch MathJax from the network.
        drawn = kaleido.calc_fig_sync(page, size | {"format": ending}, kopts={"mathjax": False})
    except ChromeNotFoundError:
        raise FlowcoreError(
            "Exporting needs Chrome or Chromium; install one, or run kaleido_get_chrome."
        ) from None
    write_whole(path, drawn)


def labelled(figure: go.Figure, title: str, caption: str) -> go.Figure:
    """A copy that is dark on white, under its title and caption."""
    page = go.Figure(figure)
    layout, width = page.layout, figure.layout.width or WIDTH
    titles, captions = (
        [
            plain(line)
            for given in text.splitlines()
            for line in textwrap.wrap(given, int(width / (0.55 * size)))
        ]
        for text, size in ((title, TITLE_SIZE), (caption, CAPTION_SIZE))
    )
    lines = [f"<b>{line}</b>" for line in titles]
    lines += [f'<span style="font-size:{CAPTION_SIZE}px">{line}</span>' for line in captions]
    # Legends and labels above a plot need room of their own, since a title does not make way for them.
    above = 100 * (layout.xaxis.side == "top") + 50 * bool(layout.showlegend)
    heading = PADDING + round(1.3 * TITLE_SIZE * len(lines)) + above
    margin = {side: (layout.margin[side] or 0) + PADDING for side in "lrb"}
    if isinstance(layout.meta, dict) and "flowmap" in layout.meta:  # a file has no play button
        margin["b"] -= PLAY_BUTTON
    return page.update_layout(
        title={
            "text": "<br>".join(lines),
            "font": {"size": TITLE_SIZE},
            "x": PADDING / width,
            "xanchor": "left",
        }
        | {
            "y": 1,
            "yanchor": "top",
            "yref": "container",
            "pad": {"t": PADDING + TITLE_SIZE * (len(lines) > 1)},
        },
        margin=margin | {"t": (layout.margin.t or 0) + heading},
        width=width + 2 * PADDING,
        height=(layout.height or 450) + heading + PADDING,
        font={"color": INK, "family": FONT},
        paper_bgcolor="white",
        plot_bgcolor="white",
    )
