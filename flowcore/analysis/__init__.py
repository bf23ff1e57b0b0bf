"""What can be computed from scores: the trust check, FlowPrune's measures, heads and comparisons."""
