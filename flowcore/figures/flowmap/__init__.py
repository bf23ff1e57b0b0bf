"""The flow map: its words, its geometry, and the Plotly figure that assets/flowmap.js brings to life."""

from flowcore.figures.flowmap.drawing import map_figure
from flowcore.figures.flowmap.wording import MapWording

__all__ = ["MapWording", "map_figure"]
