"""One view for each kind of input. Nothing else asks whether a result is of text, a picture or a series."""

from flowcore.analysis.result import Result
from flowcore.figures.views.picture import PictureView
from flowcore.figures.views.series import SeriesView
from flowcore.figures.views.text import TextView


def view_of(result: Result) -> TextView:
    if result.record.picture is not None:
        return PictureView(result)
    return SeriesView(result) if result.record.forecast else TextView(result)
