"""The app on a real server, driven in Chromium with real models."""

import os

import pytest

from benchmarks.serving import chromium_path, open_browser, running_app


@pytest.fixture(scope="session")
def browser():
    if not chromium_path():
        missing = "No chromium or google-chrome on PATH, and FLOWCORE_BROWSER is not set"
        (pytest.fail if os.environ.get("FLOWCORE_REQUIRE_BROWSER") else pytest.skip)(missing)
    with open_browser() as opened:
        yield opened


@pytest.fixture(scope="session")
def server(browser, tmp_path_factory):
    log = tmp_path_factory.mktemp("server") / "log"
    with running_app(log=log) as app:
        yield app.url
    assert "Traceback" not in log.read_text()


@pytest.fixture
def visit(browser, server):
    """Open an address as a new user."""
    contexts = []

    def open_page(path, base=server):
        contexts.append(browser.new_context(viewport={"width": 1280, "height": 720}))
        contexts[-1].set_default_timeout(120_000)
        page = contexts[-1].new_page()
        page.goto(path if "://" in path else f"{base}/{path}")
        return page

    yield open_page
    for context in contexts:
        context.close()
