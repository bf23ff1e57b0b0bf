"""What can be computed from a record: scores, checks, heads, comparisons and their captions."""
