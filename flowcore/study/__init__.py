"""What a classifier gets wrong across a data set, and what it leans on. See docs/errors.md."""
