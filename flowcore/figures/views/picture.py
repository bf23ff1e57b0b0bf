"""Scores drawn over a photo."""

import base64
import io
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import plotly.graph_objects as go
from PIL import Image, ImageEnhance

from flowcore.core.tokens import Unit, ninth
from flowcore.figures import style
from flowcore.figures.phrases import number
from flowcore.figures.scales import ScaledScores
from flowcore.figures.style import BLUE, ORANGE, VIOLET, rgba, score_colour
from flowcore.figures.views.view import Inset, View

UNSEEN = "rgba(45,45,50,0.88)"
# The photo shows through even the highest score. Its own colours fade, or a ginger cat would seem a score.
STRONGEST, PHOTO_COLOUR = 0.72, 0.2
TINT = [(0.0, rgba(VIOLET, 0)), (1.0, rgba(VIOLET, STRONGEST))]
TINT_SIGNED = [(0.0, rgba(ORANGE, STRONGEST)), (0.5, rgba(ORANGE, 0)), (0.5, rgba(BLUE, 0))]
TINT_SIGNED += [(1.0, rgba(BLUE, STRONGEST))]
BAR_ROOM = 38


class PictureView(View):
    clickable = "a patch"
    draws_input = is_overlay = True
    full_colour, marking = "full colour is at least", "outlined"

    @property
    def picture(self) -> np.ndarray:
        assert self.record.picture is not None
        return self.record.picture

    @property
    def _boxes(self) -> dict[int, list[float]]:
        size = self.picture.shape[1::-1] * 2
        patches = ((at, token) for at, token in enumerate(self.record.tokens) if token.kind == "patch")
        return {at: np.multiply(token.extent, size).tolist() for at, token in patches}

    def panel(self, scores: ScaledScores, large: bool) -> go.Figure:
        rows, columns = self.picture.shape[:2]
        return self.figure(
            scores, round(min(0.75, max(0.3, rows / columns)) * (580 if large else 280)) + BAR_ROOM
        )

    def input_figure(self, height: int) -> go.Figure:
        return self.figure(None, height)

    def inset(self, scores: ScaledScores, lanes: Sequence[Unit], letters: Mapping[int, str]) -> Inset:
        figure, boxes = self.figure(replace(scores, outlined=()), 430), self._boxes
        for lane in (lane for lane in lanes if lane.positions[0] in letters):
            figure.layout.shapes += (_outline([boxes[at] for at in lane.positions], 1.5),)
            left, top, right, bottom = boxes[min(lane.positions)]  # at its edge, so as not to hide it
            badge = {"bgcolor": "rgba(20,24,32,0.75)", "font": {"color": "white", "size": 13}, "borderpad": 2}
            text = f"<b>{letters[lane.positions[0]]}</b>"
            figure.add_annotation(
                x=(left + right) / 2, y=(top + bottom) / 2, text=text, showarrow=False, **badge
            )
        names = ["against", "for"] if scores.signed else ["less", "more"]
        ends = {"tickvals": [-1 if scores.signed else 0, 1], "ticktext": names}
        return Inset(figure.update_traces(colorbar=ends), boxes)

    def figure(
        self, scores: ScaledScores | None, height: int = 380, removed: Collection[int] = ()
    ) -> go.Figure:
        """The photo at its own aspect ratio, tinted by the scores. What the model never saw is grey."""
        (rows, columns), tokens, boxes = self.picture.shape[:2], self.record.tokens, self._boxes
        patches, corners = list(boxes), np.array(list(boxes.values()))
        xs, ys = ([*np.unique(corners[:, axis]), corners[:, axis + 2].max()] for axis in (0, 1))
        grid, signed = (len(ys) - 1, len(xs) - 1), bool(scores and scores.signed)
        labels, strengths = [ninth(tokens[at]) for at in patches], np.zeros(len(patches))
        unseen = [(0, 0, columns, ys[0]), (0, ys[-1], columns, rows)]
        unseen += [(0, ys[0], xs[0], ys[-1]), (xs[-1], ys[0], columns, ys[-1])]
        shapes = [style.box(*box, fillcolor=UNSEEN) for box in unseen if box[2] > box[0] and box[3] > box[1]]
        shapes += [style.box(*boxes[at], fillcolor="rgb(128,128,128)") for at in removed if at in boxes]
        if scores:
            values, strengths = scores.values[scores.is_patch], scores.strengths[scores.is_patch]
            labels = [
                f"{label}: {value:.3g}{scores.unit}" for label, value in zip(labels, values, strict=True)
            ]
            if self.result.settings.target is not None and (target := int(self.result.targets[0])) in boxes:
                shapes.append(style.box(*boxes[target], line={"color": "white", "width": 3}))
            if not removed and (named := [boxes[at] for at in scores.outlined if at in boxes]):
                shapes.append(_outline(named, 2))
        trace = go.Heatmap(
            z=strengths.reshape(grid),
            x=xs,
            y=ys,
            zmin=-1 if signed else 0,
            zmax=1,
            colorscale=TINT_SIGNED if signed else TINT,
            opacity=self.result.display.opacity if scores else 0,
            zsmooth="fast" if self.result.display.smooth else False,
            showscale=bool(scores),
            colorbar=_colour_bar(scores) if scores else None,
            customdata=np.reshape(patches, grid).tolist(),
            text=np.reshape(labels, grid).tolist(),
            hovertemplate="%{text}<extra></extra>",
        )
        source = self._jpeg_url(2 * height, PHOTO_COLOUR if scores else 1)
        photo = {"source": source, "x": 0, "y": 0, "sizex": columns, "sizey": rows}
        fixed = {"visible": False, "constrain": "domain", "fixedrange": True}
        return style.figure(
            [trace],
            height,
            images=[photo | {"xref": "x", "yref": "y", "sizing": "stretch", "layer": "below"}],
            shapes=shapes,
            margin={"l": 0, "r": 0, "t": 0, "b": BAR_ROOM * bool(scores)},
            xaxis=fixed | {"range": [0, columns]},
            yaxis=fixed
            | {"range": [rows, 0], "scaleanchor": "x", "constraintoward": "bottom" if scores else "middle"},
        )

    def side_by_side(self, values: np.ndarray, titles: Sequence[str], height: int) -> go.Figure:
        """The photo once for each row of `values[panel, token]`, tinted on one signed scale."""
        (rows, columns), high = self.picture.shape[:2], abs(values).max() or 1
        figure, step = self.figure(None, height), 1.04 * columns
        [blank], [photo], unseen = figure.data, figure.layout.images, figure.layout.shapes
        photo.source, figure.data, figure.layout.images, figure.layout.shapes = (
            self._jpeg_url(2 * height, PHOTO_COLOUR),
            (),
            (),
            (),
        )
        for panel, (row, title) in enumerate(zip(values, titles, strict=True)):
            shift, amounts = panel * step, row[np.array(blank.customdata)]
            look = {
                "zmin": -high,
                "zmax": high,
                "colorscale": TINT_SIGNED,
                "opacity": self.result.display.opacity,
            }
            figure.add_trace(
                go.Heatmap(
                    blank,
                    z=amounts,
                    x=np.add(blank.x, shift),
                    hovertemplate="%{text}: %{z:.0%} of the strongest<extra></extra>",
                    **look,
                )
            )
            figure.add_layout_image(go.layout.Image(photo, x=shift))
            figure.layout.shapes += tuple(
                go.layout.Shape(box, x0=box.x0 + shift, x1=box.x1 + shift) for box in unseen
            )
            place = {"x": shift + columns / 2, "y": 0, "yanchor": "bottom", "showarrow": False}
            figure.add_annotation(text=f"<b>{style.plain(title)}</b>", font={"size": 19}, **place)
        return figure.update_layout(
            xaxis_range=[0, step * (len(titles) - 1) + columns], yaxis_range=[rows, -0.14 * rows]
        )

    def static_html(self, scores: ScaledScores) -> str:
        look = "display:block;width:100%;filter:grayscale(1)"
        layers = [f'<img alt="The input" style="{look}" src="{self._jpeg_url(480)}">']
        for unit, strength in zip(scores.units, scores.strengths, strict=True):
            if unit.token.kind == "patch":
                (left, top, right, bottom), colour = (
                    unit.token.extent,
                    score_colour(strength, scores.signed, 0.6 * abs(strength)),
                )
                place = f"left:{left:.2%};top:{top:.2%};width:{right - left:.2%};height:{bottom - top:.2%}"
                layers.append(f'<div style="position:absolute;{place};background:{colour}"></div>')
        return f'<div style="position:relative;width:320px;overflow:hidden">{"".join(layers)}</div>'

    def _jpeg_url(self, height: int, colour: float = 1) -> str:
        file, image = io.BytesIO(), Image.fromarray(self.picture)
        image.thumbnail((image.width, height))
        ImageEnhance.Color(image).enhance(colour).save(file, "JPEG", quality=85)
        return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()


def _colour_bar(scores: ScaledScores) -> dict[str, Any]:
    low, high = (number(end, 2 if scores.signed else 3) for end in scores.limits(patches=True))
    ends = ([-1, 1], [f"{low} against", f"+{high} for"]) if scores.signed else ([0, 1], [low, high])
    place = {"orientation": "h", "x": 0.5, "y": 0, "yanchor": "top", "len": 0.7, "thickness": 8, "ypad": 4}
    return place | {"tickvals": ends[0], "ticktext": ends[1], "tickfont": {"size": 12}, "outlinewidth": 0}


def _outline(boxes: list[list[float]], width: float) -> dict[str, Any]:
    """A line along the sides that no two of the boxes share."""
    sides: Counter[tuple[float, ...]] = Counter()
    for x0, y0, x1, y1 in np.round(boxes, 1).tolist():
        sides.update([(x0, y0, x1, y0), (x0, y1, x1, y1), (x0, y0, x0, y1), (x1, y0, x1, y1)])
    path = "".join("M{},{}L{},{}".format(*side) for side, count in sides.items() if count == 1)
    return {"type": "path", "path": path, "line": {"color": "white", "width": width}}
