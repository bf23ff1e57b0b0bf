"""Retake the README's pictures from the running app.

python -m benchmarks.screenshots
"""

from benchmarks.responsiveness import opened
from benchmarks.serving import open_browser, running_app
from flowcore.core.paths import APP_FOLDER

PICTURES = {"text": "text", "image": "image", "present": "text?slide=3"}


def main() -> None:
    folder = APP_FOLDER / "docs" / "pictures"
    with running_app() as app, open_browser() as browser:
        for name, address in PICTURES.items():
            page = opened(browser, f"{app.url}/{address}")
            page.wait_for_timeout(1500)  # fonts and the Sankey's fade-in
            page.screenshot(path=folder / f"{name}.png")


if __name__ == "__main__":
    main()
