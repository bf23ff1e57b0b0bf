"""Where the app's own files are: inside the package once installed, and beside it in a checkout."""

from pathlib import Path

PACKAGE = Path(__file__).parents[1]
APP_FOLDER = PACKAGE / "_app" if (PACKAGE / "_app").is_dir() else PACKAGE.parent
ASSETS = APP_FOLDER / "assets"


def asset_text(name: str) -> str:
    return (ASSETS / name).read_text(encoding="utf-8")
