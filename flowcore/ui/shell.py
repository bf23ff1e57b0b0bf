"""What surrounds every page: styles, the click listener and the last resort for errors."""

import sys
from typing import Any

import streamlit as st

from flowcore.core.paths import asset_text, style_element
from flowcore.ui import downloads, elements, hosting, store, widgets


@st.cache_resource(show_spinner=False)
def _click_listener() -> Any:
    return st.components.v2.component(
        "flowcore_clicks", js=asset_text("figure_tools.js", "flowmap.js", "sources.js", "events.js")
    )


def run(page: Any) -> None:
    sys.modules.update(hosting.OWNER)
    st.set_page_config(
        page_title=f"{page.title} · Attention Flow Explorer",
        page_icon=":material/conversion_path:",
        layout="wide",
    )
    session = store.session()
    if session.title != page.title:
        session.title, session.is_new_page, session.has_arrived = page.title, True, bool(session.title)
    widgets.take_input()
    st.html(
        style_element("app.css", "figure_tools.css", "flowmap.css", "text.css", "sources.css", "study.css")
    )
    with st.container(key="listener"):
        _click_listener()(key=widgets.EVENTS, on_events_change=lambda: None)
    downloads.deliver()
    with elements.guarded():
        page.run()


def on_error(_error: Exception) -> bool:
    elements.callout(
        "Something went wrong here, and the server's log says what. Your input is kept: "
        "change a setting or try again.",
        "problem",
    )
    return True
