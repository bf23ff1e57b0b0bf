"""The Glossary page. Each term is a heading with an anchor."""

from html import escape

import streamlit as st

from flowcore.learn.course import COURSE
from flowcore.learn.glossary import REFERENCES, TERMS
from flowcore.ui import elements

CSS = """<style>
.st-key-glossary { max-width: 52rem; margin: 0 auto 35vh; }
.st-key-glossary h3 { scroll-margin-top: 4.5rem; padding-bottom: .6rem; }
.st-key-glossary p { font-size: 1.1rem; margin: 0; }
</style>"""
# Streamlit scrolls to an anchor before the entries above it have their height, and so lands beside it.
HOLD_ANCHOR = """<script>{
  const hold = new ResizeObserver(() => document.getElementById(location.hash.slice(1))?.scrollIntoView());
  hold.observe(document.querySelector(".st-key-glossary"));
  for (const name of ["wheel", "pointerdown", "keydown"])
    addEventListener(name, () => hold.disconnect(), { once: true });
}</script>"""


def show() -> None:
    st.html(CSS)
    with st.container(key="glossary", gap="xsmall"):
        elements.headline("Glossary", "The words that this app uses, and where its methods come from.")
        for anchor, term in TERMS.items():
            st.subheader(term.name, anchor=anchor)
            st.html(f"<p>{escape(term.meaning)}</p>")
            if term.lesson:
                label = f"Lesson {term.lesson}: {COURSE[term.lesson - 1].name}"
                lesson = {"lesson": str(term.lesson)}
                st.page_link("pages/learn.py", label=label, icon=":material/school:", query_params=lesson)
        st.subheader("References", anchor="references")
        st.html("".join(f"<p><b>{escape(work)}.</b> {escape(use)}</p>" for work, use in REFERENCES))
        st.html(HOLD_ANCHOR, unsafe_allow_javascript=True)
