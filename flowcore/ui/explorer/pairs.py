"""Views of pairs: token to token as a heatmap, and a whole answer against its prompt."""

from typing import Any

import streamlit as st

from flowcore.analysis import answers, flowmap, pairs
from flowcore.analysis.result import Result
from flowcore.core.counting import counted
from flowcore.engine.network import layer_range
from flowcore.figures import matches, matrices
from flowcore.ui import elements, pickers, store, widgets
from flowcore.ui.explorer import routes
from flowcore.ui.state import PageState

# Deeper than this, attention flow's rows are already much alike.
OPENING_DEPTH = 2
STRIPED = 0.025


def heatmaps(state: PageState, result: Result) -> None:
    offered, groups = flowmap.mapped_methods(result.view(target=None)), pairs.groups(result)
    opened = groups[state["group"] - 1] if 0 < state["group"] <= len(groups) else None
    with elements.row(gap="medium"):
        method = pickers.method(state, offered, offered[0])
        result = _at_depth(state, result) if result.method(method).reads_attention else result
        if opened:
            widgets.button("Back to all", state.set, {"group": 0}, icon=":material/undo:")
    found = (
        pairs.within(result, method, opened)
        if opened
        else (pairs.by_group if groups else pairs.by_word)(result, method)
    )
    sources = len(found.columns)
    found = pairs.strongest_columns(found, matrices.MOST_TICKS) if opened else found

    def clicked(cell: dict[str, Any]) -> None:
        if groups and not opened:
            state.set(
                group=next((at for at, one in enumerate(groups, 1) if one.positions[0] == cell["row"][0]), 0)
            )
        elif method in result.routed_methods:
            is_output = list(cell["row"]) == result.view(target=None).targets.tolist()
            target = () if is_output else tuple(cell["row"])
            state.set(target=target, source=cell["column"][0], side="", tab=routes.TAB, method=method)
            if result.method(method).reads_attention:  # so that the routes are those of this very cell
                first, stop = layer_range(result.settings.layers, result.record.layers)
                state.set(layers=() if stop - first == result.record.layers else (first + 1, stop))

    left, right = st.columns([7, 3], gap="medium")
    with left, widgets.clickable(state, "pair", clicked):
        elements.chart(matrices.heatmap(result, found), f"matrix-{method}")
    with right:
        _explain(result, found, is_grouped=bool(groups) and not opened)
        if len(found.columns) < sources:
            elements.note(
                f"The columns are the {len(found.columns)} strongest of {sources}, in reading order."
            )


def _at_depth(state: PageState, result: Result) -> Result:
    first, stop = layer_range(result.settings.layers, result.record.layers)
    depth = min(stop - first, state["depth"] or OPENING_DEPTH)
    if stop - first > 1:
        look: dict[str, Any] = {"min_value": 1, "max_value": stop - first, "width": 320}
        widgets.value(st.slider, state, "depth", "Depth, in layers", depth, **look)
    return result.view(layers=(first, first + depth))


def _explain(result: Result, found: pairs.Pairs, is_grouped: bool) -> None:
    applied, difference = result.view(target=None).method(found.method), pairs.row_difference(found)
    elements.title(applied.label, found.method)
    if applied.reads_attention:
        first, stop = layer_range(result.settings.layers, result.record.layers)
        lesson = (
            "The rows are all alike now. The source alone decides the amount, whichever the target is."
            if difference < STRIPED
            else "Add layers, and watch the pairs dissolve into vertical stripes."
        )
        elements.lead(f"Over {counted(stop - first, 'layer')}, rows differ by {difference:.0%}. {lesson}")
    elif applied.is_measured:
        elements.lead("What each column hands to each row, over all layers. Blue is for and orange against.")
        elements.note(
            "The row that the answer is read from can lie off the colour scale.",
            "Attention flow and rollout add a slider for the depth.",
        )
    if not is_grouped:
        elements.note("Click a cell to open that pair's routes." * (found.method in result.routed_methods))
        return
    merged = " Each group is one node of the network here." * (not applied.additive)
    elements.note(f"This input is long, so it is shown in groups.{merged} Click in a row to open it.")


def matching(_state: PageState, result: Result) -> None:
    left, right = st.columns([7, 3], gap="medium")
    with left:
        elements.chart(matches.figure(result, 310), "matches")
    with right:
        elements.lead(matches.summary(result))
        elements.note(matches.key(result))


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
