"""The folded-away settings of attention flow and rollout."""

from typing import Any

import streamlit as st

from flowcore.analysis.result import Result
from flowcore.figures import captions
from flowcore.methods.settings import Settings
from flowcore.ui import choices, elements, pickers, widgets
from flowcore.ui.state import PageState


def show(state: PageState, result: Result) -> None:
    record, whole = result.record, (1, result.record.layers)

    def choose_layers(layers: tuple[int, int]) -> None:
        state.set(layers=() if layers == whole else layers)

    elements.note("These reshape attention flow and rollout. Evidence always uses the whole model.")
    if record.layers > 1:
        shown = state["layers"] or whole
        widgets.value(
            st.slider, state, "layers", "Layers", shown, choose_layers, min_value=1, max_value=whole[1]
        )
    pickers.pruning(state, "threshold")
    count = 0 if record.attention.heads is None else record.attention.heads.shape[1]
    single = {str(head): f"Head {head} alone" for head in range(1, count + 1)}
    widgets.select(
        state, "heads", "Heads", {"mean": "Mean of all heads", "max": "Maximum over heads"} | single
    )
    about = elements.explained("Each token also keeps its own content.", "residual-connection")
    widgets.value(st.toggle, state, "residual", "Residual connections", help=about)
    if record.causal and record.attention.idle is None:
        about = elements.explained("Cancels the head start that early tokens have.", "causal-mask")
        widgets.value(st.toggle, state, "relative", "Relative to uniform attention", help=about)
    pickers.pruning(state, "retain")


def changed(state: PageState, result: Result, own: dict[str, Any]) -> None:
    """Folded-away settings must not change the picture unseen. Reset returns to the result's `own`."""
    can_reset = any(state[name] != own[name] for name in choices.SETTINGS)
    if can_reset or result.settings != Settings():
        with elements.row():
            if can_reset:
                before = {name: own[name] for name in (*choices.SETTINGS, *choices.ROUTE)}
                widgets.button("Reset", state.set, before, icon=":material/undo:")
            elements.note(captions.settings(result))
