"""Explain a whole data set: resumably, on one machine or many, into tidy Parquet. See docs/batch.md."""

from flowcore.batch.job import DEFAULT_PRUNINGS, Job
from flowcore.batch.measuring import pruned_name
from flowcore.batch.running import run_batch
from flowcore.batch.statistics import compare
from flowcore.batch.summary import Summary

__all__ = ["DEFAULT_PRUNINGS", "Job", "Summary", "compare", "pruned_name", "run_batch"]
