"""What every benchmark prints: the machine, and Markdown tables."""

import platform
from collections.abc import Iterable, Sequence

from flowcore.engine.solve import thread_count


def machine() -> str:
    return f"{platform.machine()}, {thread_count()} threads, Python {platform.python_version()}\n"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for cells in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(cells)} |")
    print(flush=True)
