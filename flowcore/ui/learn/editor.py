"""Editing the capacities of the maximum-flow lesson, one pipe at a time."""

import streamlit as st

from flowcore.errors import InputError
from flowcore.learn import pipes
from flowcore.learn.lesson import amount
from flowcore.ui import elements, widgets
from flowcore.ui.state import PageState

ORIGINAL = " ".join(map(amount, pipes.CAPACITIES))


def capacities(state: PageState) -> list[float]:
    try:
        return pipes.parse_capacities(state["pipes"])
    except InputError as error:
        state.set(pipes=ORIGINAL)
        state.problem = f"The link's network cannot be used, so this is the original. {error}"
        st.rerun()


def show(state: PageState, values: list[float]) -> None:
    index = state["pipe"]
    typed, problem = state.scratch.get(f"refused-{index}", (amount(values[index]), ""))

    def apply(text: str) -> None:
        state.scratch.pop(f"refused-{index}", None)
        try:
            changed = [*values[:index], pipes.parse_capacity(text), *values[index + 1 :]]
        except InputError as error:
            state.scratch[f"refused-{index}"] = text, str(error)
        else:
            state.set(pipes=" ".join(map(amount, changed)))

    with st.container(horizontal=True, vertical_alignment="bottom"):
        widgets.select(
            state, "pipe", "Edit a pipe", dict(enumerate(map(pipes.edge_name, pipes.EDGES))), width=150
        )
        st.text_input(
            "Capacity", typed, key=widgets.bind("capacity", typed, apply, index, True).key, width=190
        )
        if state["pipes"] != ORIGINAL:
            widgets.button("Reset", state.set, {"pipes": ORIGINAL})
    if problem:
        elements.callout(problem, "problem")
