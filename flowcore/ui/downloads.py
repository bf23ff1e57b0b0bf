"""Files are made after the press, so that they hold whatever was typed just before it."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import streamlit as st

from flowcore.ui import elements, store, widgets


def offer(label: str, make: Callable[[], bytes | str], name: str) -> None:
    session = store.session()
    widgets.button(label, lambda: session.downloads.update({next(session.numbers): (name, cache(make))}))


def deliver() -> None:
    """Each file gets a hidden button, which assets/events.js presses."""
    waiting = store.session().downloads
    with st.container(key="downloads"), elements.guarded():
        for number, (name, make) in list(waiting.items()):
            try:
                contents = make()
            except Exception:  # Once is enough to report it.
                del waiting[number]
                raise
            saved: Any = partial(waiting.pop, number, None)
            st.download_button(name, contents, name, key=f"file-{number}", on_click=saved)
