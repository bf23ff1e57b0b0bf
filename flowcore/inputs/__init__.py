"""Readers of the files that users bring: pictures, arrays, time series and data sets."""
