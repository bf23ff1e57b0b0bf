"""What surrounds every page: styles, the click listener and the last resort for errors."""

from typing import Any

import streamlit as st

from flowcore.core.paths import asset_text, style_element
from flowcore.ui import elements


@st.cache_resource(show_spinner=False)
def _click_listener() -> Any:
    return st.components.v2.component("flowcore_clicks", js=asset_text("figure_tools.js", "clicks.js"))


def run(page: Any) -> None:
    st.set_page_config(
        page_title=f"{page.title} · Attention Flow Explorer",
        page_icon=":material/conversion_path:",
        layout="wide",
    )
    st.session_state.same_page = st.session_state.get("last_page") == page.title
    st.session_state.last_page = page.title
    st.html(style_element("app.css", "figure_tools.css", "text.css"))
    with st.container(key="listener"):
        st.session_state.click = _click_listener()(key="clicks", on_click_change=lambda: None).get("click")
    with elements.guarded():
        page.run()


def on_error(_error: Exception) -> bool:
    elements.callout(
        "Something went wrong here, and the server's log says what. Your input is kept: "
        "change a setting or try again.",
        "problem",
    )
    return True
