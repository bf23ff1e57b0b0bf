"""Where the app's own files are: inside the package once installed, and beside it in a checkout."""

from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
APP_FOLDER = PACKAGE / "_app" if (PACKAGE / "_app").is_dir() else PACKAGE.parent
ASSETS = APP_FOLDER / "assets"


@cache
def asset_text(*names: str) -> str:
    return "".join((ASSETS / name).read_text(encoding="utf-8") for name in names)


def style_element(*names: str) -> str:
    return f"<style>{asset_text(*names)}</style>"
