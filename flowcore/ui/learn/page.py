"""The Learn page: one lesson at a time, with a prediction before each reveal."""

from functools import lru_cache
from html import escape

import streamlit as st

from flowcore.core.paths import style_element
from flowcore.learn import pipes
from flowcore.learn.course import COURSE
from flowcore.learn.lesson import Lesson, Puzzle, Scene
from flowcore.ui import elements
from flowcore.ui.learn import editor
from flowcore.ui.state import PageState

DEFAULTS = {"lesson": 1, "question": 1, "pipes": editor.ORIGINAL}
# Any of these changing also empties the scratch, which holds the answer and the step.
RESETS = {"lesson": ("question", "pipes"), "question": (), "pipes": ()}


@lru_cache(maxsize=32)
def _lesson(number: int, capacities: tuple[float, ...]) -> Lesson:
    return pipes.maximum_flow(capacities) if capacities else COURSE[number - 1].build()


def show() -> None:
    state = PageState.of("learn", DEFAULTS, RESETS)
    state.follow_link()
    state.set(lesson=min(max(state["lesson"], 1), len(COURSE)))
    chapter = COURSE[state["lesson"] - 1]
    st.html(style_element("learn.css"))
    with elements.row():
        heading = st.container()
        _navigation(state)
    with st.container():
        capacities = editor.capacities(state) if chapter.build is pipes.maximum_flow else []
    lesson = _lesson(state["lesson"], tuple(capacities))
    state.set(question=min(max(state["question"], 1), len(lesson.puzzles)))
    state.write_link()
    with heading:
        elements.headline(chapter.headline)
    st.html(f'<p class="flow-lead" style="margin-top:-.6rem">{escape(lesson.lead)}</p>')
    puzzle = lesson.puzzles[state["question"] - 1]
    scene = puzzle.reveal[state.scratch.get("step", 0)] if "answer" in state.scratch else puzzle.setup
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
            _question(state, puzzle)
            if "answer" in state.scratch:
                _onward(state, lesson, puzzle)
        st.markdown(f"[Glossary](glossary#{chapter.term})")


def _navigation(state: PageState) -> None:
    number = state["lesson"]
    st.selectbox(
        "Lesson",
        range(1, len(COURSE) + 1),
        format_func=lambda shown: f"{shown}. {COURSE[shown - 1].name}",
        label_visibility="collapsed",
        width=260,
        **state.widget("lesson"),
    )
    st.button("Next lesson", disabled=number == len(COURSE), on_click=lambda: state.set(lesson=number + 1))


def _scene(scene: Scene) -> None:
    if scene.figure:
        elements.chart(scene.figure, "lesson-figure")
    for title, words in scene.texts:
        elements.title(title)
        st.html(f'<div class="flow-large">{words}</div>')
    if scene.table:
        elements.table(scene.table[0], scene.table[1:])
    st.html(f'<p class="flow-caption">{escape(scene.caption)}</p>')


def _question(state: PageState, puzzle: Puzzle) -> None:
    chosen = state.scratch.get("answer")
    st.html(f'<p class="flow-question">Predict: {escape(puzzle.question)}</p>')
    with st.container(horizontal=True, key="options", gap="xsmall"):
        for index, option in enumerate(puzzle.options):
            st.button(
                option.label,
                key=f"learn-option-{index}",
                type="primary" if index == chosen else "secondary",
                width="stretch",
                on_click=state.scratch.update,
                kwargs={"answer": index},
            )
    if chosen is None:
        return
    option, right = puzzle.options[chosen], next(option for option in puzzle.options if option.right)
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
                st.button("Back", disabled=not step, on_click=state.scratch.update, kwargs={"step": step - 1})
            if step == last and more_questions:
                following = {"question": state["question"] + 1}
                st.button("Next question", type="primary", on_click=state.set, kwargs=following)
            else:
                st.button(
                    "Next step",
                    type="primary",
                    disabled=step == last,
                    on_click=state.scratch.update,
                    kwargs={"step": min(step + 1, last)},
                )
            if last:
                elements.note(f"Step {step + 1} of {last + 1}")
    if step == last and not more_questions:
        st.html(f"<p style='margin:0'><b>Remember:</b> {escape(lesson.takeaway)}</p>")
        if state["lesson"] == len(COURSE):
            st.page_link("pages/circuits.py", label="Trace a real circuit", icon=":material/arrow_forward:")
