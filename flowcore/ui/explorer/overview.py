"""Every method's scores, side by side, with the leading one largest."""

import streamlit as st

from flowcore.analysis.display import Look
from flowcore.analysis.result import Result
from flowcore.figures import captions, catalogue, scores, text
from flowcore.figures.scales import ScaledScores, scored
from flowcore.methods.registry import DEFAULT_METHODS
from flowcore.sharing import slides
from flowcore.ui import choices, elements
from flowcore.ui.state import PageState

LONGEST_LARGE_TEXT = 60
SHARES = "Each is a share of that total, so removing one part alone can move the answer by more or less."


def show(state: PageState, result: Result) -> None:
    look, record = choices.look(state), result.record
    leading, *others = result.methods
    last = None
    with elements.clickable("target"):
        if record.picture is not None:
            left, right = st.columns(2, gap="medium")
            with left:
                _panel(result, leading, look, large=True)
            *cells, last = [cell for _ in range(max(2, len(others) // 2 + 1)) for cell in right.columns(2)]
            for column, method in zip(cells, others, strict=False):
                with column:
                    _panel(result, method, look, large=False)
        else:
            _panel(result, leading, look, large=True)
            for column, method in zip(st.columns(len(others), gap="medium"), others, strict=True):
                with column:
                    _panel(result, method, look, large=False)
    thing = (
        "a span, or a point of the forecast,"
        if record.forecast
        else "a word"
        if record.picture is None
        else "a patch"
    )
    elements.note(captions.bottleneck(result), f"Click {thing} to see what flows into it.")
    if result.answer and len(result.answer.candidates) > 2:
        with last or st.container():
            elements.title("The model's candidates")
            st.html(slides.chances(result.answer, most=5))


def _panel(result: Result, method: str, look: Look, large: bool) -> None:
    found = scored(result, method, look)
    elements.title(captions.title(result, method), method if method in DEFAULT_METHODS else "")
    draw(
        result,
        found,
        look,
        method,
        large,
        (balance := captions.balance(result, method)) and f"{balance} {SHARES}",
        captions.part_shares(result, method),
    )


def draw(result: Result, found: ScaledScores, look: Look, key: str, large: bool, *more: str) -> None:
    record = result.record
    # A series' bars have an axis of their own.
    scale = f"{captions.sides(found)}." if found.signed else ""
    notes = (scale if record.forecast else captions.scale(found), *more)
    words = text.coloured_text(result, found) if any(token.kind == "text" for token in record.tokens) else ""
    if record.picture is not None:
        rows, columns = record.picture.shape[:2]
        height = round(min(0.75, max(0.3, rows / columns)) * (580 if large else 280))
        elements.chart(catalogue.score_figure(result, found, look, height), key)
        if words:
            st.html(words)
    elif record.forecast:
        elements.chart(scores.series(record, found, height=380 if large else 240, compact=not large), key)
    elif large:
        left, right = st.columns([2, 1], gap="medium")
        with left:
            st.html(f'<div class="{"flow-large" * (len(found.units) <= LONGEST_LARGE_TEXT)}">{words}</div>')
            elements.note(*notes)
        with right:
            elements.chart(scores.bars(found, 5), key)
        return
    else:
        st.html(words)
        elements.chart(scores.bars(found, 5), key)
    elements.note(*notes)
