"""The Attention Flow Explorer. Run `flowcore`, or `streamlit run app.py`."""

from typing import Any

import streamlit as st
from starlette.middleware import Middleware

from flowcore.ui import address, shell
from flowcore.ui.pages import PAGES


def main() -> None:
    pages: dict[str, list[Any]] = {}
    for name, page in PAGES.items():
        visibility: Any = "hidden" if page.menu is None else "visible"
        listed = st.Page(f"pages/{name}.py", title=page.title, default=name == "home", visibility=visibility)
        pages.setdefault(page.menu or "", []).append(listed)
    shell.run(st.navigation(pages, position="top"))


app = st.App(main, middleware=[Middleware(address.BrowserCookie)], on_script_error=shell.on_error)
