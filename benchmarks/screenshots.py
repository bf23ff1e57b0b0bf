"""Retake the README's pictures and the home page's gallery from the running app.

python -m benchmarks.screenshots
"""

import io
from typing import Any

from PIL import Image, ImageOps

from benchmarks.responsiveness import opened
from benchmarks.serving import open_browser, point_at_lane, running_app, wait_until_drawn
from flowcore.core.paths import APP_FOLDER, ASSETS

FOLDER = APP_FOLDER / "docs" / "pictures"
MAP, GALLERY_SIZE = ".st-key-map .js-plotly-plot", (560, 280)
GALLERY = {
    "text": ("text?text=It+is+not+a+bad+film+at+all.", MAP),
    "image": ("image?tab=All+scores", ".st-key-evidence .js-plotly-plot"),
    "generate": ("generate", MAP),
    "sources": ("sources", ".flow-documents"),
    "vision": ("vision", MAP),
    "series": ("series?sample=sensor&tab=What+if", ".js-plotly-plot"),
    "dataset": ("dataset", ".st-key-views [data-testid=stHorizontalBlock]"),
    "compare": ("compare", ".js-plotly-plot"),
    "circuits": ("circuits", ".st-key-circuit .js-plotly-plot"),
    "learn": ("learn?lesson=4", ".js-plotly-plot"),
}
ANIMATED, POINTED_AT, FRAME_MILLISECONDS = "text?text=It+is+not+a+bad+film+at+all.", ("bad", "not"), 2200


def photograph(thing: Any, **options: Any) -> Image.Image:
    return Image.open(io.BytesIO(thing.screenshot(**options))).convert("RGB")


def without_tools(page: Any, hidden: str = ".figure-tools") -> Any:
    page.locator(".st-key-stop").wait_for(state="detached")
    page.add_style_tag(content=f"{hidden}, [data-testid=stElementToolbar] {{ display: none !important }}")
    page.wait_for_timeout(1000)  # fonts
    return page


def animation(page: Any) -> list[Image.Image]:
    """The map at rest, under the pointer, and then at each step of Play."""
    plot = page.locator(MAP)
    frames = [photograph(plot)]
    for word in POINTED_AT:
        point_at_lane(page, plot, word)
        frames.append(photograph(plot))
    for _ in range(plot.evaluate("(plot) => plot.layout.meta.flowmap.steps.length")):
        plot.get_by_role("button", name="Play").click()
        frames.append(photograph(plot))
        plot.get_by_role("button", name="Pause").click()
    return frames


def main() -> None:
    with running_app() as app, open_browser() as browser:
        for name, (address, selector) in GALLERY.items():
            page = without_tools(opened(browser, f"{app.url}/{address}"), ".figure-tools, .flow-bar")
            picture = photograph(page.locator(selector).first)
            picture = ImageOps.pad(
                picture.crop(ImageOps.invert(picture).getbbox()), GALLERY_SIZE, color="white"
            )
            picture.save(ASSETS / "gallery" / f"{name}.png", optimize=True)
            page.close()
        for name in ("text", "image", "sources", "dataset"):
            without_tools(opened(browser, f"{app.url}/{name}")).screenshot(path=FOLDER / f"{name}.png")
        page = without_tools(opened(browser, f"{app.url}/files?slide=2"))
        wait_until_drawn(page)
        page.screenshot(path=FOLDER / "present.png")
        first, *others = animation(without_tools(opened(browser, f"{app.url}/{ANIMATED}")))
        first.save(
            FOLDER / "map.gif", save_all=True, append_images=others, duration=FRAME_MILLISECONDS, loop=0
        )


if __name__ == "__main__":
    main()
