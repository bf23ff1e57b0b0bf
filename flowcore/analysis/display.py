"""Choices that change a drawing and no number."""

from dataclasses import dataclass

STYLE_FIELDS = ("words", "specials", "opacity", "smooth")


@dataclass(frozen=True)
class Display:
    """How a result is shown. Figures and reports follow it, and saved files keep it."""

    words: bool = True
    """Whether a word's tokens are merged."""
    specials: bool = False
    opacity: float = 0.8
    smooth: bool = True
    route_method: str | None = None
    route_source: int | None = None
    route_side: int | None = None
    """Where these three are None, the leading method's strongest source is drawn, on its own side."""
