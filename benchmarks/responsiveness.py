"""Time the warm app in Chromium, from an action until the new result and all its figures are drawn.

python -m benchmarks.responsiveness
"""

import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from benchmarks.load import SENTENCES
from benchmarks.reporting import machine, table
from benchmarks.serving import aim, open_browser, running_app, settle
from flowcore.paths import ASSETS

REPEATS = 5
PHOTOS = ("cat", "coffee", "rocket", "astronaut", "cat-and-coffee")


def seconds(page: Any, action: Callable[[], Any], shown: str) -> float:
    start = time.perf_counter()
    action()
    page.wait_for_function(
        "(text) => document.querySelector('.st-key-result')?.textContent.includes(text)", arg=shown
    )
    settle(page)
    return time.perf_counter() - start


def opened(browser: Any, address: str) -> Any:
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    page.goto(address)
    page.locator(".js-plotly-plot").first.wait_for(timeout=600_000)
    settle(page)
    return page


def main() -> None:
    print(machine())
    times: dict[str, list[float]] = {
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
            before = page.locator(".flow-headline").inner_text()
            start = time.perf_counter()
            upload()
            page.wait_for_function(
                "(old) => document.querySelector('.flow-headline').textContent !== old", arg=before
            )
            settle(page)
            photo.append(time.perf_counter() - start)
            page.keyboard.press("Escape")
            plot = page.locator(".st-key-evidence .js-plotly-plot")
            patch.append(seconds(page, aim(page, plot, 0.46, 0.46), "Flow into patch 7,7"))
    table(
        ["Warm app", "Median, s", "Slowest, s"],
        [[name, f"{statistics.median(found):.2f}", f"{max(found):.2f}"] for name, found in times.items()],
    )


if __name__ == "__main__":
    main()
