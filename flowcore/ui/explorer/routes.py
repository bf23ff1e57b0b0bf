"""One part's widest routes and their minimum cut, which the person can cut in the model itself."""

from typing import Any

import streamlit as st

from flowcore.analysis import flowmap, lanes
from flowcore.analysis.cutting import Cut
from flowcore.analysis.flowmap import Connection, FlowMap
from flowcore.analysis.result import Result
from flowcore.analysis.routes import chosen_route, strongest_sources, word_at
from flowcore.figures import captions, findings, markup, phrases
from flowcore.figures.flowmap import MapWording, map_figure
from flowcore.ui import choices, elements, pickers, store, widgets
from flowcore.ui.state import PageState

TAB, HEIGHT = "Routes", 310
WHOLE_CUT = (0,)
"""As the choice "cut". One connection is (layer, a sender's position, a receiver's position)."""


def show(state: PageState, result: Result) -> None:
    left, right = st.columns([7, 3], gap="medium")
    with left:
        with elements.row():
            method = pickers.method(state, result.routed_methods, result.routed_methods[0])
            _, source, side = chosen_route(result)
            found = flowmap.word_map(result, method, source, side)
            words = MapWording(result, found)
            every = (lane for lane in lanes.candidates(result, [source]) if lane.token != lanes.REST)
            names = {lane.positions[0]: f"From {words.name(lane)}" for lane in every}
            order = [at for at in (*strongest_sources(result, method), *names) if at in names]
            titles = widgets.distinct_titles({at: names[at] for at in order})
            widgets.select(state, "source", "From", titles, source, width=300, label_visibility="collapsed")
            if not words.method.reads_attention:
                widgets.segments(
                    state, "side", "Evidence", {name: name for name in choices.SIDES}, choices.SIDES[side]
                )

        def clicked(click: dict[str, Any]) -> None:
            if click.get("cut") and result.can_rerun:
                state.set(cut=tuple(click["cut"]))

        with widgets.clickable(state, "cut", clicked):
            elements.chart(map_figure(result, found, HEIGHT), "sankey")
        is_estimate = not (words.method.reads_attention or words.method.in_output_units)
        elements.note(
            "These routes are one of several ways to carry as much, with the widest taken first."
            + " They are estimated from gradients, and no rerun has checked them." * is_estimate
            + " Attention flow is approximate here." * words.method.approximate,
            captions.bottleneck(result) if words.method.reads_attention else "",
        )
    with right, elements.guarded():
        _cutting(state, result, found, words)


def _cutting(state: PageState, result: Result, found: FlowMap, words: MapWording) -> None:
    elements.title("Cut it, and ask the model again", "minimum-cut")
    if not result.can_rerun:
        elements.note("This needs the model and an answer to measure.")
        return
    drawn = [
        found.connection(*key)
        for key in found.handovers()
        if found.spans[key[0]][1] - found.spans[key[0]][0] == 1
    ]
    options = {one.key: one for one in drawn if lanes.REST not in (one.sender.token, one.receiver.token)}
    if len(chosen := state["cut"]) == 3:
        options.setdefault(
            chosen, Connection(chosen[0], word_at(result, chosen[1]), word_at(result, chosen[2]))
        )
    titles = {(): "Choose a connection…"} | {key: words.connection(one) for key, one in options.items()}
    shown = chosen if chosen in titles else ()
    widgets.select(
        state, "cut", "Connection", widgets.distinct_titles(titles), shown, label_visibility="collapsed"
    )
    can_cut_all = bool(found.cut) and not result.approximate
    widgets.button("Cut the whole minimum cut", state.set, {"cut": WHOLE_CUT}, disabled=not can_cut_all)
    cut = found.cut if chosen == WHOLE_CUT and can_cut_all else [options[chosen]] if chosen in options else []
    if not cut:
        elements.note("Or click a band. Every head then ignores that connection, and the model runs again.")
        return
    edges = tuple(edge for one in cut for edge in one.edges)
    request = state.page, state.input_key, *(state[name] for name in choices.QUESTION), edges
    with elements.progress():
        tested = store.latest("cut", request, lambda: result.cut(edges))
    _outcome(result, tested, len(cut))
    if chosen == WHOLE_CUT and len(cut) > len(found.bands):
        elements.note("The diamonds mark the widest of these connections. The others lie in the grey band.")
    if chosen == WHOLE_CUT and words.method.reads_attention:
        elements.note("What a token keeps in its own lane cannot be cut, so that part stays.")


def _outcome(result: Result, tested: Cut, connections: int) -> None:
    answer = result.answer
    assert answer is not None
    controls = sorted(tested.controls, key=lambda one: one.output or 0)
    compared = answer, tested.answer, controls[len(controls) // 2]
    spelled = phrases.change(*compared)
    cut = "this connection" if connections == 1 else f"these {connections} connections"
    elements.headline(" → ".join(spelled[:2]), f"for {findings.subject(answer)}, with {cut} cut")
    elements.note(findings.against_controls(answer, tested.answer, controls))
    if answer.is_probability:
        rows = zip(("Uncut", "Cut", "Random"), (one.value for one in compared), spelled, strict=True)
        elements.html(markup.bars(rows))
