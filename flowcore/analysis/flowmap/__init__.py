"""The flow map as numbers: a few lanes, and the widest bands that run along them to the target."""

from flowcore.analysis.flowmap.bands import Band, Connection, FlowMap
from flowcore.analysis.flowmap.single import word_map
from flowcore.analysis.flowmap.whole import mapped_methods, whole_map

__all__ = ["Band", "Connection", "FlowMap", "mapped_methods", "whole_map", "word_map"]
