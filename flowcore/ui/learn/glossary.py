"""The Glossary page. Each term is a heading with an anchor."""

from html import escape

import streamlit as st

from flowcore.core.paths import asset_text, style_element
from flowcore.learn.course import COURSE
from flowcore.learn.glossary import REFERENCES, TERMS
from flowcore.ui import elements


def show() -> None:
    st.html(style_element("learn.css"))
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
        st.html(f"<script>{asset_text('glossary.js')}</script>", unsafe_allow_javascript=True)
