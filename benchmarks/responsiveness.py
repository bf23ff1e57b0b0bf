"""Time the warm app in Chromium, from an action until the new result and all its figures are drawn.

python -m benchmarks.responsiveness
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import flowcore
from benchmarks.load import SENTENCES
from benchmarks.reporting import machine, table
from benchmarks.serving import open_browser, point_at, running_app, wait_until_drawn
from flowcore.analysis import pairs
from flowcore.core.paths import APP_FOLDER, ASSETS
from flowcore.models import catalogue

REPEATS, MOVES, LONG = 5, 200, 450
# A timer that is set in a frame's callback runs once that frame has been painted.
TIME_POINTING = """() => {
    window.waits = [];
    let said;
    addEventListener("pointermove", ({ timeStamp }) => requestAnimationFrame(() => setTimeout(() => {
        const says = document.querySelector(".flow-bar span").textContent;
        if (says !== said) waits.push(performance.now() - timeStamp);
        said = says;
    })));
}"""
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
    page.set_default_timeout(600_000)  # A photo can take longer than Playwright's usual half minute.
    page.goto(address)
    page.locator(".js-plotly-plot, .flow-documents, .flow-confusion").first.wait_for()
    wait_until_drawn(page)
    return page


def pointing_milliseconds(page: Any) -> list[float]:
    """From each move of the pointer that lights up other routes, until that frame has been painted."""
    page.evaluate(TIME_POINTING)
    box = page.locator(".st-key-map .js-plotly-plot").bounding_box()
    for x, y in np.random.default_rng(0).random((MOVES, 2)) * (0.8, 0.8):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
        page.wait_for_timeout(80)
    found = page.evaluate("waits")
    page.close()
    return found


def token_to_token() -> None:
    """Attention flow through all layers, on the text whose pairs take longest."""
    words = (APP_FOLDER / "benchmarks" / "prose.txt").read_text("utf-8").split()
    model = flowcore.load_model(catalogue.SST2)
    count = next(
        at for at in range(len(words)) if len(model.tokenizer(" ".join(words[:at])).input_ids) >= LONG
    )
    result = flowcore.explain(model, " ".join(words[:count]), effort=0)
    flowcore.flow_matrix(flowcore.Network(np.full((6, 4, 4), 0.25)))  # loads the solver
    start = time.perf_counter()
    sentences = pairs.by_group(result, "flow").rows
    grouped = time.perf_counter()
    opened_rows = pairs.within(
        result, "flow", sorted(sentences, key=lambda one: len(one.positions))[len(sentences) // 2]
    )
    seconds = [f"{grouped - start:.2f}", f"{time.perf_counter() - grouped:.1f}"]
    header = [f"Token to token, {len(result.tokens)} tokens", f"{len(sentences)} sentences"]
    table([*header, f"One sentence's {len(opened_rows.rows)} rows"], [["Seconds", *seconds]])


def main() -> None:
    print(machine())
    token_to_token()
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
                    page,
                    page.locator(".st-key-beside [data-at]", has_text="ending").first.click,
                    "Flow into “ending”",
                )
            )
        page.close()
        pointing = {
            name: pointing_milliseconds(opened(browser, f"{app.url}/{name}")) for name in ("text", "image")
        }
        page = opened(browser, f"{app.url}/image")
        for name in PHOTOS:
            page.get_by_role("button", name="Your own photo").click()
            upload = partial(
                page.locator("input[type=file]").set_input_files, ASSETS / "photos" / f"{name}.jpg"
            )
            photo.append(seconds(page, upload, "quick estimate"))
            page.keyboard.press("Escape")
            plot = page.locator(".st-key-beside-flow .js-plotly-plot")
            patch.append(seconds(page, point_at(page, plot, 0.46, 0.46), "Flow into a patch"))
    table(
        ["Warm app, median seconds", "First picture", "Finished"],
        [[name, *(f"{value:.2f}" for value in np.median(found, axis=0))] for name, found in times.items()],
    )
    table(
        ["Pointing at the map, milliseconds", "Median", "Worst", "Moves"],
        [
            [name, f"{np.median(found):.0f}", f"{max(found):.0f}", str(len(found))]
            for name, found in pointing.items()
        ],
    )


if __name__ == "__main__":
    main()
