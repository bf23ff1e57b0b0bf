"""Time the warm app in Chromium, from an action until the new result and all its figures are drawn.

python -m benchmarks.responsiveness
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.load import SENTENCES
from benchmarks.reporting import machine, table
from benchmarks.serving import open_browser, point_at, running_app, wait_until_drawn
from flowcore.core.paths import ASSETS

REPEATS = 5
PHOTOS = ("cat", "coffee", "rocket", "astronaut", "cat-and-coffee")
# Until a run ends, the figures that it replaced stay in the page, hidden.
DRAWN = """[...document.querySelectorAll(".stPlotlyChart, [data-testid=stSkeleton]")]
    .filter((chart) => chart.offsetHeight)
    .every((chart) => chart.querySelector(".main-svg") && !chart.closest("[data-stale=true]"))"""


def seconds(page: Any, action: Callable[[], Any], shown: str) -> tuple[float, float]:
    """Until the result shows `shown` with its figures drawn, and until nothing more is to come."""
    start = time.perf_counter()
    action()
    page.wait_for_function(
        f"(text) => document.querySelector('.st-key-result')?.textContent.includes(text) && {DRAWN}",
        arg=shown,
    )
    first = time.perf_counter() - start
    wait_until_drawn(page)
    return first, time.perf_counter() - start


def opened(browser: Any, address: str) -> Any:
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    page.goto(address)
    page.locator(".js-plotly-plot").first.wait_for(timeout=600_000)
    wait_until_drawn(page)
    return page


def main() -> None:
    print(machine())
    times: dict[str, list[tuple[float, float]]] = {
        name: [] for name in ("A new sentence", "A click on a word", "A new photo", "A click on a patch")
    }
    sentence, word, photo, patch = times.values()
    with running_app() as app, open_browser() as browser:
        page = opened(browser, f"{app.url}/text")
        for text in SENTENCES[:REPEATS]:
            page.get_by_role("textbox").fill(text)
            sentence.append(seconds(page, partial(page.keyboard.press, "Control+Enter"), text))
            word.append(
                seconds(
                    page, page.locator(".flow-large [data-at]", has_text="ending").click, "Flow into “ending”"
                )
            )
        page.close()
        page = opened(browser, f"{app.url}/image")
        for name in PHOTOS:
            page.get_by_role("button", name="Your own photo").click()
            upload = partial(
                page.locator("input[type=file]").set_input_files, ASSETS / "photos" / f"{name}.jpg"
            )
            photo.append(seconds(page, upload, "quick estimate"))
            page.keyboard.press("Escape")
            plot = page.locator(".st-key-evidence .js-plotly-plot")
            patch.append(seconds(page, point_at(page, plot, 0.46, 0.46), "Flow into patch 7,7"))
    table(
        ["Warm app, median seconds", "First picture", "Finished"],
        [[name, *(f"{value:.2f}" for value in np.median(found, axis=0))] for name, found in times.items()],
    )


if __name__ == "__main__":
    main()
