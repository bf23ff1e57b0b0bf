"""The view of a result that every input page shares."""
