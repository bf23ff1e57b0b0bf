"""Evidence for a whole answer, with documents, sentences and words as its parts."""
