"""Choices that change a drawing and no number."""

from dataclasses import dataclass
from typing import NamedTuple


class Look(NamedTuple):
    words: bool = True
    specials: bool = False
    opacity: float = 0.8
    smooth: bool = True


PLAIN = Look()


@dataclass(frozen=True)
class Display:
    """How a result was being shown. Reports follow it, and saved files keep it."""

    look: Look = PLAIN
    route_method: str | None = None
    route_source: int | None = None
    route_side: int | None = None
    """Where these three are None, the leading method's strongest source is drawn, on its own side."""
