"""A citation as a saved file, a report and tables."""
