"""A result's figures by name, whatever kind of input it has."""

import plotly.graph_objects as go

from flowcore.analysis.display import PLAIN, Look
from flowcore.analysis.result import Result
from flowcore.figures import scores
from flowcore.figures.scales import ScaledScores


def score_figure(result: Result, found: ScaledScores, look: Look = PLAIN, height: int = 380) -> go.Figure:
    """Over the photo or under the series where there is one, and otherwise as bars."""
    record = result.record
    if record.picture is not None:
        marked = [] if result.settings.target is None else result.targets.tolist()
        return scores.overlay(record, found, look, marked, height=height)
    return scores.series(record, found, height=height) if record.forecast else scores.bars(found)
