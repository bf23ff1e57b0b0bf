"""Run a language model over long documents, in memory that grows in step with their length."""
