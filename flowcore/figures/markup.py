"""Small pieces of HTML. Text passed to these functions is escaped here."""

from collections.abc import Iterable, Sequence
from html import escape

from flowcore.core.tokens import distinct
from flowcore.figures import phrases
from flowcore.record import Answer


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["".join(f"<th>{escape(cell)}</th>" for cell in header)]
    lines += ["".join(f"<td>{escape(cell)}</td>" for cell in row) for row in rows]
    return f'<table class="flow-table">{"".join(f"<tr>{line}</tr>" for line in lines)}</table>'


def chances(answer: Answer | None, most: int = 3) -> str:
    if not (answer and answer.candidates):
        return ""
    labels, values = zip(*answer.candidates[:most], strict=True)
    rows = zip(distinct(labels), values, strict=True)
    return bars((label, chance, phrases.percent(chance)) for label, chance in rows)


def bars(rows: Iterable[tuple[str, float, str]]) -> str:
    """Each row is a label, a share of the full width, and the amount in words."""
    cells = (
        f'<span>{escape(label)}</span><div class="bar" style="width:{100 * share:.1f}%"></div>'
        f"<span>{escape(amount)}</span>"
        for label, share, amount in rows
    )
    return f'<div class="flow-chances">{"".join(cells)}</div>'
