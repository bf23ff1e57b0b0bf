"""Load a model, record one pass of it, and rerun it with parts of the input removed."""
