"""Measure evidence by removing parts of the input and running the model again."""
