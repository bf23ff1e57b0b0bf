"""Start the app on a free loopback port, and a browser to drive it. The browser tests use these too."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from flowcore.core.paths import APP_FOLDER

START_SECONDS = 120
SETTLED = """() => document.querySelector("[data-test-script-state=notRunning]")
    && document.querySelector(".flow-headline, .flow-callout, .flow-lead")
    && !document.querySelector(".st-key-measuring, [data-testid=stSkeleton], [data-stale=true]")
    && [...document.querySelectorAll(".stPlotlyChart")].every((chart) => chart.querySelector(".main-svg"))
    && [...document.querySelectorAll(".js-plotly-plot")].every((one) => !one.layout?.meta || one.flowmap)"""


class App(NamedTuple):
    url: str
    pid: int


@contextmanager
def running_app(*arguments: str, log: Path = Path(os.devnull), **environment: str) -> Iterator[App]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "flowcore", "--no-browser", "--port", str(port), *arguments]
    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=APP_FOLDER, env=os.environ | environment, stdout=output, stderr=output
        )
    try:
        deadline = time.monotonic() + START_SECONDS
        while not _listening(port):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"The app did not start; see {log}")
            time.sleep(0.2)
        yield App(f"http://127.0.0.1:{port}", process.pid)
    finally:
        process.kill()
        process.wait()


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def chromium_path() -> str | None:
    names = (os.environ.get("FLOWCORE_BROWSER", ""), "chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def open_browser() -> Iterator[Any]:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium_path())


def wait_until_drawn(page: Any) -> None:
    """Wait until the script has run and every figure is drawn."""
    page.wait_for_function(SETTLED)


def point_at(page: Any, plot: Any, x: float, y: float) -> Callable[[], None]:
    """Point at fractions of a figure's plotting area, as Plotly needs before a click; return the click."""
    area = plot.locator(".nsewdrag").first
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    point = box["x"] + x * box["width"], box["y"] + y * box["height"]
    page.mouse.move(*point)
    plot.locator(".hovertext").first.wait_for()
    return lambda: page.mouse.click(*point)


def point_at_lane(page: Any, plot: Any, word: str) -> None:
    """Point at a word's label on a map."""
    label = plot.locator(".ytick", has_text=word).first
    label.scroll_into_view_if_needed()
    box = label.bounding_box()
    page.mouse.move(box["x"] + box["width"] - 6, box["y"] + box["height"] / 2)
