"""The Circuits page: trace an answer, open a head, and test an edge."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from flowcore.analysis.result import Result
from flowcore.circuits import TASKS, Circuit, figures, outputs
from flowcore.circuits.circuit import TRACEABLE
from flowcore.circuits.reports import HeadReport, Intervention
from flowcore.core.lock import MODEL_LOCK
from flowcore.errors import InputError
from flowcore.figures import phrases
from flowcore.figures.scales import scaled
from flowcore.models import catalogue
from flowcore.models.catalogue import ListedModel
from flowcore.models.request import PROMPT
from flowcore.ui import address, downloads, elements, panels, pickers, store, widgets
from flowcore.ui.state import PageState

SEPARATOR, WHITESPACE = "|", str.maketrans("↵⇥␣", "\n\t ")
PRESETS = {
    task.title: {
        "text": task.example.text,
        "good": SEPARATOR.join(task.example.good),
        "bad": SEPARATOR.join(task.example.bad),
    }
    for task in TASKS.values()
}
DEFAULTS = {
    "model": catalogue.GPT2,
    **next(iter(PRESETS.values())),
    "edges": outputs.STRONGEST,
    "picked": "",
    "typed_model": "",
    "action": "ablate",
    "scope": "local",
}
INPUTS = ("model", "text", "good", "bad")
FEWEST_EDGES, MOST_EDGES = 5, 150
ANSWER_HELP = "One token. Separate several with | to average them."


def fresh_state() -> PageState:
    resets, ranges = dict.fromkeys(INPUTS, ("picked",)), {"edges": (FEWEST_EDGES, MOST_EDGES)}
    return PageState("circuits", DEFAULTS, INPUTS, resets, ranges, PRESETS)


def can_trace(model: ListedModel) -> bool:
    return model.model_type in TRACEABLE and model.signature == PROMPT


def show() -> None:
    state = address.opened(fresh_state())
    with elements.row():
        pickers.model(state, can_trace)
        pickers.example(state, {})
    with st.container(horizontal=True, vertical_alignment="bottom"):
        pickers.text(state, "text", "Prompt")
        widgets.value(st.text_input, state, "good", "Good answer", width=130, help=ANSWER_HELP)
        widgets.value(st.text_input, state, "bad", "Bad answer", width=130)
        st.button("Trace", type="primary")
    if not pickers.may_load(state["model"]):
        return
    request = ("circuit", *(state[name] for name in INPUTS))
    asked = state["text"], _answers(state, "good"), _answers(state, "bad")
    with elements.progress():
        model = pickers.fitting_model(state["model"], can_trace)
        try:
            circuit, flow = store.latest("circuit", request, lambda: outputs.trace_with_flow(model, *asked))
        except InputError as error:
            if not state["picked"].startswith("head:"):
                raise
            elements.callout(
                f"There is no circuit to draw, but here is the head that you chose. {error}", "mixed"
            )
            _picked(state, None, request)
        else:
            _circuit(state, circuit, flow, request)


def _answers(state: PageState, name: str) -> list[str]:
    """Spaces are hard to see in the box. After a word, a word gets one, and so do all if the first has."""
    answers = [
        answer.strip().translate(WHITESPACE) for answer in state[name].split(SEPARATOR) if answer.strip()
    ]
    follows_a_word, is_spaced = not state["text"][-1:].isspace(), state[name].startswith(" ")
    return [" " * (follows_a_word and (is_spaced or one[0].isalpha())) + one for one in answers] or [
        state[name]
    ]


def _circuit(state: PageState, circuit: Circuit, flow: Result, request: tuple[str, ...]) -> None:
    elements.headline(outputs.headline(circuit), outputs.summary(circuit))
    edges = state["edges"]
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        widgets.value(
            st.slider,
            state,
            "edges",
            "Strongest edges",
            min_value=FEWEST_EDGES,
            max_value=MOST_EDGES,
            width=320,
        )
        downloads.offer("HTML report", lambda: outputs.circuit_report(circuit, flow, edges), "circuit.html")
        downloads.offer("GraphML", circuit.to_graphml, "circuit.graphml")
    left, right = st.columns([3, 2], gap="medium")
    with left, widgets.clickable(state, "circuit", lambda click: state.set(picked=click["name"])):
        elements.title("Click a head, or the marker on an edge", "circuit")
        elements.chart(figures.circuit_figure(circuit, edges, state["picked"], width=700), "circuit")
    with right, elements.guarded():
        _picked(state, circuit, request)
    elements.title(
        f"Flow on the same prompt, for {phrases.answer_name(flow.answer)}"
        if flow.answer
        else "Flow on the same prompt"
    )
    for column, method in zip(st.columns(3, gap="medium"), flow.methods, strict=False):
        with column:
            elements.title(flow.method(method).label, method)
            panels.draw(flow, scaled(flow, method), method, large=False)


def _picked(state: PageState, circuit: Circuit | None, request: tuple[str, ...]) -> None:
    def ask(question: Callable[[Any], Any], *details: str) -> Any:
        def run() -> Any:
            model = store.model(state["model"])
            with MODEL_LOCK.hold():
                return question(outputs.tracer_of(model))

        return store.latest("circuit-detail", (request, state["picked"], *details), run)

    kind, _, which = state["picked"].partition(":")
    layer, _, head = which.partition(".")
    if kind == "head" and layer.isdecimal() and head.isdecimal():
        _head(ask(lambda tracer: tracer.inspect_head(state["text"], int(layer), int(head))))
    elif circuit is None:
        return
    elif kind == "edge" and which.isdecimal():
        edge = circuit.edge(int(which))
        elements.title(
            " → ".join(
                circuit.node(index).describe(circuit.tokens, titled=True)
                for index in (edge.upstream, edge.downstream)
            )
        )
        with st.container(horizontal=True):
            either = partial(widgets.segments, state, label_visibility="visible")
            action = either(
                "action", "Edit", {"ablate": "Ablate (remove)", "boost": "Boost (double)"}, "ablate"
            )
            scope = either(
                "scope", "Where", {"local": "This edge only", "global": "All later layers"}, "local"
            )
        _intervention(ask(lambda tracer: tracer.intervene(circuit, edge.index, action, scope), action, scope))
    elif kind == "node" and which.isdecimal():
        _head(ask(lambda tracer: tracer.inspect(circuit, int(which))))
    elif heads := [node for node in circuit.nodes if node.kind == "head" and node.destination > 0]:
        _head(ask(lambda tracer: tracer.inspect(circuit, max(heads, key=lambda node: node.influence).index)))


def _head(report: HeadReport) -> None:
    elements.title(
        f"Head {report.component.describe(report.tokens, titled=True)}, "
        f"with {phrases.percent(report.attention)} of its attention"
    )
    counted = f"The papers count layers and heads from 0, and so call this head {report.component.name}."
    elements.note(f"The singular vectors in colour account for that. {counted}")
    elements.chart(figures.spectrum_figure(report), "spectrum")
    elements.title("Who wrote along those vectors")
    elements.chart(figures.writers_figure(report), "writers")


def _intervention(result: Intervention) -> None:
    before, after, control = result.before, result.after, result.control
    moved = (
        f"The lead goes from {before.logit_difference:.2f} to {after.logit_difference:.2f} (random "
        f"control: {control.logit_difference:.2f})."
    )
    if before.attention is not None:
        moved = (
            f"Attention goes from {before.attention:.3f} to {after.attention:.3f} (random control: "
            f"{control.attention:.3f}). {moved}"
        )
    elements.callout(moved)
    elements.chart(figures.intervention_figure(result), "intervention")
    elements.note("These are measurements. An edit need not move attention or the answer the expected way.")
