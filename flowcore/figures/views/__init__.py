"""One view for each kind of input. Code that draws asks the view, and not what kind of input it has."""

from flowcore.analysis.result import Result
from flowcore.figures.views.picture import PictureView
from flowcore.figures.views.series import SeriesView
from flowcore.figures.views.text import TextView
from flowcore.figures.views.view import View


def view_of(result: Result) -> View:
    if result.record.picture is not None:
        return PictureView(result)
    return SeriesView(result) if result.record.forecast else TextView(result)
