"""The Learn page: one lesson at a time, with a prediction before each reveal."""

from functools import lru_cache
from html import escape

import streamlit as st

from flowcore.core.paths import style_element
from flowcore.learn import pipes
from flowcore.learn.course import COURSE
from flowcore.learn.lesson import Lesson, Option, Puzzle, Scene
from flowcore.ui import address, elements, widgets
from flowcore.ui.learn import editor
from flowcore.ui.state import PageState

DEFAULTS = {"lesson": 1, "question": 1, "pipes": editor.ORIGINAL, "pipe": 0}
RANGES = {"lesson": (1, len(COURSE)), "question": (1, 9), "pipe": (0, len(pipes.EDGES) - 1)}
# Any of these changing also empties the scratch, which holds the answer and the step.
RESETS = {"lesson": ("question", "pipes"), "question": (), "pipes": ()}


@lru_cache(maxsize=32)
def _lesson(number: int, capacities: tuple[float, ...]) -> Lesson:
    return pipes.maximum_flow(capacities) if capacities else COURSE[number - 1].build()


def show() -> None:
    state = address.opened(PageState("learn", DEFAULTS, (), RESETS, RANGES))
    chapter = COURSE[state["lesson"] - 1]
    st.html(style_element("learn.css"))
    with elements.row():
        heading = st.container()
        _navigation(state)
    with st.container():
        capacities = editor.capacities(state) if chapter.build is pipes.maximum_flow else []
    lesson = _lesson(state["lesson"], tuple(capacities))
    with heading:
        elements.headline(chapter.headline)
    st.html(f'<p class="flow-lead" style="margin-top:-.6rem">{escape(lesson.lead)}</p>')
    puzzle = lesson.puzzles[min(state["question"], len(lesson.puzzles)) - 1]
    # By its label, since editing the network can change the options under a click.
    chosen = next((option for option in puzzle.options if option.label == state.scratch.get("answer")), None)
    scene = (
        puzzle.reveal[min(state.scratch.get("step", 0), len(puzzle.reveal) - 1)] if chosen else puzzle.setup
    )
    left, right = st.columns([5, 3], gap="medium")
    with left:
        with st.container(key="scene", gap="xsmall"):
            _scene(scene)
        if capacities:
            editor.show(state, capacities)
        if lesson.command and not scene.figure:  # a projector has no room for both
            elements.note("This is a saved result. To make it again:")
            st.code(lesson.command, language=None, wrap_lines=True)
    with right:
        with st.container(border=True):
            _question(state, puzzle, chosen)
            if chosen:
                _onward(state, lesson, puzzle)
        st.markdown(f"[Glossary](glossary#{chapter.term})")


def _navigation(state: PageState) -> None:
    number = state["lesson"]
    titles = {at: f"{at}. {chapter.name}" for at, chapter in enumerate(COURSE, start=1)}
    widgets.select(state, "lesson", "Lesson", titles, label_visibility="collapsed", width=260)
    widgets.button("Next lesson", state.set, {"lesson": number + 1}, disabled=number == len(COURSE))


def _scene(scene: Scene) -> None:
    if scene.figure:
        elements.chart(scene.figure, "lesson-figure")
    for title, words in scene.texts:
        elements.title(title)
        st.html(f'<div class="flow-large">{words}</div>')
    if scene.table:
        elements.table(scene.table[0], scene.table[1:])
    st.html(f'<p class="flow-caption">{escape(scene.caption)}</p>')


def _question(state: PageState, puzzle: Puzzle, chosen: Option | None) -> None:
    st.html(f'<p class="flow-question">Predict: {escape(puzzle.question)}</p>')
    with st.container(horizontal=True, key="options", gap="xsmall"):
        for option in puzzle.options:
            look = {"type": "primary" if option is chosen else "secondary", "key": f"option-{option.label}"}
            widgets.button(
                option.label, state.scratch.update, {"answer": option.label}, width="stretch", **look
            )
    if chosen is None:
        return
    option, right = chosen, next(option for option in puzzle.options if option.right)
    if option.right:
        elements.callout(f"Right. {option.why}", "good")
    else:
        elements.callout(f"Not quite. {option.why} The answer: {right.label}.", "poor")


def _onward(state: PageState, lesson: Lesson, puzzle: Puzzle) -> None:
    step, last = state.scratch.get("step", 0), len(puzzle.reveal) - 1
    more_questions = state["question"] < len(lesson.puzzles)
    if last or more_questions:
        with elements.row(gap="xsmall"):
            if last:
                widgets.button("Back", state.scratch.update, {"step": step - 1}, disabled=not step)
            if step == last and more_questions:
                following = {"question": state["question"] + 1}
                widgets.button("Next question", state.set, following, type="primary")
            else:
                widgets.button(
                    "Next step",
                    state.scratch.update,
                    {"step": step + 1},
                    type="primary",
                    disabled=step == last,
                )
            if last:
                elements.note(f"Step {step + 1} of {last + 1}")
    if step == last and not more_questions:
        st.html(f"<p style='margin:0'><b>Remember:</b> {escape(lesson.takeaway)}</p>")
        if state["lesson"] == len(COURSE):
            st.page_link("pages/circuits.py", label="Trace a real circuit", icon=":material/arrow_forward:")
