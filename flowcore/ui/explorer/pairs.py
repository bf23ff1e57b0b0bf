"""Views of pairs: one source's routes, every pair as a heatmap, and a whole answer against its prompt."""

from dataclasses import replace

import streamlit as st

from flowcore.analysis import answers
from flowcore.analysis.result import Result
from flowcore.analysis.routes import chosen_route, strongest_sources
from flowcore.figures import captions, matrices
from flowcore.figures.sankey import route_figure
from flowcore.ui import choices, elements, store
from flowcore.ui.state import PageState


def routes(state: PageState, result: Result) -> None:
    labels = result.tokens
    with elements.row():
        method = choices.method_picker(state, result.routed_methods, result.routed_methods[0])
        applied, strongest = result.method(method), strongest_sources(result, method)
        _, source, side = chosen_route(result)
        options = list(dict.fromkeys([*strongest, *range(len(labels))]))
        st.selectbox(
            "From",
            options,
            format_func=lambda at: f"From {labels[at]} (token {at})",
            width=300,
            label_visibility="collapsed",
            **state.widget("source", source),
        )
        if not applied.reads_attention:
            choices.segments(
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
    method = choices.method_picker(state, result.routed_methods, "flow")
    wanted = (method, replace(result.settings, target=None))
    if not result.method(method).matrix_is_quick(result) and state.scratch.get("matrix") != wanted:
        elements.note(f"There are {len(result.tokens) ** 2:,} pairs to solve, which can take a while.")
        st.button("Compute every pair", on_click=state.scratch.update, kwargs={"matrix": wanted})
        return
    with elements.clickable("pair"):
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
    method = choices.method_picker(state, list(result.methods), result.methods[0])
    cached, plain = store.cached(state.page), result.view(target=None)
    wanted = (cached and cached.request[1], method, plain.settings)  # type: ignore[index]
    done = store.cached("answer-map")
    if not (done and done.request == wanted) and state.scratch.get("answer-map") != wanted:
        st.button(
            "Explain every token",
            type="primary",
            on_click=state.scratch.update,
            args=({"answer-map": wanted},),
        )
        elements.note(
            "This runs the model again."
            if plain.method(method).reads_attention
            else "This measures each generated token's evidence, at a second or two for each."
        )
        return
    found = store.latest("answer-map", wanted, lambda: answers.answer_map(plain, method))
    with elements.clickable("answer"):
        elements.chart(matrices.answer_heatmap(found, method), "answer-map")
    elements.note("Each row is scaled to its own strongest cell. Click a row to explain that token.")
