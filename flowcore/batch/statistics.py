"""Means and paired comparisons over a table of (row, group, method, measure, value)."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from flowcore.core.ranking import Estimate, estimate
from flowcore.errors import InputError

KEYS = ["group", "method", "measure"]


class Comparison(NamedTuple):
    difference: Estimate
    ratio: Estimate
    """Of the two means: a mean of ratios would be ruled by the rows whose denominator is near 0."""
    rows: int


def estimates(measures: pd.DataFrame) -> dict[tuple[str, str, str], Estimate]:
    """The mean over rows and its standard error, by (group, method, measure)."""
    with np.errstate(invalid="ignore"):  # A pruning that never pays has an infinite break-even.
        return {key: estimate(values) for key, values in measures.groupby(KEYS, sort=False)["value"]}


def compare(measures: pd.DataFrame, measure: str, first: str, second: str) -> Comparison:
    """Method `first` against `second`, over the rows that have the measure for both."""
    table = measures[measures["measure"] == measure].pivot(index="row", columns="method", values="value")
    for method in (first, second):
        if method not in table:
            raise InputError(
                f"There is no {measure!r} for {method!r}; it is kept for {', '.join(table) or 'no method'}."
            )
    one, other = table[[first, second]].dropna().to_numpy().T
    top, bottom = estimate(one).mean, estimate(other).mean
    ratio = Estimate(np.nan, np.nan)
    if bottom:
        # The delta method, which keeps the covariance of the two.
        ratio = Estimate(top / bottom, estimate(one - top / bottom * other).error / abs(bottom))
    return Comparison(estimate(one - other), ratio, len(one))
