"""Views of pairs: one source's routes, every pair as a heatmap, and a whole answer against its prompt."""

from dataclasses import replace
from typing import Any

import streamlit as st

from flowcore.analysis import answers
from flowcore.analysis.result import Result
from flowcore.analysis.routes import chosen_route, lanes, strongest_sources
from flowcore.figures import captions, matrices
from flowcore.figures.sankey import route_figure
from flowcore.ui import choices, elements, pickers, store, widgets
from flowcore.ui.state import PageState


def routes(state: PageState, result: Result) -> None:
    labels = {unit.positions[0]: unit.token.label for unit in lanes(result)[0]}
    with elements.row():
        method = pickers.method(state, result.routed_methods, result.routed_methods[0])
        applied, strongest = result.method(method), strongest_sources(result, method)
        _, source, side = chosen_route(result)
        titles = {at: f"From {labels[at]} (token {at})" for at in (*strongest, *labels)}
        widgets.select(state, "source", "From", titles, source, width=300, label_visibility="collapsed")
        if not applied.reads_attention:
            widgets.segments(
                state, "side", "Evidence", {name: name for name in choices.SIDES}, choices.SIDES[side]
            )
    figure, sentence = route_figure(result, method, source, side, height=360)
    elements.title(sentence + " (approximate)" * applied.approximate, "minimum-cut")
    elements.chart(figure, "sankey")
    elements.note(
        "These routes are one of several ways to carry as much, with the widest paths taken first.",
        captions.bottleneck(result)
        if applied.reads_attention
        else "Evidence's routes are estimated from gradients. No rerun has checked them.",
    )


def heatmaps(state: PageState, result: Result) -> None:
    method = pickers.method(state, result.routed_methods, "flow")
    wanted = (method, replace(result.settings, target=None))
    if not result.method(method).matrix_is_quick(result) and state.scratch.get("matrix") != wanted:
        elements.note(f"There are {len(result.tokens) ** 2:,} pairs to solve, which can take a while.")
        widgets.button("Compute every pair", state.scratch.update, {"matrix": wanted})
        return

    def open_routes(cell: dict[str, Any]) -> None:
        state.set(target=tuple(cell["row"]), source=cell["column"][0], side="", tab="Routes", method=method)

    with widgets.clickable(state, "pair", open_routes):
        for column, shown in zip(st.columns(2, gap="medium"), (method, "rollout"), strict=True):
            with column:
                elements.title(result.view(target=0).method(shown).label, shown)
                elements.chart(matrices.heatmap(result, shown), f"matrix-{shown}")
    stripes = (
        "Vertical stripes mean that the source alone decides the flow; "
        "fewer layers or a higher threshold brings pairs back."
    )
    elements.note("Click a cell to open that pair's routes.", stripes * result.method(method).reads_attention)


def whole_answer(state: PageState, result: Result) -> None:
    method = pickers.method(state, list(result.methods), result.methods[0])
    plain = result.view(target=None)
    wanted = (state.page, state.input_key, method, plain.settings)
    done = store.cached("answer-map")
    if not (done and done.request == wanted) and state.scratch.get("answer-map") != wanted:
        widgets.button("Explain every token", state.scratch.update, {"answer-map": wanted}, type="primary")
        elements.note(
            "This runs the model again."
            if plain.method(method).reads_attention
            else "This measures each generated token's evidence, at a second or two for each."
        )
        return
    found = store.latest("answer-map", wanted, lambda: answers.answer_map(plain, method))
    with widgets.clickable(state, "answer", lambda cell: state.set(step=cell["row"][0], tab="Overview")):
        elements.chart(matrices.answer_heatmap(found, method), "answer-map")
    elements.note("Each row is scaled to its own strongest cell. Click a row to explain that token.")
