"""Asking the model itself: remove parts by hand, or test every method's ranking."""

from typing import Any

import streamlit as st

from flowcore.analysis.result import Result
from flowcore.analysis.trust import tested_parts
from flowcore.figures import captions, checks, markup, phrases, text, verdicts
from flowcore.figures.scales import scaled
from flowcore.figures.views import view_of
from flowcore.ui import elements, results, widgets
from flowcore.ui.state import PageState


def _needs_model(result: Result) -> bool:
    if result.answer is None and result.reruns:
        elements.callout(f"There is no answer to test. {result.record.no_evidence}")
    elif result.reruns is None:
        elements.callout("This reruns the model, which a file comes without.")
    return not result.can_rerun


def what_if(state: PageState, result: Result) -> None:
    if _needs_model(result):
        return
    result = result.view(target=None).displayed(specials=False)
    record, view = result.record, view_of(result)
    removed, found = set(state["removed"]), scaled(result, result.methods[0])

    def toggle(click: dict[str, Any]) -> None:
        clicked = set(click.get("positions", ())) & set(record.content.tolist())
        state.set(removed=tuple(sorted(set(state["removed"]) ^ clicked)))

    left, right = st.columns([3, 2], gap="medium")
    with left, widgets.clickable(state, "remove", toggle):
        elements.title("Click parts of the input to remove them, and again to put them back")
        if view.draws_input:
            elements.chart(view.figure(found, removed=removed), "what-if")
        if words := text.coloured_text(result, found, removed):
            st.html(f'<div class="flow-large">{words}</div>')
        elements.note(
            "A tagged word is masked rather than deleted, so that it still has a place." * bool(record.tags)
        )
    with right:
        assert result.answer is not None
        with st.container(horizontal=True):
            order = (-result.answer.support(found.values)).argsort()
            strongest = [found.units[at] for at in order if not removed & set(found.units[at].positions)]
            more = {at for unit in strongest[: max(1, len(found.units) // 10)] for at in unit.positions}
            remove = widgets.for_this_input(state, state.set)
            widgets.button("Remove the strongest", remove, {"removed": tuple(sorted(removed | more))})
            widgets.button("Put all back", state.set, {"removed": ()}, disabled=not removed)
        if not removed:
            elements.title(captions.outcome(result.answer))
            elements.html(markup.chances(result.answer))
            return
        now = result.without(removed)
        elements.headline(
            " → ".join(phrases.change(result.answer, now)),
            f"for {phrases.answer_name(result.answer)}, "
            f"with {len(removed)} of {len(record.content)} tokens removed",
        )
        if abs((now.output or 0) - (result.answer.output or 0)) < now.noticeable:
            elements.note("That is a slight change.")
        if now.is_probability:
            elements.note(
                f"In log-odds, the unit of evidence: {result.answer.output:z.2f} → {now.output:z.2f}."
            )
        elements.html(markup.chances(now))


def trust(state: PageState, result: Result) -> None:
    if not result.checked:
        if result.reruns is None and (saved := results.result_of(state)) and saved.checked:
            elements.callout(
                "This file's check is for the settings that it was saved with. Press Reset to see it."
            )
            return
        if _needs_model(result):
            return
        place = st.empty()
        with place.container():
            elements.title(
                "An explanation is faithful if removing what it highlights changes the answer", "faithfulness"
            )
            by = "sentence by sentence" if tested_parts(result.record)[1] else "a few at a time"
            elements.note(
                f"The check removes each method's top parts, {by}, reruns the model "
                "about a hundred times, and compares every method with chance."
            )
            asked = st.button("Run the check", type="primary")
        if not asked:
            return
        place.empty()
        with elements.progress():
            result.trust()
    checked, method = result.checked, result.view(target=None).methods[0]
    assert checked is not None
    verdict = verdicts.verdict(checked, method)
    elements.callout(verdict.sentence, verdict.grade)
    elements.chart(checks.trust_curves(checked, method), "trust")
    elements.table(*verdicts.table(checked))
    elements.note(
        f"Means over the top 10, 20 and 50%{' of the sentences' * checked.by_sentence}. "
        "Ties are broken at random, with a fixed seed. "
        "One input is one sample: another may rank the methods differently."
    )
