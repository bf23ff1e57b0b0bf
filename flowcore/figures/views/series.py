"""A history and its forecast, with each span's score below."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial

import numpy as np
import plotly.graph_objects as go

from flowcore.core.counting import counted
from flowcore.core.tokens import Unit
from flowcore.figures import style
from flowcore.figures.markup import table
from flowcore.figures.phrases import percent
from flowcore.figures.scales import ScaledScores
from flowcore.figures.style import GREEN, GREY, plain, rgba, score_colour, shortened
from flowcore.figures.views.view import Inset, View
from flowcore.record import Forecast


class SeriesView(View):
    clickable = "a span, or a point of the forecast,"
    draws_input = True

    @property
    def forecast(self) -> Forecast:
        assert self.record.forecast is not None
        return self.record.forecast

    @property
    def _times(self) -> np.ndarray:
        """Plotly reads numbers on a date axis as milliseconds, which lets bars have uneven widths."""
        if self.forecast.times is None:
            return np.arange(1, len(self.forecast.history) + self.forecast.bands.shape[1] + 1)
        return self.forecast.times.astype("M8[us]").astype(float) / 1000

    def inset(self, scores: ScaledScores, lanes: Sequence[Unit], letters: Mapping[int, str]) -> Inset:
        figure, times = self.figure(None, 430), self._times
        values = np.concatenate([self.forecast.history, self.forecast.bands.ravel()])
        low, high = np.nanmin(values), np.nanmax(values)
        low, high = low - 0.05 * (high - low or 1), high + 0.05 * (high - low or 1)
        boxes = {}
        for unit, strength in zip(scores.units, scores.strengths, strict=True):
            if unit.token.kind == "span":
                start, stop = times[np.array(unit.token.extent, int)].tolist()
                boxes[unit.positions[0]] = box = [start, low, stop, high]
                colour = score_colour(strength, scores.signed, 0.6 * abs(strength))
                figure.layout.shapes += (style.box(*box, fillcolor=colour, layer="below"),)
        axis = {"fixedrange": True, "showgrid": False, "nticks": 3, "tickfont": {"size": 12}, "tickangle": 0}
        inside = {"range": [low, high], "title": None, "ticklabelposition": "inside top", "automargin": False}
        dates = {"tickformat": "%-d %b %Y"} if self.forecast.times is not None else {}
        figure.update_layout(
            showlegend=False,
            xaxis=axis | dates,
            yaxis=axis | inside,
        )
        return Inset(figure, boxes)

    def panel(self, scores: ScaledScores, large: bool) -> go.Figure:
        return self.figure(scores, 380 if large else 240).update_layout(showlegend=large)

    def input_figure(self, height: int) -> go.Figure:
        return self.figure(None, height)

    def step_names(self) -> list[str]:
        return [f"{counted(step + 1, 'step')} ahead" for step in range(self.forecast.bands.shape[1])]

    def legend(self, scores: ScaledScores) -> str:
        """The bars have an axis of their own, so there is no colour scale to explain."""
        return f"{scores.sides}." if scores.signed else ""

    def static_html(self, scores: ScaledScores) -> str:
        shares = abs(scores.values) / (abs(scores.values).sum() or 1)
        rows = ((scores.units[at].token.label, percent(float(shares[at]))) for at in scores.order[:5])
        return table(("History", "Share"), rows)

    def figure(
        self, scores: ScaledScores | None, height: int = 380, removed: Collection[int] = ()
    ) -> go.Figure:
        """History and forecast on the real time axis, above each span's score, or its share if unsigned."""
        forecast, count, signed = self.forecast, len(self.forecast.history), bool(scores and scores.signed)
        times = self._times
        (past, future), (low, median, high) = np.split(times, [count]), forecast.bands
        line, explained = partial(go.Scatter, x=future, mode="lines"), [self.record.step]
        band = partial(line, line_width=0, hoverinfo="skip")
        point = partial(
            go.Scatter, mode="markers", marker={"size": 12, "color": rgba(GREEN)}, hoverinfo="skip"
        )
        clicks = [f"step:{step}" for step in range(len(future))]
        traces = [
            line(x=past, y=forecast.history, name="History", line={"color": rgba(GREY), "width": 1.5}),
            band(y=low, showlegend=False),
            band(y=high, name="80% interval", fill="tonexty", fillcolor=rgba(GREEN, 0.2)),
            line(y=median, name="Forecast", line_color=rgba(GREEN), customdata=clicks),
            point(x=future[explained], y=median[explained], name="Step explained"),
        ]
        if scores:
            traces.append(_span_bars(scores, times, removed))
        spans = [self.record.tokens[at].extent for at in removed if not scores]
        grey = {"yref": "paper", "fillcolor": rgba(GREY, 0.45)}
        return style.figure(
            traces,
            height,
            shapes=[style.box(times[int(start)], 0, times[int(stop)], 1, **grey) for start, stop in spans],
            legend=style.TOP_LEGEND,
            xaxis={"type": "linear" if forecast.times is None else "date", "anchor": "y2" if scores else "y"},
            yaxis={
                "domain": [0.36 if scores else 0, 1],
                "title": shortened(forecast.name, 28),
                "zeroline": False,
            },
            yaxis2={
                "domain": [0, 0.3],
                "tickformat": "" if signed else ".0%",
                "title": "Effect" if signed else "Share",
                "autorangeoptions": {"include": scores.least_limit if scores else 0},
            },
        )


def _span_bars(scores: ScaledScores, times: np.ndarray, removed: Collection[int]) -> go.Bar:
    spans = {unit.positions[0]: unit.token for unit in scores.units if unit.token.kind == "span"}
    edges = times[np.array([span.extent for span in spans.values()], int)] - (times[1] - times[0]) / 2
    values = scores.values[[unit.token.kind == "span" for unit in scores.units]]
    if not scores.signed:
        values = abs(values) / (abs(values).sum() or 1)
    by_span = zip(spans, values, strict=True)
    return go.Bar(
        x=edges.mean(axis=1),
        width=0.94 * np.diff(edges)[:, 0],
        y=values,
        yaxis="y2",
        showlegend=False,
        marker_color=[
            rgba(GREY, 0.3) if at in removed else score_colour(value, scores.signed) for at, value in by_span
        ],
        customdata=list(spans),
        hovertext=[plain(span.label) for span in spans.values()],
        hovertemplate=f"%{{hovertext}}: %{{y:{'.4g' if scores.signed else '.1%'}}}<extra></extra>",
    )
