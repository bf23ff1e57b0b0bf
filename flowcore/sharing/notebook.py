"""How a result shows itself in a notebook: small, static HTML that survives saving and sharing."""

from html import escape

from flowcore.analysis.result import Result
from flowcore.figures import captions, phrases, scores, text
from flowcore.figures.scales import ScaledScores, scored
from flowcore.figures.style import BLUE, ORANGE, rgba
from flowcore.sharing import tables
from flowcore.sharing.document import table


def summary_html(result: Result) -> str:
    parts = [f"<style>{text.CSS}</style><h3>{escape(captions.headline(result))}</h3>"]
    parts += [
        f"<p>{escape(line)}</p>"
        for line in (captions.drivers(result, result.methods[0]), *tables.notes(result))
    ]
    for method in dict.fromkeys([*result.methods[:3], *(added.name for added in result.added)]):
        found = scored(result, method)
        parts += [
            f"<h4>{escape(captions.title(result, method))}</h4>",
            _picture(result, found),
            text.coloured_text(result, found),
        ]
        if result.record.forecast:
            shares = result.shares(method)
            top = [found.units[index] for index in found.order[:5]]
            parts.append(
                table(
                    ("History", "Share"),
                    ((unit.token.label, phrases.percent(shares[unit.positions[0]])) for unit in top),
                )
            )
    return f"<div>{''.join(parts)}<p><small>{escape(captions.provenance(result))}</small></p></div>"


def _picture(result: Result, found: ScaledScores) -> str:
    if result.record.picture is None:
        return ""
    cells = []
    for unit, strength in zip(found.units, found.strengths, strict=True):
        if unit.token.kind == "patch":
            left, top, right, bottom = unit.token.extent
            colour = rgba(ORANGE if strength < 0 else BLUE, 0.85 * abs(strength))
            place = f"left:{left:.2%};top:{top:.2%};width:{right - left:.2%};height:{bottom - top:.2%}"
            cells.append(f'<div style="position:absolute;{place};background:{colour}"></div>')
    photo = (
        '<img alt="The input" style="display:block;width:100%;filter:grayscale(1)" '
        f'src="{scores.jpeg_url(result.record.picture, 480)}">'
    )
    return f'<div style="position:relative;width:320px;overflow:hidden">{photo}{"".join(cells)}</div>'
