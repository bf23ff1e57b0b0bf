"""The app on a real server, driven in Chromium with real models."""

import os
from urllib.parse import urlencode

import pytest

from benchmarks.serving import chromium_path, open_browser, running_app
from tests.browser.person import Person
from tests.browser.relay import delayed


@pytest.fixture(scope="session")
def browser():
    if not chromium_path():
        missing = "No chromium or google-chrome on PATH, and FLOWCORE_BROWSER is not set"
        (pytest.fail if os.environ.get("FLOWCORE_REQUIRE_BROWSER") else pytest.skip)(missing)
    with open_browser() as opened:
        yield opened


@pytest.fixture(scope="session")
def tiny_names(tiny_folder):
    """What the server calls the tiny models, which keep long sequences of actions quick."""
    names = ("bert-classifier", "bert-regression", "bert-questions", "gpt2", "t5", "vit", "llava", "chronos")
    return {name: f"{tiny_folder(name).name} (local)" for name in names}


@pytest.fixture(scope="session")
def server(browser, tmp_path_factory, tiny_folder, tiny_names):
    log = tmp_path_factory.mktemp("server") / "log"
    with running_app(*(f"--model={tiny_folder(name)}" for name in tiny_names), log=log) as app:
        yield app.url
    assert "Traceback" not in log.read_text()


@pytest.fixture(scope="session")
def relay(server):
    with delayed(server) as slow:
        yield slow


@pytest.fixture
def person(visit, relay):
    """Someone new, on a slow network, who has opened a page with these parameters."""
    return lambda page, **link: Person(visit(""), relay).open(f"{page}{'?' * bool(link)}{urlencode(link)}")


@pytest.fixture
def visit(browser, server):
    """Open an address as a new user."""
    contexts = []

    def open_page(path, base=server):
        contexts.append(browser.new_context(viewport={"width": 1280, "height": 720}))
        contexts[-1].set_default_timeout(120_000)
        page = contexts[-1].new_page()
        if path:
            page.goto(path if "://" in path else f"{base}/{path.lstrip('/')}")
        return page

    yield open_page
    for context in contexts:
        context.close()
