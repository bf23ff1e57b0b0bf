"""The deck's list, on the tab for presenting."""

from collections.abc import Hashable
from functools import partial
from typing import Any

import streamlit as st

from flowcore.analysis.result import Result
from flowcore.errors import InputError
from flowcore.figures import captions
from flowcore.sharing import deck
from flowcore.ui import choices, decks, downloads, elements, widgets
from flowcore.ui.state import PageState


def show(state: PageState, result: Result) -> None:
    own, key = decks.own(), choices.example_key(state, result)

    def add() -> None:
        try:
            decks.add([(key, result)])
        except InputError as error:
            state.problem = str(error)

    def remove(unwanted: Hashable) -> None:
        own.examples.pop(unwanted, None)

    elements.title("Deck")
    with elements.row():
        label = "Update it in the deck" if key in own.examples else "Add to the deck"
        widgets.button(label, widgets.for_this_input(state, add), icon=":material/playlist_add:", key="add")
        if own.examples:
            widgets.button(
                "Present the deck", state.set, {"slide": 1, "deck": True}, icon=":material/slideshow:"
            )
    if not own.examples:
        elements.note("A deck holds several examples, from any page, to present and to save as one.")
        return
    for number, (name, example) in enumerate(own.examples.items(), 1):
        with elements.row(gap="xsmall", wrap=False):
            elements.note(f"{number}. {captions.headline(example)} · {captions.opening(example)}")
            look: dict[str, Any] = {"type": "tertiary"}
            widgets.button(
                "Up", partial(decks.move_up, name), key=f"up-{hash(name)}", disabled=number == 1, **look
            )
            widgets.button("Remove", partial(remove, name), key=f"remove-{hash(name)}", **look)
    bound = widgets.bind("deck-title", own.title, lambda typed: vars(own).update(title=typed), is_typed=True)
    st.text_input(
        "Title of the deck",
        own.title,
        key=bound.key,
        placeholder="Title of the deck",
        label_visibility="collapsed",
    )

    def whole() -> deck.Deck:
        return deck.Deck(own.examples.values(), own.title)

    with st.container(horizontal=True):
        downloads.offer("Deck report", lambda: whole().to_html(), "flowcore-deck.html")
        downloads.offer("Saved deck", lambda: deck.to_bytes(whole()), f"deck{deck.SUFFIX}")
    elements.note("The server keeps the deck until you close the browser. Save it to keep it for longer.")
