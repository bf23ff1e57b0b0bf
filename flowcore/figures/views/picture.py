"""Scores drawn over a photo."""

import base64
import io
from collections import Counter
from collections.abc import Collection

import numpy as np
import plotly.graph_objects as go
from PIL import Image

from flowcore.figures import style
from flowcore.figures.scales import ScaledScores
from flowcore.figures.style import BLUE, ORANGE, rgba, signed_colour
from flowcore.figures.views.view import View

SHADE, GLOW = (8, 10, 24), (70, 225, 255)
UNSEEN = "rgba(45,45,50,0.88)"
LIT = [(0.0, rgba(SHADE, 0.75)), (0.22, rgba(SHADE, 0.55)), (0.48, rgba(BLUE, 0.75))]
LIT += [(0.75, rgba(GLOW)), (1.0, "rgb(240,255,255)")]
LIT_SIGNED = [(0.0, rgba(ORANGE)), (0.225, rgba(ORANGE, 0.6)), (0.4, rgba(SHADE, 0.6))]
LIT_SIGNED += [(0.5 + at / 2, colour) for at, colour in LIT]


class PictureView(View):
    clickable = "a patch"
    draws_input = is_overlay = True
    full_colour, marking = "white is at least", "outlined"

    @property
    def picture(self) -> np.ndarray:
        assert self.record.picture is not None
        return self.record.picture

    def panel(self, scores: ScaledScores, large: bool) -> go.Figure:
        rows, columns = self.picture.shape[:2]
        return self.figure(scores, round(min(0.75, max(0.3, rows / columns)) * (580 if large else 280)))

    def input_figure(self, height: int) -> go.Figure:
        return self.figure(None, height)

    def figure(
        self, scores: ScaledScores | None, height: int = 380, removed: Collection[int] = ()
    ) -> go.Figure:
        """The photo at its own aspect ratio, lit where scores are high. What the model never saw is grey."""
        (rows, columns), tokens = self.picture.shape[:2], self.record.tokens
        patches = [at for at, token in enumerate(tokens) if token.kind == "patch"]
        boxes = {at: np.multiply(tokens[at].extent, (columns, rows) * 2).tolist() for at in patches}
        corners = np.array(list(boxes.values()))
        xs, ys = ([*np.unique(corners[:, axis]), corners[:, axis + 2].max()] for axis in (0, 1))
        grid, signed = (len(ys) - 1, len(xs) - 1), bool(scores and scores.signed)
        labels, strengths = [tokens[at].label for at in patches], np.zeros(len(patches))
        unseen = [(0, 0, columns, ys[0]), (0, ys[-1], columns, rows)]
        unseen += [(0, ys[0], xs[0], ys[-1]), (xs[-1], ys[0], columns, ys[-1])]
        shapes = [style.box(*box, fillcolor=UNSEEN) for box in unseen if box[2] > box[0] and box[3] > box[1]]
        shapes += [style.box(*boxes[at], fillcolor="rgb(128,128,128)") for at in removed if at in boxes]
        if scores:
            values, strengths = scores.values[scores.is_patch], scores.strengths[scores.is_patch]
            labels = [f"{label}: {value:.4g}" for label, value in zip(labels, values, strict=True)]
            if self.result.settings.target is not None and (target := int(self.result.targets[0])) in boxes:
                shapes.append(style.box(*boxes[target], line={"color": "white", "width": 3}))
            if not removed and (named := [boxes[at] for at in scores.outlined if at in boxes]):
                shapes.append(
                    {"type": "path", "path": _outline(named), "line": {"color": "white", "width": 2}}
                )
        trace = go.Heatmap(
            z=strengths.reshape(grid),
            x=xs,
            y=ys,
            zmin=-1 if signed else 0,
            zmax=1,
            colorscale=LIT_SIGNED if signed else LIT,
            opacity=self.result.display.opacity if scores else 0,
            zsmooth="fast" if self.result.display.smooth else False,
            showscale=False,
            customdata=np.reshape(patches, grid).tolist(),
            text=np.reshape(labels, grid).tolist(),
            hovertemplate="%{text}<extra></extra>",
        )
        photo = {"source": self._jpeg_url(2 * height), "x": 0, "y": 0, "sizex": columns, "sizey": rows}
        fixed = {"visible": False, "constrain": "domain", "fixedrange": True}
        return style.figure(
            [trace],
            height,
            images=[photo | {"xref": "x", "yref": "y", "sizing": "stretch", "layer": "below"}],
            shapes=shapes,
            margin={"l": 0, "r": 0, "t": 0, "b": 0},
            xaxis=fixed | {"range": [0, columns]},
            yaxis=fixed | {"range": [rows, 0], "scaleanchor": "x", "constraintoward": "top"},
        )

    def static_html(self, scores: ScaledScores) -> str:
        look = "display:block;width:100%;filter:grayscale(1)"
        layers = [f'<img alt="The input" style="{look}" src="{self._jpeg_url(480)}">']
        for unit, strength in zip(scores.units, scores.strengths, strict=True):
            if unit.token.kind == "patch":
                (left, top, right, bottom), colour = (
                    unit.token.extent,
                    signed_colour(strength, 0.85 * abs(strength)),
                )
                place = f"left:{left:.2%};top:{top:.2%};width:{right - left:.2%};height:{bottom - top:.2%}"
                layers.append(f'<div style="position:absolute;{place};background:{colour}"></div>')
        return f'<div style="position:relative;width:320px;overflow:hidden">{"".join(layers)}</div>'

    def _jpeg_url(self, height: int) -> str:
        file, image = io.BytesIO(), Image.fromarray(self.picture)
        image.thumbnail((image.width, height))
        image.save(file, "JPEG", quality=85)
        return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()


def _outline(boxes: list[list[float]]) -> str:
    """An SVG path along the sides that no two of the boxes share."""
    sides: Counter[tuple[float, ...]] = Counter()
    for x0, y0, x1, y1 in np.round(boxes, 1).tolist():
        sides.update([(x0, y0, x1, y0), (x0, y1, x1, y1), (x0, y0, x0, y1), (x1, y0, x1, y1)])
    return "".join("M{},{}L{},{}".format(*side) for side, count in sides.items() if count == 1)
