"""The Attention Flow Explorer. Run `flowcore`, or `streamlit run app.py`."""

import streamlit as st

from flowcore.ui import shell

# (script in pages/, title). The script's name is also its address.
PAGES = (
    ("home", "Home"),
    ("text", "Text"),
    ("image", "Image"),
    ("generate", "Generate"),
    ("vision", "Ask a photo"),
    ("series", "Time series"),
    ("files", "Files"),
    ("compare", "Compare"),
    ("flowprune", "FlowPrune"),
    ("circuits", "Circuits"),
    ("learn", "Learn"),
)


def main() -> None:
    pages = [st.Page(f"pages/{name}.py", title=title, default=name == "home") for name, title in PAGES]
    pages.append(st.Page("pages/glossary.py", title="Glossary", visibility="hidden"))
    shell.run(st.navigation(pages, position="top"))


app = st.App(main, on_script_error=shell.on_error)
