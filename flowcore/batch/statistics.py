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
    """Compare the methods `first` and `second` on one `measure`, over the rows that have it for both.

    `measures` is a summary's table of that name, or measures.parquet.

    >>> table = {"row": [0, 1, 0, 1], "method": list("aabb"), "measure": "m", "value": [2, 6, 1, 3]}
    >>> print(f"{compare(pd.DataFrame(table), 'm', 'a', 'b').difference:.1f}")
    2.0 ± 1.0
    """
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
