"""The grid of heads, and one head on its own."""

import numpy as np
import streamlit as st

from flowcore.analysis import heads
from flowcore.analysis.result import Result
from flowcore.core.tokens import visible
from flowcore.figures import captions, matrices
from flowcore.figures.scales import scaled
from flowcore.ui import (
    address,
    circuits,
    elements,
    panels,
    store,
    widgets,
)
from flowcore.ui.state import PageState

# Past this, a head's attention is drawn only when asked for.
MOST_TOKENS_DRAWN = 600


def show(state: PageState, result: Result) -> None:
    record, summary = result.record, heads.summarise(result)
    layer, head = state["layer"], state["head"]
    if not (0 <= layer < summary.carried.shape[0] and 0 <= head < summary.carried.shape[1]):
        # A head that hands evidence over is telling, however much attention it parks elsewhere.
        is_idle = (summary.behaviour == heads.SINK) & (summary.kind != "handed")
        telling = np.where(is_idle, -np.inf, summary.carried)
        layer, head = map(int, np.unravel_index(telling.argmax(), telling.shape))
    left, right = st.columns(2, gap="medium")
    with (
        left,
        widgets.clickable(state, "head", lambda cell: state.set(layer=cell["row"], head=cell["column"])),
    ):
        elements.title(captions.heads(result, summary), "head")
        elements.chart(matrices.head_grid(summary, record.attention.layer_names, (layer, head)), "heads")
        elements.note(
            matrices.behaviour_key(summary) + ". Click a head to open it.",
            "A sink head parks its attention on a special or first token.",
        )
    weights = record.attention.every_head[layer, head]
    with right:
        behaviour = (
            f"{heads.BEHAVIOURS[summary.behaviour[layer, head]]}, "
            f"{summary.share[layer, head]:.0%} of its attention"
        )
        elements.title(f"{record.attention.layer_names[layer]}, head {head + 1}: {behaviour}")
        if len(record.tokens) <= MOST_TOKENS_DRAWN or st.button("Draw its attention"):
            whole = result.view(relative=False).displayed(specials=True)
            elements.chart(matrices.head_heatmap(whole, weights), "head")
    if record.attention.has_sink:
        elements.note(f"This head gives {1 - weights.sum(axis=1).mean():.0%} of its attention to the sink.")
    if record.no_flow:
        return
    elements.title(f"Flow to {captions.target_name(result)} through this head alone")
    found = scaled(result, "flow", heads.flow_through(result, layer, head))
    panels.draw(result, found, "through-head", large=True)
    if (
        state.page == "generate"
        and circuits.can_trace(store.described(state["model"]))
        and len(record.tokens) > 1
    ):
        _way_to_circuits(state, result, layer, head)


def _way_to_circuits(state: PageState, result: Result, layer: int, head: int) -> None:
    candidates = [label for label, _ in result.answer.candidates] if result.answer else []
    if result.record.generated or not result.answer or len(candidates) < 2:
        elements.note("To see why a head attends where it does, set Write to “Next token”.")
        return
    good = result.answer.label
    bad = result.answer.against or next(label for label in candidates if label != good)
    answers = {"good": good if good.strip() else visible(good), "bad": bad if bad.strip() else visible(bad)}
    asked = {"model": state["model"], "text": state["text"], "picked": f"head:{layer}.{head}"} | answers
    address.link_to(circuits.fresh_state(), "Why does it attend there? Open it in Circuits", **asked)
