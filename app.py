"""The Attention Flow Explorer. Run `flowcore`, or `streamlit run app.py`."""

import streamlit as st
from starlette.middleware import Middleware

from flowcore.ui import address, shell
from flowcore.ui.pages import PAGES


def main() -> None:
    pages = [
        st.Page(
            f"pages/{name}.py",
            title=page.title,
            default=name == "home",
            visibility="visible" if page.in_menu else "hidden",
        )
        for name, page in PAGES.items()
    ]
    shell.run(st.navigation(pages, position="top"))


app = st.App(main, middleware=[Middleware(address.BrowserCookie)], on_script_error=shell.on_error)
