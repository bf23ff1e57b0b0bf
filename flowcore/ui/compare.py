"""The Compare page: two texts on one model, or two models on one text."""

import streamlit as st

from flowcore import api
from flowcore.analysis.comparison import compare
from flowcore.analysis.result import Result
from flowcore.figures import captions, checks, text
from flowcore.figures.scales import scaled
from flowcore.methods.registry import METHODS
from flowcore.models import catalogue
from flowcore.models.catalogue import ListedModel
from flowcore.ui import (
    address,
    elements,
    examples,
    hosting,
    pickers,
    store,
    widgets,
)
from flowcore.ui.state import PageState

MODELS, TEXTS = "Two models", "Two texts"
REVIEW = examples.EXAMPLES["text"]["Mixed review"]["text"]
CHANGED = REVIEW.replace("wonderful", "dreadful")
EXAMPLES = {
    "One word changed": {"vary": TEXTS, "model": catalogue.SST2, "text": REVIEW, "other_text": CHANGED},
    "Before and after fine-tuning": {
        "vary": MODELS,
        "model": catalogue.DISTILBERT,
        "other_model": catalogue.SST2,
        "text": REVIEW,
    },
}
DEFAULTS = {"other_model": catalogue.DISTILBERT, "typed_model": "", "typed_other_model": "", "method": ""}


def reads_one_text(model: ListedModel) -> bool:
    return model.signature.needs == ("text",) and "labels" not in model.signature.takes


def show() -> None:
    state = address.opened(PageState("compare", DEFAULTS | EXAMPLES["One word changed"], examples=EXAMPLES))
    by_model = state["vary"] == MODELS
    with elements.row():
        widgets.segments(state, "vary", "Compare", {TEXTS: TEXTS, MODELS: MODELS}, TEXTS)
        pickers.model(state, reads_one_text, label="Model A" if by_model else "Model")
        if by_model:
            pickers.model(state, reads_one_text, "other_model", "Model B")
        with st.popover("Examples"):
            pickers.example(state, {"method": ""})
    with elements.row():
        pickers.text(state, "text", "Text" if by_model else "Text A")
        if not by_model:
            pickers.text(state, "other_text", "Text B")
        st.button("Compare", type="primary")
    sides = [
        (state["model"], state["text"]),
        (state["other_model"], state["text"]) if by_model else (state["model"], state["other_text"]),
    ]
    if not all(pickers.may_load(model) for model in dict.fromkeys(model for model, _ in sides)):
        return
    with elements.progress():
        first = store.latest(
            "compare-a",
            sides[0],
            lambda: api.explain(pickers.fitting_model(sides[0][0], reads_one_text), sides[0][1]),
        )
        # Evidence for two different answers could not be compared, so both sides explain A's.
        is_class = first.answer and first.answer.heading == "Prediction" and first.answer.is_probability
        label = first.answer.label if first.answer and is_class and not by_model else None
        second = store.latest(
            "compare-b",
            (sides[1], label),
            lambda: api.explain(pickers.fitting_model(sides[1][0], reads_one_text), sides[1][1], label=label),
        )
        titles = [
            entry.title if (entry := hosting.listed_models().get(model)) else model for model, _ in sides
        ]
        _comparison(
            state, first, second, (f"A: {titles[0]}", f"B: {titles[1]}") if by_model else ("Text A", "Text B")
        )


def _comparison(state: PageState, first: Result, second: Result, names: tuple[str, str]) -> None:
    shared = [method for method in first.methods if method in second.methods]
    method = state["method"] if state["method"] in shared else shared[0]
    rows = compare(first, second, method)
    elements.headline(
        captions.largest_change(rows), f"Each word's share of {METHODS[method].label.lower()}, in A and in B."
    )
    pickers.method(state, shared, method)
    for column, name, result in zip(st.columns(2, gap="medium"), names, (first, second), strict=True):
        with column:
            elements.title(name)
            st.html(text.coloured_text(result, scaled(result, method)))
            elements.note(captions.outcome(result.answer) if result.answer else result.record.no_evidence)
            if result.method(method).is_measured:
                elements.note(captions.drivers(result, method))
    elements.chart(checks.difference(rows, names), "difference")
    differ = first.answer and second.answer and first.answer.label != second.answer.label
    if differ and not METHODS[method].reads_attention:
        elements.note("The two sides give different answers, and each side's evidence is for its own.")
