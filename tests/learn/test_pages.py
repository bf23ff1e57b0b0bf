from html import unescape

import pytest
import streamlit as st
from streamlit.testing.v1 import AppTest

from flowcore.core.paths import APP_FOLDER
from flowcore.learn.course import COURSE
from flowcore.learn.glossary import TERMS
from tests.ui.finding import labelled

LINKED = (
    "evidence", "flow", "rollout", "attention", "minimum-cut", "head", "faithfulness", "flowprune",
    "top-k-iou", "circuit", "threshold", "target", "contrast", "residual-connection", "causal-mask",
)  # fmt: skip


@pytest.fixture(autouse=True)
def links(monkeypatch):
    """A page run alone has no navigation to link into."""
    found = []
    monkeypatch.setattr(st, "page_link", lambda page, **_: found.append(page))
    return found


def opened(page="learn", **address):
    app = AppTest.from_file(str(APP_FOLDER / "pages" / f"{page}.py"), default_timeout=120)
    app.query_params.update({name: str(value) for name, value in address.items()})
    return app.run()


def words(app):
    assert not app.exception
    return unescape(" ".join(element.proto.body for element in app.get("html")))


def click(app, label):
    next(button for button in app.button if button.label == label).click().run()


@pytest.mark.parametrize("number", range(1, len(COURSE) + 1))
def test_a_lesson_from_prediction_to_takeaway(number, links):
    app, lesson = opened(lesson=number), COURSE[number - 1].build()
    for index, puzzle in enumerate(lesson.puzzles):
        if index:
            click(app, "Next question")
        assert puzzle.question in words(app)
        assert puzzle.reveal[0].caption not in words(app)
        for right, verdict in ((False, "Not quite."), (True, "Right.")):
            option = next(option for option in puzzle.options if option.right == right)
            click(app, option.label)
            assert f"{verdict} {option.why}" in words(app)
        for scene in puzzle.reveal[1:]:
            click(app, "Next step")
            assert scene.caption in words(app)
    assert lesson.takeaway in words(app)
    assert [code.value for code in app.code] == [lesson.command] * (number == 7)
    assert links[-1:] == ["pages/circuits.py"] * (number == len(COURSE))
    assert all((APP_FOLDER / link).exists() for link in links)


def test_moving_on_forgets_the_answer():
    app = opened(lesson=4)
    click(app, "9")
    click(app, "Next lesson")
    assert COURSE[4].headline in words(app)
    assert "Right." not in words(app)
    labelled(app, "Lesson").set_value(2).run()
    assert COURSE[1].headline in words(app)


def test_editing_a_pipe_asks_again_and_a_link_carries_it():
    app = opened(lesson=4)
    click(app, "9")
    labelled(app, "Edit a pipe").select_index(labelled(app, "Edit a pipe").options.index("C1 → C2")).run()
    labelled(app, "Capacity").set_value("-3").run()
    assert "A capacity is a number" in words(app)
    labelled(app, "Capacity").set_value("2").run()
    assert "Right." not in words(app)
    linked = opened(**{name: "".join(value) for name, value in app.query_params.items()})
    click(linked, "10")
    assert "Right." in words(linked)
    click(linked, "Reset")
    click(linked, "9")
    assert "Right." in words(linked)


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ({"lesson": 99}, COURSE[-1].headline),
        ({"lesson": "x", "question": 7}, COURSE[0].headline),
        ({"lesson": 4, "pipes": "1 2"}, "needs 15 capacities"),
    ],
)
def test_a_damaged_link_still_opens(address, expected):
    assert expected in words(opened(**address))


def test_the_glossary_has_every_linked_anchor():
    app = opened("glossary")
    assert "Ford & Fulkerson" in words(app)
    anchors = {heading.proto.anchor for heading in app.subheader}
    assert anchors >= {*LINKED, *TERMS, *(chapter.term for chapter in COURSE)}
