"""Editing the capacities of the maximum-flow lesson, one pipe at a time."""

import streamlit as st

from flowcore.errors import InputError
from flowcore.learn import pipes
from flowcore.learn.lesson import amount
from flowcore.ui import elements
from flowcore.ui.state import PageState

ORIGINAL = " ".join(map(amount, pipes.CAPACITIES))


def capacities(state: PageState) -> list[float]:
    try:
        return pipes.parse_capacities(state["pipes"])
    except InputError as error:
        elements.callout(f"The link's network cannot be used, so this is the original. {error}", "problem")
        state.set(pipes=ORIGINAL)
        return list(pipes.CAPACITIES)


def show(state: PageState, values: list[float]) -> None:
    names = [pipes.edge_name(edge) for edge in pipes.EDGES]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        index = names.index(st.selectbox("Edit a pipe", names, key="learn-pipe", width=150))

        def apply() -> None:
            try:
                values[index] = pipes.parse_capacity(st.session_state["learn-capacity"])
            except InputError as error:
                state.scratch["problem"] = str(error)
            else:
                state.set(pipes=" ".join(map(amount, values)))

        st.session_state["learn-capacity"] = amount(values[index])
        st.text_input("Capacity", key="learn-capacity", on_change=apply, width=190)
        if state["pipes"] != ORIGINAL:
            st.button("Reset", on_click=lambda: state.set(pipes=ORIGINAL))
    if problem := state.scratch.pop("problem", ""):
        elements.callout(problem, "problem")
