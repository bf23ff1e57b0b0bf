"""Read one time series, oldest first on a regular grid."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from flowcore.inputs.grid import infer_step, nanoseconds


@dataclass(frozen=True, eq=False)
class Series:
    """`values` is float64 with NaN for gaps, `times` is datetime64[ns], and `notes` says what was changed."""

    values: np.ndarray
    times: np.ndarray | None = None
    name: str = "value"
    notes: tuple[str, ...] = ()

    def future_times(self, steps: int) -> np.ndarray | None:
        """The next `steps` times by the calendar, or None for a series without dates."""
        if self.times is None or len(self.times) < 2:
            return None
        times = pd.DatetimeIndex(self.times).as_unit("us")
        return nanoseconds(pd.date_range(times[-1], periods=steps + 1, freq=infer_step(times))[1:])
